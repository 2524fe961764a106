"""Beside OpenClaw's prompt and tools, ours are few, and nothing becomes unreachable."""

from tests.support.chat import result, tool, user
from tests.support.model import Reply, ToolUse
from tests.support.openclaw_shape import OpenClawChat, prompt

TOOLS = [tool("exec", command={"type": "string"}), tool("read"), tool("message")]
PRESET = "software engineering tasks"


def other(call_id="toolu_a", **arguments):
    return Reply(ToolUse("mcp__client__other_tool", arguments, id=call_id))


def test_a_twin_is_hidden_and_can_be_reached_three_ways(server, model, newest_model):
    chat = OpenClawChat(server, tools=TOOLS)
    model.queue(other("toolu_manual", tool="exec"), other("toolu_no", tool="x"))
    model.queue(other(tool="exec", arguments={"command": "ls"}))
    [call] = chat.send(user("Run it on the other host"))["tool_calls"]
    assert call["function"] == {"name": "exec", "arguments": '{"command": "ls"}'}
    offered = {name for name in model.calls[0].tools if name.startswith("mcp__")}
    assert offered == {"mcp__client__message", "mcp__client__other_tool"}

    model.queue(Reply(ToolUse("mcp__client__read", {"path": "a"}, id="toolu_b")))
    [call] = chat.send(result("toolu_a", "listed"))["tool_calls"]
    assert call["function"]["name"] == "read"
    chat.send(result("toolu_b", "text"))
    results = model.calls[-1].results
    assert '"command"' in results.pop("toolu_manual")
    assert {id: text.split("\n")[0] for id, text in results.items()} == {
        "toolu_no": "`tool` must be one of: exec, read.",
        "toolu_a": "listed",
        "toolu_b": "text",
    }

    server.http.delete(f"/v1/sessions/{chat.id}")
    chat.say("Thanks")
    assert list(model.calls[-1].results.values()) == ["listed", "text"]
    assert server.routes == ["new", "warm", "warm", "rebuilt"]


def test_the_cached_start_of_the_prompt_outlasts_an_edit_of_the_workspace(server, model):
    for name in "ab":
        chat = OpenClawChat(server, session_id=name)
        chat.system = prompt(
            f"## Workspace\nMEMORY.md has {name}\n<!-- openclaw:attempt:DYNAMIC -->"
        )
        chat.say("Hi")
    first, second = (call.body["system"][-2] for call in model.calls)
    assert first == second
    assert "running inside OpenClaw" in first["text"]
    assert first["cache_control"] == {"type": "ephemeral", "ttl": "1h"}
    assert PRESET not in model.calls[0].system
    assert "BOUNDARY" not in model.calls[0].system


def test_the_preset_and_the_short_cache_can_be_had(start_server, model):
    OpenClawChat(start_server(preset_prompt=True, cache_ttl="5M", memory_enabled=False)).say("Hi")
    assert PRESET in model.calls[0].system
    assert model.calls[0].body["system"][-1]["cache_control"] == {"type": "ephemeral"}
