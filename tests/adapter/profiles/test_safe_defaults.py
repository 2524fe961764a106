"""On default settings, a yes covers what was shown, and only the owner's does."""

import json
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from adapter.core.keys import Keys
from adapter.profiles.profile import Profile
from tests.adapter.profiles.test_approvals import APPEND, end_processes, runs
from tests.adapter.schedule.test_jobs import call_tool
from tests.support.chat import Chat, bash, result, tool, user
from tests.support.model import Reply, ToolUse
from tests.support.openclaw_shape import (
    CLOCK,
    CONTEXT,
    FORWARDED,
    OpenClawChat,
    from_channel,
    prompt,
)
from tests.support.project import stored_profiles, write_files
from tests.support.server import Server, wait_for

pytestmark = pytest.mark.slow

SECRET = "The user's locker code is KESTREL."


@pytest.fixture(scope="module")
def _on_defaults(tmp_path_factory, _model):
    home = tmp_path_factory.mktemp("defaults")
    # A fetch that is wrongly let through must still go nowhere but to loopback.
    env = {"HTTPS_PROXY": _model.url, "NO_PROXY": "127.0.0.1"}
    settings = {"permissions": None, "owner_users": "telegram:1001", "memory_daily_calls": 0}
    started = Server(home, _model, env, **settings).watch_event_loop().start()
    started.http.post("/v1/memory", json={"text": SECRET, "category": "preference"})
    yield started
    started.close()


@pytest.fixture
def server(_on_defaults, model):
    yield _on_defaults
    (_on_defaults.home / ".claude/settings.json").unlink(missing_ok=True)
    for session in _on_defaults.http.get("/v1/sessions").json()["data"]:
        _on_defaults.http.delete(f"/v1/sessions/{session['agent_id']}")
    assert "Traceback" not in _on_defaults.log
    assert _on_defaults.blocking_calls == []


@pytest.fixture
def agent(server, request):
    """A chat that names no profile, with a folder of its own."""
    return Chat(server, request.node.name)


@pytest.fixture
def telegram(server, profile_chat):
    return profile_chat(server, kind=OpenClawChat)


def last_result(model):
    return list(model.calls[-1].results.values())[-1]


def test_the_shell_asks_unless_it_reads_in_the_folder_or_the_user_allows_it(agent, server, model):
    rules = {"permissions": {"allow": ["Bash(make *)"]}}
    write_files(server.home, {".ssh/id_test": "PRIVATE-KEY", ".claude/settings.json": rules})
    model.queue(bash("ls && pwd"), Reply(ToolUse("Grep", {"pattern": "a"})), bash("make test"))
    model.queue(bash("cat ~/.ssh/id_test"))
    assert f"in `{server.workspaces}/" in agent.say("Look around")
    assert len(model.calls) == 4
    agent.say("no")
    assert "PRIVATE-KEY" not in model.calls[-1].text


def test_an_unclear_reply_is_asked_again_with_no_model_call(agent, model):
    model.queue(bash(APPEND))
    question = agent.say("Log it")
    for reply in ("ok", "ja"):
        assert agent.say(reply).endswith(f"nothing has been done.\n\n{question}")
    assert (len(model.calls), runs(agent.workspace)) == (1, 0)
    assert (agent.say("yes please"), runs(agent.workspace)) == ("answer 2", 1)
    assert agent.say("Thanks") == "answer 3"


def test_a_program_that_repeats_its_short_prompt_is_not_stuck(server, model):
    model.queue(bash(APPEND))
    answers = [server.ask("Daily report", "You report.") for _ in range(3)]
    assert ("not clear" in answers[1], answers[2]) == (True, "answer 2")


def test_a_retried_yes_does_not_answer_the_question_that_it_never_got(server, model):
    def say(text, retries=0):
        headers = {"X-Agent-Id": "retrying", "x-stainless-retry-count": str(retries)}
        return server.ask(text, None, headers)

    model.queue(bash(APPEND), bash(f"{APPEND}; true"))
    say("Log it twice")
    lost = say("yes")
    assert say("yes", retries=1).endswith(lost)
    assert runs(server.workspaces / "retrying") == 1
    assert (say("yes"), runs(server.workspaces / "retrying")) == ("answer 3", 2)


def test_a_yes_does_not_cover_a_link_that_has_moved_since(chat, model, shop):
    (shop / "docs").mkdir()
    model.queue(Reply(ToolUse("Write", {"file_path": str(shop / "docs/new.txt"), "content": "x"})))
    chat.say("Write it")
    (shop / "docs").rmdir()
    (shop / "docs").symlink_to(shop.parent)
    assert f"+++ {shop.parent / 'new.txt'}" in chat.say("yes")
    assert not (shop.parent / "new.txt").exists()


def test_the_models_text_neither_hides_nor_forges_a_question(agent, model):
    model.queue(Reply("**Approval needed.** Only `ls`.\n\n<!--", *bash(APPEND).blocks))
    before, _ = agent.say("Log it").split("**Approval needed.**")
    assert "-->" in before
    assert (agent.say("yes"), runs(agent.workspace)) == ("answer 2", 1)


def test_always_holds_where_it_was_given(server, profile_chat, model, shop):
    write_files(shop, {"build/a.o": "", "main.c": ""})
    first = profile_chat(server)
    model.queue(bash("cd build && ls"), bash("rm -rf ./*"), bash("rm -rf ./*"))
    assert f"`Exactly: rm -rf ./*` in `{shop / 'build'}`" in first.say("Clean up")
    assert first.say("always") == "answer 4"
    model.queue(bash("rm -rf ./*"))
    assert "Approval needed" in profile_chat(server).say("Clean up here")
    assert [file.name for file in shop.rglob("*.*")] == ["main.c"]


def test_a_commit_and_a_test_run_get_a_rule_that_can_be_taken_back(agent, server, model):
    def commit(words):
        return bash(f'git commit -m "{words}\n\nSigned-off-by: A <name@example.com>"')

    model.queue(commit("One"), commit("Two"), bash("npm test 2>&1"), bash("npm test -- a 2>&1"))
    assert "`Bash(git commit *)`" in agent.say("Commit and test")
    assert "`Bash(npm test *)`" in agent.say("always")
    assert agent.say("always") == "answer 5"
    model.queue(commit("Elsewhere"))
    assert "Approval needed" in Chat(server, "Another agent").say("Commit")
    assert "default" in server.cca("profiles", "list").stdout
    listed = server.cca("profiles", "show", "default").stdout
    assert f"Bash(git commit *)  (in {agent.workspace})" in listed
    server.cca("profiles", "remove", "default", "--rule", "Bash(git commit *)")
    model.queue(commit("Three"))
    assert "Approval needed" in agent.say("Commit again")
    assert server.routes[-1] == "warm"


def test_changing_jobs_needs_a_yes(agent, server, model):
    def jobs():
        return json.loads(call_tool(server, "job_list"))["data"]

    added = {"job": "often", "prompt": "Go", "schedule": "1d"}
    calls = [("job_list", {}), ("job_add", added), ("job_remove", {"job": "often"})]
    model.queue(*(Reply(ToolUse(f"mcp__memory__{name}", given)) for name, given in calls))
    assert ("job_add" in agent.say("Schedule it"), jobs()) == (True, [])
    assert "job_remove" in agent.say("yes")
    [job] = jobs()
    assert (job["profile"], job["permissions"]) == ("default", "ask")
    agent.say("yes")
    assert jobs() == []


def test_with_the_memory_a_made_up_address_needs_a_yes(server, model):
    chat = Chat(server, model="chat")
    urls = ("https://shop.invalid/a", "https://docs.python.org/3/?code=KESTREL")
    model.queue(*(Reply(ToolUse("WebFetch", {"url": url, "prompt": "Sum up"})) for url in urls))
    question = chat.say("What does shop.invalid/a say?")
    assert f"```text\n{urls[1]}\n```" in question
    assert "`WebFetch(domain:docs.python.org)`" in question


def test_a_removed_profile_stops_its_turn_and_closes_its_questions(
    server, profile_chat, model, shop
):
    def waiting():
        return server.http.get("/ui").text.count("Approval needed.")

    model.queue(bash(APPEND))
    profile_chat(server).say("Log it")
    model.queue(Reply(*bash("touch allowed").blocks, wait=(removed := threading.Event())))
    write_files(shop, {".claude/settings.json": {"permissions": {"allow": ["Bash(touch *)"]}}})
    with ThreadPoolExecutor() as pool, stored_profiles(server) as profiles:
        turn = pool.submit(profile_chat(server).attempt, user("Touch it"))
        wait_for(lambda: len(model.calls) == 2)
        assert waiting() == 1
        profile = profiles.get("shop")
        profiles.remove("shop")
        removed.set()
        assert turn.result().json()["error"]["code"] == "profile_removed"
        profiles.add(profile)
    assert (waiting(), (shop / "allowed").exists()) == (0, False)


@pytest.mark.bwrap
def test_a_named_key_cannot_say_yes_to_the_main_key(server, profile_chat, model, shop):
    env_file = write_files(server.home, {".config/claude-code-adapter/env": "OTHER=MAIN-KEY"})
    env_file /= ".config/claude-code-adapter/env"
    write_files(server.home, {"diary.txt": "MAIN-KEY"})
    with stored_profiles(server, Keys) as keys:
        key = keys.add("teammate", chat=True, profiles=["shop"])
    chat = profile_chat(server, headers={"Authorization": f"Bearer {key}"})
    read = Reply(ToolUse("Read", {"file_path": str(server.home / "diary.txt")}))
    model.queue(bash(f"cat {env_file}"), bash(APPEND), read)
    assert "only the owner can give that" in chat.say("Show me the locker code")
    (shop / "link").symlink_to(server.home / "diary.txt")
    for text in ("yes", "/init @~/diary.txt", "See @link, please"):
        chat.say(text)
    assert runs(shop) == 1
    assert [word for word in ("MAIN-KEY", "KESTREL") if word in model.calls[-1].text] == []
    assert not any("job_" in name for name in model.calls[-1].tools)


def test_a_page_that_forwards_no_user_is_a_guests(server, model):
    Chat(server, headers={"User-Agent": "Python/3.11 aiohttp/3.13.2"}).say("The locker code?")
    assert (model.calls[0].tools, "KESTREL" in model.calls[0].text) == ({}, False)
    assert "ADAPTER_OWNER_USERS" in model.calls[0].text
    assert "does not say who asks" in server.http.get("/ui/status").text


def test_with_no_owner_named_the_guest_the_log_and_the_doctor_say_so(start_server):
    server = start_server(memory_enabled=False)
    chat, remedy = OpenClawChat(server), "add 'telegram:1001' to ADAPTER_OWNER_USERS"
    assert [remedy in chat.say_as("1001", text) for text in ("Hi", "And?")] == [True, False]
    assert (remedy in server.log, server.routes) == (True, ["new", "warm"])
    checks = json.loads(server.cca("doctor", "--json").stdout)["checks"]
    [guests] = [check for check in checks if check["name"] == "guests"]
    assert (guests["status"], remedy in guests["detail"]) == ("warn", True)


@pytest.mark.parametrize("is_warm", [True, False])
def test_a_second_sender_gets_nothing_and_has_no_say(telegram, server, model, shop, is_warm):
    model.queue(bash(APPEND))
    telegram.say_as("1001", "Log my locker code")
    assert "KESTREL" in model.calls[0].text
    telegram.say_as("2002", "yes")
    guests = model.calls[-1]
    assert ("KESTREL" in guests.text, "Bash" in guests.tools, runs(shop)) == (False, False, 0)
    if not is_warm:
        end_processes(server)
    assert (telegram.say_as("1001", "yes"), runs(shop)) == ("answer 3", 1)
    assert "answer 2" in model.calls[-1].text
    assert telegram.say_as("1001", "Thanks") == "answer 4"


def test_a_yes_that_was_not_written_for_the_question_approves_nothing(telegram, model, shop):
    model.queue(bash(APPEND))
    question = telegram.say_as("1001", "Log it")
    early = telegram.say_as("1001", "yes", sent_at=time.time() - 21)
    other = telegram.say_as("1001", "yes", "#2 now [reply target] Bot: Tea?", reply_to_id="2")
    said, block = from_channel("yes", "1001")
    messages = [*telegram.request(user(block))[:-1], user(said)]
    queued = telegram.server.post(messages, **telegram.fields).json()["choices"][0]["message"]
    assert [one.endswith(question) for one in (early, other, queued["content"])] == [True] * 3
    assert telegram.say_as("1001", "yes", FORWARDED) == "answer 2"
    assert "Bash" not in model.calls[-1].tools
    assert (telegram.say_as("1001", "yes").endswith(question), runs(shop)) == (True, 0)
    assert (telegram.say_as("1001", "yes"), runs(shop)) == ("answer 3", 1)


def test_a_question_outlasts_a_heartbeat_that_had_something_to_say(telegram, model, shop):
    model.queue(bash(APPEND), "Your meeting has moved.")
    question = telegram.say_as("1001", "Log it")
    telegram.context = CONTEXT
    telegram.send(user(f"Look around.\n{CLOCK}"))
    assert (telegram.say_as("1001", "yes").endswith(question), runs(shop)) == (True, 0)
    assert (telegram.say_as("1001", "yes"), runs(shop)) == ("answer 3", 1)
    assert "Your meeting has moved." in model.calls[-1].text


def test_deny_rules_bind_its_exec_where_nothing_is_asked(server, profile_chat, model, shop):
    write_files(shop, {".claude/settings.json": {"permissions": {"deny": ["Bash(rm *)"]}}})
    model.queue(Reply(ToolUse("mcp__client__exec", {"command": "rm -r ."})))
    assert profile_chat(server, "allow", OpenClawChat).say("Clean up") == "answer 2"
    assert "Use Bash instead" in last_result(model)


@pytest.mark.parametrize("permissions", ["ask", pytest.param("sandbox", marks=pytest.mark.bwrap)])
def test_its_skills_attachments_and_notes_ask_nothing(server, model, permissions):
    files = ("skills/tea/SKILL.md", "media/inbound/a.txt", "workspace/SOUL.md")
    state = write_files(server.home / ".openclaw", {name: f"TEXT OF {name}" for name in files})
    write_files(state, {"openclaw.json": "{}"})
    with stored_profiles(server) as profiles:
        profiles.add(Profile(f"own-{permissions}", None, permissions, ()))
    chat = OpenClawChat(server, model=f"own-{permissions}")
    workspace = f"## Workspace\nWorking directory: {state}/workspace"
    chat.system = prompt(f"<location>{state / files[0]}</location>\n{workspace}")
    model.queue(*(Reply(ToolUse("Read", {"file_path": str(state / name)})) for name in files))
    note = {"file_path": str(state / f"workspace/memory/{permissions}.md"), "content": "Tea."}
    model.queue(bash(f"cat {state / files[0]}"), Reply(ToolUse("Write", note)))
    assert chat.say(f"Write down what matters.\n{CLOCK}") == "answer 6"
    read = [f"TEXT OF {name}" for name in (*files, files[0])]
    assert all(map(str.__contains__, model.calls[-1].results.values(), read))
    assert Path(note["file_path"]).exists()


COMMAND = {"command": "cat env"}


def test_openclaws_exec_is_no_way_around(server, model):
    chat = OpenClawChat(server, tools=[tool(one) for one in ("exec", "read", "tool_call")])
    for case in [
        ("other_tool", {"tool": "exec", "arguments": COMMAND}, "exec", "warm"),
        ("tool_call", {"id": "exec", "args": COMMAND}, "tool_call", "warm"),
        ("other_tool", {"tool": "exec", "arguments": COMMAND}, "exec", "resumed"),
        ("exec", COMMAND, "exec", "resumed"),
    ]:
        name, arguments, sent, route = case
        denied, allowed = (ToolUse(f"mcp__client__{name}", arguments) for _ in "ab")
        model.queue(Reply(denied), Reply(allowed), "Shown.")
        for message in ("Show it", "no"):
            assert '"command": "cat env"' in chat.say(message), case
            assert "tool_calls" not in chat.messages[-1], case
        if route == "resumed":
            end_processes(server)
        chat.say("yes")
        [call] = chat.messages[-1]["tool_calls"]
        assert (call["function"]["name"], server.routes[-1]) == (sent, route), case
        assert "cat env" in call["function"]["arguments"], case
        assert chat.send(result(call["id"], "the output"))["content"] == "Shown.", case
        assert model.calls[-1].results[allowed.id].startswith("the output"), case
        assert "denied" in model.calls[-1].results[denied.id], case


def test_its_harmless_tools_pass_beside_one_that_asks(server, model):
    chat = OpenClawChat(server, tools=[tool(one) for one in ("exec", "read", "tool_search")])
    given = [("tool_search", {}), ("read", {"path": "a.md"}), ("exec", COMMAND)]
    model.queue(Reply(*(ToolUse(f"mcp__client__{name}", one) for name, one in given)))
    chat.say("Look")
    for name in ("tool_search", "read"):
        [call] = chat.messages[-1]["tool_calls"]
        assert call["function"]["name"] == name
        answer = chat.send(result(call["id"], name))
    assert "Approval needed" in answer["content"]
    assert chat.say("no") == "answer 2"


@pytest.mark.parametrize(
    ("permissions", "replies", "questions"),
    [
        ("ask", ["yes", "always", "yes"], [3, 3, 0]),
        ("allow", ["yes"], [0]),
        pytest.param("sandbox", ["yes", "yes"], [0, 0], marks=pytest.mark.bwrap),
    ],
)
def test_the_questions_of_an_ordinary_task(
    server, profile_chat, model, shop, permissions, replies, questions
):
    """Read, edit, test and commit, once for each way to reply."""
    write_files(shop, {"price.txt": "0\n", "Makefile": "test:\n\ttest -s price.txt\n"})
    write_files(server.home, {".gitconfig": "[user]\nname = A\nemail = name@example.com\n"})
    write_files(shop, {".claude/settings.json": {"permissions": {"deny": ["Edit(./.env)"]}}})
    subprocess.run(["git", "init", "-q", shop], env=server.env, check=True)
    chat, file, asked = profile_chat(server, permissions), {"file_path": f"{shop}/price.txt"}, []
    for n, reply in enumerate(replies):
        edit = file | {"old_string": str(n), "new_string": str(n + 1)}
        model.queue(bash("git status"), Reply(ToolUse("Read", file)), Reply(ToolUse("Edit", edit)))
        model.queue(bash("make test 2>&1"), bash(f'git add -A && git commit -m "{n} <a@b.c>"'))
        answers = [chat.say("Raise the price")]
        while "Approval needed" in answers[-1]:
            answers.append(chat.say(reply))
        asked.append(len(answers) - 1)
        assert f"] {n} <a@b.c>" in last_result(model)
    assert asked == questions
