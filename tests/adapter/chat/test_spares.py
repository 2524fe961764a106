"""Processes that are started ahead of an agent's next new chat."""

import pytest

from tests.support.chat import Chat, bash, user
from tests.support.model import Reply, ToolUse
from tests.support.openclaw_shape import CLOCK, OpenClawChat
from tests.support.server import wait_for

AHEAD = "new (a process was started ahead)"


@pytest.fixture
def start(start_server):
    return lambda **settings: start_server(
        **{"spare_processes": 2, "memory_enabled": False} | settings
    )


def running(server, count):
    return wait_for(lambda: len(found := server.claude_processes) == count and found)


def test_new_chat_takes_the_waiting_process_and_is_a_chat_like_any_other(start, model):
    server = start(memory_enabled=True, memory_daily_calls=0)
    OpenClawChat(server).say("first-chat")
    chat = OpenClawChat(server, session_id="s2")
    save = ToolUse("mcp__memory__save_memory", {"detail": "The kiln is repaired."})
    model.queue(bash("echo own-work"), Reply(save))
    chat.say("second-chat")
    assert server.log.count(AHEAD) == 1
    assert "first-chat" not in model.calls[-1].text
    assert f"conversation={chat.id}" in next(server.memory_dir.glob("memory/2*.md")).read_text()
    chat.say("More")
    server.restart()
    chat.say("And more")
    assert server.routes == ["new", "new", "warm", "resumed"]
    assert "own-work" in model.calls[-1].text


def test_waiting_process_serves_only_the_same_agent_prompt_and_rights(start, model):
    server = start(spare_processes=4)
    OpenClawChat(server).say("Hi")
    OpenClawChat(server, "agent:main:telegram:group:5", "s2").say("Hi")
    assert "Bash" not in model.calls[-1].tools
    OpenClawChat(server, "agent:other:main", "s3").say("Hi")
    changed = OpenClawChat(server, session_id="s4")
    changed.system += "\nA new day."
    changed.say("Hi")
    assert "A new day." in model.calls[-1].system
    assert AHEAD not in server.log


def test_spares_are_few_and_end_with_a_reset(start):
    server = start(spare_processes=1)
    chats = [Chat(server, f"You are agent {number}.") for number in range(2)]
    for chat in chats:
        chat.say("Hi")
    running(server, 3)
    for chat in chats:
        server.http.delete(f"/v1/sessions/{chat.id}")
    assert not server.claude_processes


def test_spare_is_started_only_for_chats_and_a_dead_one_costs_no_request(start):
    server = start()
    server.ask("Hi", "Write a title.", {"X-Adapter-Client": "openclaw"})
    OpenClawChat(server).send(user(f"Check the inbox.\n{CLOCK}"))
    assert "cca_processes 1.0" in server.http.get("/metrics").text

    Chat(server).say("Hi")
    for process in running(server, 3):
        process.kill()
    assert Chat(server).say("Hello") == "answer 4"


def test_spare_ends_when_idle_and_leaves_no_transcript(start):
    server = start(idle_seconds=3)
    Chat(server).say("Hi")
    running(server, 2)
    wait_for(lambda: not server.claude_processes)
    assert len(list(server.home.glob(".claude/projects/*/*"))) == 1


def test_spare_gives_way_at_the_cap_and_spares_the_newest_chats(start):
    server = start(max_processes=2)
    chats = [Chat(server, f"You are agent {number}.") for number in range(2)]
    for chat in chats * 2:
        chat.say("Hi")
    assert server.routes == ["new", "new", "warm", "warm"]


def test_old_chats_make_way_for_a_spare(start):
    server = start(max_processes=4)
    for number in range(5):
        Chat(server).say(f"Chat {number}")
        assert len(server.claude_processes) <= 4
    assert server.log.count(AHEAD) == 4
