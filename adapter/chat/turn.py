"""One request on one process: recall, run, record."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace

from adapter.chat import remember
from adapter.chat.answer import Answer, Ending, activity
from adapter.chat.call_log import CallLog
from adapter.chat.clients.base import Client
from adapter.chat.consent import Consent, without_approvals
from adapter.chat.deliveries import Reply
from adapter.chat.instructions import instructions_since
from adapter.chat.journal import Journal
from adapter.chat.locate import Place
from adapter.chat.news import News
from adapter.chat.overseer import RunOverseer
from adapter.chat.recording import Recording
from adapter.chat.records import Records
from adapter.chat.required_call import RequiredCall
from adapter.chat.sessions import Opened
from adapter.chat.tables import CheckpointKind, Conversation
from adapter.chat.updates import Content, Reasoning, Started, Update
from adapter.claude import events
from adapter.claude.messages import (
    Json,
    Message,
    Text,
    ToolResult,
    reminder,
    to_block,
    with_preface,
)
from adapter.claude.pool import Pool
from adapter.claude.steering import Steering
from adapter.core.cost import Cost
from adapter.core.metrics import Metrics
from adapter.grant import Grant
from adapter.memories.protocol import AnyMemory
from adapter.spending.running_cost import RunningCost
from memory.recall import after_compaction

log = logging.getLogger(__name__)

# The model needs a user's turn to answer, and these stand in where a request ends without one.
_BEGIN = reminder("The user has said nothing yet. Act on your instructions.")
_GO_ON = reminder("Continue your last message exactly where it ends. Repeat none of it.")
_NO_CLIENT = Text("The client that runs this tool is not attached, so it did not run.")
_FOR_A_GUEST = (
    "This user gets neither Claude Code's tools nor the memory. If they ask for those, tell them "
    "why: "
)

Charge = Callable[[], Awaitable[None]]
"""Counts one model call against the daily cap, or raises."""


@dataclass
class Turn:
    client: Client
    grant: Grant
    place: Place
    opened: Opened
    records: Records
    pool: Pool
    metrics: Metrics
    consent: Consent
    cost: RunningCost
    # None when this request may not use it.
    memory: AnyMemory | None
    recording: Recording
    journal: Journal
    overseer: RunOverseer
    news: News
    steering: Steering
    # Set for a scheduled job, whose first model call is counted before the turn begins.
    charge: Charge | None = None
    # Whether the process is known to have taken up the request.
    accepted: bool = False
    _has_told_news: bool = False
    _model_calls: int = 0
    _steps: remember.Steps = field(default_factory=remember.Steps)

    def __post_init__(self) -> None:
        self._calls = CallLog(self.journal)

    @property
    def prompt(self) -> Message:
        return self.client.messages[remember.prompt_index(self.client.messages)]

    @property
    def _brings_results(self) -> bool:
        return bool(self.client.messages[-1].results)

    @property
    def _compacts(self) -> bool:
        client, has_results = self.client, any("tool_use_id" in one for one in self.opened.prompt)
        is_typed = self.grant.may_answer and not (
            client.kept or has_results or self._brings_results
        )
        return is_typed and client.typed.split(maxsplit=1)[:1] == ["/compact"]

    async def run(self) -> AsyncGenerator[Update]:
        """Stream the answer. Unless it completes, the process is stopped with its tools."""
        lease, conversation = self.opened.lease, self.place.conversation
        parked = False
        lease.process.meter.report_to(self._spend)
        lease.process.steps.overseer = self.overseer
        first = Started(conversation.agent_id, conversation.id, self.journal.run.id)
        self.journal.change(conversation_key=conversation.key, conversation_id=conversation.id)
        try:
            required = RequiredCall(self.client.request)
            try:
                answer = await self._send(required.opening())
            finally:
                # Claude Code need not wait for this.
                self._report()
            self.journal.start(first)
            started: Started | None = first
            if self.consent.refused:
                self._calls.denied(self.consent.refused)
            if (decision := self.opened.decision) and decision.refusal is None:
                # The approved command may run for long, and the client must be kept waiting.
                self._calls.started(decision.call)
                yield first
                yield activity(decision.call.name, decision.call.arguments)
                started = None
            while not (ending := answer.ending):
                event = await lease.process.next_event()
                if await required.ask_again(event, lease.process) or self._has_no_client(event):
                    continue
                updates = await self._take(event, answer)
                if started and (isinstance(event, events.BlockStarted) or updates or answer.ending):
                    yield replace(started, stand_in=answer.stand_in)
                    started = None
                for update in updates if not started else ():
                    yield update
            if ending.kind == CheckpointKind.CUT:
                lease.process.stop()
            if (waits := bool(ending.calls or ending.question)) and lease.transcript:
                await lease.process.pause(lease.transcript)
            await self.overseer.end(ending.calls, is_working=lease.process.has_running_tools)
            lease.process.steps.overseer = None
            checkpoint = await self._record(answer, ending)
            if parked := lease.process.alive:
                self.pool.park(lease, checkpoint, awaits_tools=waits)
            yield answer.finished
        finally:
            if not parked:
                lease.process.stop()
                self.cost.save_soon()

    def _spend(self, cost: Cost) -> None:
        self.cost.add(cost)
        self.journal.change(dollars=self.journal.run.dollars + cost.dollars)

    def _has_no_client(self, event: events.Event) -> bool:
        """Fail the calls of a client's tools, if none is attached to run them."""
        if not (self.client.kept and isinstance(event, events.ClientToolsCalled)):
            return False
        failed = [ToolResult(call.id, (_NO_CLIENT,), is_error=True) for call in event.calls]
        self.opened.lease.process.answer(failed)
        return True

    async def _send(self, notes: Sequence[Text]) -> Answer:
        """`notes` are for the model in this request, and no part of the client's history."""
        client, base, process = self.client, self.opened.base, self.opened.lease.process
        retrying = self.opened.is_retry
        self.recording.recalled = list(base.recalled) if base else await self._recalled_before()
        self.recording.holds_whole_history = base is not None or not self.place.fingerprints[0]
        self.recording.context = base.context if base else []
        process.may_compact = self.place.standing
        await process.steer(self.steering)
        await self.consent.begin(process)
        if self.opened.decision:
            process.decide(self.opened.decision)
            # The reply is spent, so a crash must not make the request start over.
            self.accepted = True
            return Answer(client.request, base.entry if base else "")
        if self.opened.results:
            # A turn that waits for tools takes no other input, so the context rides on a result.
            *others, last = self.opened.results
            context = (*self._new_context(), *notes)
            process.answer([*others, replace(last, parts=(*last.parts, *context))])
            return Answer(client.request, entry="")
        if self._compacts:
            await process.compact(client.typed)
            return Answer(client.request, base.entry if base else "")
        context = (*self._new_context(), *notes)
        if not (client.messages[-1].parts or client.context):
            context = (_GO_ON if client.has_earlier_turns else _BEGIN, *context)
        prompt = [*self.opened.prompt, *map(to_block, context)]
        if self.memory and not retrying:
            found = await remember.recall(
                self.memory, self.grant, client, self.place.conversation, self.recording.recalled
            )
            self.recording.recalled += found.ids
            if found.text:
                prompt = self._prefaced(prompt, Text(found.text))
        if process.background and self.grant.may_answer:
            prompt = self._prefaced(prompt, process.background.take_news())
        if self.news.untold:
            words = await asyncio.to_thread(self.news.words, self.journal.runs, self.place)
            prompt, self._has_told_news = self._prefaced(prompt, words), True
        if self.grant.remedy and not base:
            prompt = self._prefaced(prompt, reminder(_FOR_A_GUEST + self.grant.reason))
        # Claude Code reads an `@path` with no question, and outside the sandbox.
        may_type = self.grant.may_approve or (self.grant.may_answer and "@" not in client.typed)
        may_expand = may_type and not (retrying or self._brings_results or client.kept)
        entry = await process.send(prompt, client.typed if may_expand else "")
        return Answer(client.request, entry, base.text if base and retrying else self._notice())

    def _prefaced(self, prompt: list[Json], words: Text | None) -> list[Json]:
        if words:
            self.journal.note_told(words.text)
        return with_preface(prompt, words)

    def _new_context(self) -> tuple[Text, ...]:
        """The session keeps what the client drops after each request, so it needs that once."""
        client, told = self.client, self.recording.context
        if client.kept:
            return ()
        context, marks = client.context_since(told if client.messages[-1].parts else [])
        added, more_marks = instructions_since(client.request.instructions, told)
        self.recording.context = marks + more_marks
        return (*context, *added)

    def _notice(self) -> str:
        """Once in a chat, for a guest who is most likely the owner."""
        request = self.client.request
        if not self.grant.is_likely_owner or request.schema or request.steering.must_call:
            return ""
        notice = f"[No tools or memory here. {self.grant.reason}]"
        is_told = any("".join(notice.split()) in "".join(m.text.split()) for m in request.messages)
        return "" if is_told else notice

    def _report(self) -> None:
        conversation, opened = self.place.conversation, self.opened
        self.metrics.turns.labels(opened.how).inc()
        self.cost.add(Cost(turns=1))
        log.info(
            "agent=%s conversation=%s session=%s %s (%s)",
            conversation.agent_id,
            conversation.id,
            opened.lease.process.session_id,
            opened.how,
            opened.why,
        )

    async def _recalled_before(self) -> list[str]:
        """A known chat that goes on from a history which we never saw has been compacted."""
        if self.place.is_new or len(self.client.messages) == 1:
            return []
        last = await asyncio.to_thread(self.records.newest_checkpoint, self.place.conversation)
        return after_compaction(last.recalled if last else [])

    async def _take(self, event: events.Event, answer: Answer) -> list[Content | Reasoning]:
        self.accepted |= isinstance(event, events.PromptAccepted | events.ModelStarted)
        updates = list(answer.take(event))
        self._steps.take(event)
        self._calls.take(event)
        match event:
            case events.ToolStarted(entry=entry):
                await self.recording.tool_started(entry, answer.text)
            case events.ApprovalNeeded(call=call, entry=entry):
                words, question = await self.consent.ask(
                    event, self.opened.lease.process, self.journal.run.id
                )
                if not question:
                    self._calls.denied(call)
                updates += answer.interject(words, question, entry)
            case events.ToolFinished(call_id=id) if self.opened.decision and not self._model_calls:
                if not (process := self.opened.lease.process).has_running_tools:
                    await process.steps.after_resumed(id)
            case events.AnsweredAside():
                self.recording.holds_whole_history = False
            case events.Compacted(was_asked_for):
                self.recording.recalled = after_compaction(self.recording.recalled)
                self.recording.context = []
                # Whoever asks for the summary wants it to stand for their history.
                self.recording.holds_whole_history &= was_asked_for
            case events.ModelStarted(prompt_tokens, cached_tokens):
                self.metrics.tokens.labels("input").inc(prompt_tokens - cached_tokens)
                self.metrics.tokens.labels("cached").inc(cached_tokens)
                self.journal.change(context_tokens=prompt_tokens)
                self._model_calls += 1
                if self._model_calls > 1:
                    await self.cost.check_budgets()
                    if self.charge:
                        await self.charge()
            case events.SubagentProgress():
                await self.cost.save()
                await self.cost.check_budgets()
            case events.ModelStopped(output_tokens):
                self.metrics.tokens.labels("output").inc(output_tokens)
                await self.cost.save()
        return updates

    async def _record(self, answer: Answer, ending: Ending) -> int:
        """Store the checkpoint and queue the exchange, or fail, before the client sees the end."""
        await self.cost.save()
        done = await self.recording.finish(
            answer, ending, self.consent.settled, has_called_model=bool(self._model_calls)
        )
        client, chat = self.client, self.place.conversation
        if self._has_told_news:
            await asyncio.to_thread(self.news.note_told, self.journal.runs, self.place)
        # Nobody said a job's prompt now, and its result has a log of its own.
        if self.memory and not (self.charge or self._compacts):
            await self._steps.record(self.memory, client, chat)
            await capture(self.memory, self.grant, client, chat, done.reply, done.fingerprints)
        if not ending.calls:
            await self.note_work("It stopped to ask." if ending.question else "It finished.")
        return done.checkpoint

    async def note_work(self, outcome: str) -> None:
        if self.memory:
            chat, marks, run = self.place.conversation, self.place.fingerprints, self.journal.run
            await remember.note_work(
                self.memory, self.grant, self.client, chat, marks, run, outcome
            )


async def capture(
    memory: AnyMemory,
    grant: Grant,
    client: Client,
    conversation: Conversation,
    reply: Reply,
    fingerprints: list[str],
) -> None:
    """Queue the exchange that `reply` ends, unless it waits for the client's tools."""
    if not reply.finished.calls:
        history = [*client.messages, reply.message]
        said, at = without_approvals(client, history, reply.settled), remember.prompt_index(history)
        # They belong to the prompt. As messages of their own, the client's history would lack them.
        said[at] = replace(said[at], parts=(*said[at].parts, *map(Text, reply.steers)))
        await remember.capture(memory, grant, client, conversation, said, fingerprints)
