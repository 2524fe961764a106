"""What the model was sent once is sent again to the byte, or the prompt cache would miss."""

import itertools
import json
import signal

import pytest

from tests.support.chat import Chat, bash, result, tool, user
from tests.support.model import MODEL, NEWEST_MODEL, Reply, Thinking, ToolUse, blocks_of
from tests.support.openclaw_shape import CONTEXT, STAMP, OpenClawChat


def cached(call):
    """The request in the order in which the API hashes it, without the marks, which move."""
    parts = [("tool", one) for one in call.body["tools"]]
    parts += [("system", block) for block in blocks_of(call.body["system"])]
    parts += [("thinking", call.body.get("thinking") or {}), *call.blocks]
    return [
        json.dumps([role, {name: value for name, value in part.items() if name != "cache_control"}])
        for role, part in parts
    ]


def assert_extends(call, before):
    assert cached(call)[: len(cached(before))] == cached(before)


def test_a_fork_repeats_thinking_and_parallel_calls(server, model, both_models):
    chat = Chat(server, "You build things.")
    both = (ToolUse("Bash", {"command": "echo a"}), ToolUse("Glob", {"pattern": "*"}))
    model.queue(Reply(Thinking("Two at once."), "Looking.", *both), "first")
    chat.say("one")
    chat.say("two")
    chat.say("three")
    del chat.messages[-2:]
    chat.say("three, edited")
    assert (server.routes[-1], model.calls[-1].said[-3:]) == ("forked", chat.said[-3:])
    for call in model.calls[3:]:
        assert_extends(call, model.calls[2])
    assert len({call.session for call in model.calls}) == 1


@pytest.mark.parametrize(("shape", "name"), [(OpenClawChat, NEWEST_MODEL), (Chat, MODEL)])
def test_recall_client_tools_and_restarts(start_server, model, shape, name):
    model.name = name
    server = start_server(memory_daily_calls=0)
    (server.memory_dir / "USER.md").write_text("- Prefers metric units.\n")
    facts = ["The staging database listens on port 6543.", "The pottery kiln fires at 1,220 °C."]
    for fact in facts:
        server.http.post("/v1/memory", json={"text": fact})
    chat = shape(server, tools=[tool("exec"), tool("look")])
    look = [Reply(ToolUse("mcp__client__look", {}, id=f"toolu_{n}")) for n in range(2)]
    model.queue(bash("echo a"), look[0], "one", "two", look[1], "three", "four")
    chat.send(user(f"{STAMP} Which port does the staging database listen on?"))
    chat.send(result("toolu_0", "seen"))
    server.restart()
    (server.memory_dir / "USER.md").write_text("- Prefers imperial units.\n")
    chat.say("How hot does the pottery kiln fire?")
    chat.send(user(f"{STAMP} Look again"))
    server.restart(signal.SIGTERM)
    chat.send(result("toolu_1", "seen again"))
    server.restart()
    chat.say("And the staging database's port?")
    assert server.routes == ["new", "warm", "resumed", "warm", "resumed", "resumed"]
    assert [model.calls[-1].text.count(fact) for fact in facts] == [1, 1]
    for before, call in itertools.pairwise(model.calls):
        assert_extends(call, before)


def lifetimes(call):
    parts = [*blocks_of(call.body["system"]), *(block for _, block in call.blocks)]
    return {part["cache_control"].get("ttl", "5m") for part in parts if "cache_control" in part}


def test_the_lifetime_follows_the_kind_of_conversation(server, model):
    chat = Chat(server, tools=[tool("look")])
    model.queue(Reply(ToolUse("mcp__client__look", {}, id="toolu_a")))
    chat.send(user("A task"))
    chat.send(result("toolu_a", "seen"))
    chat.say("And now a chat")
    assert server.routes == ["new", "warm", "warm"]
    Chat(server, headers={"X-Conversation-Id": "named"}).say("Hi")
    server.ask("Sum it up", "You are a context summarization assistant.")
    expected = [{"5m"}, {"5m"}, {"1h"}, {"1h"}, set()]
    assert list(map(lifetimes, model.calls)) == expected


def test_openclaws_context_is_told_once_and_again_when_it_changes(server, model):
    chat, idle = OpenClawChat(server), "Active exec sessions: none"
    chat.say("one")
    chat.say("two")
    server.claude_processes[0].kill()
    chat.say("three")
    assert model.calls[-1].text.count(idle) == 1
    chat.context = CONTEXT.replace("none", "make")
    chat.say("four")
    chat.context = CONTEXT
    chat.say("five")
    assert model.calls[-1].text.count(idle) == 2

    lines = ["#1 10:00 Ann: apples", "#2 10:01 Bot: pears", "#3 10:02 Ann: plums"]
    replied = [lines[1].replace("Bot", "[reply target] Bot"), lines[2]]
    for window in (lines[:2], lines, replied, [*replied, "#4 10:03 Ann: figs"]):
        chat.say_as("1001", "More", "\n".join(["Conversation context:", *window]))
    counts = [model.calls[-1].text.count(word) for word in ("apples", "pears", "plums", "figs")]
    assert counts == [1, 3, 1, 1]
