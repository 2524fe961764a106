"""Reads and writes runs and their events. Any process may, and every call blocks."""

import logging
import time
from collections.abc import Sequence
from dataclasses import fields

import sqlalchemy as sa

from adapter.claude.failures import REFUSED
from adapter.core.errors import BadRequest, Conflict, NotFound
from adapter.runs import spent
from adapter.runs.approvals import APPROVALS, Approvals
from adapter.runs.run import INTERRUPTED, INTERRUPTION, STOPPED, Event, Run, State
from memory import LOCAL_OWNER
from memory.tables import having, table
from memory.text import storable

log = logging.getLogger(__name__)


class _Json(sa.JSON):
    def __init__(self) -> None:
        super().__init__(none_as_null=True)


_JSON = dict.fromkeys(("commands", "denied", "spans", "open_span", "files", "undo_span"), _Json)
_FLAGS = {one.name: sa.Boolean for one in fields(Run) if one.type is bool}
# `owed` is an answer that may not have been sent, and `origin` what a waiting run goes on from.
RUNS = table("runs", Run, "owed", "origin", "must_stop", must_stop=sa.Boolean, **_JSON, **_FLAGS)
_events = table("run_events", "run_id", Event, data=sa.JSON)
# `given_in` is the first event of the leg in which the model got it.
_steers = table("run_steers", "id", "run_id", "text", "given_in")
_IS_NOT_GIVEN = _steers.c.given_in.is_(None)

_COLUMNS = [RUNS.c[one.name] for one in fields(Run)]
NEWEST_FIRST = sa.select(*_COLUMNS).order_by(RUNS.c.number.desc())
_INSERT = RUNS.insert()
_ASKING = RUNS.c.question_id.is_not(None)
_ASKING_IN_CHAT = (
    sa.select(RUNS.c.id).where(having(RUNS, "conversation_key"), _ASKING).filter_by(state="waiting")
)
_TO_STOP = (
    sa.select(RUNS.c.id).where(having(RUNS, "node")).filter_by(state="running", must_stop=True)
)
_WAITING_STEERS = (
    sa.select(_steers.c.text).where(having(_steers, "run_id"), _IS_NOT_GIVEN).order_by(_steers.c.id)
)
_HAS_OPEN_QUESTION = sa.exists().where(
    APPROVALS.c.id == RUNS.c.question_id, APPROVALS.c.state == "waiting"
)
HAS_STEERS = sa.exists().where(_steers.c.run_id == RUNS.c.id, _IS_NOT_GIVEN)
_CUT_OFF = "The server stopped during one of its steps, and what that changed is not covered."
_MOST_STEERS = 20
_EVENTS_AT_ONCE = 500
# A client that has not brought its tools' results by then has moved on.
_RESULTS_SECONDS = 24 * 3600


class Runs:
    def __init__(self, engine: sa.Engine) -> None:
        self.engine = engine

    def where(
        self, *wanted: sa.ColumnElement[bool], limit: int = 1000, **equal: object
    ) -> list[Run]:
        """The newest first."""
        return self.fetch(NEWEST_FIRST.where(*wanted).filter_by(**equal).limit(limit))

    def fetch(self, query: sa.Executable, **values: object) -> list[Run]:
        """For a query that was built from `NEWEST_FIRST`."""
        with self.engine.connect() as db:
            return [Run(*row) for row in db.execute(query, values)]

    def find(self, id: str | None) -> Run | None:
        return next(iter(self.where(id=id)), None)

    def seen_by(self, key: str, *wanted: sa.ColumnElement[bool], limit: int) -> list[Run]:
        """The main key sees every run, and a named one those that it began."""
        return self.where(*wanted, limit=limit, **({} if key == LOCAL_OWNER else {"owner": key}))

    def get(self, key: str, id: str) -> Run:
        """By its id, or by a start of that which no other run has."""
        begins = RUNS.c.id.between(id, f"{id}g") & RUNS.c.id.startswith(id, autoescape=True)
        match self.seen_by(key, begins, limit=2) if id.isalnum() and id.isascii() else []:
            case [run]:
                return run
            case []:
                raise NotFound(
                    f"No run has the id {id[:100]!r}. `cca runs list` shows them.",
                    code="run_not_found",
                )
        raise BadRequest(f"Several runs begin with {id!r}. Give more of the id.")

    def add(self, run: Run) -> None:
        with self.engine.begin() as db:
            insert(db, run)

    def change(self, id: str, *wanted: sa.ColumnElement[bool], **values: object) -> bool:
        """False if there is no such run. Of those who race to end `wanted`, one gets True."""
        with self.engine.begin() as db:
            return update(db, id, *wanted, **values)

    def take_up(self, id: str, states: Sequence[State], **values: object) -> Run | None:
        """Begin another leg of a run that is in one of these states. Only one caller can."""
        last = sa.select(sa.func.max(_events.c.number)).where(_events.c.run_id == id)
        values |= {"state": "running", "error": None, "error_code": None, "owed": None}
        values |= {"first_event": sa.func.coalesce(last.scalar_subquery(), 0) + 1}
        taken = (
            RUNS.update()
            .filter_by(id=id)
            .where(RUNS.c.state.in_(states), RUNS.c.undo_span.is_(None))
        )
        with self.engine.begin() as db:
            row = db.execute(taken.values(**values, must_stop=False).returning(*_COLUMNS)).first()
        return Run(*row) if row else None

    def is_running(self, id: str) -> bool:
        return self._text(sa.select(RUNS.c.id).filter_by(id=id, state="running")) is not None

    def origin(self, id: str) -> str | None:
        return self._text(sa.select(RUNS.c.origin).filter_by(id=id))

    def owed(self, id: str | None) -> str | None:
        return self._text(sa.select(RUNS.c.owed).filter_by(id=id))

    def events(self, id: str, after: int) -> list[Event]:
        """The next few hundred."""
        return self._events(id, _events.c.number > after, _EVENTS_AT_ONCE)

    def story(self, id: str) -> list[Event]:
        """All its events but the model's thinking."""
        return self._events(id, _events.c.type != "thinking", None)

    def waiting_steers(self, id: str) -> list[str]:
        with self.engine.connect() as db:
            return list(db.scalars(_WAITING_STEERS, {"run_id": id}))

    def steer(self, id: str, text: str) -> None:
        with self.engine.begin() as db:
            add_steer(db, id, text)

    def take_steers(self, id: str) -> list[str]:
        """Each is given out once, and again only if that leg breaks off."""
        if not self.waiting_steers(id):
            return []
        waiting = (_steers.c.run_id == id, _IS_NOT_GIVEN)
        taken = _steers.update().where(*waiting).values(given_in=_leg_of(id))
        with self.engine.begin() as db:
            rows = db.execute(taken.returning(_steers.c.id, _steers.c.text))
            return [text for _, text in sorted(rows)]

    def steers_in(self, key: str) -> list[tuple[float, str]]:
        """What was written to a conversation's runs, each with the time at which its run began."""
        query = sa.select(RUNS.c.created_at, _steers.c.text).order_by(_steers.c.id)
        query = query.where(RUNS.c.id == _steers.c.run_id, RUNS.c.conversation_key == key)
        with self.engine.connect() as db:
            return [(began, text) for began, text in db.execute(query)]

    def has_given(self, steer: int) -> bool:
        given = sa.select(_steers.c.run_id).filter_by(id=steer).where(~_IS_NOT_GIVEN)
        return self._text(given) is not None

    def busy_nodes(self) -> set[str]:
        with self.engine.connect() as db:
            return set(db.scalars(sa.select(RUNS.c.node).filter_by(state="running").distinct()))

    def close_interrupted(self, *wanted: sa.ColumnElement[bool]) -> None:
        """For running runs whose server is gone."""
        failure = {"error": INTERRUPTION, "error_code": INTERRUPTED, "is_untold": True}
        failure |= {"interruptions": RUNS.c.interruptions + 1}
        for run in self.where(*wanted, state="running"):
            # A snapshot taken now would count what was edited by hand in the meantime.
            cut = {"open_span": None, "uncovered": _CUT_OFF} if run.open_span else {}
            with self.engine.begin() as db:
                break_off(db, run.id, run.node, "failed", **failure, **cut)

    def close_answered(self) -> None:
        """The questions that a restored database holds open, though their calls have run."""
        approvals = Approvals(self.engine)
        waiting = {one.id for one in approvals.waiting()}
        for id in waiting & spent.spent_ids():
            if approvals.settle(id, "allowed"):
                log.warning(spent.RESTORED)
                self.stop_waiting(RUNS.c.question_id == id, why=spent.RESTORED)

    def stop(self, id: str) -> None:
        """If it is running, its server stops it within a moment."""
        if not self.change(id, RUNS.c.state == "running", must_stop=True):
            self.stop_waiting(RUNS.c.id == id, why=STOPPED)

    def must_stop(self, node: str) -> list[str]:
        with self.engine.connect() as db:
            return list(db.scalars(_TO_STOP, {"node": node}))

    def stop_waiting(self, *wanted: sa.ColumnElement[bool], why: str) -> None:
        """Close their questions for good."""
        with self.engine.begin() as db:
            end_waiting(db, *wanted, why=why, for_good=True)

    def move_on(self, key: str) -> None:
        """The conversation has gone on without an answer to its open questions."""
        with self.engine.connect() as db:
            if not db.scalar(_ASKING_IN_CHAT, {"conversation_key": key}):
                return
        asking = (RUNS.c.conversation_key == key, _ASKING)
        with self.engine.begin() as db:
            end_waiting(db, *asking, why="Its chat went on without an answer to its question.")

    def forget(self, keys: Sequence[str]) -> None:
        """These conversations are gone, and take their runs along. A job keeps its own."""
        theirs = RUNS.c.conversation_key.in_(keys)
        with self.engine.begin() as db:
            end_waiting(db, theirs, why="Its conversation was reset.")
            db.execute(RUNS.delete().where(theirs, RUNS.c.job.is_(None)))

    def prune(self, before: float) -> None:
        """A job keeps its last runs, however old, but without their events."""
        old = (RUNS.c.updated_at < before, RUNS.c.state != "running")
        is_stale = RUNS.c.updated_at < time.time() - _RESULTS_SECONDS
        left = (RUNS.c.question_id.is_(None), is_stale)
        with self.engine.begin() as db:
            end_waiting(db, *left, why="Its client did not bring the results of its tools.")
            sent = RUNS.update().where(RUNS.c.owed.is_not(None), is_stale)
            db.execute(sent.values(owed=None))
            end_waiting(db, *old, why="Nobody answered its question.")
            db.execute(RUNS.delete().where(*old, RUNS.c.job.is_(None)))
            db.execute(
                _events.delete().where(_events.c.run_id.in_(sa.select(RUNS.c.id).where(*old)))
            )

    def _events(self, id: str, wanted: sa.ColumnElement[bool], limit: int | None) -> list[Event]:
        query = sa.select(_events.c.number, _events.c.type, _events.c.data)
        query = query.where(_events.c.run_id == id, wanted).order_by(_events.c.number)
        with self.engine.connect() as db:
            return [Event(*row) for row in db.execute(query.limit(limit))]

    def _text(self, query: sa.Executable) -> str | None:
        with self.engine.connect() as db:
            text: str | None = db.scalar(query)
        return text


def insert(db: sa.Connection, run: Run) -> None:
    row = {name: value for name, value in vars(run).items() if name != "number"}
    db.execute(_INSERT, row | {"must_stop": False})


def update(db: sa.Connection, id: str, *wanted: sa.ColumnElement[bool], **values: object) -> bool:
    return db.execute(RUNS.update().filter_by(id=id).where(*wanted).values(values)).rowcount == 1


def append(db: sa.Connection, id: str, events: Sequence[Event]) -> None:
    if events:
        db.execute(_events.insert(), [vars(event) | {"run_id": id} for event in events])


def add_steer(db: sa.Connection, id: str, text: str) -> int:
    """Returns its id. The run cannot end until this has committed."""
    if not update(db, id, RUNS.c.state.in_(["running", "waiting"]), node=RUNS.c.node):
        raise Conflict("That run has ended. Write in its chat.", code="run_ended")
    waiting = sa.select(_steers.c.id).filter_by(run_id=id).where(_IS_NOT_GIVEN)
    if len(db.execute(waiting).all()) >= _MOST_STEERS:
        raise BadRequest(f"{_MOST_STEERS} messages wait for this run's next step already.")
    new = _steers.insert().values(run_id=id, text=storable(text))
    return int(db.execute(new.returning(_steers.c.id)).scalar_one())


def withdraw_steer(db: sa.Connection, steer: int) -> bool:
    """False if the model has it."""
    return db.execute(_steers.delete().filter_by(id=steer).where(_IS_NOT_GIVEN)).rowcount == 1


def _leg_of(id: str) -> sa.ScalarSelect[int]:
    return sa.select(RUNS.c.first_event).filter_by(id=id).scalar_subquery()


def break_off(db: sa.Connection, id: str, node: str | None, state: State, **values: object) -> None:
    """End a leg that gave no answer. If it left the run's question open, the run waits again."""
    ours = (RUNS.c.node == node, RUNS.c.state == "running")
    values |= {"updated_at": time.time()}
    update(db, id, *ours, _HAS_OPEN_QUESTION, state="waiting", **values)
    if update(db, id, *ours, state=state, question_id=None, origin=None, **values):
        # It may have made a question that it did not get to put.
        unput = APPROVALS.update().filter_by(run_id=id, state="waiting")
        db.execute(unput.values(state="lapsed"))
        if values.get("error_code") != REFUSED:
            # The session goes on from before this leg, or from one of its calls.
            given = _steers.update().filter_by(run_id=id, given_in=_leg_of(id))
            db.execute(given.values(given_in=None))


def end_waiting(
    db: sa.Connection, *wanted: sa.ColumnElement[bool], why: str, for_good: bool = False
) -> None:
    """Unless it is `for_good`, a chat that is taken back to the question can still answer it."""
    waiting = RUNS.update().where(*wanted).filter_by(state="waiting")
    ended = waiting.values(state="stopped", error=why, question_id=None, origin=None, owed=None)
    is_untold = for_good or RUNS.c.is_untold | RUNS.c.job.is_not(None)
    ended = ended.values(is_untold=is_untold, open_span=None, updated_at=time.time())
    if ids := db.scalars(ended.returning(RUNS.c.id)).all():
        theirs = APPROVALS.update().filter_by(state="waiting").where(APPROVALS.c.run_id.in_(ids))
        db.execute(theirs.values(state="stopped" if for_good else "lapsed"))
