"""The Responses API, through the official client and checked against its types."""

import base64
import sqlite3
from contextlib import closing

import openai
import pytest
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter

from adapter.core.keys import Keys
from adapter.database import open_database
from tests.adapter.api.openai.test_request_fields import PDF, png, sources
from tests.support.chat import bash, chunks, user
from tests.support.model import MODEL, Failure, Reply, Text, Thinking, ToolUse, structured

pytestmark = pytest.mark.slow

WEATHER = {"type": "function", "name": "weather", "parameters": {"properties": {"city": {}}}}
EVENT = TypeAdapter(ResponseStreamEvent)


def create(server, input, **fields):
    raw = server.openai.responses.with_raw_response.create(input=input, **{"model": MODEL} | fields)
    return Response.model_validate(raw.http_response.json())


def events(server, input, **fields):
    body = {"input": input, "stream": True, "model": MODEL} | fields
    with server.http.stream("POST", "/v1/responses", json=body) as response:
        return [EVENT.validate_python(event) for event in chunks(response)]


def stored(server):
    with closing(sqlite3.connect(server.data / "adapter.db")) as db:
        return [id for (id,) in db.execute("SELECT id FROM responses")]


def output(call_id, text, kind="function_call_output"):
    return {"type": kind, "call_id": call_id, "output": text}


def test_events_have_the_official_types_and_order(server, model):
    call = ToolUse("mcp__client__weather", {"city": "Zürich"})
    usage = {"cache_read_input_tokens": 90}
    model.queue(Reply(Thinking("Hm."), Text("One ", "moment."), call, usage=usage))
    seen = events(server, "Weather?", tools=[WEATHER], reasoning={"summary": "auto"})
    assert [event.type.removeprefix("response.") for event in seen] == [
        *("created", "in_progress", "output_item.added", "reasoning_summary_part.added"),
        *("reasoning_summary_text.delta", "reasoning_summary_text.done"),
        *("reasoning_summary_part.done", "output_item.done", "output_item.added"),
        *("content_part.added", "output_text.delta", "output_text.delta", "output_text.done"),
        *("content_part.done", "output_item.done", "output_item.added"),
        *("function_call_arguments.delta", "function_call_arguments.done", "output_item.done"),
        "completed",
    ]
    assert [event.sequence_number for event in seen] == list(range(len(seen)))
    final = seen[-1].response
    assert final.output == [e.item for e in seen if e.type == "response.output_item.done"]
    assert (final.output[0].summary[0].text, final.output_text) == ("Hm.", "One moment.")
    assert (final.usage.input_tokens, final.usage.input_tokens_details.cached_tokens) == (100, 90)
    assert server.openai.responses.retrieve(final.id).to_dict() == final.to_dict()


@pytest.mark.parametrize("way", ["previous id", "items", "items but reasoning", "references"])
def test_streamed_tool_round_trip_stays_warm(server, model, way):
    work, call = ToolUse("Bash", {"command": "echo worked"}), ToolUse("mcp__client__weather", {})
    model.queue(Reply("Checking.", work), Reply("Asking.", call))
    fields = {"tools": [WEATHER], "reasoning": {"summary": "auto"}, "store": "items" not in way}
    with server.openai.responses.stream(model=MODEL, input="Weather?", **fields) as stream:
        first = stream.get_final_response()
    assert [i.type for i in first.output] == ["message", "reasoning", "function_call"]
    assert first.output[0].content[0].text == "Checking.\n\nAsking."
    before = [user("Weather?")]
    if way == "previous id":
        before, fields["previous_response_id"] = [], first.id
    elif way == "references":
        before += [{"type": "item_reference", "id": item.id} for item in first.output]
    else:
        before += [item for item in first.output if item.type not in way]
    assert create(server, [*before, output(call.id, "Sunny")], **fields).output_text == "answer 3"
    assert model.calls[-1].results == {work.id: "worked", call.id: "Sunny"}
    assert server.routes == ["new", "warm"]
    assert len(stored(server)) == (2 if fields["store"] else 0)


def test_chains_that_begin_alike_keep_their_own_work_and_can_branch(server, model):
    model.queue(bash("echo work-0"), "Hello!", bash("echo work-1"), "Hello!")
    firsts = [create(server, "Hi", instructions="You greet.") for _ in "ab"]
    assert model.calls[2].said == [("user", "Hi")]
    for number, text in ((0, "a"), (1, "b"), (0, "c")):
        create(server, text, previous_response_id=firsts[number].id)
        assert model.calls[-1].said == [("user", "Hi"), ("assistant", "Hello!"), ("user", text)]
        assert list(model.calls[-1].results.values()) == [f"work-{number}"]
        assert "You greet." not in model.calls[-1].system


def test_stored_responses_are_their_owners_and_last_as_long_as_the_session(start_server, model):
    server = start_server(api_key="main-key", memory_enabled=False)
    engine = open_database(server.data / "adapter.db")
    theirs = server.openai.with_options(api_key=Keys(engine).add("guest", chat=True)).responses
    engine.dispose()
    ours, first = server.openai.responses, create(server, "one")
    for action in (theirs.retrieve, theirs.delete):
        with pytest.raises(openai.NotFoundError, match="not stored"):
            action(first.id)
    with pytest.raises(openai.BadRequestError, match="not stored") as raised:
        theirs.create(model=MODEL, input="two", previous_response_id=first.id)
    assert raised.value.code == "previous_response_not_found"
    with pytest.raises(openai.NotFoundError, match="not stored"):
        theirs.create(model=MODEL, input=[{"id": first.output[0].id}, user("two")])

    server.restart()
    second = create(server, "two", previous_response_id=first.id)
    assert model.calls[-1].said == [("user", "one"), ("assistant", "answer 1"), ("user", "two")]
    assert server.routes == ["new", "resumed"]
    ours.delete(first.id)
    with pytest.raises(openai.BadRequestError, match=f"{first.id}', which came before"):
        create(server, "three", previous_response_id=second.id)
    [session] = server.http.get("/v1/sessions").json()["data"]
    assert stored(server) == [second.id]
    server.http.delete(f"/v1/sessions/{session['id']}")
    assert stored(server) == []


def test_a_chat_pages_user_reaches_only_their_own_responses(server, model):
    users = ({"X-OpenWebUI-User-Id": "u-1"}, {"X-OpenWebUI-User-Id": "u-2"})
    ours, *others = (
        server.openai.with_options(default_headers=headers).responses
        for headers in (*users, {"X-Adapter-Client": "chat-page"})
    )
    first = ours.create(model=MODEL, input="one")
    for theirs in others:
        for action in (theirs.retrieve, theirs.delete):
            with pytest.raises(openai.NotFoundError, match="not stored"):
                action(first.id)
        with pytest.raises(openai.BadRequestError, match="not stored"):
            theirs.create(model=MODEL, input="two", previous_response_id=first.id)
        with pytest.raises(openai.NotFoundError, match="not stored"):
            theirs.create(model=MODEL, input=[{"id": first.output[0].id}, user("two")])
    ours.create(model=MODEL, input="two", previous_response_id=first.id)
    assert server.routes == ["new", "warm"]
    assert ours.retrieve(first.id).output_text == "answer 1"


def test_namespaces_custom_and_hosted_tools(server, model):
    grammar = {"type": "grammar", "syntax": "regex", "definition": "[a-z]+"}
    tools = [
        {"type": "namespace", "name": "sky", "description": "Looks up.", "tools": [WEATHER]},
        {"type": "custom", "name": "patch", "format": grammar},
        {"type": "web_search"},
    ]
    calls = (
        ToolUse("mcp__client__sky__weather", {}),
        ToolUse("mcp__client__patch", {"input": "abc"}),
    )
    model.queue(Reply(*calls))
    final = events(server, "Go", tools=tools)[-1].response
    spaced, custom = final.output
    assert (spaced.namespace, spaced.name) == ("sky", "weather")
    assert (custom.type, custom.input) == ("custom_tool_call", "abc")
    assert "[a-z]+" in str(model.calls[0].tools["mcp__client__patch"])
    assert "does not have: ['web_search']" in server.log
    results = [output(custom.call_id, "b", "custom_tool_call_output"), output(spaced.call_id, "a")]
    create(server, results, tools=tools, previous_response_id=final.id)
    assert (list(model.calls[-1].results.values()), server.routes[-1]) == (["a", "b"], "warm")


def test_images_and_files(server, model):
    note = base64.b64encode("\ufeffa,b\r\n".encode()).decode()
    names = ("a.csv", "a.yaml", "a.xml", "a.sql", "a.ts", "Makefile")
    parts = [
        {"type": "input_image", "image_url": f"data:image/png;base64,{png(8)}"},
        {"type": "input_file", "filename": "a.pdf", "file_data": PDF},
        *({"type": "input_file", "filename": name, "file_data": note} for name in names),
    ]
    create(server, [{"role": "developer", "content": "You read."}, user(parts)])
    [call] = model.calls
    assert (sources(call, "image"), sources(call, "document")) == ([png(8)], [PDF])
    assert call.said[: len(names)] == [("user", f"File {name}:\na,b") for name in names]
    assert call.system.endswith("You read.")
    with pytest.raises(openai.BadRequestError, match="file ids are not fetched"):
        create(server, [user([{"type": "input_file", "file_id": "file-1"}])])


def test_structured_output_and_other_endings(server, model):
    class Count(BaseModel):
        n: int

    model.queue(structured({"n": 1}), Reply(Thinking("Hm."), "cut", stop_reason="max_tokens"))
    parsed = server.openai.responses.parse(model=MODEL, input="a", text_format=Count)
    assert parsed.output_parsed == Count(n=1)
    cut = create(server, "b", max_output_tokens=2000)
    assert (cut.status, cut.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    assert [item.type for item in cut.output] == ["message"]
    model.queue(bash("true"), Failure(429, "rate_limit_error"))
    failed = events(server, "c")[-1].response
    assert (failed.status, failed.error.code) == ("failed", "rate_limit_exceeded")
    assert failed.id not in stored(server)


def test_what_is_not_supported_is_refused_with_what_to_do(server, model):
    responses = server.openai.responses
    for fields, remedy in (
        ({"conversation": "conv_1"}, "Send `previous_response_id`"),
        ({"messages": [user("Hi")]}, "Send them as `input`"),
    ):
        with pytest.raises(openai.BadRequestError, match=remedy):
            responses.create(instructions="You greet.", extra_body=fields)
    with pytest.raises(openai.APIStatusError, match="no route POST /v1/responses/compact"):
        responses.compact(model=MODEL, input="Hi")
    assert model.calls == []
