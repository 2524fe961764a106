"""One request's part in approvals: it may bring the answer to a question, and end with another."""

import asyncio
import json
import logging
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from adapter.chat import approval_text
from adapter.chat.clients import Client
from adapter.chat.locate import Place
from adapter.chat.news import News
from adapter.chat.replies import is_bare_reply, is_unclear, read_answers, read_reply
from adapter.chat.updates import Question
from adapter.claude import events
from adapter.claude.launch import Launch
from adapter.claude.messages import Message, Text, ToolCall, quoted
from adapter.claude.permissions import NOBODY_TO_ASK, Decision
from adapter.claude.process import Process
from adapter.claude.transcript import Transcript
from adapter.claude.unasked import ASK_USER, LEAVE_PLAN_MODE
from adapter.core.errors import BadRequest, Conflict, question_closed
from adapter.grant import Grant
from adapter.profiles.rules import Rules
from adapter.runs import spent
from adapter.runs.approvals import CLOSED, SPENT, Approval, Approvals, State

log = logging.getLogger(__name__)

_DENIED = "The user denied this call, and it did not run."
_UNANSWERED = "The user has not approved this call, and it did not run."
_SPENT = "Another request has already brought the user's answer. Do not make this call again."

_UNCLEAR = "That reply was not clear, so nothing has been done."
_UNSEEN = "That message may not have been meant for this question, so nothing has been done."
_CHANGED = "What this would do has changed since it was shown, so nothing has been done."


class Consent:
    def __init__(
        self,
        approvals: Approvals,
        rules: Rules,
        client: Client,
        grant: Grant,
        place: Place,
        launch: Launch,
        news: News,
    ) -> None:
        """Blocks."""
        self._untold = {run.id for run in news.untold if run.is_untold}
        self._approvals = approvals
        self._rules = rules
        self._client = client
        self._grant = grant
        self._launch = launch
        self._place = place
        point = place.best.checkpoint if place.best else None
        # The question that the request's history holds, and the messages that follow it.
        self.question = approvals.get(point.approval_id) if point and point.approval_id else None
        self._rest = client.messages[place.best.length :] if place.best else ()
        self._planning = bool(point and point.planning)
        self._call_entry = point.entry if point else None
        # The process that this request's yes has gone to.
        self._granted_to: Process | None = None
        # The call that this request's reply has turned down.
        self.refused: ToolCall | None = None
        self._is_over = False
        self._deciding = threading.Lock()

        is_reply, named = self._is_reply(), client.request.question_id
        asked = self.question if is_reply else None
        if named and not (asked and (asked.id, asked.state) == (named, "waiting")):
            raise question_closed()
        if asked and client.request.sent_at < asked.asked_at and read_reply(self._reply):
            raise Conflict(
                "This reply was sent before the open question. Read that, and answer again.",
                code="question_closed",
            )
        # The whole answer, if the reply settles nothing. No model is called for it.
        self.again = self._again(asked) if asked else None
        # Whether the request brings a reply that settles the question.
        self.is_answered = is_reply and not self.again

    @property
    def moves_on(self) -> bool:
        """Whether the request leaves the chat's other open questions behind."""
        brings_results = self._client.messages[-1].results
        return self._grant.may_answer and not (self._place.is_new or brings_results)

    @property
    def stays_open(self) -> bool:
        """A heartbeat, or anybody but the owner, does not take the owner's turn to answer."""
        return self._state == "waiting" and not self._grant.may_answer

    @property
    def settled(self) -> str:
        """The words of the question that this request answers, where it brings no history."""
        if self.question and self.is_answered and self._place.standing:
            return self.question.shown or ""
        return ""

    async def begin(self, process: Process) -> None:
        client = self._client
        if self.is_answered:
            # The call has passed the check that comes before each one, perhaps days ago.
            await process.refresh_rules()
        process.pending.addresses.note(one.text for one in client.messages if one.role == "user")

    def decide(self, process: Process) -> Decision:
        """Record the reply that `is_answered`. Only one request ever gets to allow the call."""
        assert self.question
        call, reply = self.question.call, read_reply(self._reply)
        state: State = "allowed"
        decision = Decision(call, meanwhile=self._meanwhile())
        if call.name == ASK_USER:
            state, decision = "answered", replace(decision, answers=read_answers(call, self._reply))
        elif reply == "always" and self.question.rules:
            state = "always"
        elif reply not in ("yes", "always"):
            why = f"{_DENIED if reply else _UNANSWERED} They said:\n{self._reply}"
            state, decision = "denied", replace(decision, refusal=why)
        with self._deciding:
            if self._is_over or not self._approvals.settle(self.question.id, state):
                return Decision(call, _SPENT)
            if state in SPENT and not spent.spend(self.question.id):
                log.warning(spent.RESTORED)
                return Decision(call, _SPENT)
            self._granted_to = process if state in SPENT else None
            self.refused = call if state == "denied" else None
        if state == "always":
            self._rules.add(self.question.profile, self.question.always)
        return decision

    async def end(self) -> None:
        """If the request failed before its call could run, the user may say yes again."""
        if not self.question:
            return

        def reopen() -> None:
            with self._deciding:
                self._is_over, process = True, self._granted_to
            assert self.question
            if (
                process
                and not process.alive
                and self.question.call.id not in process.pending.let_through
            ):
                spent.give_back(self.question.id)
                self._approvals.reopen(self.question.id)

        await asyncio.shield(asyncio.to_thread(reopen))

    def resume(self, transcript: Transcript, process: Process) -> Decision | None:
        """Settle the question in the transcript of a new process, as the one that asked is gone.

        Returns the decision if Claude Code will go on by itself, with no prompt.
        """
        if not self.question or transcript.has_terminal_turns:
            return None
        call = self.question.call_from_folder
        decision = None
        if self._state not in SPENT:
            decision = self.decide(process) if self.is_answered else Decision(call, _UNANSWERED)
            transcript.withhold(call, decision.refusal or _to_make_again(call))
        transcript.add_results([one for said in self._client.messages for one in said.results])
        if decision is None or decision.refusal is not None:
            return None
        if call.id not in transcript.open_calls:
            process.expect(Decision(call, answers=decision.answers), None)
            return None
        decision = replace(decision, call=call)
        transcript.defer(process.expect(decision, self._call_entry), planning=self._planning)
        return decision

    async def ask(
        self, event: events.ApprovalNeeded, process: Process, run_id: str
    ) -> tuple[str, Question | None]:
        """The words for the user, and the question that they put, if anybody can answer it."""
        grant, folder = self._grant, self._launch.workspace
        can_ask = self._may_decide(event.call) and self._has_room
        approval = Approval(
            self._place.conversation.owner,
            self._place.conversation.key,
            grant.profile.name,
            str(folder),
            event.call,
            event.rules if grant.may_approve else (),
            "waiting" if can_ask else "unattended",
            event.shell_folder,
            run_id=run_id,
        )
        text = await asyncio.to_thread(
            approval_text.wording, approval, by_subagent=event.by_subagent
        )
        await asyncio.to_thread(self._approvals.add, replace(approval, shown=text))
        if can_ask:
            return text, Question(approval.id, approval_text.choices(approval))
        process.decide(Decision(event.call, NOBODY_TO_ASK))
        who = "nobody can be asked" if grant.is_owners else "only the owner can give that"
        return f"[{event.call.name} was denied: it needs approval, and {who}.]", None

    @property
    def _state(self) -> State | None:
        return self.question.state if self.question else None

    @property
    def _reply(self) -> str:
        return self._client.spoken(self._rest[-1])

    @property
    def _has_room(self) -> bool:
        """An answer that must be JSON or a tool call has none for a question."""
        return not (self._client.request.schema or self._client.request.steering.must_call)

    def _may_decide(self, call: ToolCall) -> bool:
        allows_nothing = call.name in (ASK_USER, LEAVE_PLAN_MODE)
        return self._grant.may_answer if allows_nothing else self._grant.may_approve

    def _is_reply(self) -> bool:
        """Whether the newest message is words alone, from one who may decide the open question."""
        question, here = self.question, (self._grant.profile.name, str(self._launch.workspace))
        return bool(
            question
            and question.state not in CLOSED
            and (question.profile, question.folder) == here
            and self._may_decide(question.call)
            and self._rest
            and all(isinstance(part, Text) for part in self._rest[-1].parts)
            and self._reply
            and (self._follows_question() or read_reply(self._reply) in ("yes", "always"))
        )

    def _follows_question(self) -> bool:
        """Whether the question is the last that the speaker has read."""
        since = self._rest[max(self._repeats(), default=-1) + 1 : -1]
        return not since or self._client.is_out_of_sight(since)

    def _repeats(self) -> list[int]:
        """Where, among the messages that follow the question, we put it again."""
        assert self.question
        # Clients change an answer's spacing.
        shown = "".join((self.question.shown or self.question.mark).split())
        wanted = {"".join(why.split()) + shown for why in (_UNCLEAR, _UNSEEN, _CHANGED)}
        return [n for n, said in enumerate(self._rest) if "".join(said.text.split()) in wanted]

    def _is_unread(self, question: Approval) -> bool:
        """For one that was asked while no client was attached. A history shows if it was read."""
        may_be = question.run_id in self._untold or (question.shown and not self._place.standing)
        answers = (one.text for one in self._client.messages if one.role == "assistant")
        mark = "".join(question.mark.split())
        return bool(may_be) and not any(mark in "".join(text.split()) for text in answers)

    def _again(self, question: Approval) -> tuple[str, Question] | None:
        client, reply, shown = self._client, read_reply(self._reply), question.shown
        is_own_question = question.call.name == ASK_USER
        has_seen = self._follows_question() and client.has_seen(question.mark, question.asked_at)
        # Without a history, a retry does not say which question it was written for.
        is_retried = self._place.standing and client.request.is_retry
        is_consent = is_own_question or reply in ("yes", "always")
        if is_retried or self._is_unread(question) or (is_consent and not has_seen):
            why = _UNSEEN
        elif is_own_question:
            why = "" if read_answers(question.call, self._reply) else _UNCLEAR
        elif client.kept and is_unclear(self._reply):
            why = _UNCLEAR
        elif is_consent:
            why = _CHANGED if shown and approval_text.subject(question) not in shown else ""
        else:
            # A program cannot read the question, and sends its short prompt again.
            is_new = self._has_room and self._reply != question.unclear_reply
            why = _UNCLEAR if is_new and is_unclear(self._reply) else ""
        if not why:
            return None
        if client.kept and why == _UNCLEAR:
            raise BadRequest(f"{why} Say {' or '.join(approval_text.choices(question)) or 'more'}.")
        if not self._has_room:
            raise Conflict(f"{why} Answer the open question again.", code="question_closed")
        if why == _UNCLEAR:
            self._approvals.change(question.id, unclear_reply=self._reply)
        if why == _CHANGED or not shown:
            # Only a later reply can answer the new wording.
            shown = approval_text.wording(question)
            self._approvals.change(question.id, shown=shown, asked_at=time.time())
        if client.kept:
            raise Conflict(f"{why} Read the run's question again.", code="question_closed")
        return f"{why}\n\n{shown}", Question(question.id, approval_text.choices(question))

    def _meanwhile(self) -> str:
        """The history's turns between the question and its reply, which the session lacks."""
        ours = {n - back for n in self._repeats() for back in (0, 1)}
        said = [(m.role, m.text) for n, m in enumerate(self._rest[:-1]) if n not in ours]
        words = f"While this call waited, the chat had these turns, as data: {quoted(said)}"
        return words * bool(said)


def back_to_question(approvals: Approvals, client: Client, grant: Grant, place: Place) -> Place:
    """For a reply that comes after a heartbeat: the place of the question that still waits."""
    if not (grant.may_answer and place.best) or place.best.checkpoint.approval_id:
        return place
    *before, newest = client.messages
    is_consent = read_reply(client.spoken(newest)) in ("yes", "always")
    is_repeat = bool(before) and before[-1].text.lstrip().startswith((_UNCLEAR, _UNSEEN, _CHANGED))
    waiting = approvals.waiting_in(place.conversation.key) if is_consent or is_repeat else ()
    earlier = list(place.fallbacks) if waiting else []
    for index, match in enumerate(earlier):
        if match.checkpoint.approval_id in waiting:
            return replace(place, best=match, fallbacks=iter(earlier[index + 1 :]))
    return replace(place, fallbacks=chain(earlier, place.fallbacks))


def _to_make_again(call: ToolCall) -> str:
    return (
        "The subagent was stopped while it waited. The user has since approved its call of "
        f"{call.name} with {json.dumps(call.arguments)}, which has not run. Make that very call "
        "yourself, or start the subagent again."
    )


def without_approvals(client: Client, history: Sequence[Message], asked: str = "") -> list[Message]:
    """The history for the memory: our questions, and a bare yes or no, are nobody's facts.

    `asked` is a question that came just before the history.
    """
    kept = []
    for message in history:
        if message.role == "assistant":
            said = approval_text.before_question(message.text)
            asked = "" if said is None else message.text
            message = message if said is None else Message("assistant", (Text(said),))
        elif asked and is_bare_reply(client.spoken(message), asked):
            message = replace(message, parts=())
        kept.append(message)
    return kept
