"""An edit or a regeneration costs the disk its own turns, and loses no other branch."""

import copy

import pytest

from tests.support.chat import Chat, assistant, bash, user
from tests.support.model import NEWEST_MODEL


def transcript_bytes(server):
    return sum(path.stat().st_size for path in server.home.glob(".claude/projects/*/*.jsonl"))


def work(call):
    return list(call.results.values())


def test_regenerations_and_edits_add_only_their_answers(server, model):
    chat = Chat(server)
    for turn in range(50):
        chat.messages += [user(f"question {turn}"), assistant(f"reply {turn} " + "word " * 400)]
    model.queue(bash("echo shared"))
    chat.say("the last but one")
    before, conversation, branches = copy.deepcopy(chat.messages), chat.id, []
    for number, text in enumerate(["the last", "the last", "the last, edited"]):
        chat.messages = copy.deepcopy(before)
        model.queue(bash(f"echo try-{number}"))
        chat.say(text)
        assert model.calls[-1].said == chat.said
        assert work(model.calls[-1]) == ["shared", f"try-{number}"]
        assert (chat.id, len(server.claude_processes) <= 2) == (conversation, True)
        branches.append(chat.messages)
        if number == 0:
            size = transcript_bytes(server)
    assert server.routes[-2:] == ["forked", "forked"]
    assert size > 100_000
    assert transcript_bytes(server) - size < 2 * 10_000

    for number in (0, 1):
        chat.messages = branches[number]
        chat.say("go on")
        assert model.calls[-1].said == chat.said
        assert work(model.calls[-1]) == ["shared", f"try-{number}"]


@pytest.mark.postgres
def test_branch_of_a_branch_comes_back_under_another_prompt(server, model):
    model.name = NEWEST_MODEL
    chat = Chat(server, "You build things.")

    def say(text, after):
        chat.messages = copy.deepcopy(after)
        model.queue(bash(f"echo {text}"))
        chat.say(text)
        assert model.calls[-1].said == chat.said
        assert work(model.calls[-1]) == [m["content"] for m in chat.messages[::2]]
        return chat.messages

    root = say("root", [])
    left = say("left", root)
    deep = say("deep", left)
    say("deep-again", left)
    right = say("right", root)
    chat.system = "You now build bridges."
    say("right-on", right)
    say("deeper", deep)
    assert len({call.session for call in model.calls}) == 1
