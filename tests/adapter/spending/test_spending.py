"""What is recorded is what the model counted, and a budget stops it."""

import json
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from adapter.claude.meter import _priced
from adapter.core.cost import Cost
from adapter.core.errors import PaymentRequired
from adapter.core.settings import Settings
from adapter.spending.budgets import Budgets
from adapter.spending.ledger import Account, Ledger, today
from tests.support.chat import Chat, bash, chunks, content, user
from tests.support.model import MODEL, Failure, Reply, Text, ToolUse, structured
from tests.support.project import stored_profiles
from tests.support.server import is_gone, wait_for

USAGE = {"input_tokens": 1000, "output_tokens": 200}
USAGE |= {"cache_read_input_tokens": 30_000, "cache_creation_input_tokens": 4000}
# At $3, $15, $0.30 and $3.75 for a million.
DOLLARS = 0.03


def counted(reply):
    return Reply(*reply.blocks, usage=USAGE)


def usage(server):
    return json.loads(server.cca("usage", "--json").stdout)


def test_usage_agrees_with_the_model(start_server, model, tmp_path):
    server = start_server(extract_delay_seconds=0, claude_model=MODEL)
    model.respond = lambda call: counted(Reply("Fine."))
    model.background = lambda call: structured({"facts": [], "summary": "Nothing much."})
    server.cca("profiles", "add", "shop", "--folder", tmp_path, "--permissions", "allow")
    chat = Chat(server, headers={"X-Conversation-Id": "till"}, model="shop")
    chat.say("new")
    model.queue(counted(Reply(ToolUse("Agent", {"description": "Look", "prompt": "Look"}))))
    chat.say("warm, with a subagent")
    [process] = [one for one in server.claude_processes if one.cwd() == str(tmp_path)]
    process.terminate()
    wait_for(lambda: is_gone(process))
    chat.say("resumed")
    model.queue(counted(bash("true")), Failure(429, "rate_limit_error", "Slow down"))
    assert chat.attempt(user("failed")).status_code == 429
    server.cca("jobs", "add", "report", "Report", "--schedule", "1d")
    server.cca("jobs", "run", "report")
    wait_for(lambda: "cca_memory_queue_depth 0.0" in server.http.get("/metrics").text)

    found = usage(server)
    purposes = {row["name"]: row for row in found["by_purpose"]}
    assert len(model.calls) == 8
    for name, calls in (("chat", 6), ("job", 1)):
        tokens = [
            purposes[name][kind] for kind in ("calls", "input", "output", "cached", "written")
        ]
        assert tokens == [calls, *(calls * amount for amount in USAGE.values())]
        assert purposes[name]["dollars"] == pytest.approx(calls * DOLLARS)
    background = len(model.background_calls)
    assert (purposes["memory"]["calls"], purposes["memory"]["input"]) == (
        background,
        10 * background,
    )
    assert [(row["name"], row["calls"]) for row in found["by_conversation"]] == [("till", 6)]
    assert (found["by_profile"][0]["name"], purposes["chat"]["cache_hit_rate"]) == ("shop", 0.8571)
    assert 'cca_dollars_today{purpose="job"} 0.03' in server.http.get("/metrics").text
    assert "till" in server.cca("usage").stdout
    assert "$0.18" in server.http.get("/ui/spending").text
    server.stop()
    assert usage(server)["memory_calls_per_100_turns"] == round(
        100 * background / len(server.routes)
    )


def test_a_hang_up_costs_its_input(server, model):
    model.queue(Reply(Text("Once", release := threading.Event()), usage=USAGE))
    with Chat(server, headers={"X-Agent-Id": "hangs-up"}).stream(user("A story")) as response:
        next(chunk for chunk in chunks(response) if content(chunk))
    release.set()
    with stored_profiles(server, Ledger) as ledger:
        wait_for(lambda: ledger.total(agent="hangs-up").cached == 30_000)


# Just within a short prompt's price, and just past it.
SHORT = USAGE | {"cache_read_input_tokens": 95_000}
LONG = USAGE | {"cache_read_input_tokens": 95_001}
LONG["cache_creation"] = {"ephemeral_5m_input_tokens": 1000, "ephemeral_1h_input_tokens": 3000}


def our_price(name):
    return sum(_priced(f"claude-{name}", usage).dollars for usage in (SHORT, LONG))


def booked(server, model, name, ending):
    """The dollars for a turn of those two calls."""
    agent = uuid.uuid4().hex
    model.queue(Reply(*bash("true").blocks, usage=SHORT), *ending)
    server.post([user("Hi")], {"X-Agent-Id": agent}, model=f"claude-{name}")
    with stored_profiles(server, Ledger) as ledger:
        return ledger.total(agent=agent).dollars


@pytest.mark.parametrize("name", ["haiku-5-5", "sonnet-5-6", "opus-4-6", "opus-5-6", "fable-5-2"])
def test_our_prices_are_claude_codes(server, model, name):
    """At the end of a turn, its figure takes the place of ours."""
    theirs = booked(server, model, name, [Reply("Fine.", usage=LONG)])
    assert our_price(name) == pytest.approx(theirs, abs=1e-4)
    assert theirs > 0.005


def test_a_failed_turn_is_booked_at_our_price(server, model):
    ending = [Reply(*bash("true").blocks, usage=LONG), Failure(429, "rate_limit_error", "Slow")]
    dollars = booked(server, model, "haiku-5-5", ending)
    assert dollars == pytest.approx(our_price("haiku-5-5"), abs=1e-4)


def run_a_command_again(call):
    """It takes a moment. After an instant call, the next could begin before any stop arrives."""
    written = threading.Event()
    threading.Timer(0.5, written.set).start()
    return counted(Reply(Text("Once", written, " more."), *bash("echo again").blocks))


def test_a_looping_agent_is_stopped_by_its_budget(start_server, model, tmp_path):
    server = start_server(memory_enabled=False, claude_model=MODEL)
    flags = ("--folder", tmp_path, "--permissions", "allow", "--daily-budget", 0.11)
    server.cca("profiles", "add", "shop", *flags)
    model.respond = run_a_command_again
    with ThreadPoolExecutor() as pool:
        loops = list(pool.map(lambda n: server.post([user(f"Loop {n}")], model="shop"), "ab"))
    for response in loops:
        error = response.json()["error"]
        assert (response.status_code, error["code"]) == (402, "budget_exceeded")
        assert f"resets at {today() + timedelta(1)} 00:00" in error["message"]
    server.restart()
    # The budget is for four calls. Each turn may have one more under way, and begin another.
    assert 4 <= len(model.calls) <= 7
    assert server.log.count("WARNING The daily budget of the profile shop is") == 1

    model.reset()
    assert server.post([user("More")], model="shop").status_code == 402
    assert model.calls == []

    key = server.cca("keys", "add", "guest", "--chat", "--daily-budget", 0.02).stdout.strip()
    model.respond = lambda call: counted(Reply("Fine."))
    guest = {"Authorization": f"Bearer {key}"}
    assert [server.post([user("Hi")], guest).status_code for _ in "ab"] == [200, 402]
    server.cca("usage", "budget", "--profile", "shop", "--daily-budget", 5)
    assert server.post([user("More")], model="shop").is_success


def test_the_servers_budget_warns_refuses_and_resets(both_engines, engine, monkeypatch, caplog):
    ledger, chat = Ledger(engine), Account("chat")
    budgets = Budgets(Settings.model_construct(daily_budget=1.0), engine, ledger)

    def spend(dollars):
        ledger.note(Account("memory"), Cost(1, dollars=dollars))
        ledger.save()
        budgets.check(chat)

    spend(0.79)
    assert caplog.messages == []
    spend(0.02)
    assert "the server is nearly spent: an estimated $0.81 of $1.00" in caplog.text
    with pytest.raises(PaymentRequired):
        spend(0.2)
    budgets.set("server", "", 2)
    budgets.check(chat)
    with pytest.raises(PaymentRequired):
        Budgets(Settings.model_construct(daily_budget=0.5), engine, ledger).check(chat)
    budgets.set("server", "", None)
    tomorrow = today() + timedelta(1)
    monkeypatch.setattr("adapter.spending.budgets.today", lambda: tomorrow)
    budgets.check(chat)
