"""`tool_choice` gets its call from every model, or a clear error."""

from tests.support.chat import Chat, result, tool, user
from tests.support.model import NEWEST_MODEL, Reply, ToolUse

WEATHER = {"type": "function", "function": {"name": "weather"}}
TOOLS = [tool("weather"), tool("time"), tool("news")]


def calls(name, id):
    return Reply(ToolUse(f"mcp__client__{name}", {}, id=id))


def test_a_model_that_cannot_be_forced_is_asked(server, model):
    chat = Chat(server, tools=TOOLS, model=NEWEST_MODEL)
    model.queue(calls("weather", "toolu_a"))
    chat.send(user("Weather?"), tool_choice=WEATHER)
    assert "must be a call of the tool mcp__client__weather" in model.calls[0].text
    assert chat.send(result("toolu_a", "cold"))["content"] == "answer 2"
    assert [call.body.get("tool_choice") for call in model.calls] == [None, None]
    assert server.routes == ["new", "warm"]


def test_text_and_other_calls_are_sent_back(server, model, both_models):
    chat = Chat(server, tools=TOOLS)
    model.queue("It is cold.", calls("time", "toolu_a"), calls("weather", "toolu_b"))
    answer = chat.send(user("Weather?"), tool_choice=WEATHER)
    assert [call["function"]["name"] for call in answer["tool_calls"]] == ["weather"]
    assert answer["content"] is None
    assert {call.body["model"] for call in model.calls} == {model.name}
    chat.send(result("toolu_b", "cold"))
    assert model.calls[-1].results == {"toolu_a": "This call was not run.", "toolu_b": "cold"}


def test_a_call_is_asked_for_after_results_too_and_is_an_error_if_it_never_comes(server, model):
    chat = Chat(server, tools=TOOLS, model=NEWEST_MODEL, tool_choice="required")
    model.queue(calls("time", "toolu_a"), "Noon.", calls("news", "toolu_b"))
    chat.send(user("What is on?"))
    assert chat.send(result("toolu_a", "noon"))["tool_calls"][0]["id"] == "toolu_b"
    response = chat.attempt(result("toolu_b", "nothing"))
    assert (response.status_code, response.json()["error"]["code"]) == (502, "tool_call_missing")
    assert len(model.calls[3:]) == 3


def test_allowed_tools_are_the_only_ones_offered_whether_required_or_not(server, model):
    def allowed(mode):
        return {"type": "allowed_tools", "allowed_tools": {"mode": mode, "tools": TOOLS[:2]}}

    chat = Chat(server, tools=TOOLS)
    model.queue(calls("time", "toolu_a"))
    chat.send(user("When?"), tool_choice=allowed("required"))
    chat.send(result("toolu_a", "noon"), tool_choice=allowed("auto"))
    assert [call.body.get("tool_choice") for call in model.calls] == [{"type": "any"}, None]
    for call in model.calls:
        offered = {name for name in call.tools if name.startswith("mcp__client__")}
        assert offered == {"mcp__client__weather", "mcp__client__time"}
