"""What a chat gives to the memory, and gets from it."""

import json
from uuid import uuid4

import pytest

from tests.adapter.terminal.support import archived
from tests.memory.fakes import files_holding
from tests.support.chat import Chat, assistant, bash, result, tool, user
from tests.support.model import Failure, Reply, ToolUse, extracts, structured
from tests.support.openclaw_shape import CLOCK, OpenClawChat
from tests.support.server import wait_for

pytestmark = pytest.mark.usefixtures("newest_model")

FACT = "The staging database listens on port 6543."
QUESTION = "Which port does the staging database listen on?"


@pytest.fixture
def server(start_server):
    """It archives at once, and takes no facts until a chat has long been quiet."""
    return start_server(extract_delay_seconds=3600)


@pytest.fixture
def learner(start_server):
    return start_server(extract_delay_seconds=0)


def archive(server):
    """All that has been archived, once everything sent so far is through the queue."""
    server.ask("the-last-words")

    def read():
        text = "".join(path.read_text() for path in server.memory_dir.rglob("*.jsonl"))
        return "the-last-words" in text and text

    return wait_for(read)


def test_fact_waits_out_an_outage_and_a_kill_and_reaches_another_agent_once(learner, model):
    model.background = lambda call: Failure(429, "rate_limit_error", headers={"Retry-After": 1})
    said = "We put the staging database on 6543"
    assert learner.ask(said, "You are the first agent.") == "answer 1"
    wait_for(lambda: model.background_calls)
    learner.restart()
    model.background = extracts({"6543": FACT})
    wait_for(lambda: FACT in learner.http.get("/v1/memory/search?q=staging").text, 120)

    chat = Chat(learner, "You are the second agent.")
    for _ in range(2):
        chat.say(QUESTION)
        assert model.calls[-1].text.count(FACT) == 1
    assert FACT not in model.calls[-1].system
    assert model.calls[-1].said[-1] == ("user", QUESTION)
    assert learner.routes[-1] == "warm"
    chat.messages.clear()
    chat.say(QUESTION)
    assert FACT in model.calls[-1].text


def test_a_profiles_facts_stay_in_its_project(learner, model, tmp_path):
    said = {"shop": "The database is Postgres.", "blog": "The database is SQLite."}

    def replacing_all_it_is_shown(call):
        prompt = json.loads(call.said[-1][1])
        known = [fact["id"] for fact in prompt.get("known_facts", ())]
        texts = [one["text"] for one in prompt.get("new_messages", ())]
        facts = [{"text": text, "category": "technical", "replaces": known} for text in texts]
        return structured({"facts": [one for one in facts if one["text"] in said.values()]})

    model.background = replacing_all_it_is_shown
    for name, text in said.items():
        (tmp_path / name).mkdir()
        learner.cca("profiles", "add", name, "--folder", str(tmp_path / name))
        Chat(learner, model=name).say(text)
        search = f"/v1/memory/search?q=database&kind=fact&project={name}"
        wait_for(lambda search=search, text=text: text in learner.http.get(search).text)
    model.queue(Reply(ToolUse("mcp__memory__search_memory", {"query": "database"})), "Postgres.")
    Chat(learner, model="shop").say("Which database is it?")
    assert f"in shop] {said['shop']}" in model.calls[-1].text
    assert "score" in model.calls[-1].text and "SQLite" not in model.calls[-1].text


def test_a_purge_reaches_the_transcripts_and_the_running_session(learner, model):
    model.background = extracts({"6543": FACT})
    said = 'We put "staging"\non 6543, for good'
    first, second = Chat(learner, "First."), Chat(learner, "Second.")
    first.say(said)
    search = "/v1/memory/search?q=staging&kind=fact"
    [fact] = wait_for(lambda: learner.http.get(search).json()["data"])
    model.queue(Reply(ToolUse("mcp__memory__search_memory", {"query": "staging"})), "That one.")
    second.say(QUESTION)
    assert len(files_holding(learner.home / ".claude/projects", "6543")) == 2
    learner.cca("memory", "forget", fact["id"], "--purge")
    for folder in (learner.home / ".claude/projects", learner.data):
        assert files_holding(folder, "on 6543") == files_holding(folder, "port 6543") == []
    second.say("Thanks")
    assert "That one." in model.calls[-1].text and "search_memory" in model.calls[-1].text
    assert FACT not in model.calls[-1].text and "[purged]" in model.calls[-1].text


def test_an_edit_takes_away_the_messages_fact(learner, model):
    model.background = extracts({"6543": FACT})
    chat, search = Chat(learner), "/v1/memory/search?q=staging&kind=fact"
    chat.say("Hello")
    chat.say("We put the staging database on 6543")
    wait_for(lambda: FACT in learner.http.get(search).text)
    del chat.messages[2:]
    chat.say("Where is the kettle?")
    wait_for(lambda: FACT not in learner.http.get(search).text, 20)


def test_an_edit_of_the_first_message_takes_its_fact_and_a_cleared_history_does_not(
    start_server, model
):
    # With a delay, one call covers both exchanges of a chat.
    server = start_server(extract_delay_seconds=2, owner_users="me")

    def known():
        found = server.http.get("/v1/memory/search?q=port&kind=fact").json()["data"]
        return tuple(port for port in ports if any(port in fact["text"] for fact in found))

    ports = ("7001", "7002", "7003")
    model.background = extracts(
        {f"on {port}": f"One service has the port {port}." for port in ports}
    )
    chats = [Chat(server, headers={"X-Conversation-Id": name}) for name in ("cleared", "edited")]
    page = {"X-OpenWebUI-Chat-Id": str(uuid4()), "X-OpenWebUI-User-Id": "me"}
    chats.append(Chat(server, headers=page))
    for chat, port in zip(chats, ports, strict=True):
        chat.say(f"We put the service on {port}")
        chat.say("Thanks")
    wait_for(lambda: known() == ports)
    again = ("Where did we put the service?", "We put the service on ice", "Where is the kettle?")
    for chat, text in zip(chats, again, strict=True):
        chat.messages.clear()
        chat.say(text)
    wait_for(lambda: known() == ("7001",), 20)


def test_a_yes_that_comes_with_no_history_is_not_archived(start_server, model):
    server = start_server(extract_delay_seconds=3600, permissions="ask")
    model.queue(Reply("Logging.", *bash("echo ran >> log").blocks), "Logged.", "Glad to hear it.")
    for text in ("Log it", "yes", "yes"):
        server.ask(text, "You log.")
    wait_for(lambda: "Glad to hear it." in archived(server))
    assert archived(server) == ["Log it", "Logging.", "Logged.", "yes", "Glad to hear it."]


def test_only_what_was_said_is_archived(server, model):
    server.http.post("/v1/memory", json={"text": FACT})
    chat = Chat(server, "a-system-prompt", tools=[tool("look")])
    look = ToolUse("mcp__client__look", {}, id="toolu_a")
    model.queue(bash("printf own-%s output"), Reply("first-half", look), "second-half")
    chat.send(user(QUESTION))
    chat.send(result("toolu_a", "client-output"))
    del chat.messages[-1]
    model.queue("second-half", Failure(429, "rate_limit_error", "upstream-words"))
    chat.send()
    assert chat.attempt(user("never-answered")).status_code == 429
    text = archive(server)
    assert [text.count(said) for said in (QUESTION, "first-half", "second-half")] == [1, 1, 1]
    unsaid = ("a-system-prompt", "-output", FACT, "upstream-words", "never-answered")
    assert [words for words in unsaid if words in text] == []


def test_requests_that_get_no_memory(server, model):
    server.http.post("/v1/memory", json={"text": FACT})
    server.ask(QUESTION, headers={"X-Memory": "Off"})
    server.ask(QUESTION, "Write a title.", {"X-Adapter-Client": "openclaw"})
    OpenClawChat(server, "agent:main:telegram:group:5").say(QUESTION)
    for call in model.calls:
        assert FACT not in call.text
        assert not any(name.startswith("mcp__memory") for name in call.tools)
    OpenClawChat(server, session_id="s2").send(user(f"{QUESTION}\n{CLOCK}"))
    assert FACT not in model.calls[-1].text
    assert QUESTION not in archive(server)
    OpenClawChat(server, session_id="s3").say(QUESTION)
    assert FACT in model.calls[-1].text
    assert server.post([user("Hi")], {"X-Memory": "of"}).status_code == 400


def test_core_memory_goes_once_to_clients_other_than_openclaw(server, model):
    (server.memory_dir / "USER.md").write_text("- Prefers metric units.\n")
    chat = Chat(server)
    chat.say("Hi")
    chat.say("And again")
    assert model.calls[-1].text.count("Prefers metric units.") == 1
    OpenClawChat(server).say("Hi")
    assert "Prefers metric units." not in model.calls[-1].text


def test_retry_that_takes_another_way_to_the_same_answer_is_archived_once(server, model):
    chat = Chat(server, tools=[tool("look")])
    chat.say("Hi")
    model.queue("the-answer", Reply(ToolUse("mcp__client__look", {}, id="toolu_a")), "the-answer")
    # As if the server had been killed before the client got this one.
    chat.attempt(user(QUESTION))
    chat.send(user(QUESTION))
    chat.send(result("toolu_a", "client-output"))
    text = archive(server)
    assert (text.count(QUESTION), text.count("the-answer")) == (1, 1)


def test_a_chat_recalls_for_a_follow_up_and_after_its_client_compacts(server, model):
    rule = "Database questions get answers in French."
    server.http.post("/v1/memory", json={"text": rule, "category": "rule"})
    fact = server.http.post("/v1/memory", json={"text": FACT}).json()["id"]
    chat = OpenClawChat(server)
    chat.messages = [user("Questions on the staging database"), assistant("Go ahead.")]
    chat.say("and which one?")
    assert FACT in model.calls[-1].text and rule in model.calls[-1].text

    chat.messages = [
        user("The conversation history before this point was compacted"),
        chat.messages[-1],
    ]
    server.http.delete(f"/v1/memory/{fact}")
    chat.say("thanks")
    assert rule in model.calls[-1].text
    assert "[outdated] Forgotten" in model.calls[-1].text


def test_the_plugins_route_tells_of_changes_with_no_ids_sent(server):
    def told(prompt, conversation="openclaw-1", **more):
        question = {"conversation_id": conversation, "prompt": prompt} | more
        headers = {"X-OpenClaw-Session": "agent:main:main"}
        return server.http.post("/v1/memory/recall", json=question, headers=headers).json()["text"]

    old = server.http.post("/v1/memory", json={"text": FACT, "category": "rule"}).json()["id"]
    assert FACT in told(QUESTION) and FACT in told("and why?")
    # OpenClaw keeps no earlier block, so a rule comes with every turn.
    assert FACT in told("thanks") and FACT in told("thanks", seen=["compacted"])
    server.http.post("/v1/memory", json={"text": "It is on 7000.", "replaces": [old]})
    assert "[outdated]" in told("thanks") and "7000" in told("thanks")
    assert "6543" not in told("thanks", "openclaw-2")
