"""Bodies that would be costly to parse, on every route and under a cap on memory."""

import json
import random
import re
import resource
import sys
from pathlib import Path

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapter.api.json_limits import MAX_DEPTH, JsonGauge
from adapter.core.errors import BadRequest
from tests.support.chat import tool, user

HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
MIB = 2**20
# Each is invalid, whatever stands for the `@`.
PLACES = [
    ("/v1/chat/completions", '{"messages": [{"role": "user", "content": @}]}'),
    ("/v1/chat/completions", '{"tool_choice": {"x": @}}'),
    ("/v1/responses", '{"input": [{"role": "user", "content": @}]}'),
    ("/v1/messages", '{"messages": [{"content": [{"type": "tool_result", "content": @}]}]}'),
    ("/v1/embeddings", '{"input": @, "dimensions": "x"}'),
    ("/v1/memory", '{"topics": @}'),
    ("/v1/memory/conversations", '{"messages": [{"content": @}]}'),
    ("/v1/memory/recall", '{"seen": @}'),
    ("/v1/memory/capture", '{"steps": @}'),
    ("/mcp", '{"id": @}'),
]


def many(element, count):
    return f"[{','.join([element] * count)}]"


def nested(depth):
    return "[" * depth + "]" * depth


def refusal(response):
    return response.status_code, response.json()["error"]["code"]


@pytest.mark.skipif(sys.platform != "linux", reason="sets another process's limit")
def test_costly_bodies_are_refused_under_a_cap_of_one_gigabyte(start_server, model):
    server = start_server(memory_daily_calls=0)
    psutil.Process(server.process.pid).rlimit(resource.RLIMIT_DATA, (1024 * MIB, 1024 * MIB))
    parts = many('{"type": "text", "text": "a"}', 50_000)
    keys = ",".join(f'"k{n}": 1' for n in range(100_000))
    for filling in (
        many("1", 1_000_000),
        many('"abc"', 300_000),
        many(nested(190), 500),
        f"{parts[:-1]}, 1]",
        f"{{{keys}}}",
    ):
        for path, place in PLACES:
            response = server.http.post(path, content=place.replace("@", filling), headers=HEADERS)
            assert (path, response.status_code, len(response.content) < 2000) == (path, 400, True)
    # The gauge stops these before any route, and the deep ones below show it on every route.
    path, place = PLACES[0]
    for filling, cause in (
        (many("1", 2 * MIB), "keys and values"),
        (many("{}", MIB), "objects and lists"),
        (many("9" * 4000, 1100), "digits"),
    ):
        response = server.http.post(path, content=place.replace("@", filling), headers=HEADERS)
        assert (response.status_code, cause in response.text) == (400, True)
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 < 500 * MIB

    call = {"id": "a", "function": {"name": "f", "arguments": f'{{"a": {many("{}", 1000)}}}'}}
    inner = server.post([{"role": "assistant", "tool_calls": [call] * 500}, user("Hi")])
    assert "objects and lists" in inner.json()["error"]["message"]
    long_text = place.replace("@", '[{"type": "😀@"}]').encode().replace(b"@", b"a" * 60 * MIB)
    wide = server.http.post(path, content=long_text, headers=HEADERS)
    assert refusal(wide) == (413, "request_too_large")
    utf16 = server.http.post(
        "/v1/memory", content='{"text": "a"}'.encode("utf-16"), headers=HEADERS
    )
    assert refusal(utf16) == (400, "invalid_request")
    for path, place in PLACES:
        for depth in (250, 100_000):
            body = f'{{"text": "A fact.", "x": {nested(depth)}, {place.replace("@", "[]")[1:]}'
            response = server.http.post(path, content=body, headers=HEADERS)
            assert refusal(response) == (400, "invalid_request")
            assert "200 deep" in response.text
    fields = "&".join(f"k{n}=" for n in range(100_000))
    as_form = {"Content-Type": "application/x-www-form-urlencoded"}
    form = server.http.post("/ui/reset", content=fields, headers=as_form)
    assert 400 <= form.status_code < 500
    assert not model.calls
    assert server.ask("Still there?")
    assert "Traceback" not in server.log


def test_too_many_messages_or_tools(server, model, every_api):
    tools = [tool(f"t{n}") for n in range(513)]
    for response in (server.post([user("Hi")] * 10_001), server.post([user("Hi")], tools=tools)):
        assert refusal(response) == (413, "request_too_large")
    assert not model.calls


def noise(count):
    """PostgreSQL would compress anything more regular."""
    return "".join(chr(random.randrange(0x20000, 0x2A000)) for _ in range(count))


@pytest.mark.postgres
def test_longest_ids_fit_postgresqls_indexes(server):
    assert server.post([user("Hi")], user=noise(250), prompt_cache_key=noise(250)).is_success
    assert [len(one["user"]) for one in server.http.get("/v1/sessions").json()["data"]] == [250]


def test_longer_ids_are_refused(server):
    for fields in (
        {"user": noise(251)},
        {"user": "\0" * 251},
        {"prompt_cache_key": noise(251)},
        {"headers": {"X-Session-Affinity": "a" * 1001}},
    ):
        response = server.post([user("Hi")], **fields)
        assert refusal(response) == (400, "invalid_request")
        assert "1,000 bytes" in response.text


@settings(deadline=None, database=None, derandomize=True)
@given(st.lists(st.text('"\\[]{},:u1é')), st.integers(1, 9), st.booleans())
def test_only_brackets_outside_strings_count_wherever_the_pieces_end(texts, size, is_too_deep):
    depth = MAX_DEPTH - 1 + is_too_deep
    body, gauge = f"{json.dumps([*texts, 0])[:-1]}, {nested(depth)}]".encode(), JsonGauge()
    try:
        for start in range(0, len(body), size):
            gauge.add(body[start : start + size])
    except BadRequest:
        assert is_too_deep
    else:
        assert not is_too_deep
