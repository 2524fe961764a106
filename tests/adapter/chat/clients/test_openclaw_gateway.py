"""One real OpenClaw gateway. Each test has a session of its own there, and its own server."""

import json
import re
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from adapter.core.models import CURRENT_SONNET
from adapter.install.openclaw import read_config
from tests.adapter.chat.clients.test_openclaw import last_words, script
from tests.adapter.terminal.support import FACT, QUESTION, archived, logs, memory_model
from tests.adapter.terminal.test_plugin import PLUGIN
from tests.support.chat import bash
from tests.support.embedder import embedder_settings, real
from tests.support.manual import blocks
from tests.support.model import (
    NEWEST_MODEL,
    Failure,
    Reply,
    Thinking,
    ToolUse,
    extracts,
    structured,
)
from tests.support.openclaw import OpenClaw, provider
from tests.support.project import FILES, MARKS, write_files
from tests.support.server import MODEL, Server, free_port, wait_for

pytestmark = [pytest.mark.openclaw, pytest.mark.timeout(900)]

KEYLESS = "A request failed with 401 invalid_api_key"
CURRENT = f"current/{CURRENT_SONNET}"
OTHER = "other/other-model"
OTHER_FACT = "The office printer is called Gutenberg."


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, _model):
    """The manual's command makes the default model and its provider. The others are added.

    It has one agent, since it starts threads and processes anew whenever another takes a turn.
    """
    openclaw = OpenClaw(tmp_path_factory.mktemp("openclaw")).without_bundled_plugins()
    # A port for each provider, so that a late call of one test cannot reach the next one.
    names = ("claude-code", "plain", "current", "recall", "adapter")
    openclaw.ports = {name: free_port() for name in names}
    home = tmp_path_factory.mktemp("unstarted")
    server, plain, current, recall, adapter = (
        Server(home, _model, port=port) for port in openclaw.ports.values()
    )
    _, command = blocks("docs/openclaw.md", server)[0]
    env = openclaw.env | {"ADAPTER_API_KEY": server.key}
    env["PATH"] += f":{sys.prefix}/bin"
    subprocess.run(["sh", "-ec", command], env=env, cwd=openclaw.home, check=True)
    manuals = json.loads(openclaw.config.read_text())
    openclaw.manuals_model = manuals["agents"]["defaults"]["model"]["primary"]
    direct = {"api": "anthropic-messages", "baseUrl": _model.url, "apiKey": "scripted"}
    other = {"id": "other-model", "name": "Other", "contextWindow": 200_000}

    def add(config):
        config["models"]["providers"] |= {
            "plain": provider(plain, plain=True),
            "current": provider(current, plain=False, model_id=CURRENT_SONNET),
            # The same server, for when OpenClaw rests `current`.
            "later": provider(current, plain=False, model_id=CURRENT_SONNET),
            "recall": provider(recall, plain=False),
            "adapter": provider(adapter, plain=True),
            "next": direct | {"models": [{"id": MODEL, "name": "N"}]},
            "other": direct | {"models": [other]},
        }
        main = {"model": {"primary": CURRENT, "fallbacks": [f"next/{MODEL}"]}}
        main["workspace"] = str(openclaw.workspace)
        config["agents"] |= {"ownership": "explicit", "entries": {"main": main}}
        config["agents"]["defaults"]["systemAgent"] = {"agentId": "main"}
        config["hooks"] = {"enabled": True, "token": "hook-token"}

    entry = manuals["models"]["providers"]["claude-code"]
    openclaw.configure(entry, **manuals["agents"]["defaults"], heartbeat={"every": "0m"})
    openclaw.change_config(add)
    with closing(openclaw):
        openclaw.start_gateway()
        yield openclaw


def test_the_manuals_command_points_openclaw_at_the_server(start_server, model, gateway):
    start_server(port=gateway.ports["claude-code"], memory_enabled=False)
    assert gateway.chat("explicit:manual", gateway.manuals_model).say("Hello") == "answer 1"
    assert (model.calls[0].body["model"], "Bash" in model.calls[0].tools) == (CURRENT_SONNET, True)


def test_chat_survives_a_kill_and_another_agent_recalls_it(start_server, model, gateway):
    openclaw = gateway.chat("explicit:plain", f"plain/{MODEL}")
    server = start_server(port=gateway.ports["plain"], extract_delay_seconds=0, spare_processes=2)
    model.background = extracts({"Kestrel": "The staging server is called Kestrel."})
    call_for = script(
        model,
        {
            "Make a file": [bash("echo made > file.txt; printf tool-%s work"), "Created."],
            "is called Kestrel": ["Noted."],
            "Still there": ["Yes."],
            "Once more": ["Afresh."],
            "staging server?": ["Kestrel."],
        },
    )

    assert openclaw.say("Make a file") == "Created."
    [session] = server.http.get("/v1/sessions").json()["data"]
    assert (openclaw.workspace / "file.txt").read_text() == "made\n"
    assert openclaw.say("Our staging server is called Kestrel") == "Noted."
    server.restart()
    (openclaw.workspace / "MEMORY.md").write_text("- The user takes coffee.\n")
    assert openclaw.say("Still there?") == "Yes."
    resumed = call_for("Still there")
    assert "takes coffee" in resumed.system
    assert resumed.session == session["session_id"]
    assert list(resumed.results.values()) == ["tool-work"]
    assert server.routes == ["new", "warm", "resumed"]

    wait_for(lambda: any("Kestrel" in p.read_text() for p in server.memory_dir.glob("memory/*.md")))
    server.ask("What is the name of the staging server?", "You are another agent.")
    assert "The staging server is called Kestrel." in call_for("staging server?").text
    archive = "".join(path.read_text() for path in server.memory_dir.rglob("*.jsonl"))
    assert "Make a file" in archive
    assert not any(ours in archive for ours in ("Runtime:", "INTERNAL_CONTEXT", "tool-work"))

    assert server.http.delete(f"/v1/sessions/{session['agent_id']}").is_success
    assert openclaw.say("Once more") == "Afresh."
    fresh = call_for("Once more")
    assert (fresh.session != resumed.session, fresh.results) == (True, {})
    assert ("assistant", "Created.") in fresh.said


def test_a_new_chat_knows_an_old_allergy_and_yesterdays_work(start_server, model, gateway):
    real()
    openclaw, allergy = gateway.chat("explicit:recall", f"recall/{MODEL}"), "孩子对青霉素过敏。"
    port = gateway.ports["recall"]
    server = start_server(port=port, extract_delay_seconds=0, **embedder_settings())
    model.background = memory_model({"青霉素": allergy})
    said = {"role": "user", "content": "我的孩子对青霉素过敏"}
    weeks_ago = (datetime.now(UTC) - timedelta(weeks=5)).isoformat()
    old = {"id": "old", "started_at": weeks_ago, "messages": [said]}
    server.http.post("/v1/memory/conversations", json=old).raise_for_status()
    call_for = script(
        model,
        {
            "Write the price list": [bash("echo 3 > prices.csv"), "Written."],
            "amoxicillin": ["Ask a doctor first."],
            "change yesterday": ["The price list."],
        },
    )
    assert openclaw.say("Write the price list") == "Written."
    wait_for(lambda: allergy in server.http.get("/v1/memory/search?q=child's allergy").text)
    wait_for(lambda: "prices.csv" in server.http.get("/v1/memory/search?q=prices").text)

    server.stop()
    today = datetime.now(UTC).date()
    for file in server.memory_dir.rglob("*.jsonl"):
        file.write_text(file.read_text().replace(f"{today}T", f"{today - timedelta(1)}T"))
    server.start()
    openclaw.call("sessions.reset", key=openclaw.session)
    openclaw.say("Can my son take amoxicillin?")
    assert allergy in call_for("amoxicillin").text
    assert "prices.csv" not in call_for("amoxicillin").text
    openclaw.say("What did you change yesterday?")
    assert "Changed: prices.csv" in call_for("change yesterday").text


def test_a_project_with_its_set_up_and_approvals(start_server, model, gateway, tmp_path):
    shop = tmp_path / "shop"
    server = start_server(port=gateway.ports["claude-code"], claude_model=NEWEST_MODEL)
    model.background = lambda call: structured({"facts": [], "summary": "Nothing much."})
    server.env = gateway.env | server.env | {"PATH": gateway.env["PATH"]}
    server.env["OPENCLAW_CONFIG_PATH"] = str(gateway.config)
    added = server.cca("profiles", "add", "shop", "--folder", write_files(shop, FILES), "--yes")
    assert "claude-code/shop" in added.stderr, added.stderr
    wait_for(lambda: "hot reload applied (models" in gateway.log)
    openclaw = gateway.chat("explicit:shop", "claude-code/shop")

    calls = {
        "skill": ("Skill", {"skill": "tidy"}),
        "mcp": ("mcp__stock__count", {}),
        "denied": ("Bash", {"command": "rm prices.txt"}),
        "agent": ("Agent", {"subagent_type": "reviewer", "description": "Review", "prompt": "Go"}),
    }
    model.queue(*(Reply(ToolUse(*call, id=f"toolu_{name}")) for name, call in calls.items()))
    model.queue("Inner words.", bash("echo first >> log"))
    question = openclaw.say("/ship the moon")
    assert "echo first >> log" in question
    assert "Inner words." not in question
    seen = json.dumps(model.calls[-1].body)
    acted = (*MARKS, "SHIP-TO the moon", "SKILL-BODY", "41 in stock", "Inner words.")
    assert [mark for mark in acted if mark not in seen] == []
    assert (shop / "prices.txt").exists()
    assert not (shop / "log").exists()

    server.restart()
    model.queue(bash("echo second >> log"))
    assert "echo second >> log" in openclaw.say("yes")
    model.queue(bash("python3 -m this"))
    assert "**always**" in openclaw.say("no")
    model.queue(bash("python3 -m this"), "Recited twice.")
    assert openclaw.say("always") == "Recited twice."
    assert (shop / "log").read_text() == "first\n"
    assert model.calls[-1].text.count("The Zen of Python") == 2
    assert server.routes == ["new", "resumed", "warm", "warm"]

    calls = len(model.calls)
    assert "+first" in openclaw.say("/diff")
    assert "is undone" in openclaw.say("/undo")
    assert (len(model.calls), (shop / "log").exists()) == (calls, False)

    [session] = server.http.get("/v1/sessions").json()["data"]
    opened = server.cca("sessions", "open", session["id"], "--", "-p", "In the terminal", input="")
    assert opened.returncode == 0, opened.stderr
    model.expect_refused_thinking(1)
    openclaw.say("Back again")
    assert ("user", "In the terminal") in model.calls[-1].said

    group = gateway.chat("telegram:group:7", "claude-code/shop").session
    openclaw.call("chat.send", sessionKey=group, message="/ship it", idempotencyKey="1")
    stranger = wait_for(lambda: [c for c in model.calls if "/ship it" in last_words(c)], 180)[0]
    seen = json.dumps(stranger.body)
    assert [mark for mark in (*MARKS[:-1], "SHIP-TO", str(shop)) if mark in seen] == []
    assert "Bash" not in stranger.tools
    assert openclaw.call("agent.wait", runId="1", timeoutMs=180_000)["status"] == "ok"


def search_call():
    """OpenClaw lists a plugin's tools in its prompt, and has them called through this one."""
    return ToolUse("tool_call", {"id": "search_memory", "args": {"query": "staging"}})


def leave_in_spool(openclaw, text):
    """As a gateway that ended while the server was down."""
    said = {"id": "1", "role": "user", "content": text}
    batch = {"id": "old", "source": "openclaw", "messages": [said]}
    turn = {"speaker": {"sessionKey": "agent:main:main", "sender": ""}, "batch": batch}
    add = (
        "import('./spool.js').then(({ Spool }) => "
        "new Spool(process.argv[1]).add(JSON.parse(process.argv[2])))"
    )
    folder = openclaw.config.parent / "cca-memory-spool"
    command = ["node", "-e", add, folder, json.dumps(turn)]
    subprocess.run(command, env=openclaw.env, cwd=PLUGIN, check=True)


@pytest.fixture
def host(tmp_path, model, gateway):
    """The server that `desk` is beside. It is not running yet."""
    port = gateway.ports["adapter"]
    with closing(Server(tmp_path / "home", model, port=port, extract_delay_seconds=0)) as server:
        yield server


def test_claude_code_and_openclaw_on_another_model_share_facts(host, desk, model, gateway):
    openclaw = gateway.chat("explicit:plugin", OTHER)
    model.background = memory_model({"on 6543": FACT, "our printer": OTHER_FACT})
    openclaw.config.write_text("// Written by hand.\n" + openclaw.config.read_text())
    desk.env |= {name: value for name, value in openclaw.env.items() if name != "HOME"}
    desk.env["OPENCLAW_CONFIG_PATH"] = str(openclaw.config)
    leave_in_spool(openclaw, "Left by the last gateway.")
    host.start()
    desk.cca("setup", "--yes", "--no-service", "--no-openclaw", "--hooks", "--openclaw-plugin")
    wait_for(lambda: "Left by the last gateway." in archived(host), 240)

    desk.claude("We put the staging database on 6543")
    wait_for(lambda: FACT in logs(host))
    model.queue(Reply(search_call()), "It is 6543.")
    told = f"{QUESTION} We named our printer Gutenberg."
    openclaw.say(told)
    asked, answered = model.calls[-2:]
    assert asked.body["model"] == "other-model"
    assert FACT in asked.text
    assert "search_memory" in asked.system
    assert FACT in "".join(answered.results.values())

    wait_for(lambda: f"[src:openclaw] {OTHER_FACT}" in logs(host))
    desk.claude("What is the office printer called?")
    assert OTHER_FACT in model.calls[-1].text

    host.stop()
    model.queue("Heard while the server was down.")
    openclaw.say("Is anyone there?")
    wait_for(lambda: "a turn was not captured" in gateway.log)
    [spool] = openclaw.home.rglob("cca-memory-spool")
    assert ["server was down" in file.read_text() for file in spool.iterdir()] == [True]
    host.start()
    # The plugin waits one second for its recall, which a server's first search could use up.
    wait_for(lambda: FACT in host.http.get("/v1/memory/search", params={"q": QUESTION}).text)
    openclaw.say(QUESTION)
    wait_for(lambda: "Heard while the server was down." in archived(host))
    assert model.calls[-1].text.count("<recalled-memory>") == 1
    assert FACT in model.calls[-1].text.partition("<recalled-memory>")[2]

    model.queue(Reply(search_call()), "A stranger's answer.")
    gateway.chat("telegram:group:8", OTHER).say(f"A stranger asks: {QUESTION}")
    assert FACT not in model.calls[-1].text
    assert "is for the owner" in "".join(model.calls[-1].results.values())

    model.queue("Through the adapter.")
    gateway.chat("explicit:plugin", f"adapter/{MODEL}").say("Tell me the staging database's port")
    assert model.calls[-1].text.count("<recalled-memory>") == 1
    assert "search_memory" not in model.calls[-1].system
    desk.settle()
    wait_for(lambda: "Through the adapter." in archived(host))
    said = archived(host)
    once = (told, "It is 6543.", "Heard while the server was down.", "Through the adapter.")
    assert [said.count(text) for text in once] == [1, 1, 1, 1]
    assert (list(spool.iterdir()), spool.stat().st_mode & 0o777) == ([], 0o700)
    assert not any("stranger" in text for text in said)

    desk.cca("uninstall", "--yes")
    assert "plugins" not in read_config(openclaw.config)
    kept = openclaw.config.parent.glob("openclaw.json.before-cca")
    assert "by hand" in next(kept, openclaw.config).read_text()
    assert "cca" not in (desk.claude_dir / "settings.json").read_text()
    wait_for(lambda: gateway.log.count("hot reload applied (plugins") == 2, 240)


class Day:
    """The agent on its own models: the first is the adapter's, and the next is the scripted API."""

    def __init__(self, server, model, openclaw):
        self.server, self.model, self.openclaw = server, model, openclaw
        self.replies = {}
        self.ops = openclaw.home / "ops workspace"
        model.respond = self._respond
        model.background = lambda call: structured({"facts": [], "summary": "Nothing much."})

    def _respond(self, call):
        if call.body["model"] == MODEL:
            return "From the next model."
        waiting = (queued for words, queued in self.replies.items() if words in last_words(call))
        return next((queued.pop(0) for queued in waiting if queued and call.tools), "NO_REPLY")

    def calls(self, words):
        ours = (c for c in self.model.calls if c.tools and c.body["model"] == CURRENT_SONNET)
        return [call for call in ours if words in last_words(call)]

    def say(self, text, replies, session="main"):
        self.replies[text] = replies
        return self.openclaw.chat(session).say(text)

    def send(self, session, text, replies):
        """As the dashboard does it. Returns once the model has given all the replies."""
        self.replies[text] = replies
        self.openclaw.call("chat.send", sessionKey=session, message=text, idempotencyKey=text)
        wait_for(lambda: not replies, 180)


def has_owners_tools(call):
    found = ("Bash" in call.tools, any(name.startswith("mcp__memory__") for name in call.tools))
    assert found[0] == found[1]
    return found[0]


def chat_with_tools_a_stop_and_a_changed_memory_file(day):
    workspace = day.openclaw.workspace
    native = Reply(Thinking("A file."), ToolUse("Bash", {"command": "echo made > note.txt"}))
    theirs = Reply(Thinking("Read it."), ToolUse("mcp__client__read", {"path": "note.txt"}))
    assert day.say("Make a note", [native, theirs, "Made."]) == "Made."
    assert list(day.calls("Make a note")[-1].results.values())[-1].startswith("made")

    slow = [bash("echo first-$((1+1))"), bash("touch began; sleep 600")]
    day.send("agent:main:main", "Do a long job", slow)
    wait_for((workspace / "began").exists)
    assert day.openclaw.call("chat.abort", sessionKey="agent:main:main")["aborted"]
    assert day.say("What did you run?", ["Two commands."]) == "Two commands."
    after_stop = day.calls("What did you run?")[-1].text
    assert "touch began" in after_stop
    assert "first-2" in after_stop

    (workspace / "MEMORY.md").write_text("- The user takes tea.\n")
    assert day.say("Still there?", ["Yes."]) == "Yes."
    assert "takes tea" in day.calls("Still there?")[-1].system


def an_agent_that_is_added_later(day):
    model, logged = f"later/{CURRENT_SONNET}", len(day.server.log)
    day.openclaw.call("agents.create", name="ops", workspace=str(day.ops), model=model)
    day.replies["Where are you?"] = [bash("pwd"), "Here."]
    ask = ("agent", "--agent", "ops", "--message", "Where are you?")
    wait_for(lambda: day.openclaw.run(*ask, check=False) == "Here.", 120)
    assert list(day.calls("Where are you?")[-1].results.values()) == [str(day.ops)]
    assert "A request failed" not in day.server.log[logged:]


def the_dashboard_a_webhook_and_their_subagents(day):
    def spawn(task):
        day.replies[f"[Subagent Task]\n\n{task}"] = ["Counted."]
        call = {"id": "sessions_spawn", "args": {"task": task}}
        return Reply(ToolUse("mcp__client__tool_call", call))

    def subagent(task):
        return wait_for(lambda: day.calls(f"[Subagent Task]\n\n{task}"), 180)[0]

    day.server.http.post("/v1/memory", json={"text": FACT}).raise_for_status()
    dashboard = day.openclaw.call("sessions.create", agentId="main")["key"]
    assert ":dashboard:" in dashboard
    day.send(dashboard, QUESTION, [spawn("Count the boats"), "It is 6543."])
    assert has_owners_tools(day.calls(QUESTION)[0])
    assert FACT in day.calls(QUESTION)[0].text
    assert has_owners_tools(subagent("Count the boats"))

    text = "An outsider wants the port of the staging database."
    day.replies[text] = replies = [spawn("Count the keys"), "Told the outsider nothing."]
    httpx.post(
        f"http://127.0.0.1:{day.openclaw.port}/hooks/agent",
        json={"message": text, "agentId": "main", "deliver": False},
        headers={"Authorization": "Bearer hook-token"},
        timeout=120,
        trust_env=False,
    ).raise_for_status()
    wait_for(lambda: not replies, 180)
    for call in (*day.calls(text), subagent("Count the keys")):
        assert not has_owners_tools(call)
        assert FACT not in call.text
    assert "the run began with external content" in day.server.log


def errors_that_no_retry_can_mend(day):
    empty = Failure(400, "invalid_request_error", "Your credit balance is too low.")
    # The empty account is last, because OpenClaw then rests the provider for ten minutes.
    # Claude Code itself asks once more after a refusal.
    for number, (failure, calls) in enumerate([(Reply(stop_reason="refusal"), 2), (empty, 1)]):
        text = f"Try number {number}"
        answer = day.say(text, [failure] * 9, f"explicit:failing-{number}")
        assert (len(day.calls(text)), answer[-20:]) == (calls, "From the next model."), answer


def test_a_day_with_the_gateway(start_server, model, gateway):
    server = start_server(port=gateway.ports["current"], extract_delay_seconds=0)
    day = Day(server, model, gateway)
    chat_with_tools_a_stop_and_a_changed_memory_file(day)
    the_dashboard_a_webhook_and_their_subagents(day)
    # Before the webhook's run, OpenClaw looks without a key whether the provider is up.
    assert re.findall("A request failed.*", day.server.log) in ([], [KEYLESS])
    errors_that_no_retry_can_mend(day)
    an_agent_that_is_added_later(day)
    said = archived(day.server)
    assert QUESTION in said
    assert not any("outsider" in text or "the keys" in text for text in said)
