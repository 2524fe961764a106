"""Timers and jobs, and what dreaming and skill capture keep between runs."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "timers",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("schedule", sa.String, nullable=False),
        sa.Column("timezone", sa.String),
        sa.Column("paused", sa.Boolean, nullable=False),
        sa.Column("due_at", sa.Double),
    )
    op.create_table(
        "jobs",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("prompt", sa.Text, nullable=False),
        sa.Column("agent_id", sa.String, nullable=False),
        sa.Column("agent_name", sa.String),
        sa.Column("model", sa.String),
        sa.Column("tools", sa.JSON, nullable=False),
        sa.Column("timeout", sa.Double, nullable=False),
        sa.Column("webhook", sa.Text),
    )
    op.create_table(
        "job_runs",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("job", sa.String, sa.ForeignKey("jobs.name", ondelete="CASCADE"), nullable=False),
        sa.Column("started_at", sa.Double, nullable=False),
        sa.Column("finished_at", sa.Double),
        sa.Column("status", sa.String, nullable=False),
        sa.Column("result", sa.Text, nullable=False),
        sa.Column("error", sa.Text),
        sqlite_autoincrement=True,
    )
    op.create_index("job_runs_by_job", "job_runs", ["job"])
    op.create_table(
        "memory_recalls",
        sa.Column("fact_id", sa.String, nullable=False),
        sa.Column("day", sa.Date, nullable=False),
        sa.Column("query", sa.String, nullable=False),
    )
    op.create_table(
        "memory_dreamt",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("mark", sa.Text, nullable=False),
    )
    op.create_table(
        "memory_steps",
        sa.Column("owner", sa.String, primary_key=True),
        sa.Column("conversation_id", sa.String, primary_key=True),
        sa.Column("steps", sa.Text, nullable=False),
        sa.Column("unjudged", sa.Integer, nullable=False),
        sa.Column("flagged", sa.Boolean, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("changed_at", sa.Double, nullable=False),
        sa.Column("due_at", sa.Double),
    )
    op.create_index("memory_steps_by_due", "memory_steps", ["due_at"])
