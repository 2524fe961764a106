"""Opt-in checks against the real Claude API: `CCA_LIVE_API_KEY=… ./setup.sh test -m live`."""

import json
import os

import pytest

from tests.support.chat import Chat, result, tool, user
from tests.support.server import wait_for

KEY = os.environ.get("CCA_LIVE_API_KEY")
pytestmark = [pytest.mark.live, pytest.mark.skipif(not KEY, reason="CCA_LIVE_API_KEY is not set")]


@pytest.fixture
def server(start_server):
    live = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": "https://api.anthropic.com"}
    return start_server(env=live, extract_delay_seconds=0)


def test_own_tools_a_restart_and_recall(server):
    chat = Chat(server, "You are brief.")
    chat.say("Create note.txt holding the word heron. Also: our staging server is named Kestrel.")
    assert "heron" in (chat.workspace / "note.txt").read_text().lower()
    server.restart()
    assert "heron" in chat.say("Without using a tool: which word did you write?").lower()
    wait_for(
        lambda: any("Kestrel" in p.read_text() for p in server.memory_dir.glob("memory/*.md")), 180
    )
    assert "Kestrel" in server.ask("What is our staging server named?", "You are another agent.")


def test_forced_client_tool_after_a_foreign_turn_then_json(server):
    chat = Chat(server, tools=[tool("weather", city={"type": "string"})])
    chat.messages = [user("I am in Oslo."), {"role": "assistant", "content": "Good to know."}]
    [call] = chat.send(user("How is the weather?"), tool_choice="required")["tool_calls"]
    assert "oslo" in call["function"]["arguments"].lower()
    assert "17" in chat.send(result(call["id"], "17 degrees"))["content"]
    answer = chat.say('Give it as {"degrees": n}.', response_format={"type": "json_object"})
    assert json.loads(answer)["degrees"] == 17
