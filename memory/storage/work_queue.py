"""The durable queue of captured messages, on their way to facts and summaries."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from memory.formats.archive import Excerpt
from memory.tables import table

# Captured messages wait at "archive", become "unarchived" once known to be new, and wait at
# "extract" once they are in the folder. A conversation has at most one task at "summarise".
Stage = Literal["archive", "unarchived", "extract", "summarise"]

# In the order of the fields of `Task`.
_COLUMNS = "id stage owner conversation_id created_at due_at attempts error payload"
_tasks = table("memory_jobs", *_COLUMNS.split())
_has_failed = _tasks.c.error.is_not(None)
# The `due_at` of a task that is set aside.
_NEVER = 2.0**40
# A chat that never pauses still has its facts taken after this many delays.
_LONGEST_WAIT_IN_DELAYS = 10
_TASKS_AT_ONCE = 100

_UNARCHIVED, _earlier = ("archive", "unarchived"), _tasks.alias()
# These are asked every few seconds, so they are built once.
_TO_ARCHIVE = (
    _tasks.select()
    .where(
        _tasks.c.stage.in_(_UNARCHIVED),
        # The clock of the machine that queued a task may be ahead of ours.
        (_tasks.c.due_at <= sa.bindparam("now")) | (_tasks.c.attempts == 0),
        # A task that must wait holds back the later ones of its conversation.
        ~sa.exists().where(
            _earlier.c.stage.in_(_UNARCHIVED),
            _earlier.c.due_at > sa.bindparam("now"),
            _earlier.c.attempts > 0,
            _earlier.c.owner == _tasks.c.owner,
            _earlier.c.conversation_id == _tasks.c.conversation_id,
            _earlier.c.id < _tasks.c.id,
        ),
    )
    .order_by(_tasks.c.id)
    .limit(1)
)
_DUE = (
    _tasks.select()
    .where(_tasks.c.stage == sa.bindparam("stage"), _tasks.c.due_at <= sa.bindparam("now"))
    .order_by(_has_failed, _tasks.c.attempts, _tasks.c.id)
    .limit(1)
)


@dataclass(frozen=True)
class Task:
    id: int
    stage: Stage
    owner: str
    conversation_id: str
    created_at: float
    due_at: float
    strikes: int
    """The column `attempts`: failures that were the task's own, and not the model's."""
    error: str | None
    payload: str

    @property
    def excerpt(self) -> Excerpt:
        return Excerpt.model_validate_json(self.payload)


class WorkQueue:
    """A task stays until it is done, so a kill repeats work and never loses it."""

    def __init__(self, engine: sa.Engine) -> None:
        self.engine = engine

    def add(self, stage: Stage, excerpt: Excerpt) -> Task:
        header, moment = excerpt.header, time.time()
        row = _row(stage, header.owner, header.id, moment, excerpt.model_dump_json())
        with self.engine.begin() as db:
            values: Sequence[Any] = db.execute(_tasks.insert().returning(_tasks), row).one()
        return Task(*values)

    def mark_unarchived(self, task: Task, excerpt: Excerpt) -> None:
        change = _tasks.update().where(_tasks.c.id == task.id)
        with self.engine.begin() as db:
            db.execute(change.values(stage="unarchived", payload=excerpt.model_dump_json()))

    def mark_archived(
        self, task: Task, parts: Sequence[Excerpt], *, delay: float, finished_at: float
    ) -> None:
        """Queue the parts for extraction, and put off the conversation's other work."""
        moment = time.time()
        same = _of(task.owner, task.conversation_id)
        waiting = same & (_tasks.c.stage == "extract") & ~_has_failed
        recent = _tasks.c.created_at > moment - delay * _LONGEST_WAIT_IN_DELAYS
        rows = [
            _row(
                "extract", task.owner, task.conversation_id, moment + delay, part.model_dump_json()
            )
            for part in parts
        ]
        rows.append(_row("summarise", task.owner, task.conversation_id, finished_at, ""))
        with self.engine.begin() as db:
            db.execute(_tasks.update().where(waiting & recent).values(due_at=moment + delay))
            db.execute(_tasks.delete().where(same & (_tasks.c.stage == "summarise")))
            db.execute(_tasks.delete().where(_tasks.c.id == task.id))
            db.execute(_tasks.insert(), rows)

    def add_endings(self, owner: str, conversation_ids: Sequence[str]) -> None:
        """For each that has work waiting, an empty task, which keeps its place behind that work."""
        named = (_tasks.c.owner == owner) & _tasks.c.conversation_id.in_(conversation_ids)
        with self.engine.connect() as db:
            waiting = db.scalars(sa.select(_tasks.c.conversation_id).where(named).distinct()).all()
        if waiting:
            rows = [_row("archive", owner, one, time.time(), "") for one in waiting]
            with self.engine.begin() as db:
                db.execute(_tasks.insert(), rows)

    def hurry(self, owner: str, conversation_id: str) -> None:
        untried = _of(owner, conversation_id) & ~_has_failed
        with self.engine.begin() as db:
            db.execute(_tasks.update().where(untried).values(due_at=time.time()))

    def next_to_archive(self) -> Task | None:
        return self._first(_TO_ARCHIVE)

    def next_due(self, stage: Stage) -> Task | None:
        return self._first(_DUE, stage=stage)

    def _first(self, query: sa.Executable, **values: str) -> Task | None:
        with self.engine.connect() as db:
            row = db.execute(query, {"now": time.time(), **values}).first()
        return Task(*row) if row else None

    def following(self, task: Task) -> list[Task]:
        """The later tasks of the same conversation and stage, which one call can cover too."""
        same = _of(task.owner, task.conversation_id) & (_tasks.c.stage == task.stage)
        query = (
            _tasks.select()
            .where(same, _tasks.c.id > task.id, _tasks.c.attempts == 0)
            .order_by(_tasks.c.id)
        )
        with self.engine.connect() as db:
            return [Task(*row) for row in db.execute(query.limit(_TASKS_AT_ONCE))]

    def finish(self, tasks: Sequence[Task]) -> None:
        with self.engine.begin() as db:
            db.execute(_tasks.delete().where(_tasks.c.id.in_([task.id for task in tasks])))

    def postpone(
        self, tasks: Sequence[Task], seconds: float | None, strikes: int, error: str
    ) -> None:
        """With no `seconds`, the tasks are set aside until `retry_failed`."""
        change = _tasks.update().where(_tasks.c.id.in_([task.id for task in tasks]))
        due_at = _NEVER if seconds is None else time.time() + seconds
        with self.engine.begin() as db:
            db.execute(change.values(due_at=due_at, attempts=strikes, error=error))

    def retry_failed(self) -> None:
        with self.engine.begin() as db:
            db.execute(_tasks.update().where(_has_failed).values(due_at=time.time(), attempts=0))

    def rewrite(self, change: Callable[[Excerpt], Excerpt]) -> None:
        with self.engine.begin() as db:
            for task in [
                Task(*row) for row in db.execute(_tasks.select().where(_tasks.c.payload != ""))
            ]:
                payload = change(task.excerpt).model_dump_json()
                if payload != task.payload:
                    db.execute(
                        _tasks.update().where(_tasks.c.id == task.id).values(payload=payload)
                    )

    def backlog(self) -> tuple[int, float | None, str | None]:
        """How many waiting tasks hold messages, when the oldest came, and the newest error."""
        waiting = _tasks.c.due_at < _NEVER
        totals = sa.select(sa.func.count(), sa.func.min(_tasks.c.created_at))
        errors = sa.select(_tasks.c.error).where(_has_failed, waiting).order_by(_tasks.c.id.desc())
        with self.engine.connect() as db:
            depth, oldest = db.execute(totals.where(waiting, _tasks.c.stage != "summarise")).one()
            return depth, oldest, db.scalar(errors.limit(1))

    def set_aside(self) -> list[str]:
        """What each such task is, and why it failed."""
        aside = sa.select(_tasks.c.stage, _tasks.c.conversation_id, _tasks.c.error)
        with self.engine.connect() as db:
            rows = db.execute(aside.where(_tasks.c.due_at >= _NEVER).order_by(_tasks.c.id))
            return [
                f"{describe(stage, conversation)}: {error}" for stage, conversation, error in rows
            ]


def describe(stage: Stage, conversation_id: str) -> str:
    return f"{'Summary' if stage == 'summarise' else 'Facts'} of conversation {conversation_id}"


def _of(owner: str, conversation_id: str) -> sa.ColumnElement[bool]:
    return (_tasks.c.owner == owner) & (_tasks.c.conversation_id == conversation_id)


def _row(
    stage: Stage, owner: str, conversation_id: str, due_at: float, payload: str
) -> dict[str, object]:
    return {
        "stage": stage,
        "owner": owner,
        "conversation_id": conversation_id,
        "created_at": time.time(),
        "due_at": due_at,
        "attempts": 0,
        "payload": payload,
    }
