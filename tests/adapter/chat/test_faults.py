"""Hang-ups, kills, the process cap and shutdown."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from adapter.chat.records import Records
from tests.support.chat import Chat, bash, chunks, content, result, tool, user
from tests.support.formats import MESSAGES, RESPONSES
from tests.support.model import Reply, Text, ToolUse
from tests.support.project import stored_profiles
from tests.support.server import is_gone, wait_for

SLEEP = "echo $$ > pid; exec sleep 600"


@pytest.fixture
def release():
    """Holds a reply back. It is set when the test ends, if not before."""
    event = threading.Event()
    yield event
    event.set()


def sleeping_tool(server):
    """The process of the SLEEP command, once it runs."""
    pid = wait_for(lambda: "".join(p.read_text() for p in server.workspaces.glob("*/pid")).strip())
    next(server.workspaces.glob("*/pid")).unlink()
    return psutil.Process(int(pid))


def test_hang_up_interrupts_the_turn_and_the_next_gets_its_own_answer(server, model, release):
    chat = Chat(server)
    chat.say("one")
    [process] = server.claude_processes
    model.queue(Reply(Text("abandoned", release, " for good")))
    with chat.stream(user("two")) as response:
        next(chunk for chunk in chunks(response) if content(chunk))
    assert chat.say("three") == "answer 3"
    assert model.calls[-1].said == chat.said
    wait_for(lambda: is_gone(process))


def test_hang_up_before_any_answer_stops_the_process(server, model, release):
    model.api = MESSAGES
    chat = Chat(server)
    chat.say("one")
    model.queue(Reply("late", wait=release))
    with pytest.raises(httpx.ReadTimeout):
        body = model.api.request({"messages": chat.request(user("two"))})
        server.http.post(model.api.path, json=body, timeout=1)
    wait_for(lambda: not server.claude_processes)


def test_hang_up_ends_a_running_tool_and_the_retry_knows_of_it(server, model):
    model.api = RESPONSES
    chat = Chat(server)
    model.queue(bash("echo finished"), bash(SLEEP))
    with chat.stream(user("Work")):
        tool = sleeping_tool(server)
    wait_for(lambda: is_gone(tool))
    chat.say("Work")
    finished, interrupted = (b for _, b in model.calls[-1].blocks if b["type"] == "tool_result")
    assert (finished["content"], interrupted["is_error"]) == ("finished", True)


def test_crash_in_a_turn_is_a_502(server, model, release):
    chat = Chat(server)
    chat.say("one")
    model.queue(Reply("late", wait=release))
    with ThreadPoolExecutor() as pool:
        pending = pool.submit(chat.attempt, user("two"))
        wait_for(lambda: len(model.calls) == 2)
        server.claude_processes[0].kill()
    assert pending.result().status_code == 502
    assert pending.result().json()["error"]["code"] == "claude_crashed"
    chat.say("two")
    assert model.calls[-1].said == chat.said


def test_silent_tool_sends_empty_deltas_until_a_reset_ends_its_turn(server, model):
    model.queue(bash(SLEEP))
    with Chat(server).stream(user("Work")) as response:
        events = chunks(response)
        deltas = (chunk["choices"][0]["delta"] for chunk in events)
        assert "role" in next(deltas)
        assert "reasoning_content" in next(deltas)
        assert next(deltas) == {"content": ""}
        tool = sleeping_tool(server)
        assert server.http.delete(f"/v1/sessions/{response.headers['X-Agent-Id']}").is_success
        assert list(events)[-1]["error"]["code"] == "session_reset"
    wait_for(lambda: is_gone(tool))
    assert server.http.get("/v1/sessions").json()["data"] == []


def test_megabytes_of_tool_output_pass(server, model):
    model.queue(bash("head -c 6000000 /dev/zero | tr '\\0' x | fold"), "done")
    assert server.ask("Work") == "done"
    assert "xxxx" in model.calls[-1].text


def test_cap_evicts_idle_processes_then_queues_then_refuses(start_server, model, release):
    server = start_server(max_processes=2, queue_seconds=4, memory_enabled=False)
    chats = [Chat(server, user=name) for name in "abc"]
    for chat in chats:
        chat.say("Hi")
    warm = {s["user"]: s["warm"] for s in server.http.get("/v1/sessions").json()["data"]}
    assert warm == {"a": False, "b": True, "c": True}

    model.queue(Reply("held", wait=release), Reply("held", wait=release))
    with ThreadPoolExecutor() as pool:
        held = [pool.submit(chat.say, "Wait") for chat in chats[1:]]
        wait_for(lambda: len(model.calls) == 5)
        refused = chats[0].attempt(user("Me too"))
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "5")
        queued = pool.submit(chats[0].say, "Me too")
        assert len(server.claude_processes) == 2
        release.set()
    assert [answer.result() for answer in (*held, queued)] == ["held", "held", "answer 6"]
    assert model.calls[-1].said == chats[0].said


def test_nothing_outlives_a_killed_server_and_the_retry_keeps_its_work(start_server, model):
    server = start_server(memory_enabled=False)
    chat = Chat(server)
    model.queue(bash("echo finished; sleep 0.3"), bash(SLEEP))
    with chat.stream(user("Work")) as response:
        events = chunks(response)
        next(chunk for chunk in events if "sleep 600" in str(chunk))
        left = [sleeping_tool(server), *server.claude_processes]
        server.restart(signal.SIGKILL)
    assert all(map(is_gone, left))
    chat.say("Work")
    assert next(iter(model.calls[-1].results.values())) == "finished"


def test_sigterm_lets_turns_end_within_a_bound(start_server, model, release):
    server = start_server(shutdown_seconds=3, memory_enabled=False)
    model.queue(Reply(Text("almost", release, " done")), bash(SLEEP))
    with Chat(server).stream(user("Quick")) as quick, Chat(server).stream(user("Slow")) as slow:
        tool = sleeping_tool(server)
        server.process.terminate()
        threading.Timer(0.5, release.set).start()
        assert "".join(map(content, chunks(quick))) == "almost done"
        assert list(chunks(slow))[-1]["error"]["status"] == 503
    server.process.wait(60)
    wait_for(lambda: is_gone(tool))
    assert "Traceback" not in server.log


def test_unused_sessions_are_pruned_with_their_transcripts_unless_saved(start_server, model):
    server = start_server(memory_enabled=False)
    server.ask("Hi", "agent")
    server.ask("Hi", "saved", {"X-Conversation-Id": "saved"})
    with stored_profiles(server, Records) as records:
        records.save_name(*records.named("local", "saved"), "taxes")
    server.env["ADAPTER_SESSION_DAYS"] = "0.000001"
    server.restart()
    wait_for(lambda: not list(server.home.rglob(f"{model.calls[0].session}.jsonl")))
    assert [one["id"] for one in server.http.get("/v1/sessions").json()["data"]] == ["saved"]
    assert list(server.home.rglob(f"{model.calls[1].session}.jsonl"))


def test_killed_process_and_its_session_leave_no_files(start_server, model):
    server = start_server(memory_enabled=False)
    chat = Chat(server, tools=[tool("look")])
    model.queue(bash("echo a"), Reply(ToolUse("mcp__client__look", {}, id="toolu_a")))
    chat.say("Hi")
    chat.send(result("toolu_a", "seen"))
    [log] = wait_for(lambda: list(server.home.glob(".cache/*/*/mcp-logs-client/*")))
    [process] = server.claude_processes
    assert [link.laddr for link in process.net_connections("unix") if link.laddr] == []
    process.kill()
    server.http.delete(f"/v1/sessions/{chat.id}")
    places = ("tmp/*/*", ".claude/sessions/*", ".claude/session-env/*")
    assert [path for place in places for path in server.home.glob(place)] == []

    [snapshot] = server.home.glob(".claude/shell-snapshots/*")
    recent = snapshot.with_name("snapshot-bash-recent.sh")
    recent.touch()
    for old in (snapshot, log):
        os.utime(old, (0, 0))
    chat.say("Again")
    server.restart()
    assert list(server.home.glob("tmp/cca-*")) == []
    wait_for(lambda: not snapshot.exists())
    assert (recent.exists(), log.exists()) == (True, False)
