"""Answers that are recorded but may not have been sent. The client's retry gets the same one.

Without this, a kill just before an answer's end would have its turn run, and be archived, twice.
"""

import asyncio
import json
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pydantic import TypeAdapter
from sqlalchemy.exc import SQLAlchemyError

from adapter.chat.clients import Client
from adapter.chat.records import Records
from adapter.chat.tables import Checkpoint, Conversation
from adapter.chat.updates import Content, Finished, Started, Update
from adapter.claude.messages import Message, Text
from adapter.grant import Grant
from adapter.runs.run import Run
from adapter.runs.store import NEWEST_FIRST, RUNS, Runs
from memory.tables import having
from memory.text import digest

log = logging.getLogger(__name__)

# After this long, the same request is a new one.
_RETRY_SECONDS = 3600
_OWING = NEWEST_FIRST.where(RUNS.c.owed.is_not(None), having(RUNS, "request"))


@dataclass(frozen=True)
class Reply:
    """All that it takes to send an answer, and to queue it for the memory."""

    text: str
    finished: Finished
    # The fingerprint of what a standing session held before the request.
    start: str
    # What the user wrote while it was being made.
    steers: tuple[str, ...] = ()
    # Our question that the request has settled. One that comes with no history does not show it.
    settled: str = ""

    @property
    def message(self) -> Message:
        return Message("assistant", (Text(self.text), *self.finished.calls))


_REPLY = TypeAdapter(Reply)


@dataclass(eq=False)
class Delivery:
    """One request's answer on its way to the client."""

    run_id: str = ""
    checkpoint_id: int = 0

    def owe(self, run_id: str, checkpoint_id: int, reply: Reply) -> dict[str, object]:
        """The values with which the run keeps this answer until it has been sent."""
        self.run_id, self.checkpoint_id = run_id, checkpoint_id
        return {"checkpoint_id": checkpoint_id, "owed": json.dumps(_REPLY.dump_python(reply))}


@dataclass(frozen=True)
class Owed:
    run: Run
    conversation: Conversation
    reply: Reply

    def send(self, delivery: Delivery) -> list[Update]:
        delivery.run_id, delivery.checkpoint_id = self.run.id, self.run.checkpoint_id or 0
        started = Started(self.conversation.agent_id, self.conversation.id, self.run.id)
        return [started, *[Content(self.reply.text)] * bool(self.reply.text), self.reply.finished]


class Deliveries:
    def __init__(self, runs: Runs, records: Records) -> None:
        self._runs = runs
        self._records = records
        self._under_way: set[Delivery] = set()
        # Those that were sent, until that is stored.
        self._sent: set[Delivery] = set()

    @contextmanager
    def begin(self) -> Iterator[Delivery]:
        self._under_way.add(delivery := Delivery())
        try:
            yield delivery
        finally:
            self._under_way.remove(delivery)

    def owed(self, request: str) -> Owed | None:
        """The answer to this very request, if it is still its conversation's last. Blocks."""
        for run in self._runs.fetch(_OWING, request=request):
            point = self._records.last_if_newest(run.checkpoint_id or 0)
            if point and (answer := self._answer(run.id, point)):
                reply = _REPLY.validate_python(json.loads(answer))
                return Owed(run, point.session.conversation, reply)
        return None

    async def confirm(self, delivery: Delivery) -> None:
        if not delivery.run_id:
            return
        self._sent.add(delivery)
        try:
            await asyncio.to_thread(self._note, sent := set(self._sent))
        except SQLAlchemyError as error:
            log.warning("A delivery could not be noted, and will be with the next: %s", error)
        else:
            self._sent -= sent

    def _note(self, sent: set[Delivery]) -> None:
        for one in sent:
            same_leg = (RUNS.c.checkpoint_id == one.checkpoint_id, RUNS.c.owed.is_not(None))
            self._runs.change(one.run_id, *same_leg, owed=None, is_untold=False)

    def _answer(self, run_id: str | None, point: Checkpoint) -> str | None:
        is_on_its_way = any(one.checkpoint_id == point.id for one in self._under_way | self._sent)
        if is_on_its_way or point.created_at < time.time() - _RETRY_SECONDS:
            return None
        # It may have been confirmed since the run was read.
        return self._runs.owed(run_id)


def request_key(client: Client, grant: Grant, length: int | None = None) -> str:
    """What the same request has again. With `length`, the one that ended after so many messages.

    A standing session's fingerprints move on with each answer, so they are of no use here.
    """
    if client.request.ticket and length is None:
        return client.request.ticket
    request, history = client.request, client.fingerprints(client.messages[:length])[-1]
    scope = (request.owner, request.user, request.conversation_id, client.chat_key, client.agent_id)
    wanted = (request.model, grant.profile.name, grant.person, request.schema, request.stop)
    return digest(json.dumps([scope, wanted, history]))
