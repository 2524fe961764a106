"""How many model calls today has had, and until when the model must be left alone."""

import time
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

import sqlalchemy as sa

from memory.models.spending import SPENDING, add_spending, whole_sum
from memory.records import now
from memory.tables import table

Purpose = Literal["facts", "summary", "skill", "dream", "import", "job"]

_pauses = table("memory_pauses", "until", "cause")


class Pause(NamedTuple):
    until: float
    cause: str


class CallLedger:
    """Has no cap, and knows the pauses of this process only. An import runs on one."""

    def __init__(self) -> None:
        self._pause = Pause(0, "")

    def has_room(self, purpose: Purpose) -> bool:
        return True

    def take(self, purpose: Purpose) -> bool:
        """Count one call, unless its purpose has had its share of the day."""
        return True

    def pause(self) -> Pause | None:
        return self._pause if self._pause.until > time.time() else None

    def add_pause(self, pause: Pause) -> None:
        """A longer one that is under way stays."""
        self._pause = max(self._pause, pause)

    def end_pause(self) -> None:
        self._pause = Pause(0, "")


class DailyLedger(CallLedger):
    """Kept in the database, so that the server and every command share one cap and one pause."""

    def __init__(self, engine: sa.Engine, cap: int, *, for_jobs: bool = False) -> None:
        """Scheduled jobs have a count of their own."""
        self.cap = cap
        self._engine = engine
        self._account = {"purpose": "job" if for_jobs else "memory"}
        self._open_to_all = cap if for_jobs else cap // 2

    def limit(self, purpose: Purpose) -> int:
        """The count at which this purpose stops. The second half of the cap is for facts."""
        return self.cap if purpose == "facts" else self._open_to_all

    def calls_today(self) -> int:
        with self._engine.connect() as db:
            calls = sa.select(whole_sum(SPENDING.c.capped))
            return db.scalar(calls.filter_by(day=now().date(), **self._account)) or 0

    def has_room(self, purpose: Purpose) -> bool:
        return self.calls_today() < self.limit(purpose)

    def capped_until(self) -> datetime | None:
        """The next midnight, once the calls that are open to every purpose are used up."""
        if self.calls_today() < self._open_to_all:
            return None
        return datetime.combine(now().date() + timedelta(1), datetime.min.time()).astimezone()

    def take(self, purpose: Purpose) -> bool:
        if not (limit := self.limit(purpose)):
            return False
        with self._engine.begin() as db:
            return add_spending(db, now().date(), self._account, {"capped": 1}, limit)

    def pause(self) -> Pause | None:
        current = _pauses.select().where(_pauses.c.until > time.time())
        with self._engine.connect() as db:
            row = db.execute(current.order_by(_pauses.c.until.desc())).first()
        return Pause(*row) if row else None

    def add_pause(self, pause: Pause) -> None:
        with self._engine.begin() as db:
            db.execute(_pauses.delete().where(_pauses.c.until < pause.until))
            db.execute(_pauses.insert(), pause._asdict())

    def end_pause(self) -> None:
        with self._engine.begin() as db:
            db.execute(_pauses.delete())
