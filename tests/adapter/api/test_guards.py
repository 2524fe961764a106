"""This port is a shell."""

import stat

import httpx
import pytest

from adapter.core.keys import Keys
from adapter.core.settings import Settings
from tests.support.chat import Chat, bash, user
from tests.support.project import stored_profiles

KEY = "adapter-key-0123456789"


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://example.com"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "example.com"},
        {"Host": "localhost.example.com:8080"},
        {"Host": "example.com", "Origin": "http://example.com"},
        {"Host": "[::1"},
    ],
)
def test_web_pages_are_refused(server, model, headers):
    assert server.post([user("Hi")], headers).status_code == 403
    assert server.http.get("/health", headers=headers).status_code == 403
    assert not model.calls


@pytest.mark.parametrize("host", ["localhost:8080", "LOCALHOST", "[::1]:8080"])
def test_loopback_names_and_the_servers_own_origin_pass(server, host):
    headers = {"Host": host, "Origin": f"http://{host}"}
    assert server.http.get("/v1/models", headers=headers).is_success


@pytest.mark.parametrize("kind", [None, "text/plain", "text/plain; application/json"])
def test_body_must_be_declared_as_json(server, model, kind):
    body = b'{"messages": [{"role": "user", "content": "Hi"}]}'
    headers = {"Content-Type": kind} if kind else {}
    assert (
        server.http.post("/v1/chat/completions", content=body, headers=headers).status_code == 415
    )
    assert not model.calls


@pytest.mark.parametrize("stated", [True, False])
def test_body_past_the_limit(server, stated):
    pieces = [b" " * 2**20] * 65
    response = server.http.post(
        "/v1/chat/completions",
        content=b"".join(pieces) if stated else iter(pieces),
        headers={"Content-Type": "application/json"},
    )
    assert response.status_code == 413
    assert "64 MiB" in response.json()["error"]["message"]


@pytest.mark.parametrize("header", ["X-Agent-Id", "X-Conversation-Id"])
@pytest.mark.parametrize("value", ["..", "../up", "/etc", "a/b", "a\\b", "-x", "a" * 129])
def test_ids_cannot_be_paths(server, header, value):
    assert server.post([user("Hi")], {header: value}).status_code == 400


def test_keys_and_data_stay_private(start_server, model):
    secrets = {"api_key": KEY, "memory_api_key": f"{KEY}-memory"}
    server = start_server(
        **secrets,
        log_level="debug",
        allowed_hosts="Box.example",
        is_first_start=True,
        memory_daily_calls=0,
    )
    for given in (None, "Bearer wrong", f"Basic {KEY}", f"Bearer {KEY}x", "Bearer é".encode()):
        headers = {"Authorization": given} if given else {}
        for path in ("/v1/models", "/v1/sessions", "/v1/memory/search?q=x", "/metrics", "/mcp"):
            assert httpx.get(server.url + path, headers=headers, trust_env=False).status_code == 401
    assert httpx.get(f"{server.url}/health", trust_env=False).is_success
    assert server.http.get("/v1/models", headers={"Host": "box.example"}).is_success

    model.queue(bash("env"))
    Chat(server, "agent").say("Show the environment")
    assert "HOME=" in model.calls[-1].text
    assert KEY not in model.calls[-1].text + server.log
    ours = [server.data, *server.data.rglob("*"), *(server.home / ".claude/projects").rglob("*")]
    assert [path for path in ours if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_every_api_takes_either_header_and_keeps_named_keys_in_bounds(server):
    with stored_profiles(server, Keys) as keys:
        chatty, reader = keys.add("chatty", chat=True), keys.add("reader", chat=False)
    statuses = {server.key: 400, chatty: 400, reader: 403, "wrong": 401, "": 401}
    for path in ("/v1/responses", "/v1/messages", "/v1/messages/count_tokens", "/v1/embeddings"):
        for key, status in statuses.items():
            for headers in ({"x-api-key": key}, {"Authorization": f"Bearer {key}".strip()}):
                response = httpx.post(server.url + path, json={}, headers=headers, trust_env=False)
                assert response.status_code == status
                assert (response.json().get("type") == "error") == ("messages" in path)
    with stored_profiles(server, Keys) as keys:
        keys.revoke("chatty")
        keys.revoke("reader")


def test_listed_web_pages_may_call_with_the_key(start_server):
    page = {"Origin": "https://app.example"}
    server = start_server(api_key=KEY, allowed_origins="https://App.example/", memory_enabled=False)
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "x-api-key",
    }
    with httpx.Client(base_url=server.url, trust_env=False) as browser:
        preflight = browser.options("/v1/messages", headers=page | asking)
        keyless = browser.get("/v1/models", headers=page)
    answered = server.post([user("Hi")], page, stream=True)
    for response, status in ((preflight, 200), (keyless, 401), (answered, 200)):
        assert response.status_code == status
        assert response.headers["Access-Control-Allow-Origin"] == page["Origin"]
    other = server.http.get("/v1/models", headers={"Origin": "https://app.example:8443"})
    assert (other.status_code, other.headers.get("Access-Control-Allow-Origin")) == (403, None)
    assert server.http.get("/ui", headers=page).status_code == 403


@pytest.mark.parametrize("origin", ["*", "null", "app.example", "https://a.example/b"])
def test_origins_need_an_exact_form(origin):
    with pytest.raises(ValueError, match="no path"):
        Settings(allowed_origins=origin)
