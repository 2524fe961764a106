"""A chat moves to the terminal and back, and a terminal's session becomes a chat."""

import subprocess

from adapter.claude.signin import cli_path
from adapter.core.settings import Settings
from tests.support.chat import bash
from tests.support.model import MODEL


def test_a_chat_opens_in_the_terminal_and_goes_on_knowing_it(server, profile_chat, model, shop):
    chat = profile_chat(server, model=f"shop/{MODEL}")
    chat.say("one")
    assert model.calls[0].body["model"] == MODEL
    model.queue(bash("pwd"))
    opened = server.cca("sessions", "open", chat.id[:8], "--", "-p", "in the terminal", input="")
    assert opened.stdout == "answer 3\n", opened.stderr
    assert ("assistant", "answer 1") in model.calls[-1].said
    chat.say("two")
    assert list(model.calls[-1].results.values()) == [str(shop)]
    assert "No conversation has" in server.cca("sessions", "open", "nothing").stderr


def test_a_session_from_the_terminal_is_listed_and_continued(server, profile_chat, model, shop):
    profile_chat(server)
    command = [cli_path(Settings.model_construct()), "-p", "Fix the till"]
    subprocess.run(command, env=server.env, cwd=shop, stdin=subprocess.DEVNULL, check=True)
    [listed] = server.http.get("/v1/sessions").json()["data"]
    assert (listed["origin"], listed["profile"], listed["title"]) == (
        "terminal",
        "shop",
        "Fix the till",
    )
    chat = profile_chat(server, headers={"X-Conversation-Id": listed["id"]})
    chat.say("two")
    chat.say("three")
    said = [text for _, text in model.calls[-1].said]
    assert said == ["Fix the till", "answer 1", "two", "answer 2", "three"]
    assert [one["origin"] for one in server.http.get("/v1/sessions").json()["data"]] == ["chat"]
    server.http.delete(f"/v1/sessions/{listed['id']}")
    assert len(list(server.home.rglob(f"{listed['id']}.jsonl"))) == 1
