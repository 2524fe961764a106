"""How OpenClaw's requests are read. test_openclaw.py runs the program itself."""

import pytest

from tests.adapter.api.openai.test_request_fields import image, png
from tests.support.chat import bash, result, tool, user
from tests.support.model import Failure, Reply, ToolUse
from tests.support.openclaw_shape import CLOCK, CONTEXT, STAMP, OpenClawChat, prompt, runtime_line

READ = {"Read", "Glob", "Grep"}
WRITE = {"Write", "Edit", "NotebookEdit"}


def native(call):
    return {name for name in call.tools if not name.startswith("mcp__")}


def test_one_session_across_prompt_changes(server, model):
    chat = OpenClawChat(server)
    chat.say("one")
    chat.say("two")
    chat.system = prompt("## MEMORY.md\nA new line.")
    chat.say("three")
    assert server.routes == ["new", "warm", "resumed"]
    assert len({call.session for call in model.calls}) == 1
    assert [call.said.count(("user", CONTEXT)) for call in model.calls] == [1, 1, 1]
    other_chat = OpenClawChat(server, "agent:main:explicit:x", "s2")
    other_chat.say("one")
    assert len(model.calls[-1].said) == 2
    assert chat.agent_id == other_chat.agent_id


def test_new_chat_with_the_same_first_turn_keeps_its_own_work(server, model):
    for number in range(2):
        chat = OpenClawChat(server, prompt_cache_key=f"s1:{number}")
        model.queue(bash(f"echo work-{number}"), "Hello!")
        chat.say("Hi")
    chat.say("Go on")
    assert list(model.calls[-1].results.values()) == ["work-1"]


def test_new_context_follows_tool_results_on_the_same_process(server, model):
    chat = OpenClawChat(server)
    model.queue(Reply(ToolUse("mcp__client__read", {}, id="toolu_a")))
    chat.say("Read")
    changed = CONTEXT.replace("none", "one")
    chat.context = changed
    chat.send(result("toolu_a", "text"))
    assert model.calls[-1].results == {"toolu_a": f"text\n{changed}"}
    assert server.routes == ["new", "warm"]


def test_heartbeats_keep_the_session(server, model):
    chat = OpenClawChat(server)
    model.queue(bash("echo work"), "Hi", bash("echo checked"), "Disk is full.")
    chat.say("one")
    chat.send(user(f"A prompt of the user's own.\n{CLOCK}"))
    chat.messages[-2] = user(f"{STAMP} [OpenClaw heartbeat poll]")
    chat.say("two")
    model.queue("NO_REPLY")
    chat.send(user(f"Check again.\n{CLOCK}"))
    # A silent heartbeat is dropped, but its mark may later be merged into the next message.
    del chat.messages[-2:]
    chat.say("three")
    assert "Check again" not in model.calls[-1].text
    merged = (f"{STAMP} [OpenClaw heartbeat poll]", "three")
    chat.messages[-2] = user([{"type": "text", "text": text} for text in merged])
    chat.say("four")
    assert list(model.calls[-1].results.values()) == ["work", "checked"]
    assert len({call.session for call in model.calls}) == 1
    assert server.routes == ["new", "warm", "warm", "warm", "forked", "warm"]


def test_its_reworded_retry_continues_the_failed_turn(server, model):
    chat, deploy = OpenClawChat(server), f"{STAMP} Deploy"
    queued = "[Queued user message from a previous active turn; preserved as context only.]"
    note = "Continue the current task from the existing transcript, preserving completed work."
    retries = ([f"{STAMP} {queued}\nDeploy\n\n{note}"], [deploy, f"{STAMP} {note}"])
    for times, retry in enumerate(retries, 1):
        model.queue(bash("echo deployed"), Failure(429, "rate_limit_error"), "Live.")
        assert chat.attempt(user(deploy)).status_code == 429
        answer = chat.send(*map(user, retry))
        chat.messages[-len(retry) - 1 :] = [user(deploy), answer]
        chat.say("Thanks")
        assert list(model.calls[-1].results.values()) == ["deployed"] * times, retry
        assert server.routes[-2:] == ["resumed", "warm"], retry


def test_a_stopped_prompt_that_it_later_drops_keeps_the_session(server, model):
    chat = OpenClawChat(server)
    model.queue(bash("echo checked"), "Nothing ran.")
    chat.say("[Queued user message from a previous active turn; context only.]\nDeploy\n\nStatus?")
    chat.messages[0] = user(f"{STAMP} Status?")
    chat.say("Thanks")
    assert list(model.calls[-1].results.values()) == ["checked"]
    assert server.routes == ["new", "warm"]


def test_pruned_results_and_image_placeholders_keep_the_session(server, model):
    chat, words = OpenClawChat(server), {"type": "text", "text": f"{STAMP} Look"}
    model.queue(Reply(ToolUse("mcp__client__read", {}, id="toolu_a")))
    chat.send(user([words, image(png(8))]))
    label = {"type": "text", "text": "Image(s) from tool result #1 (read):"}
    chat.send(result("toolu_a", "a long text"), user([label, image(png(9))]))
    placeholder = {"type": "text", "text": "[image data removed - already processed by model]"}
    chat.messages[0] = user([words, placeholder])
    chat.messages[2:4] = [result("toolu_a", "[Old tool result content cleared]")]
    chat.say("And?")
    assert server.routes == ["new", "warm", "warm"]
    assert png(9) in model.calls[-1].text


@pytest.mark.parametrize(
    ("session", "line_after", "is_owner"),
    [
        ("agent:main:main", "", True),
        ("agent:main:telegram:group:5", runtime_line("agent:main:main"), False),
    ],
)
def test_only_the_owner_gets_native_tools_after_a_compaction_too(
    server, model, session, line_after, is_owner
):
    chat = OpenClawChat(server, session, prompt_cache_key="s1:0")
    chat.say(f"Hi\n\n{runtime_line('agent:main:main')}")
    theirs = {name.removeprefix("mcp__client__") for name in model.calls[0].tools if "__" in name}
    assert theirs == ({"other_tool"} if is_owner else {"exec", "read", "write"})
    assert ("No native tools or memory" in server.log) != is_owner
    conversation = chat.id
    chat.messages[0], chat.runtime = user("The conversation history was compacted."), line_after
    chat.say("two", prompt_cache_key="s1:1")
    assert [bool(native(call)) for call in model.calls] == [is_owner] * 2
    assert chat.id == conversation


@pytest.mark.parametrize(
    ("tools", "expected"),
    [
        (["read", "write", "edit"], READ | WRITE),
        (["exec", "web_fetch"], {"Bash", "WebFetch"}),
    ],
)
def test_its_tool_list_narrows_ours(server, model, tools, expected):
    OpenClawChat(server, tools=[tool(name) for name in tools]).say("Hi")
    assert native(model.calls[0]) == expected


def test_helper_calls_have_no_session_or_tools(server, model):
    for text in ("one", "two"):
        server.ask(text, "Write a title.", {"X-Adapter-Client": "openclaw"})
    assert (model.calls[1].said, model.calls[1].tools) == ([("user", "two")], {})
    assert server.http.get("/v1/sessions").json()["data"] == []
    assert not server.claude_processes
    assert not list(server.home.rglob(f"{model.calls[1].session}.jsonl"))
