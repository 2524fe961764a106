"""Stores where a turn has got to: a checkpoint, and in the same transaction its run's state."""

import asyncio
import time
import uuid
from dataclasses import dataclass, field

from adapter.chat import remember
from adapter.chat.answer import Answer, Ending
from adapter.chat.claims import Claim
from adapter.chat.clients.base import Client
from adapter.chat.deliveries import Delivery, Reply
from adapter.chat.journal import Journal
from adapter.chat.locate import Place
from adapter.chat.on_disk import is_written_soon, require_whole_turn
from adapter.chat.origin import origin_of
from adapter.chat.records import Begin, Records
from adapter.chat.sessions import Opened
from adapter.chat.tables import Checkpoint, CheckpointKind
from adapter.claude.messages import Message, Text
from adapter.grant import Grant


@dataclass(frozen=True)
class Recorded:
    checkpoint: int
    reply: Reply
    # Of each prefix of the history that ends with the reply.
    fingerprints: list[str]


@dataclass
class Recording:
    client: Client
    grant: Grant
    place: Place
    opened: Opened
    records: Records
    claim: Claim
    journal: Journal
    # None when no retry can be owed this answer.
    delivery: Delivery | None
    # What the memory has put into the session so far.
    recalled: list[str] = field(default_factory=list)
    context: list[str] = field(default_factory=list)
    holds_whole_history: bool = True

    async def tool_started(self, entry: str, text: str) -> None:
        so_far = Ending("stop", CheckpointKind.UNFINISHED, entry, text=text)
        checkpoint = self._checkpoint(so_far, self.place.fingerprints[-1])
        await self._save(checkpoint, self.journal.saving(self.claim.transaction))
        self.claim.copy_soon(entry)

    async def finish(
        self, answer: Answer, ending: Ending, settled: str, *, has_called_model: bool
    ) -> Recorded:
        await self._wait_for_transcript(ending, has_called_model)
        client, place, before = self.client, self.place, self.place.fingerprints
        history = [*client.messages, answer.message]
        fingerprints = before + client.fingerprints(history[-1:], before[-1])[1:]
        fingerprint, alias = fingerprints[-1], self._alias(history, fingerprints)
        is_visit = client.visits(place.conversation.agent_id)
        if place.best and (client.kept or (is_visit and not place.best.checkpoint.calls)):
            # The chat's own history still ends there, and all this belongs to that turn.
            fingerprint, alias = place.best.checkpoint.fingerprint, place.best.checkpoint.alias
        if not self.holds_whole_history:
            # A summarised or lost history must never match the whole one that a client may send.
            fingerprint = uuid.uuid4().hex
        reply = Reply(answer.text, answer.finished, before[0], tuple(self.journal.steers), settled)
        checkpoint = self._checkpoint(ending, fingerprint, alias)
        origin = ending.question and origin_of(client, self.grant, is_standing=place.standing)

        def leftovers() -> dict[str, object]:
            run, delivery = self.journal.run, self.delivery
            owed = delivery.owe(run.id, checkpoint.id, reply) if delivery else {}
            return {"checkpoint_id": checkpoint.id, "origin": origin} | owed

        finishing = self.journal.finishing(self.claim.transaction, answer.finished, leftovers)
        await self._save(checkpoint, finishing)
        return Recorded(checkpoint.id, reply, fingerprints)

    def _alias(self, history: list[Message], fingerprints: list[str]) -> str | None:
        index = remember.prompt_index(history)
        if index and not history[index].parts and index == len(history) - 2:
            # A continued answer usually comes back as one message.
            before, rest = history[index - 1], history[-1]
            whole = Message("assistant", (Text(before.text + rest.text), *rest.calls))
            return self.client.fingerprints([whole], fingerprints[index - 1])[-1]
        abridged = self.client.abridged(history[index])
        if abridged is None:
            return self.place.call_alias(self.client, history)
        return self.client.fingerprints([abridged, *history[index + 1 :]], fingerprints[index])[-1]

    async def _save(self, checkpoint: Checkpoint, begin: Begin) -> None:
        saved = (self.place.conversation, checkpoint, self.place.fingerprints[-1], begin)
        await asyncio.to_thread(self.records.save, *saved)

    def _checkpoint(self, ending: Ending, fingerprint: str, alias: str | None = None) -> Checkpoint:
        return Checkpoint(
            session_id=self.opened.lease.process.session_id,
            fingerprint=fingerprint,
            alias=alias,
            kind=ending.kind,
            entry=ending.entry,
            calls=[call.id for call in ending.calls],
            text=ending.text,
            planning=self.opened.lease.process.is_planning,
            approval_id=ending.question.id if ending.question else None,
            run_id=self.journal.run.id,
            recalled=self.recalled,
            context=self.context,
            created_at=time.time(),
        )

    async def _wait_for_transcript(self, ending: Ending, has_called_model: bool) -> None:
        lease, base = self.opened.lease, self.opened.base
        if ending.entry in ("", base and base.entry):
            return
        # A slash command's answer may have no entry, and a process that we cut short is gone.
        is_aside = ending.kind == CheckpointKind.ANSWERED and not has_called_model
        if not (is_aside or ending.kind == CheckpointKind.CUT):
            await require_whole_turn(lease, ending.entry)
        elif self.claim.is_shared:
            await is_written_soon(lease, ending.entry)
