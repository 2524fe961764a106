"""The model sees the history that the client sent, plus its own tool work in those turns."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.chat import Chat, assistant, bash, tool, user
from tests.support.model import Failure, Reply, ToolUse
from tests.support.server import wait_for

pytestmark = pytest.mark.usefixtures("newest_model")


@pytest.fixture
def chat(server, model):
    """Two turns, in each of which Claude Code ran a command."""
    chat = Chat(server, "You build things.")
    model.queue(bash("echo work-1"), "first", bash("echo work-2"), "second")
    chat.say("one")
    chat.say("two")
    return chat


def work(call):
    return list(call.results.values())


def test_follow_up_is_warm_and_the_log_holds_none_of_it(chat, server, model):
    chat.say("a private matter")
    assert model.calls[-1].said == chat.said
    assert work(model.calls[-1]) == ["work-1", "work-2"]
    assert server.routes == ["new", "warm", "warm"]
    assert "private matter" not in server.log
    assert "You build" not in server.log


def test_edit_or_summary_of_old_messages_keeps_only_the_work_before_them(chat, model):
    one, first, two, second = chat.messages
    for history, kept in [
        ([one, first, two, assistant("edited")], ["work-1"]),
        ([one, first, user("edited"), second], ["work-1"]),
        ([one, assistant("edited"), two, second], []),
        ([user("edited"), first, two, second], []),
        ([user("Summary: we began."), two, second], []),
    ]:
        chat.messages = history
        chat.say("three")
        assert model.calls[-1].said == chat.said
        assert work(model.calls[-1]) == kept, history


def test_turns_of_another_model_become_real_turns(chat, server, model):
    chat.messages += [user("three"), assistant("from elsewhere"), assistant("and more")]
    chat.say("four")
    chat.say("five")
    assert model.calls[-1].said == chat.said
    assert work(model.calls[-1]) == ["work-1", "work-2"]
    assert server.routes[-2:] == ["rebuilt", "warm"]


def test_a_transcript_that_is_cut_short_or_deleted_loses_only_the_work_in_it(chat, server, model):
    def cut_short(path):
        text = path.read_text()
        path.write_text(text[: text.rindex('"second"')])

    for damage, kept in [(cut_short, ["work-1"]), (Path.unlink, [])]:
        for process in server.claude_processes:
            process.kill()
        wait_for(lambda: not server.claude_processes)
        damage(*server.home.glob(f".claude/projects/*/{model.calls[-1].session}.jsonl"))
        chat.say("more")
        assert (model.calls[-1].said, work(model.calls[-1])) == (chat.said, kept)
    assert server.log.count("rebuilt (a transcript is lost)") == 2


def test_changed_prompt_model_effort_and_tools_keep_the_session(chat, server, model):
    agent, session = chat.agent_id, model.calls[0].session
    chat.system = "You now build bridges."
    chat.say("a", model="claude-opus-4-6", reasoning_effort="max")
    assert "resumed (changed: model, system, effort)" in server.log
    assert model.calls[-1].system.endswith("You now build bridges.")
    assert "You build things." not in model.calls[-1].system
    assert model.calls[-1].body["model"] == "claude-opus-4-6"
    assert model.calls[-1].body["output_config"]["effort"] == "max"
    chat.say("b", tools=[tool("weather")])
    assert "resumed (changed: model, tools, effort" in server.log
    assert "mcp__client__weather" in model.calls[-1].tools
    assert model.calls[-1].said == chat.said
    assert work(model.calls[-1]) == ["work-1", "work-2"]
    assert (chat.agent_id, model.calls[-1].session) == (agent, session)


def test_chats_that_begin_alike_get_none_of_each_others_work(server, model):
    chats = [Chat(server), Chat(server)]
    for number, chat in enumerate(chats):
        model.queue(bash(f"echo work-{number}"), "Hello!")
        chat.say("Hi")
        # Without a name, a lone message joins no standing session.
        assert model.calls[-1].said == [("user", "Hi")]
    for chat in chats:
        chat.say("Go on")
        assert model.calls[-1].said == chat.said
        assert work(model.calls[-1]) == []
    assert "rebuilt (several chats match)" in server.log


def test_a_key_tells_chats_that_begin_alike_apart(server, model):
    chats = {
        "none": Chat(server),
        "user": Chat(server, user="a"),
        "cache-key": Chat(server, prompt_cache_key="b"),
        "affinity": Chat(server, headers={"X-Session-Affinity": "c"}),
        "system": Chat(server, "d"),
    }
    for key, chat in chats.items():
        model.queue(bash(f"echo {key}"), "Hello!")
        chat.say("Hi")
    for key, chat in chats.items():
        chat.say("Go on")
        assert work(model.calls[-1]) == [key]


def test_a_key_never_replaces_the_fingerprint(server, model):
    first, second = Chat(server, prompt_cache_key="app"), Chat(server, prompt_cache_key="app")
    first.say("private")
    second.send(user("one"), assistant("answer 1"), user("two"))
    assert model.calls[-1].said == second.said


def test_simultaneous_requests_from_one_history_stay_apart(chat, model):
    all_arrived = threading.Event()
    model.respond = lambda call: Reply(f"to {call.said[-1][1]}", wait=all_arrived)
    with ThreadPoolExecutor() as pool:
        responses = [pool.submit(chat.attempt, user(text)) for text in "abc"]
        wait_for(lambda: len(model.calls) == 7)
        all_arrived.set()
    answers = [r.result().json()["choices"][0]["message"]["content"] for r in responses]
    assert answers == ["to a", "to b", "to c"]
    for call in model.calls[4:]:
        assert (len(call.said), work(call)) == (5, ["work-1", "work-2"])


@pytest.mark.parametrize(
    ("earlier_turns", "system", "failures"),
    [(0, None, 1), (0, "You deploy.", 1), (1, "You deploy.", 2)],
)
def test_retry_does_not_run_finished_tools_again(server, model, earlier_turns, system, failures):
    chat = Chat(server, system)
    for _ in range(earlier_turns):
        chat.say("Hi")
    deploy = ToolUse("Bash", {"command": "echo ran >> deploys; echo deployed"})
    # With no wait, Claude Code may try again before a busy server has stopped it.
    limited = Failure(429, "rate_limit_error", headers={"Retry-After": 30})
    model.queue(Reply("Deploying.", deploy), *[limited] * failures, "It is live.")
    for _ in range(failures):
        assert chat.attempt(user("Deploy")).status_code == 429
    assert chat.say("Deploy") == "Deploying.\n\nIt is live."
    assert work(model.calls[-1]) == ["deployed"]
    assert model.calls[-1].said[-2:] == [("user", "Deploy"), ("assistant", "Deploying.")]
    assert (chat.workspace / "deploys").read_text() == "ran\n"
    (chat.workspace / "deploys").unlink()
    if not system:
        # Once it is answered, the same request again is a regeneration.
        del chat.messages[-2:]
        chat.say("Deploy")
        assert work(model.calls[-1]) == []


def test_retry_after_other_turns_finishes_the_failed_one_for_good(chat, model):
    model.queue(bash("echo deployed"), Failure(429, "rate_limit_error"))
    assert chat.attempt(user("Deploy")).status_code == 429
    assert chat.attempt(user("Something else")).is_success
    assert work(model.calls[-1]) == ["work-1", "work-2"]
    assert chat.attempt(user("Deploy")).is_success
    assert work(model.calls[-1]) == ["work-1", "work-2", "deployed"]
    assert chat.attempt(user("Deploy")).is_success
    assert work(model.calls[-1]) == ["work-1", "work-2"]
