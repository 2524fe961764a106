"""Plain chats through the official client."""

import hashlib
import threading

import pytest

from adapter.core.models import CURRENT_SONNET
from tests.support.chat import Chat, user
from tests.support.model import Reply, Text, Thinking, ToolUse
from tests.support.server import MODEL

pytestmark = pytest.mark.usefixtures("newest_model")


def test_json_answer(server, model):
    model.queue(Reply(Text("Hello ", "wörld 🌍")))
    completion = server.openai.chat.completions.create(model=model.name, messages=[user("Hi")])
    assert completion.choices[0].message.content == "Hello wörld 🌍"
    assert completion.choices[0].finish_reason == "stop"
    assert [call.said for call in model.calls] == [[("user", "Hi")]]


def test_tokens_arrive_before_the_model_has_finished(server, model):
    go_on = threading.Event()
    model.queue(Reply(Text("one", go_on, " two")))
    pieces = []
    for chunk in server.openai.chat.completions.create(
        model=model.name, messages=[user("Hi")], stream=True
    ):
        if piece := chunk.choices[0].delta.content:
            pieces.append((piece, go_on.is_set()))
            go_on.set()
    assert pieces == [("one", False), (" two", True)]
    assert chunk.choices[0].finish_reason == "stop"


@pytest.mark.usefixtures("both_models")
def test_own_tools_work_in_the_workspace_and_stay_out_of_the_answer(server, model):
    model.queue(
        Reply(Thinking("A file is wanted."), "On it.", ToolUse("Bash", {"command": "pwd > here"})),
        Reply(ToolUse("Bash", {"command": "cat here"}, id="toolu_cat")),
        "Done.",
    )
    chat = Chat(server, "You keep files.")
    answer = chat.send(user("Make a file"))
    assert answer["content"] == "On it.\n\nDone."
    assert (
        answer["reasoning_content"] == "A file is wanted.\n[Bash] pwd > here\n\n[Bash] cat here\n"
    )
    assert (chat.workspace / "here").read_text().strip() == str(chat.workspace)
    assert model.calls[-1].results["toolu_cat"] == str(chat.workspace)


def test_part_lists_and_several_system_messages_of_200_kb(server, model):
    long = "Be kind. " * 23_000 + "Rule one."
    parts = [{"type": "text", "text": "first"}, {"type": "input_text", "text": "second"}]
    messages = [
        {"role": "system", "content": long},
        {"role": "developer", "content": [{"type": "text", "text": "Rule two."}]},
        user(parts),
    ]
    assert server.post(messages).is_success
    assert model.calls[0].system.endswith(f"{long}\n\nRule two.")
    assert model.calls[0].said == [("user", "first"), ("user", "second")]


@pytest.mark.parametrize(
    ("asked", "used"),
    [
        ("claude-code/sonnet", "claude-sonnet"),
        ("fable", "claude-fable"),
        ("best", "claude-"),
        (None, CURRENT_SONNET),
    ],
)
def test_model_names(server, model, asked, used):
    server.ask("Hi", model=asked)
    assert model.calls[0].body["model"].startswith(used)


def test_user_text_is_never_a_command_or_a_path(server, model, tmp_path):
    (tmp_path / "secret").write_text("the combination")
    chat = Chat(server)
    chat.say("/cost")
    chat.say(f"@{tmp_path / 'secret'}")
    chat.say("!echo hi")
    assert model.calls[-1].said == chat.said
    assert "the combination" not in model.calls[-1].text


def test_agent_id_is_the_hash_of_the_prompt_else_of_the_user(server):
    by_prompt, by_user = Chat(server, "You plan.", user="u1"), Chat(server, user="u1")
    by_prompt.say("Hi")
    by_user.say("Hi")
    assert by_prompt.agent_id == hashlib.sha256(b"You plan.").hexdigest()[:16]
    assert by_user.agent_id == hashlib.sha256(b"u1").hexdigest()[:16]


def test_request_may_set_both_ids(server):
    chat = Chat(server, headers={"X-Agent-Id": "planner", "X-Conversation-Id": "trip:1"})
    chat.say("Hi")
    assert (chat.agent_id, chat.id) == ("planner", "trip:1")


def test_models_and_health(server):
    names = ["claude-sonnet-5-6", "claude-opus-5-6", "claude-haiku-5-5", "claude-fable-5-2"]
    names += ["claude-opus-4-6", "claude-sonnet-4-6", "claude-haiku-4-5-20251001"]
    assert [listed.id for listed in server.openai.models.list()] == [*names, "plain", "chat"]
    assert server.openai.models.retrieve(MODEL).id == MODEL
    server.ask("Hi")
    assert server.http.get("/health").json() == {"status": "ok", "sessions": 1, "models": names}
