"""Attachments, structured output, limits and usage."""

import base64
import io
import json
import random
import threading
import uuid
from typing import Literal

import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from adapter.api.chat_fields import answer_schema
from adapter.chat.stops import StopScanner
from adapter.claude.schemas import checked_json, for_claude_code
from tests.support.chat import Chat, assistant, bash, result, tool, user
from tests.support.model import Reply, Text, ToolUse, structured
from tests.support.server import MODEL

pytestmark = pytest.mark.usefixtures("newest_model")

PDF = base64.b64encode(
    b"%PDF-1.4\n1 0 obj<</Type/Catalog>>endobj\ntrailer<</Root 1 0 R>>\n%%EOF"
).decode()


def png(side):
    noise = Image.frombytes("RGB", (side, side), random.Random(1).randbytes(side * side * 3))
    noise.save(data := io.BytesIO(), "PNG")
    return base64.b64encode(data.getvalue()).decode()


def image(data):
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}


def sources(call, kind):
    return [block["source"]["data"] for _, block in call.blocks if block["type"] == kind]


def test_images_and_pdfs_reach_the_model_and_another_image_is_another_history(server, model):
    def attached(picture):
        files = [{"file_data": data} for data in (f"data:application/pdf;base64,{PDF}", PDF)]
        files.append({"file_data": png(7), "filename": "Chart.PNG"})
        parts = [{"type": "file", "file": file} for file in files]
        return user([{"type": "text", "text": "Compare"}, image(picture), *parts])

    chat = Chat(server)
    chat.send(attached(png(8)))
    chat.messages[0] = attached(png(9))
    chat.say("And?")
    assert [sources(call, "image") for call in model.calls] == [[png(n), png(7)] for n in (8, 9)]
    assert [sources(call, "document") for call in model.calls] == [[PDF, PDF]] * 2
    assert server.routes == ["new", "rebuilt"]


def test_large_attachments_pass(server, model):
    pdf = base64.b64encode(base64.b64decode(PDF) + b" " * 15_000_000).decode()
    chat = Chat(server)
    chat.say(
        [
            image(png(1100)),
            {"type": "file", "file": {"file_data": f"data:application/pdf;base64,{pdf}"}},
        ]
    )
    chat.say("And?")
    assert len(sources(model.calls[-1], "image")) == 1
    assert [len(data) for data in sources(model.calls[-1], "document")] == [len(pdf)]


def test_image_in_a_tool_result(server, model):
    chat = Chat(server, tools=[tool("look")])
    model.queue(Reply(ToolUse("mcp__client__look", {}, id="toolu_a")))
    chat.send(user("Look"))
    chat.send(result("toolu_a", [image(png(8))]))
    assert png(8) in model.calls[-1].text


class Trip(pydantic.BaseModel):
    class Leg(pydantic.BaseModel):
        city: str
        nights: int | None

    legs: list[Leg]


def test_parse_returns_the_validated_object(server, model):
    legs = [{"city": "Oslo", "nights": None}]
    model.queue(structured({"legs": "wrong"}), Reply("Here:", *structured({"legs": legs}).blocks))
    parsed = server.openai.chat.completions.parse(
        model=model.name, messages=[user("Plan")], response_format=Trip
    )
    assert parsed.choices[0].message.parsed == Trip(legs=legs)
    assert parsed.choices[0].finish_reason == "stop"


def test_json_object_then_plain_text(server, model):
    chat = Chat(server)
    model.queue(structured({"a": "é"}), structured({}))
    assert json.loads(chat.say("one", response_format={"type": "json_object"})) == {"a": "é"}
    assert chat.say("two", response_format={"type": "json_object"}) == "{}"
    assert chat.say("three") == "answer 3"
    assert model.calls[-1].said == [("user", "one"), ("user", "two"), ("user", "three")]
    assert server.routes == ["new", "warm", "resumed"]


def test_json_written_as_text_counts_only_if_it_fits(server, model):
    chat = Chat(server, response_format={"type": "json_object"})
    model.respond = lambda call: '{"a": 1}'
    assert chat.say("An object") == '{"a": 1}'
    model.respond = lambda call: "[1]"
    assert chat.attempt(user("A list")).status_code == 502


def test_prose_is_no_json():
    assert checked_json(None, "No.", {"type": "object"}) is None


def test_effort_is_passed_on_and_sampling_fields_are_accepted(server, model):
    fields = {"temperature": 0, "top_p": 0.5, "seed": 1, "presence_penalty": 1, "n": 1}
    fields |= {"stop": None, "tools": [], "logit_bias": {}}
    assert server.ask("Hi", reasoning_effort="minimal", **fields) == "answer 1"
    assert model.calls[0].body["output_config"]["effort"] == "low"


def test_thinking_is_off_when_unwanted_or_without_room(server, model):
    chat, off = Chat(server, model="claude-haiku-4-5-20251001"), {"type": "disabled"}
    for fields in ({"reasoning_effort": "none"}, {"max_tokens": 50}):
        chat.say("Hi", **fields)
        assert model.calls[-1].body.get("thinking", off) == off, fields


def test_stop_ends_the_answer_and_the_model_sees_only_that_much(server, model):
    chat = Chat(server)
    model.queue(bash("echo work"), Reply(Text("1, 2, E", "ND, 3")))
    assert chat.say("Count", stop="END") == "1, 2, "
    assert chat.response.json()["choices"][0]["finish_reason"] == "stop"
    chat.say("Go on")
    assert model.calls[-1].said == chat.said
    assert list(model.calls[-1].results.values()) == ["work"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.text("ab", max_size=4)), st.text("ab", min_size=1, max_size=4))
def test_stop_is_found_wherever_the_pieces_are_cut(pieces, stop):
    scanner, said = StopScanner([stop]), ""
    for piece in pieces:
        said += "" if scanner.found else scanner.feed(piece)
    assert said + scanner.flush() == "".join(pieces).split(stop)[0]


def test_token_limit_ends_once_with_length(server, model):
    chat = Chat(server)
    chat.say("Hi")
    model.respond = lambda call: Reply("Once upon", stop_reason="max_tokens")
    assert chat.say("A story", max_completion_tokens=2000) == "Once upon"
    assert chat.response.json()["choices"][0]["finish_reason"] == "length"
    assert model.calls[1].body["max_tokens"] == 2000
    model.respond = lambda call: "a time"
    chat.say("Go on")
    assert model.calls[-1].said == chat.said
    assert model.calls[-1].body["max_tokens"] > 2000
    assert server.routes == ["new", "warm", "resumed"]


@pytest.mark.usefixtures("both_models")
def test_changed_token_limit_keeps_the_process(server, model):
    chat = Chat(server)
    most = 32_000 if model.name == MODEL else 128_000
    for limit in (3000, 2000, None):
        chat.say("Hi", max_tokens=limit)
    assert [call.body["max_tokens"] for call in model.calls] == [3000, 2000, most]
    assert server.routes == ["new", "warm", "warm"]


def test_usage_is_the_last_calls_input_and_all_output(server, model):
    last = {"input_tokens": 7, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 50}
    model.queue(bash("true"), Reply("Done.", usage=last | {"output_tokens": 3}))
    *body, end = server.openai.chat.completions.create(
        model=model.name, messages=[user("Hi")], stream=True, stream_options={"include_usage": True}
    )
    assert all(chunk.usage is None for chunk in body)
    usage = end.usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (957, 8, 965)
    assert usage.prompt_tokens_details.cached_tokens == 900


class Cat(pydantic.BaseModel):
    kind: Literal["cat"]


class Dog(pydantic.BaseModel):
    kind: Literal["dog"]


class Sighting(pydantic.BaseModel):
    pet: Cat | Dog = pydantic.Field(discriminator="kind", json_schema_extra={"x-note": 1})
    place: tuple[str, int]
    name: str = pydantic.Field(pattern=r"^\p{L}+$")
    id: uuid.UUID


def test_parse_with_keywords_that_claude_code_lacks(server, model):
    import openai

    seen = {"pet": {"kind": "dog"}, "place": ["Oslo", 3], "name": "Åse", "id": str(uuid.uuid4())}
    model.queue(structured(seen), structured(seen | {"place": [3, "Oslo"]}))
    request = {"model": model.name, "messages": [user("Hi")], "response_format": Sighting}
    answer = server.openai.chat.completions.parse(**request).choices[0].message
    assert answer.parsed == Sighting(**seen)
    assert "prefixItems" in str(model.calls[0].tools["StructuredOutput"])
    request["messages"] += [assistant(answer.content), user("Another")]
    with pytest.raises(openai.InternalServerError, match="does not fit"):
        server.openai.chat.completions.parse(**request)


@pytest.mark.parametrize(
    ("schema", "status"),
    [
        ({"$schema": "http://json-schema.org/draft-04/schema#"}, 200),
        ({"properties": {"a": {"type": "string", "pattern": "("}}}, 400),
    ],
)
def test_schema_dialects(server, model, schema, status):
    model.queue(structured({}))
    form = {"type": "json_schema", "json_schema": {"name": "x", "schema": schema}}
    assert server.post([user("Hi")], response_format=form).status_code == status


def test_the_newest_dialect_is_accepted_and_not_named_to_claude_code():
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object"}
    assert for_claude_code(answer_schema(schema, "`response_format`")) == {"type": "object"}


def test_images_in_rebuilt_turns_are_fitted_to_the_model(server, model):
    Image.new("P", (9000, 300)).save(wide := io.BytesIO(), "PNG")
    mislabelled = {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{png(8)}"}}
    pictures = user([image(base64.b64encode(wide.getvalue()).decode()), mislabelled])
    Chat(server).send(pictures, assistant("Seen."), user("And?"))
    scaled, small = (b["source"] for _, b in model.calls[0].blocks if b["type"] == "image")
    assert Image.open(io.BytesIO(base64.b64decode(scaled["data"]))).width == 2000
    assert (small["media_type"], small["data"]) == ("image/png", png(8))


def test_token_limit_does_not_hide_a_tool_that_ran(server, model):
    chat, ran = Chat(server), threading.Event()
    chat.say("Hi")
    command = ToolUse("Bash", {"command": "touch ran"}, id="toolu_ran")
    model.queue(Reply("Before.", command, Text(ran, "After"), stop_reason="max_tokens"))
    threading.Timer(0.5, ran.set).start()
    chat.say("Work", max_tokens=2000)
    chat.say("Go on")
    assert list(model.calls[-1].results) == ["toolu_ran"]
    assert [text for _, text in model.calls[-1].said[-3:]] == ["Before.", "After", "Go on"]


def test_half_an_emoji_does_not_fail_the_chat(server, model):
    body = json.dumps({"messages": [user("🌍 \\ud83c \ud83c")]})
    headers = {"Content-Type": "application/json"}
    server.http.post("/v1/chat/completions", content=body, headers=headers)
    assert model.calls[0].said == [("user", "🌍 \\ud83c \ufffd")]


NODE = {"properties": {"a b": {"type": "integer"}, "next": {"$ref": "#"}}, "required": ["a b"]}
EITHER = {"anyOf": [{"$ref": "#/$defs/a"}, {"type": "array"}], "$defs": {"a": {"const": {"a": 1}}}}


@pytest.mark.parametrize(
    ("schema", "wrong", "right"),
    [(NODE, {"a b": 1, "next": {}}, {"a b": 1, "next": {"a b": 2}}), (EITHER, {"a": 2}, {"a": 1})],
    ids=["any keys", "anyOf"],
)
def test_schemas_that_no_tool_could_have(server, model, schema, wrong, right):
    model.queue(structured({"answer": wrong}), structured({"answer": right}))
    form = {"type": "json_schema", "json_schema": {"name": "x", "schema": schema}}
    assert json.loads(server.ask("Hi", response_format=form)) == right


def test_a_system_message_alone_is_answered(server, model):
    assert Chat(server, "Greet the visitor.").send()["content"] == "answer 1"
    assert model.calls[0].system.endswith("Greet the visitor.")
    assert model.calls[0].said == []


def test_a_history_that_ends_with_the_assistant_is_continued(server, model):
    chat = Chat(server)
    model.queue(bash("echo work"), "Once upon", " a time.")
    chat.say("A story")
    assert chat.send()["content"] == " a time."
    assert "Continue your last message" in model.calls[-1].text
    chat.messages[1:] = [assistant("Once upon a time.")]
    chat.send(user("Thanks"), assistant(""))
    assert list(model.calls[-1].results.values()) == ["work"]
    assert server.routes == ["new", "warm", "warm"]
