"""Tools that the client runs."""

import json

import pytest

from adapter.claude.tool_names import model_name
from tests.support.chat import Chat, assistant, result, tool, user
from tests.support.model import NEWEST_MODEL, Reply, ToolUse, structured
from tests.support.server import MODEL, wait_for

pytestmark = pytest.mark.usefixtures("newest_model")

WEATHER = tool("weather", city={"type": "string"})


def weather(city, **call):
    return ToolUse("mcp__client__weather", {"city": city}, **call)


@pytest.fixture
def chat(server):
    return Chat(server, tools=[WEATHER])


def ask_for_two(chat, model, a="toolu_a", b="toolu_b"):
    model.queue(Reply("Checking.", weather("Oslo", id=a), weather("Lima", id=b)))
    return chat.send(user("Weather?"))


@pytest.mark.parametrize(("streaming", "name"), [(False, MODEL), (True, NEWEST_MODEL)])
def test_official_clients_tool_loop(server, model, streaming, name):
    def complete(messages):
        request = {"model": name, "messages": messages, "tools": [WEATHER]}
        if not streaming:
            return server.openai.chat.completions.create(**request).choices[0]
        with server.openai.chat.completions.stream(**request) as stream:
            return stream.get_final_completion().choices[0]

    model.queue(Reply(weather("Oslo"), weather("Lima")), "Cold, and warm.")
    messages = [user("Weather?")]
    first = complete(messages)
    assert first.finish_reason == "tool_calls"
    messages.append(first.message)
    for call in reversed(first.message.tool_calls):
        assert call.function.name == "weather"
        messages.append(result(call.id, f"in {json.loads(call.function.arguments)['city']}"))
    assert complete(messages).message.content == "Cold, and warm."
    oslo, lima = first.message.tool_calls
    assert model.calls[1].results == {oslo.id: "in Oslo", lima.id: "in Lima"}
    assert len(model.calls) == 2
    assert server.routes == ["new", "warm"]


def test_schemas_and_descriptions_arrive_intact(server, model):
    schema = {
        "type": "object",
        "$defs": {"unit": {"enum": ["°C", None]}},
        "properties": {
            "unit": {"$ref": "#/$defs/unit"},
            "days": {
                "anyOf": [{"type": "integer", "minimum": 1}, {"type": "null"}],
                "default": None,
            },
        },
        "required": ["unit"],
        "additionalProperties": False,
    }
    function = {"name": "forecast", "description": "Long. " * 2000 + "End.", "parameters": schema}
    server.ask("Hi", tools=[{"type": "function", "function": function}])
    offered = model.calls[0].tools
    assert offered["mcp__client__forecast"]["input_schema"] == schema
    assert offered["mcp__client__forecast"]["description"] == function["description"]
    assert "Bash" in offered


def test_any_name_works(server, model):
    def call_all(call):
        offered = [name for name in call.tools if name.startswith("mcp__client__")]
        return "done" if call.results else Reply(*(ToolUse(name, {}, id=name) for name in offered))

    names = ["Bash", "files.read/v2", "x" * 64, "a__b", "погода"]
    model.respond = call_all
    chat = Chat(server, tools=[{"type": "function", "function": {"name": name}} for name in names])
    calls = chat.send(user("Go"))["tool_calls"]
    assert max(map(len, model.calls[0].tools)) <= 64
    assert sorted(call["function"]["name"] for call in calls) == sorted(names)
    assert {call["function"]["arguments"] for call in calls} == {"{}"}
    chat.send(*(result(call["id"], call["function"]["name"]) for call in calls))
    assert model.calls[-1].results == {model_name(name): name for name in names}


def test_ids_rewritten_in_the_results_or_in_the_calls_too(chat, server, model):
    for call in ask_for_two(chat, model)["tool_calls"]:
        call["function"]["arguments"] = call["function"]["arguments"].replace(" ", "")
    chat.send(result("toolub", "warm"), result("toolua", "cold"))
    assert model.calls[-1].results == {"toolu_a": "cold", "toolu_b": "warm"}

    for number, call in enumerate(ask_for_two(chat, model, "toolu_c", "toolu_d")["tool_calls"]):
        call["id"] = str(number)
        call["function"]["arguments"] = call["function"]["arguments"].replace(" ", "")
    chat.send(result("1", "dry"), result("0", "wet"))
    assert model.calls[-1].results.items() >= {"toolu_c": "wet", "toolu_d": "dry"}.items()
    assert server.routes == ["new", "warm", "warm", "warm"]


def test_own_and_client_tools_in_one_message(chat, model):
    own = ToolUse("Bash", {"command": "echo own"}, id="toolu_own")
    model.queue(Reply(own, weather("Oslo", id="toolu_a")))
    assert len(chat.send(user("Both"))["tool_calls"]) == 1
    chat.send(result("toolu_a", "cold"))
    assert model.calls[-1].results == {"toolu_own": "own", "toolu_a": "cold"}
    assert len(model.calls) == 2


def test_results_after_a_restart_continue_the_turn(start_server, model):
    server = start_server(memory_enabled=False)
    chat = Chat(server, tools=[WEATHER])
    own = ToolUse("Bash", {"command": "echo own"}, id="toolu_own")
    model.queue(
        Reply("Checking.", own, weather("Oslo", id="toolu_a"), weather("Lima", id="toolu_b"))
    )
    chat.send(user("Weather?"))
    [transcript] = server.home.rglob(f"{model.calls[0].session}.jsonl")
    wait_for(lambda: "tool_result" in transcript.read_text())
    server.restart()
    chat.send(result("toolu_b", "warm"), result("toolu_a", "cold"))
    chat.say("Thanks")
    results = {"toolu_own": "own", "toolu_a": "cold", "toolu_b": "warm"}
    assert [call.results for call in model.calls[1:]] == [results] * 2
    assert model.calls[-1].said == chat.said
    assert server.routes == ["new", "resumed", "warm"]


def test_client_that_never_answers_frees_its_process(start_server, model):
    server = start_server(idle_seconds=0.3, memory_enabled=False)
    chat = Chat(server, tools=[WEATHER])
    ask_for_two(chat, model)
    wait_for(lambda: not server.claude_processes)
    chat.send(result("toolu_a", "cold"), result("toolu_b", "warm"))
    assert model.calls[-1].results == {"toolu_a": "cold", "toolu_b": "warm"}


def test_client_that_moves_on_gets_an_answer_once_our_own_tool_has_ended(chat, model):
    own = ToolUse("Bash", {"command": "sleep 1; echo own"}, id="toolu_own")
    model.queue(
        Reply("Checking.", own, weather("Oslo", id="toolu_a"), weather("Lima", id="toolu_b"))
    )
    chat.send(user("Weather?"))
    answer = chat.send(result("toolu_b", "warm"), user("Never mind Oslo"))
    assert answer["content"] == "answer 2"
    assert model.calls[-1].said == chat.said
    assert model.calls[-1].results == {
        "toolu_own": "own",
        "toolu_a": "The client sent no result for this call.",
        "toolu_b": "warm",
    }


def test_changed_result_replaces_the_first(chat, model):
    ask_for_two(chat, model)
    chat.send(result("toolu_a", "cold"), result("toolu_b", "warm"))
    chat.messages[2]["content"] = "freezing"
    chat.say("Really?")
    assert model.calls[-1].results == {"toolu_a": "freezing", "toolu_b": "warm"}
    assert "cold" not in model.calls[-1].text


def test_another_models_calls_become_real_calls(chat, model):
    def called(arguments):
        function = {"name": "weather", "arguments": arguments}
        return assistant(None) | {"tool_calls": [{"id": "call:0", "function": function}]}

    history = [user("Weather?"), called('{"city": "Oslo"}'), result("call:0", "cold")]
    chat.send(*history, called("Lima"), result("call:0", "warm"))
    calls = [block for _, block in model.calls[0].blocks if block["type"] == "tool_use"]
    assert [call["input"] for call in calls] == [{"city": "Oslo"}, {"arguments": "Lima"}]
    assert model.calls[0].results == {calls[0]["id"]: "cold", calls[1]["id"]: "warm"}
    assert all(":" not in call["id"] for call in calls)


def test_call_ids_tell_twin_chats_apart(server, model):
    chats = [Chat(server, tools=[WEATHER]) for _ in range(2)]
    for number, chat in enumerate(chats):
        model.queue(Reply(weather("Oslo", id=f"toolu_{number}")))
        chat.send(user("Weather?"))
    for number, chat in enumerate(chats):
        chat.send(result(f"toolu_{number}", "cold"))
        assert model.calls[-1].session == model.calls[number].session
    assert server.routes == ["new", "new", "warm", "warm"]


def test_large_results_reach_the_model_whole(chat, model):
    for size in (400_000, 1_100_000):
        ask_for_two(chat, model, *(ids := [f"toolu_{size}{n}" for n in "ab"]))
        chat.send(*(result(id, "0123456789" * (size // 10)) for id in ids))
        assert [len(model.calls[-1].results[id]) for id in ids] == [size, size]


def test_forced_calls_and_free_answers_on_one_process(server, model):
    chat = Chat(server, tools=[WEATHER, tool("time")], model=MODEL)
    named = {"type": "function", "function": {"name": "weather"}}
    for call_id, choice in [("toolu_a", "required"), ("toolu_b", named)]:
        model.queue(Reply(weather("Oslo", id=call_id)))
        chat.send(user("Weather?"), tool_choice=choice)
        assert model.calls[-1].body.get("thinking", {"type": "disabled"}) == {"type": "disabled"}
        chat.send(result(call_id, "cold"), tool_choice="auto")
    sent = [{"type": "any"}, None, {"type": "tool", "name": "mcp__client__weather"}, None]
    assert [call.body.get("tool_choice") for call in model.calls] == sent
    assert server.routes == ["new", "warm", "warm", "warm"]


def test_choice_none_offers_no_client_tool(chat, model):
    chat.say("Hi", tool_choice="none")
    assert "mcp__client__weather" not in model.calls[0].tools


def test_parallel_calls_can_be_turned_off(chat, model):
    chat.say("Hi", parallel_tool_calls=False)
    assert model.calls[0].body["tool_choice"] == {"type": "auto", "disable_parallel_tool_use": True}


@pytest.mark.parametrize("properties", [{"$filter": {}}, {"a": {"exclusiveMinimum": True}}])
def test_tool_that_the_model_cannot_take_is_named(server, properties):
    response = server.post([user("Hi")], tools=[WEATHER, tool("odd", **properties)])
    assert response.status_code == 400
    assert "'odd'" in response.json()["error"]["message"]


def test_text_that_looks_like_a_call_stays_text_and_long_integers_stay_exact(chat, model):
    model.queue('<tool_call>{"name": "weather", "arguments": {}}</tool_call>')
    assert "tool_calls" not in chat.send(user("Hi"))
    model.queue(Reply(weather(1234567890123456789)))
    [call] = chat.send(user("Call it"))["tool_calls"]
    assert call["function"]["arguments"] == '{"city": 1234567890123456789}'


def test_odd_arguments_and_null_fields_lose_no_turn(chat, model):
    odd = {"nan": '{"a": NaN}', "huge": '{"a": 1e999}', "deep": "[" * 5000, "null": None}
    history = [user("one") | {"name": None, "tool_calls": None, "tool_call_id": None}]
    for id, arguments in odd.items():
        call = {"id": id, "function": {"name": "weather", "arguments": arguments}}
        history += [assistant(id) | {"tool_calls": [call]}, result(id, "r")]
    chat.send(*history, assistant("three"), user("four"))
    assert (model.calls[0].said, model.calls[0].results) == (chat.said, dict.fromkeys(odd, "r"))


def test_json_written_before_the_results_is_not_the_answer(server, model):
    chat = Chat(server, tools=[WEATHER], response_format={"type": "json_object"})
    early = ToolUse("StructuredOutput", {"weather": "unknown"})
    model.queue(Reply(early, weather("Oslo", id="toolu_a")), structured({"weather": "cold"}))
    chat.send(user("Weather?"))
    assert chat.send(result("toolu_a", "cold"))["content"] == '{"weather": "cold"}'
