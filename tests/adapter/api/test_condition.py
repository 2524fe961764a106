"""What a balancer and a client see while the database is away or locked, and in a drain."""

import signal
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import httpx
import pytest

from tests.support.chat import Chat, chunks, content, user
from tests.support.model import Reply, Text
from tests.support.server import Server, wait_for

KEY = "adapter-key-0123456789"


def keyless(server, path):
    response = httpx.get(server.url + path, trust_env=False, timeout=60)
    return response.status_code, response.json()["status"]


def test_drain_shows_while_running_turns_end(start_server, model):
    server, release = start_server(api_key=KEY, memory_enabled=False), threading.Event()
    assert keyless(server, "/ready") == (200, "ready")
    model.queue(Reply(Text("almost", release, " done")))
    with Chat(server).stream(user("Hi")) as running:
        server.process.terminate()
        wait_for(lambda: keyless(server, "/ready") == (503, "stopping"))
        late = server.post([user("Me too")])
        release.set()
        assert "".join(map(content, chunks(running))) == "almost done"
    assert (late.status_code, late.headers["Connection"], len(model.calls)) == (503, "close", 1)
    server.process.wait(25)
    assert "Traceback" not in server.log


@contextmanager
def stopped(postgres):
    postgres.stop()
    yield
    postgres.start()


@pytest.mark.postgres
def test_every_route_says_that_postgres_is_away_and_recovers(start_server, own_postgres):
    server = start_server(
        database_url=own_postgres.new_database(), api_key=KEY, memory_daily_calls=0
    )
    chat = Chat(server, "agent")
    chat.say("Before")
    paths = server.http.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths for method in paths[path]]
    routes = [route for route in routes if route[1] not in ("/health", "/ready", "/metrics")]
    for outage in (stopped(own_postgres), own_postgres.frozen()):
        with outage:
            wait_for(lambda: keyless(server, "/ready") == (503, "database_unavailable"))
            assert keyless(server, "/health") == (200, "database_unavailable")
            with ThreadPoolExecutor(32) as clients:
                answers = clients.map(
                    lambda route: server.http.request(*route, json={}), [*routes, ("get", "/ui")]
                )
            assert {
                (one.status_code, one.json()["error"]["code"], one.headers["Retry-After"])
                for one in answers
            } == {(503, "database_unavailable", "2")}
        wait_for(lambda: keyless(server, "/ready") == (200, "ready"))
        assert chat.say("After")
        assert keyless(server, "/health") == (200, "ok")


@contextmanager
def locked(server, database_url):
    if database_url is None:
        with closing(sqlite3.connect(server.data / "adapter.db", timeout=30)) as db:
            db.execute("BEGIN EXCLUSIVE")
            yield
        return
    import psycopg

    with psycopg.connect(database_url) as db:
        db.execute("LOCK checkpoints, memory_jobs IN EXCLUSIVE MODE")
        yield


@pytest.mark.usefixtures("both_engines")
def test_locked_database_is_named_and_holds_up_only_writes(start_server, model, database_url):
    server, more, end = start_server(memory_daily_calls=0), threading.Event(), threading.Event()
    model.queue(Reply(Text("one", more, " two", end, " three")))

    def capture(n):
        said = {"id": f"m{n}", "role": "user", "content": f"Note {n}"}
        return server.http.post("/v1/memory/capture", json={"id": f"c{n}", "messages": [said]})

    with Chat(server).stream(user("Hi")) as running, ThreadPoolExecutor(50) as clients:
        words = filter(None, map(content, chunks(running)))
        assert next(words) == "one"
        with locked(server, database_url):
            # On SQLite, more than any of the libraries' thread pools holds by default.
            captures = [clients.submit(capture, n) for n in range(20 if database_url else 50)]
            wait_for(lambda: keyless(server, "/health") == (200, "database_locked"))
            more.set()
            assert next(words) == " two"
            assert "locked by another program" in server.http.get("/ui/status").text
            assert database_url or server.http.get("/v1/sessions").is_success
            assert not any(one.done() and one.result().is_success for one in captures)
        assert {one.result().status_code for one in captures} <= {200, database_url and 503}
        end.set()
        assert list(words) == [" three"]
    wait_for(lambda: keyless(server, "/health") == (200, "ok"))


def test_an_idle_server_logs_a_locked_file_and_its_release(start_server):
    server = start_server(database_url=None, memory_enabled=False)
    with locked(server, None):
        wait_for(lambda: "locked by another program" in server.log)
    wait_for(lambda: "The database and the disks work again" in server.log)


def test_a_file_that_is_gone_is_noticed_and_not_written_to(start_server, model):
    server = start_server(database_url=None, memory_enabled=False)
    chat, file = Chat(server), server.data / "adapter.db"
    chat.say("Before")
    aside = file.rename(file.with_name("aside"))
    for is_replaced in (False, True):
        refusal = chat.attempt(user("Meanwhile"))
        assert (refusal.status_code, "deleted, moved or replaced" in refusal.text) == (503, True)
        assert keyless(server, "/health") == (200, "database_unavailable")
        assert (file.exists(), len(model.calls)) == (is_replaced, 1)
        file.write_bytes(aside.read_bytes())
    aside.replace(file)
    chat.say("After")
    assert (server.routes[-1], keyless(server, "/health")) == ("warm", (200, "ok"))


@pytest.mark.long
@pytest.mark.postgres
def test_a_turn_that_meets_a_frozen_postgres_ends(start_server, model, own_postgres):
    server = start_server(database_url=own_postgres.new_database(), memory_enabled=False)
    model.queue(Reply(Text("one", release := threading.Event(), " two")))
    with Chat(server).stream(user("Hi")) as running:
        events = chunks(running)
        next(filter(content, events))
        with own_postgres.frozen():
            release.set()
            assert list(events)[-1]["error"]["code"] == "database_unavailable"
    wait_for(lambda: keyless(server, "/ready") == (200, "ready"))
    assert server.ask("Again")


def test_second_server_on_one_file_is_refused(start_server, tmp_path, model):
    first = start_server(database_url=None, api_key=KEY, memory_enabled=False)
    (tmp_path / "link.db").symlink_to(first.data / "adapter.db")
    with closing(Server(tmp_path / "second", model, db_path=tmp_path / "link.db")) as second:
        refused = second.cca("serve", timeout=60)
        assert (refused.returncode, "Another server is using" in refused.stderr) == (1, True)
        assert first.cca("keys", "add", "guest").returncode == 0
        first.stop(signal.SIGKILL)
        assert keyless(second.start(), "/ready") == (200, "ready")
