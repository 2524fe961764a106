"""Conversations and their checkpoints."""

revision = "0001"
down_revision = None


def upgrade() -> None:
    pass
