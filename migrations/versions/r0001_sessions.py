"""Conversations, their Claude Code sessions, and checkpoints in those."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "conversations",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("id", sa.String, nullable=False, index=True),
        sa.Column("owner", sa.String, nullable=False),
        sa.Column("user", sa.String, nullable=False),
        sa.Column("agent_id", sa.String, nullable=False, index=True),
        sa.Column("agent_name", sa.String),
        sa.Column("chat_key", sa.String, nullable=False),
        sa.Column("session_key", sa.String),
        sa.Column("standing", sa.Boolean, nullable=False),
        sa.Column("resent_by", sa.String),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Index("ix_conversations_scope", "owner", "user", "chat_key"),
    )
    op.create_table(
        "claude_sessions",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column(
            "conversation_key",
            sa.String,
            sa.ForeignKey("conversations.key", ondelete="CASCADE"),
            nullable=False,
            index=True,
        ),
        sa.Column("transcript", sa.String, nullable=False),
        sa.Column("model", sa.String, nullable=False),
        sa.Column("used_at", sa.Double, nullable=False),
    )
    op.create_table(
        "checkpoints",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column(
            "session_id",
            sa.String,
            sa.ForeignKey("claude_sessions.id", ondelete="CASCADE"),
            nullable=False,
            index=True,
        ),
        sa.Column("fingerprint", sa.String, nullable=False, index=True),
        sa.Column("alias", sa.String, index=True),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("entry", sa.String, nullable=False),
        sa.Column("calls", sa.JSON, nullable=False),
        sa.Column("text", sa.String, nullable=False),
        sa.Column("recalled", sa.JSON, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sqlite_autoincrement=True,
    )
