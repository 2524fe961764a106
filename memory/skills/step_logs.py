"""The recent steps of each conversation, kept in the database until they have been judged."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import sqlalchemy as sa
from pydantic import TypeAdapter

from memory.records import Item
from memory.skills.steps import KEPT_STEPS, Step
from memory.storage.tombstones import Tombstones, format_tombstones
from memory.tables import table

# Long enough for someone to come back and flag the conversation.
_KEPT_SECONDS = 7 * 24 * 3600
_STEPS = TypeAdapter(list[Step])

# In the order of the fields of `StepLog`.
_COLUMNS = "owner conversation_id steps unjudged flagged attempts changed_at due_at error"
_step_logs = table("memory_steps", *_COLUMNS.split(), flagged=sa.Boolean)
_has_failed = _step_logs.c.error.is_not(None)
_due_at = _step_logs.c.due_at
_DUE = _step_logs.select().where(_due_at <= sa.bindparam("now")).order_by(_due_at).limit(1)


@dataclass(frozen=True)
class StepLog:
    owner: str
    conversation_id: str
    steps_json: str = "[]"
    unjudged: int = 0
    """How many of the steps the model has not seen."""
    flagged: bool = False
    strikes: int = 0
    changed_at: float = 0
    due_at: float | None = None
    error: str | None = None

    @property
    def steps(self) -> list[Step]:
        return _STEPS.validate_json(self.steps_json)


class StepLogs:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine

    def extend(
        self, owner: str, conversation_id: str, steps: Sequence[Step], wait: float, *, flag: bool
    ) -> None:
        """Steps that are known already add nothing."""
        row, moment = _of(owner, conversation_id), time.time()
        clean = [step.redacted() for step in steps[-KEPT_STEPS:]]
        with self._engine.begin() as db:
            # No other writer may come between read and write. On SQLite, writing first does that.
            if db.dialect.name == "postgresql":
                name = f"steps/{owner}/{conversation_id}"
                db.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(name))))
            db.execute(_step_logs.delete().where(_step_logs.c.changed_at < moment - _KEPT_SECONDS))
            found = db.execute(_step_logs.select().where(row)).first()
            step_log = StepLog(*found) if found else StepLog(owner, conversation_id)
            known = step_log.steps
            ids = {step.id for step in known}
            new = [step for step in clean if step.id not in ids]
            if new or flag:
                db.execute(_step_logs.delete().where(row))
                values = {
                    "owner": owner,
                    "conversation_id": conversation_id,
                    "steps": _STEPS.dump_json([*known, *new][-KEPT_STEPS:]).decode(),
                    "unjudged": step_log.unjudged + len(new),
                    "flagged": step_log.flagged or flag,
                    "attempts": 0,
                    "changed_at": moment,
                    "due_at": (step_log.flagged and not flag and step_log.due_at) or moment + wait,
                }
                db.execute(_step_logs.insert(), values)

    def hurry(self, owner: str, conversation_ids: Sequence[str]) -> None:
        named = (_step_logs.c.owner == owner) & _step_logs.c.conversation_id.in_(conversation_ids)
        waiting = named & (_step_logs.c.unjudged > 0) & ~_has_failed
        with self._engine.begin() as db:
            db.execute(_step_logs.update().where(waiting).values(due_at=time.time()))

    def next_due(self) -> StepLog | None:
        with self._engine.connect() as db:
            row = db.execute(_DUE, {"now": time.time()}).first()
        return StepLog(*row) if row else None

    def settle(self, step_log: StepLog, **values: object) -> None:
        """A log that has grown meanwhile stays due."""
        same = _of(step_log.owner, step_log.conversation_id) & (
            _step_logs.c.changed_at == step_log.changed_at
        )
        with self._engine.begin() as db:
            db.execute(_step_logs.update().where(same).values(values))

    def set_aside(self) -> list[str]:
        aside = sa.select(_step_logs.c.conversation_id, _step_logs.c.error)
        with self._engine.connect() as db:
            rows = db.execute(aside.where(_has_failed, _step_logs.c.due_at.is_(None)))
            return [f"{describe(conversation_id)}: {error}" for conversation_id, error in rows]

    def retry_failed(self) -> None:
        with self._engine.begin() as db:
            db.execute(
                _step_logs.update().where(_has_failed).values(due_at=time.time(), attempts=0)
            )

    def clean(self, owner: str, conversation_id: str, change: Callable[[str], str]) -> None:
        row = _of(owner, conversation_id)
        with self._engine.begin() as db:
            for found in db.execute(_step_logs.select().where(row).with_for_update()).all():
                steps = StepLog(*found).steps
                clean = [step.model_copy(update={"detail": change(step.detail)}) for step in steps]
                text = _STEPS.dump_json(clean).decode()
                db.execute(_step_logs.update().where(row).values(steps=text))

    def erase(self, fact: Item) -> None:
        """Drop the steps of the conversation that a fact came from, and any that quote it."""
        wording = Tombstones.parse(format_tombstones(fact.text, []))
        with self._engine.begin() as db:
            for step_log in [StepLog(*row) for row in db.execute(_step_logs.select())]:
                if step_log.conversation_id == fact.conversation_id or any(
                    wording.scrub(step.detail) != step.detail for step in step_log.steps
                ):
                    db.execute(
                        _step_logs.delete().where(_of(step_log.owner, step_log.conversation_id))
                    )


def describe(conversation_id: str) -> str:
    return f"Skill of conversation {conversation_id}"


def _of(owner: str, conversation_id: str) -> sa.ColumnElement[bool]:
    return (_step_logs.c.owner == owner) & (_step_logs.c.conversation_id == conversation_id)
