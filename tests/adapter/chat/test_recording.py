"""An answer is recorded, or its turn fails. A retry then gets it without a second run."""

import os
import signal
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import openai
import pytest

from tests.adapter.terminal.support import archived
from tests.support.chat import Chat, bash, tool, user
from tests.support.model import Reply, ToolUse
from tests.support.server import wait_for

pytestmark = pytest.mark.slow

STANDING = "You stand."
_FOREVER = "(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT count(*) FROM n)"


def sql(server, statement):
    with closing(sqlite3.connect(server.data / "adapter.db", timeout=30)) as db, db:
        return db.execute(statement).fetchall()


def on_insert(server, table, do):
    sql(server, f"CREATE TRIGGER trouble BEFORE INSERT ON {table} BEGIN SELECT {do}; END")


def test_a_turn_that_cannot_be_recorded_fails_and_leaves_no_gap(start_server, model):
    server = start_server(memory_daily_calls=0)
    server.ask("checkpoint", STANDING)
    for table, runs in [("checkpoints", 2), ("memory_jobs", 1)]:
        calls = len(model.calls)
        on_insert(server, table, "RAISE(ABORT, 'no room')")
        assert Chat(server, STANDING).attempt(user(table)).is_server_error
        sql(server, "DROP TRIGGER trouble")
        assert server.ask(table, STANDING) == f"answer {calls + runs}"
    assert server.ask("memory_jobs", STANDING) == "answer 5"
    said = [text for _, text in model.calls[-1].said]
    assert said[::2] == ["checkpoint", "checkpoints", "memory_jobs", "memory_jobs"]
    wait_for(lambda: archived(server) == [*said, "answer 5"])


def test_a_kill_between_queueing_and_delivery_archives_the_exchange_once(start_server, model):
    server = start_server(memory_daily_calls=0)
    create = partial(server.openai.responses.create, model=model.name)
    # The response is stored after the exchange is queued, and before the answer is sent.
    on_insert(server, "responses", f"RAISE(IGNORE) WHERE {_FOREVER} < 0")
    with ThreadPoolExecutor() as threads:
        lost = threads.submit(create, input="My cat is called Miso.")
        wait_for(lambda: sql(server, "SELECT id FROM memory_jobs") or archived(server))
        server.stop(signal.SIGKILL)
        assert isinstance(lost.exception(), openai.APIConnectionError)
    sql(server, "DROP TRIGGER trouble")
    server.start()
    again = create(input="My cat is called Miso.")
    assert again.output_text == "answer 1"
    create(input="Thanks", previous_response_id=again.id)
    assert server.routes[-1] == "resumed"
    wait_for(lambda: "answer 2" in archived(server))
    assert archived(server) == ["My cat is called Miso.", "answer 1", "Thanks", "answer 2"]


def test_a_standing_session_falls_back_to_the_last_answer_that_its_transcript_holds(server, model):
    server.ask("one", STANDING)
    (file,) = server.home.rglob(f"{model.calls[-1].session}.jsonl")
    before = file.read_bytes()
    server.ask("two", STANDING)
    (process,) = server.claude_processes
    process.kill()
    wait_for(lambda: not server.claude_processes)
    file.write_bytes(before)
    server.ask("three", STANDING)
    assert [text for _, text in model.calls[-1].said] == ["one", "answer 1", "three"]
    assert "lost its last turns" in server.log


@pytest.mark.usefixtures("both_engines")
def test_requests_to_a_busy_standing_session_wait_only_for_the_queues_time(start_server, model):
    server = start_server(queue_seconds=2, memory_enabled=False)
    model.queue(Reply("Slow.", wait=(go := threading.Event())))
    chat = Chat(server, STANDING)
    with ThreadPoolExecutor(21) as threads:
        slow = threads.submit(chat.attempt, user("first"))
        wait_for(lambda: model.calls)
        waiting = list(threads.map(chat.attempt, [user("next")] * 20))
        go.set()
    assert {(one.status_code, one.headers["Retry-After"]) for one in waiting} == {(429, "5")}
    assert slow.result().is_success
    assert server.ask("last", STANDING) == "answer 2"


@pytest.mark.parametrize(
    "reply", ["Done.", ToolUse("mcp__client__weather", {})], ids=["text", "call"]
)
def test_a_turn_whose_start_was_not_written_fails_and_runs_again(server, model, reply):
    chat = Chat(server, STANDING, tools=[tool("weather")])
    chat.attempt(user("one"))
    (file,) = server.home.rglob(f"{model.calls[-1].session}.jsonl")
    before = file.stat().st_size
    model.queue(Reply(*bash("true").blocks, wait=(go := threading.Event())), Reply(reply))
    with ThreadPoolExecutor() as threads:
        failing = threads.submit(chat.attempt, user("two"))
        wait_for(lambda: len(model.calls) == 2 and b'"text":"two"' in file.read_bytes())
        # As if the disk had been full until now.
        os.truncate(file, before)
        go.set()
    assert "could not save this turn" in failing.result().text
    assert chat.attempt(user("two")).is_success
    assert [text for _, text in model.calls[-1].said] == ["one", "answer 1", "two"]
