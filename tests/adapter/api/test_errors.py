"""Errors have their API's shape and a true status, and never pose as an answer."""

import itertools
import re
import threading

import anthropic
import openai
import pytest

from adapter.api.errors import anthropic_error_body
from adapter.claude.failures import model_failure
from tests.support.chat import Chat, assistant, bash, chunks, content, result, tool, user
from tests.support.formats import COMPLETIONS, MESSAGES, RESPONSES
from tests.support.model import DROP, Failure, Reply, Text
from tests.support.server import MODEL, free_port

pytestmark = pytest.mark.slow

BAD = "invalid_request_error"


def error_of(response):
    error = response.json()["error"]
    if response.url.path.startswith("/v1/messages"):
        anthropic.types.ErrorResponse.model_validate(response.json())
    else:
        assert set(error) >= {"message", "type", "param", "code"}
    return response.status_code, error["code"]


def picture(url):
    return {"messages": [user([{"type": "image_url", "image_url": {"url": url}}])]}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "pilot", "content": "Hi"}]}, "messages.0.role"),
        ({"messages": [user(5)]}, "messages.0.content"),
        ({"messages": [user(" ")]}, "not empty"),
        ({"messages": [user("Hi"), assistant("Hello"), user(" ")]}, "must end with a user"),
        ({"messages": [user("Hi"), result("x", "y")]}, "answers no call"),
        ({"messages": [user([{"type": "input_audio"}])]}, "input_audio"),
        (picture("https://example.com/a.png"), "not fetched"),
        (picture("data:image/tiff;base64,AAAA"), "image/tiff"),
        (picture("data:image/png;base64,?"), "base64"),
        ({"n": 2}, "n:"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"functions": [{"name": "f"}]}, "`tools`"),
        ({"tools": [tool("a"), tool("a")]}, "Two tools"),
        ({"tools": [{"function": {"name": "a", "parameters": {"type": "array"}}}]}, "`object`"),
        ({"tool_choice": "required"}, "no `tools`"),
        ({"tools": [tool("a")], "tool_choice": tool("b")}, "'b'"),
        ({"response_format": {"type": "json_schema"}}, "json_schema.schema"),
        (
            {
                "response_format": {
                    "type": "json_schema",
                    "json_schema": {"schema": {"minimum": "x"}},
                }
            },
            "not valid",
        ),
    ],
)
def test_bad_input_names_its_cause(server, model, fields, cause):
    response = server.post(**{"messages": [user("Hi")]} | fields)
    assert error_of(response) == (400, "invalid_request")
    assert cause in response.json()["error"]["message"]
    assert not model.calls


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff", b"[" * 100_000])
def test_body_that_is_no_request(server, every_api, body):
    headers = {"Content-Type": "application/json"}
    response = server.http.post(every_api.path, content=body, headers=headers)
    assert error_of(response) == (400, "invalid_request")


def test_body_saved_with_a_byte_order_mark_is_read(server):
    body = '{"model": "x", "messages":\r\n[{"role": "user", "content": "Hi"}]}\r\n'
    headers = {"Content-Type": "Application/JSON; charset=UTF-8"}
    response = server.http.post(COMPLETIONS.path, content=body.encode("utf-8-sig"), headers=headers)
    assert error_of(response) == (404, "model_not_found")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"messages": []}, "`input`|messages"),
        ({"messages": [user(" ")]}, "not empty"),
        ({"messages": [user("Hi"), result("x", "y")]}, "answers no call"),
        ({"messages": [user([{"type": "input_audio"}])]}, "input_audio"),
        ({"messages": [user([1] * 1_000_000)]}, r"content\.0: [^;]*$"),
        ({"max_tokens": -1}, "max_"),
        ({"tools": [tool("a"), tool("a")]}, "Two tools"),
    ],
)
def test_bad_input_names_its_cause_in_every_api(server, model, every_api, fields, cause):
    response = server.post(**{"messages": [user("Hi")]} | fields)
    assert error_of(response) == (400, "invalid_request")
    assert re.search(cause, response.json()["error"]["message"])
    assert not model.calls


def test_unknown_route_lists_those_that_exist(server):
    upload = server.http.post("/v1/audio/transcriptions", files={"file": b"RIFF"})
    for response in (upload, server.http.post("/responses", json={})):
        assert error_of(response) == (404, "not_found")
        message = response.json()["error"]["message"]
        assert f"There is no route POST {response.url.path}." in message
        assert "POST /v1/responses, " in message


def test_unknown_things(server):
    for name in ("gpt-4o", "--help", "claude-x --flag"):
        assert error_of(server.post([user("Hi")], model=name)) == (404, "model_not_found")
    assert error_of(server.http.delete("/v1/sessions/nobody")) == (404, "session_not_found")
    assert error_of(server.http.get("/v2")) == (404, "not_found")
    assert error_of(server.http.get("/v1/chat/completions")) == (405, "method_not_allowed")


# Claude Code rewords or retries most of these.
UPSTREAM_FAILURES = [
    (Failure(401, "authentication_error"), (403, "claude_not_signed_in")),
    (Failure(403, "permission_error", "No."), (403, "upstream_refused")),
    (Failure(400, BAD, "Your credit balance is too low"), (402, "upstream_refused")),
    (Failure(400, BAD, "messages.0: wrong"), (400, "invalid_request")),
    (Failure(400, BAD, "This organization has been disabled."), (403, "upstream_refused")),
    (Failure(404, "not_found_error", "model: x"), (404, "model_not_found")),
    (Failure(529), (503, "service_unavailable")),
]
# One mapping serves them all, so they take turns.
WAYS = [(COMPLETIONS, False), (MESSAGES, True), (COMPLETIONS, True), (RESPONSES, False)]


@pytest.mark.parametrize(
    ("api", "streaming", "failure", "expected"),
    [(*way, *case) for way, case in zip(itertools.cycle(WAYS), UPSTREAM_FAILURES)],
    ids=lambda value: value[1] if isinstance(value, tuple) else getattr(value, "name", ""),
)
def test_upstream_failures(server, model, api, streaming, failure, expected):
    model.api = api
    model.respond = lambda call: failure
    assert error_of(server.post([user("Hi")], stream=streaming)) == expected
    assert len(model.calls) <= 4


@pytest.mark.parametrize(
    ("status", "detail", "expected"),
    [
        (400, "Third-party apps draw from extra usage", (402, "upstream_refused")),
        (402, "No funds.", (402, "upstream_refused")),
        (422, "A proxy dislikes it.", (400, "invalid_request")),
        (500, "Oops", (502, "upstream_error")),
    ],
)
def test_other_upstream_failures_are_known_by_their_status_and_words(status, detail, expected):
    error = model_failure(status, "unknown", detail)
    assert (error.status, error.code) == expected


@pytest.mark.parametrize("status", [400, 402, 403, 404, 429, 502, 503])
def test_anthropics_errors_have_one_of_its_types(status):
    error = model_failure(status, None, "No.")
    body = anthropic_error_body(error)
    anthropic.types.ErrorResponse.model_validate(body)
    assert (body["error"]["status"], body["error"]["code"]) == (status, error.code)


@pytest.mark.parametrize(
    ("api", "streaming", "seconds"),
    [(COMPLETIONS, False, 3600), (MESSAGES, True, 7)],
)
def test_rate_limit_is_passed_on_without_a_retry(server, model, api, streaming, seconds):
    model.api = api
    reason = "This would exceed your organization's 30,000 input tokens per minute."
    model.respond = lambda call: Failure(429, "rate_limit_error", reason, {"Retry-After": seconds})
    response = server.post([user("Hi")], stream=streaming)
    assert error_of(response) == (429, "rate_limit_exceeded")
    assert response.json()["error"]["type"] == "rate_limit_error"
    assert reason in response.json()["error"]["message"]
    assert seconds <= int(response.headers["Retry-After"]) <= seconds * 1.25
    assert len(model.calls) == 1


def test_brief_trouble_is_waited_out(server, model):
    model.queue(Failure(500, "api_error"), "fine")
    assert server.ask("Hi") == "fine"


def test_overflow_is_left_to_a_client_that_keeps_its_history(server, model):
    chat = Chat(server, "You talk.")
    chat.say("one")
    chat.say("two")
    model.queue(Failure(400, BAD, "prompt is too long: 300000 tokens > 200000 maximum"))
    assert error_of(chat.attempt(user("three"))) == (400, "context_length_exceeded")
    assert len(model.calls) == 3


@pytest.mark.parametrize(
    ("api", "trouble"),
    [(COMPLETIONS, Failure()), (RESPONSES, DROP)],
    ids=["error", "dropped connection"],
)
def test_failure_in_mid_stream_is_an_error_event_and_leaves_no_trace(server, model, api, trouble):
    theirs = "api_error" if trouble is DROP else "overloaded_error"
    for model.api, failure in ((api, "server_error"), (MESSAGES, theirs)):
        model.queue(Reply(Text("Part", go_on := threading.Event(), trouble)))
        events = []
        with Chat(server).stream(user("Hi")) as response:
            for chunk in chunks(response):
                events.append(chunk)
                if content(chunk):
                    go_on.set()
        assert ("".join(map(content, events)), model.api.failure(events[-1])) == ("Part", failure)
        assert not any(map(model.api.is_end, events[:-1]))
    assert [call.said for call in model.calls] == [[("user", "Hi")]] * 2


def test_official_client_raises_on_the_error_event(server, model):
    model.queue(bash("true"), Failure(429, "rate_limit_error"))
    stream = server.openai.chat.completions.create(model=MODEL, messages=[user("Hi")], stream=True)
    with pytest.raises(openai.APIError, match="rate limit"):
        list(stream)


def test_official_clients_of_the_other_apis_raise_on_it_too(server, model):
    model.queue(*[bash("true"), Failure(429, "rate_limit_error")] * 2)
    with pytest.raises(openai.APIError, match="rate limit"):
        list(server.openai.responses.create(model=MODEL, input="Hi", stream=True))
    asked = {"model": MODEL, "messages": [user("Ho")], "max_tokens": 2000}
    with pytest.raises(anthropic.APIError, match="rate_limit_error"):
        list(server.anthropic.messages.create(**asked, stream=True))


def test_silence_times_out_but_a_running_tool_does_not(start_server, model):
    server = start_server(request_timeout_seconds=4, memory_enabled=False)
    model.queue(bash("sleep 5"), "done", Reply("late", wait=(never := threading.Event())))
    assert server.ask("Work", "agent") == "done"
    assert error_of(Chat(server, "agent").attempt(user("Hang"))) == (504, "timeout")
    never.set()
    assert server.ask("Again", "agent") == "answer 4"


def test_missing_sign_in_says_how_to_get_one(start_server):
    server = start_server(env={"ANTHROPIC_API_KEY": ""}, memory_enabled=False)
    response = server.post([user("Hi")], stream=True)
    assert error_of(response) == (403, "claude_not_signed_in")
    assert "ANTHROPIC_API_KEY" in response.json()["error"]["message"]
    assert "Claude sign-in: none. Set ANTHROPIC_API_KEY" in server.log


def test_unreachable_model(start_server):
    nobody = f"http://127.0.0.1:{free_port()}"
    server = start_server(env={"ANTHROPIC_BASE_URL": nobody}, memory_enabled=False)
    assert error_of(server.post([user("Hi")])) == (502, "upstream_error")


def test_binary_that_is_missing_or_cannot_start(start_server, tmp_path):
    binary = tmp_path / "claude"
    server = start_server(claude_cli_path=binary, memory_enabled=False)
    missing = server.post([user("Hi")])
    binary.write_text("#!/bin/sh\necho broken >&2\nexit 3\n")
    binary.chmod(0o700)
    broken = server.post([user("Hi")])
    for response in (missing, broken):
        assert error_of(response) == (424, "claude_unavailable")
        assert "ADAPTER_CLAUDE_CLI_PATH" in response.json()["error"]["message"]
    assert missing.text != broken.text


def test_a_start_that_is_killed_or_finds_a_full_disk_may_be_tried_again(start_server, tmp_path):
    (binary := tmp_path / "claude").write_text("#!/bin/sh\n")
    binary.chmod(0o700)
    server = start_server(claude_cli_path=binary, memory_enabled=False)
    for script, tries, expected in [
        ("read request; echo a > /dev/full", 1, (507, "disk_full")),
        ("read request; kill -9 $$", 1, (502, "claude_crashed")),
        # With its input closed, it is often a write that fails first, and that knows no exit code.
        ("exec <&-; sleep 0.05; kill -9 $$", 10, (502, "claude_crashed")),
    ]:
        binary.write_text(f"#!/bin/bash\n{script}\n")
        assert {error_of(server.post([user("Hi")])) for _ in range(tries)} == {expected}, script
