"""What differs by model: thinking that cannot be turned off, and is bound to its prompt."""

import pytest

from adapter.claude.steering import Steering, tune
from adapter.core.models import Abilities, abilities
from tests.support import api_rules
from tests.support.chat import Chat, assistant, bash, tool, user
from tests.support.model import NEWEST_MODEL


def thoughts(call):
    return sum(block["type"] == "thinking" for _, block in call.blocks)


@pytest.mark.parametrize(
    "name",
    ["claude-haiku-4-5-20251001", "us.anthropic.claude-opus-4-6-v1", "claude-sonnet-4-6[1m]"],
)
def test_a_model_is_known_on_any_provider(name):
    assert tune(name, Steering(must_call=True), None).steering.must_call


@pytest.mark.parametrize("name", ["sonnet", "claude-opus-5-7", "claude-opus-4-60", "my-gateway"])
def test_an_unknown_model_gets_the_safe_behaviour(name):
    assert abilities(name) == Abilities()
    assert not tune(name, Steering(must_call=True, tool="a"), None).steering.must_call


@pytest.mark.parametrize("family", ["opus", "sonnet", "haiku", "fable"])
@pytest.mark.parametrize("version", ["4-5", "4-6", "4-8", "5", "5-1", "5-2", "5-5", "5-6"])
def test_the_table_forces_no_model_that_refuses(family, version):
    name = f"claude-{family}-{version}"
    body = {
        "model": name,
        "max_tokens": 9,
        "messages": [user("Hi")],
        "tool_choice": {"type": "any"},
    }
    body["tools"] = [{"name": "a", "input_schema": {"type": "object"}}]
    assert not (abilities(name).forced_tools and api_rules.violations(body, {}))


def test_a_model_that_must_think_still_gives_text(server, model):
    chat = Chat(server, model=NEWEST_MODEL)
    for fields in ({"max_tokens": 20}, {"reasoning_effort": "none"}):
        assert chat.say("Hi", **fields).startswith("answer"), fields
        assert model.calls[-1].body["output_config"]["effort"] == "low", fields


def test_its_text_is_held_to_the_limit(server, model):
    chat = Chat(server, model=NEWEST_MODEL)
    model.queue("word " * 100)
    assert chat.say("A story", max_tokens=5) == "word " * 4
    assert chat.response.json()["choices"][0]["finish_reason"] == "length"
    assert chat.response.json()["usage"]["completion_tokens"] == 5
    chat.say("Go on")
    assert model.calls[-1].said == chat.said


def test_thinking_stays_while_it_is_valid_and_goes_when_it_is_not(server, model):
    chat = Chat(server, "One prompt.", model=NEWEST_MODEL)
    model.queue(bash("echo work"))
    chat.say("one")
    server.claude_processes[0].kill()
    chat.say("resumed")
    chat.system = "Another prompt."
    chat.say("changed prompt")
    chat.say("warm")
    chat.say("changed tools", tools=[tool("look")])
    chat.send(user("elsewhere"), assistant("unknown"), user("rebuilt"), tools=[tool("look")])
    del chat.messages[2:]
    chat.say("forked")
    assert [thoughts(call) for call in model.calls] == [0, 1, 2, 0, 1, 0, 1, 0]
    assert model.calls[-1].said == chat.said
    assert list(model.calls[-1].results.values()) == ["work"]
