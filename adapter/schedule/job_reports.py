"""Tells a job's Telegram chat and webhook how a run ended, and the webhook that it waits."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial

import httpx
from sqlalchemy import Engine

from adapter.chat.conversations import Conversations
from adapter.core.errors import AdapterError
from adapter.database.outages import until_stored
from adapter.jobs.job_run import JobRun
from adapter.jobs.store import Job, Jobs
from adapter.runs.run import Run
from adapter.runs.store import NEWEST_FIRST, RUNS, Runs
from adapter.schedule.scheduler import Underway

log = logging.getLogger(__name__)

_WEBHOOK_SECONDS = 20
# Asked every second, so it is built once.
_UNTOLD = (
    NEWEST_FIRST.where(RUNS.c.job.is_not(None), RUNS.c.state != "running")
    .filter_by(is_untold=True)
    .limit(1000)
)

PostToTelegram = Callable[[str, str], Awaitable[None]]
"""Queues Markdown for the chat of this name."""


class JobReports:
    """It only watches the runs, so any server reports those of any other. Each is tried once."""

    def __init__(
        self, engine: Engine, conversations: Conversations, telegram: PostToTelegram | None
    ) -> None:
        self._conversations = conversations
        self._telegram = telegram
        self._jobs = Jobs(engine)
        self._runs = Runs(engine)
        self._underway = Underway()

    async def prepare(self) -> None:
        pass

    async def start_due(self) -> None:
        for run in await asyncio.to_thread(self._runs.fetch, _UNTOLD):
            if (name := f"the report of run {run.id}") not in self._underway:
                self._underway.start(name, partial(self._report, run))

    async def close(self) -> None:
        await self._underway.cancel()

    async def _report(self, run: Run) -> None:
        # First, since a kill after the next step would leave it behind.
        if run.state != "waiting":
            await self._conversations.forget_that_of(run)
        same = (RUNS.c.is_untold, RUNS.c.updated_at == run.updated_at)
        if not await asyncio.to_thread(self._runs.change, run.id, *same, is_untold=False):
            return
        job, shown = await asyncio.to_thread(self._jobs.get, str(run.job)), JobRun.of(run)
        log.log(
            logging.INFO if run.state == "done" else logging.WARNING,
            "Job %s: %s",
            job.name,
            shown.status,
        )
        if run.state == "waiting":
            problems = [job.webhook and await _post_that_it_waits(job.webhook, shown, run)]
        else:
            problems = [] if shown.status == "silent" else await self._send_outcome(job, shown)
        if problem := " ".join(filter(None, problems)):
            log.warning("Job %s: %s", job.name, problem)
            await until_stored(
                self._runs.change, run.id, error=f"{run.error or ''} {problem}".strip()
            )

    async def _send_outcome(self, job: Job, run: JobRun) -> list[str | None]:
        text = run.result if run.status == "ok" else f"{run.job}: {run.error}"
        words = f"Job `{run.job}`\n\n{run.result if run.status == 'ok' else run.error}"
        return [
            job.telegram and await self._tell(job.telegram, words),
            job.webhook and await _post(job.webhook, run, text),
        ]

    async def _tell(self, chat: str, words: str) -> str | None:
        """What went wrong, if they could not be queued for Telegram."""
        if not self._telegram:
            return "The result was not sent, because the server has no Telegram token."
        try:
            await self._telegram(chat, words)
        except AdapterError as error:
            return f"The result was not sent. {error}"
        return None


async def _post_that_it_waits(url: str, shown: JobRun, run: Run) -> str | None:
    """The question may show files, so only the owner's phone gets its words, from the relay."""
    how = f"`cca runs answer {run.id[:8]}` shows its question and answers it."
    return await _post(url, shown, f"{shown.job}: It waits for you: {how}")


async def _post(url: str, run: JobRun, text: str) -> str | None:
    """What went wrong, in words that leave the URL out."""
    try:
        async with (
            asyncio.timeout(_WEBHOOK_SECONDS),
            httpx.AsyncClient(timeout=None) as client,
            client.stream("POST", url, json=run.view() | {"text": text}) as response,
        ):
            return None if response.is_success else f"The webhook answered {response.status_code}."
    except (httpx.HTTPError, TimeoutError) as error:
        return f"The webhook could not be reached ({type(error).__name__})."
