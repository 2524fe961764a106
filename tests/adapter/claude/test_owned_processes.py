"""No wait for Claude Code lasts for ever, and nothing that it started outlives its owner."""

import asyncio
import gc
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import psutil
import pytest

from adapter.claude import progress
from tests.support.chat import Chat, bash, result, tool, user
from tests.support.model import Reply, ToolUse
from tests.support.server import is_gone, wait_for

SLEEP = "echo $$ > pids; exec sleep 700"
WAYS_TO_LEAVE = (
    "sleep 700",
    "nohup sleep 700",
    "setsid sleep 700",
    "setsid env -i sleep 700",
    "setsid sh -c 'trap \"\" TERM; exec sleep 700'",
)


@pytest.fixture
def started_in():
    """The processes whose ids a command wrote to `pids`. A failed test leaves none behind."""
    found = []

    def read(folder):
        pids = wait_for(lambda: "".join(map(type(folder).read_text, folder.rglob("pids"))).split())
        found.extend(processes := [psutil.Process(int(pid)) for pid in pids])
        return processes

    yield read
    for process in found:
        with suppress(psutil.Error):
            process.kill()


def leave_commands(chat, model, started_in, ways=WAYS_TO_LEAVE):
    model.queue(bash("\n".join(f"{way} & echo $! >> pids" for way in ways)), "started")
    chat.say("Start them")
    left = started_in(chat.workspace)
    assert len(left) == len(ways)
    return left


def test_reset_ends_what_its_session_left_and_nothing_else(server, model, started_in):
    chat, other = Chat(server, "one agent"), Chat(server, "another agent")
    ways = [*WAYS_TO_LEAVE, "CCA_MARK=none sleep 700"]
    *left, released = leave_commands(chat, model, started_in, ways)
    others = [released, *leave_commands(other, model, started_in, ["setsid sleep 700"])]
    chat.say("Go on, in a new process", reasoning_effort="low")
    assert not any(map(is_gone, left))
    assert server.http.delete(f"/v1/sessions/{chat.id}").is_success
    assert all(map(is_gone, left))
    assert not any(map(is_gone, others))


def test_commands_end_with_their_server_alone(server, start_server, model, started_in):
    others = leave_commands(Chat(server, "neighbour"), model, started_in, ["setsid sleep 700"])
    for how in (signal.SIGTERM, signal.SIGKILL):
        own = start_server(memory_enabled=False)
        left = leave_commands(Chat(own, "agent"), model, started_in)
        own.stop(how)
        wait_for(lambda left=left: all(map(is_gone, left)))
        assert not any(map(is_gone, others)), how


def test_frozen_process_times_out_and_is_replaced(start_server, model, started_in):
    server = start_server(request_timeout_seconds=6, memory_enabled=False)
    chat = Chat(server, "agent", tools=[tool("look")])
    model.queue(bash(SLEEP))
    with ThreadPoolExecutor() as pool:
        pending = pool.submit(chat.attempt, user("Work"))
        [command], [claude] = started_in(server.workspaces), server.claude_processes
        claude.suspend()
    response = pending.result()
    assert (response.status_code, response.json()["error"]["code"]) == (504, "timeout")
    wait_for(lambda: is_gone(claude) and is_gone(command))

    # The next request may have to wait for a command that runs beside the client's tool.
    next(server.workspaces.rglob("pids")).unlink()
    look = ToolUse("mcp__client__look", {}, id="toolu_look")
    model.queue(Reply(ToolUse("Bash", {"command": SLEEP}), look), "done")
    chat.say("Work")
    [command], [claude] = started_in(server.workspaces), server.claude_processes
    claude.suspend()
    assert chat.send(result("toolu_look", "seen"), user("And?"))["content"] == "done"
    wait_for(lambda: is_gone(claude) and is_gone(command))


def test_process_that_freezes_as_it_starts_times_out(start_server, tmp_path, started_in):
    program = tmp_path / "frozen"
    program.write_text(
        '#!/bin/sh\ncase "$*" in *stream-json*) echo $$ > pids; kill -STOP $$;; esac\n'
    )
    program.chmod(0o700)
    server = start_server(claude_cli_path=program, request_timeout_seconds=2, memory_enabled=False)
    with ThreadPoolExecutor() as pool:
        pending = pool.submit(server.post, [user("Hi")])
        [frozen] = started_in(server.workspaces)
    assert pending.result().status_code == 504
    wait_for(lambda: is_gone(frozen))


@pytest.mark.parametrize(("variables", "hours"), [({}, 2), ({"MCP_TOOL_TIMEOUT": "18000000"}, 5)])
def test_tool_without_a_limit_is_given_up(monkeypatch, variables, hours):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(progress, "time", clock)
    answering = SimpleNamespace(answered_at=0.0)
    answering.ping = lambda: setattr(answering, "answered_at", clock.now)
    watch = progress.Progress(120, answering, SimpleNamespace(running_tools={"toolu_a"}))
    watch.allow_for(variables)
    while seconds := watch.patience():
        clock.now += seconds
        assert clock.now <= hours * 3600 + 120
    assert clock.now > hours * 3600


@pytest.mark.slow
def test_a_write_to_a_dead_process_leaves_no_traceback(caplog):
    """Early releases of Python 3.11 log one, unless the closed pipe is waited for."""

    async def write_too_late():
        process = await asyncio.create_subprocess_exec("sleep", "700", stdin=subprocess.PIPE)
        process.kill()
        wait_for(lambda: not psutil.pid_exists(process.pid))
        process.stdin.write(b"late")
        await process.wait()

    asyncio.run(write_too_late())
    gc.collect()
    assert caplog.text == ""
