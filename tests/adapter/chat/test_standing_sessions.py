"""Clients that send only their newest message."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from adapter.core.titles import short_id
from tests.support.chat import Chat, assistant, bash, result, tool, user
from tests.support.model import Failure, Reply, ToolUse

pytestmark = pytest.mark.usefixtures("newest_model")

AGENT = "You are the planner."


def test_agent_remembers_on_one_warm_process_and_a_failed_turn_leaves_no_trace(server, model):
    server.ask("one", AGENT)
    server.ask("two", AGENT)
    assert model.calls[1].said == [("user", "one"), ("assistant", "answer 1"), ("user", "two")]
    assert server.routes == ["new", "warm"]
    model.queue(Failure(429, "rate_limit_error"))
    assert Chat(server, AGENT).attempt(user("lost")).status_code == 429
    server.ask("three", AGENT)
    assert model.calls[-1].said == [
        *model.calls[1].said,
        ("assistant", "answer 2"),
        ("user", "three"),
    ]


def test_users_and_named_conversations_stay_apart(server, model):
    callers = [
        {"user": "u1"},
        {"user": "u2"},
        {"headers": {"X-Conversation-Id": "c"}},
        {"headers": {"X-Conversation-Id": "c"}, "user": "u1"},
    ]
    for _ in range(2):
        for number, caller in enumerate(callers):
            server.ask(f"I am {number}", AGENT, **caller)
    for number, call in enumerate(model.calls[4:]):
        assert [text for role, text in call.said if role == "user"] == [f"I am {number}"] * 2


def test_client_that_resent_history_starts_new_chats_until_a_reset(server, model):
    chat = Chat(server, AGENT)
    chat.say("one")
    chat.say("two")
    server.ask("new chat", AGENT)
    assert model.calls[-1].said == [("user", "new chat")]
    server.http.delete(f"/v1/sessions/{chat.agent_id}")
    server.ask("three", AGENT)
    server.ask("four", AGENT)
    assert [text for role, text in model.calls[-1].said if role == "user"] == ["three", "four"]


def test_history_never_continues_a_standing_session_that_holds_more(server, model):
    server.ask("private", AGENT)
    chat = Chat(server, AGENT)
    chat.say("one")
    chat.say("two")
    assert model.calls[-1].said == chat.said


def sent_for(server, text, **caller):
    """The user's messages that the model gets when this one is streamed alone."""
    with Chat(server, **caller).stream(user(text)) as response:
        response.read()
    return [text for role, text in server.model.calls[-1].said if role == "user"]


@pytest.mark.parametrize("caller", [{"user": "u1"}, {"headers": {"X-Conversation-Id": "c"}}])
def test_a_first_message_is_regenerated_and_a_similar_one_follows_it(server, caller):
    milk, eggs = "Add milk to my shopping list", "Add eggs to my shopping list"
    assert [sent_for(server, milk, **caller) for _ in range(2)] == [[milk]] * 2
    assert sent_for(server, eggs, **caller) == [milk, eggs]
    assert sent_for(server, milk, **caller) == [milk, eggs, milk]


def test_a_user_who_has_sent_a_history_edits_a_first_message_without_the_discarded_turn(server):
    Chat(server, user="u1").send(user("one"), assistant("two"), user("three"))
    for text in ("Plan a day in Ghent", "Plan a day in Porto"):
        assert sent_for(server, text, user="u1") == [text]


def test_a_caller_that_kept_one_named_history_may_rewrite_the_next_chats_opening(server, model):
    earlier, chat = (Chat(server, AGENT, {"X-Conversation-Id": name}) for name in "ab")
    earlier.send(user("one"), assistant("two"), user("three"))
    for text in ("Plan a day in Ghent", "Where is the kettle?"):
        with chat.stream(user(text)) as response:
            response.read()
        assert model.calls[-1].said == [("user", text)]


def test_simultaneous_requests_take_turns(server, model):
    model.respond = lambda call: f"to {call.said[-1][1]}"
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda text: server.ask(text, AGENT), "abcd"))
    assert answers == ["to a", "to b", "to c", "to d"]
    assert [len(call.said) for call in model.calls] == [1, 3, 5, 7]


@pytest.mark.parametrize("named", [False, True])
def test_client_tool_round_trips_stay_in_the_session(server, model, named):
    chat = Chat(server, AGENT, {"X-Conversation-Id": "c"} if named else None, tools=[tool("look")])
    chat.say("earlier")
    chat.messages.clear()
    model.queue(bash("echo work"), *(Reply(ToolUse("mcp__client__look", {}, id=i)) for i in "ab"))
    chat.send(user("Look"))
    for call_id in "ab":
        chat.send(result(call_id, "seen"))
    assert list(model.calls[-1].results.values()) == ["work", "seen", "seen"]
    assert server.routes == ["new", "warm", "warm", "warm"]
    chat.messages.clear()
    chat.say("later")
    # Without a name, a client that sent a history is taken to keep its own.
    assert (("user", "earlier") in model.calls[-1].said) == named


@pytest.mark.usefixtures("both_models")
def test_empty_answer_loses_nothing(server, model):
    server.ask("one", AGENT)
    server.claude_processes[0].kill()
    model.queue(Reply(), Reply())
    assert server.ask("two", AGENT) == ""
    server.ask("three", AGENT)
    assert [text for _, text in model.calls[-1].said] == ["one", "answer 1", "two", "three"]


def test_claude_codes_compaction_is_spared_the_requests_limits_and_survives_a_cut(server, model):
    for text in ("one", "two"):
        server.ask(text, AGENT)
    too_long = Failure(400, "invalid_request_error", "prompt is too long: 300000 tokens > 200000")
    model.queue(too_long, "<summary>They counted.</summary>", "kept END dropped")
    assert server.ask("three", AGENT, stop=" END", max_tokens=1500) == "kept"
    model.expect_refused_thinking(1)
    assert [call.body["max_tokens"] == 1500 for call in model.calls[2:]] == [True, False, True]
    server.ask("four", AGENT, model="claude-opus-4-6")
    assert "They counted." in model.calls[-1].text
    assert ("user", "one") not in model.calls[-1].said
    assert model.calls[-1].said[-3:] == [("user", "three"), ("assistant", "kept"), ("user", "four")]


def test_listing_and_reset(server, model):
    chat = Chat(server, AGENT, user="u1")
    model.queue(bash("echo hidden-work"), "done")
    chat.say("one")
    [listed] = server.http.get("/v1/sessions").json()["data"]
    assert listed | {"created_at": 0, "updated_at": 0} == {
        "id": chat.id,
        "short_id": short_id(chat.id, "u1"),
        "title": "one",
        "agent_id": chat.agent_id,
        "user": "u1",
        "session_id": model.calls[0].session,
        "model": model.name,
        "profile": None,
        "folder": str(chat.workspace),
        "origin": "chat",
        "turns": 1,
        "standing": True,
        "warm": True,
        "answering": False,
        "created_at": 0,
        "updated_at": 0,
    }
    assert list(server.home.rglob(f"{listed['session_id']}.jsonl"))
    assert server.http.delete(f"/v1/sessions/{chat.id}").json()["deleted"]
    assert not server.claude_processes
    assert not list(server.home.rglob(f"{listed['session_id']}.jsonl"))
    assert server.http.delete(f"/v1/sessions/{chat.id}").status_code == 404
    chat.say("two")
    assert model.calls[-1].said == [("user", "one"), ("assistant", "done"), ("user", "two")]
    assert "hidden-work" not in model.calls[-1].text


def test_session_survives_a_kill_and_a_restart(start_server, model):
    server = start_server(memory_enabled=False)
    model.queue(bash("echo tool-work"), "done")
    server.ask("one", AGENT)
    said = [("user", "one")]
    for how in (signal.SIGKILL, signal.SIGTERM):
        server.restart(how)
        model.queue("done")
        server.ask(how.name, AGENT)
        said += [("assistant", "done"), ("user", how.name)]
        assert model.calls[-1].said == said
        assert list(model.calls[-1].results.values()) == ["tool-work"]
        assert model.calls[-1].session == model.calls[0].session


def test_setting_turns_them_off(start_server, model):
    server = start_server(standing_sessions=False, memory_enabled=False)
    server.ask("one", AGENT)
    server.ask("two", AGENT)
    assert model.calls[1].said == [("user", "two")]


def test_greeting_before_the_first_message_is_an_earlier_turn(server, model):
    server.ask("private", AGENT)
    Chat(server, AGENT).send(assistant("How can I help?"), user("Hi"))
    assert model.calls[-1].said == [("assistant", "How can I help?"), ("user", "Hi")]
