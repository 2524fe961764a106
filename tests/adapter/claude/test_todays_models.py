"""What the newest models bring: a stand-in after a refusal or an overload, and a huge context."""

import json

import pytest

from tests.support.chat import Chat, chunks, user
from tests.support.formats import MESSAGES, RESPONSES
from tests.support.model import NEWEST_MODEL, Failure, Reply

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("newest_model")]

STAND_IN = "claude-sonnet-5"


def only_the_stand_in_answers(failure):
    return lambda call: failure if call.body["model"] == NEWEST_MODEL else "Here it is."


@pytest.fixture
def users_settings(server):
    file = server.home / ".claude/settings.json"
    file.parent.mkdir(exist_ok=True)
    yield lambda **settings: file.write_text(json.dumps(settings))
    file.unlink(missing_ok=True)


def audit_on_the_stand_in(chat, model):
    model.respond = only_the_stand_in_answers(Reply(stop_reason="refusal", category="cyber"))
    assert chat.say("Audit this parser") == "Here it is."
    assert chat.response.json()["model"] == STAND_IN
    with chat.stream(user("And this one")) as response:
        assert f'"model": "{STAND_IN}"' in json.dumps(list(chunks(response)))


@pytest.mark.parametrize("api", [RESPONSES, MESSAGES], ids=lambda api: api.name)
def test_the_other_apis_name_the_stand_in_too(server, model, api):
    model.api = api
    audit_on_the_stand_in(Chat(server), model)


def test_a_refusal_falls_back_where_claude_code_does(server, model):
    audit_on_the_stand_in(chat := Chat(server), model)
    model.respond = lambda call: "Welcome."
    chat.say("Thanks")
    assert (server.routes[-1], chat.response.json()["model"]) == ("forked", NEWEST_MODEL)
    said = [text for _, text in model.calls[-1].said]
    assert (said[0], *said[-2:]) == ("Audit this parser", "Here it is.", "Thanks")


def test_a_refusal_with_no_stand_in_is_an_error(server, model):
    model.respond = only_the_stand_in_answers(Reply("Well", stop_reason="refusal"))
    response = server.post([user("Hi")])
    assert (response.status_code, response.json()["error"]["code"]) == (400, "model_refusal")
    assert {call.body["model"] for call in model.calls} == {NEWEST_MODEL}


def test_an_overload_falls_back_to_the_users_own_choice(server, model, users_settings):
    users_settings(fallbackModel=[STAND_IN])
    model.respond = only_the_stand_in_answers(Failure())
    chat = Chat(server)
    assert (chat.say("Hi"), chat.response.json()["model"]) == ("Here it is.", STAND_IN)
    model.respond = lambda call: "Back."
    assert (chat.say("Again"), chat.response.json()["model"]) == ("Back.", NEWEST_MODEL)


def test_a_lasting_chat_is_compacted_unless_its_profile_says_otherwise(server, model, tmp_path):
    def is_compacted_after(tokens, name):
        headers = {"X-Conversation-Id": name}
        model.queue("Hello.", Reply("Noted.", usage={"input_tokens": tokens}))
        for text in ("Hi", "A long text"):
            server.ask(text, headers=headers, model=name)
        server.ask("More", headers=headers, model=name)
        return "This session is being continued" in model.calls[-1].text

    assert [is_compacted_after(n, NEWEST_MODEL) for n in (140_000, 200_000)] == [False, True]
    model.expect_refused_thinking(1)
    (tmp_path / ".claude").mkdir()
    (tmp_path / ".claude/settings.json").write_text('{"autoCompactWindow": 600000}')
    server.cca("profiles", "add", "roomy", "--folder", tmp_path)
    assert not is_compacted_after(400_000, "roomy")
    server.cca("profiles", "remove", "roomy")

    chat = Chat(server)
    model.queue("Hello.", Reply("Noted.", usage={"input_tokens": 400_000}))
    for text in ("Hi", "A long text", "This client keeps its own history"):
        chat.say(text)
    assert model.calls[-1].said == chat.said
