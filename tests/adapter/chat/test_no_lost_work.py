"""Stopped turns, turns from a terminal, and old transcripts."""

import json
import os
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from adapter.claude.signin import cli_path
from adapter.core.settings import Settings
from tests.adapter.chat.test_faults import SLEEP, sleeping_tool
from tests.support.chat import Chat, assistant, bash, user
from tests.support.model import NEWEST_MODEL, Reply
from tests.support.server import is_gone, wait_for


def stop_in_mid_turn(chat, server, model, text):
    model.queue(Reply("Deploying.", *bash("echo deployed-$((6*7))").blocks), bash(SLEEP))
    with chat.stream(user(text)):
        tool = sleeping_tool(server)
    wait_for(lambda: is_gone(tool))


def test_a_stopped_turn_in_the_history_keeps_its_tool_work(server, model):
    chat = Chat(server, model=NEWEST_MODEL)
    # The client keeps the first one's words, and of the second only the prompt.
    for times, kept in enumerate(([assistant("Deploying.")], []), 1):
        stop_in_mid_turn(chat, server, model, "Deploy")
        answer = chat.send(user("Deploy"), *kept, user("Stop. What ran?"))
        assert answer["content"].startswith("answer")
        chat.say("And now?")
        for call in model.calls[-2:]:
            assert list(call.results.values()).count("deployed-42") == times
            assert call.text.count("Deploying.") == times
        assert server.routes[-1] == "warm"


@pytest.mark.parametrize("standing", [False, True])
def test_the_model_hears_of_a_stopped_turn_that_the_client_dropped(server, model, standing):
    chat = Chat(server, "You deploy.")
    chat.say("Hi")
    chat.messages = [] if standing else chat.messages
    stop_in_mid_turn(chat, server, model, "Deploy")
    for text in ("What ran?", "And now?"):
        chat.messages = [] if standing else chat.messages
        chat.say(text)
        assert model.calls[-1].text.count("deployed-42") == 1
    assert ("user", "Deploy") not in model.calls[-1].said


def in_terminal(server, chat, model, text):
    session = model.calls[-1].session
    command = [cli_path(Settings.model_construct()), "-p", text, "--resume", session]
    subprocess.run(
        [*command, "--model", model.name],
        env=server.env,
        cwd=chat.workspace,
        stdin=subprocess.DEVNULL,
        check=True,
    )
    return next(server.home.rglob(f"{session}.jsonl"))


def test_turns_from_a_terminal_are_kept_and_known(server, model):
    chat = Chat(server)
    chat.say("one")
    for text in ("beside its process", "with no process"):
        if text == "with no process":
            server.claude_processes[0].kill()
        transcript = in_terminal(server, chat, model, text)
        written = transcript.read_bytes()
        chat.say("back")
        assert transcript.read_bytes().startswith(written), text
    chat.say("last")
    assert [text for _, text in model.calls[-1].said] == [
        *("one", "answer 1", "beside its process", "answer 2", "back", "answer 3"),
        *("with no process", "answer 4", "back", "answer 5", "last"),
    ]
    assert server.routes == ["new", "resumed", "resumed", "warm"]


def test_an_edit_cuts_no_turn_from_a_terminal(server, model):
    chat = Chat(server)
    chat.say("one")
    chat.say("two")
    transcript = in_terminal(server, chat, model, "typed in a terminal")
    del chat.messages[2:]
    chat.say("two, reworded")
    assert model.calls[-1].said == chat.said
    assert "typed in a terminal" in transcript.read_text()


def test_sessions_in_use_outlast_both_clean_ups(start_server, model):
    server = start_server(memory_enabled=False, session_days=90)
    chats, files = [Chat(server) for _ in range(3)], []
    for number, chat in enumerate(chats):
        chat.say(f"chat {number}")
        files += server.home.rglob(f"{model.calls[-1].session}.jsonl")
    in_terminal(server, chats[2], model, "still here")
    arguments = server.claude_processes[0].cmdline()
    assert json.loads(arguments[arguments.index("--settings") + 1])["cleanupPeriodDays"] == 90
    server.stop()
    with closing(sqlite3.connect(server.data / "adapter.db")) as db, db:
        for file, days in zip(files, (25, 100, 100), strict=True):
            then = time.time() - days * 86400
            os.utime(file, (then, then))
            db.execute("UPDATE claude_sessions SET used_at = ? WHERE id = ?", (then, file.stem))
    server.start()
    wait_for(lambda: all(file.stat().st_mtime > time.time() - 86400 for file in files[::2]))
    assert not files[1].exists()
