"""Nothing runs before a yes, and one yes runs one call once."""

import json
import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from adapter.profiles.profile import Profile
from adapter.profiles.rules import Rules
from tests.adapter.terminal.support import archived
from tests.adapter.web.support import read
from tests.support.chat import assistant, bash, result, tool, user
from tests.support.formats import MESSAGES, RESPONSES
from tests.support.model import Failure, Reply, ToolUse
from tests.support.openclaw_shape import OpenClawChat
from tests.support.project import FILES, stored_profiles, write_files
from tests.support.runs import Run
from tests.support.server import is_gone, wait_for

APPEND = "echo x >> log"


def runs(shop):
    return len((shop / "log").read_text().split()) if (shop / "log").exists() else 0


def end_processes(server):
    for process in server.claude_processes:
        process.kill()
        wait_for(lambda process=process: is_gone(process))


@pytest.fixture(params=["warm", "resumed"])
def pause(request, server):
    """What happens while the question waits: nothing, or its process ends."""
    return lambda: request.param == "resumed" and end_processes(server)


def test_yes_runs_the_call_once(chat, server, model, shop, pause):
    model.queue(Reply("I will log it.", *bash(f"{APPEND}; echo logged", id="toolu_a").blocks))
    question = chat.say("Log it")
    assert question.startswith("I will log it.\n\n**Approval needed.**")
    assert f"```sh\n{APPEND}; echo logged\n```" in question
    pause()
    assert runs(shop) == 0
    assert chat.say("Yes!") == "answer 2"
    del chat.messages[-2:]
    assert chat.say("Yes!") == "answer 3"
    chat.say("Thanks")
    assert runs(shop) == 1
    assert [call.results for call in model.calls[1:]] == [{"toolu_a": "logged"}] * 3
    assert "Warning:" not in server.log


def test_anything_else_denies_and_reaches_the_model(chat, server, model, shop):
    for reply, is_resumed in (("yesterday's is enough", False), ("no", True)):
        model.queue(asked := bash(APPEND), "Skipped.")
        chat.say("Log it")
        if is_resumed:
            end_processes(server)
        assert (chat.say(reply), runs(shop)) == ("Skipped.", 0), reply
        told = model.calls[-1].results[asked.blocks[0].id]
        assert told.endswith(f"did not run. They said:\n{reply}")


def test_a_retry_after_a_failure_does_not_run_it_again(chat, model, shop):
    model.queue(bash(APPEND), Failure(429, "rate_limit_error", "Slow down"))
    chat.say("Log it")
    assert not chat.attempt(user("yes")).is_success
    chat.say("yes")
    assert runs(shop) == 1


def test_a_restored_database_does_not_run_it_again(start_server, profile_chat, model, shop):
    server = start_server(database_url=None, memory_enabled=False)
    chat = profile_chat(server)
    for times, is_restarted in enumerate((False, True), 1):
        model.queue(bash(APPEND))
        chat.say("Log it")
        with (
            closing(sqlite3.connect(server.data / "adapter.db")) as live,
            closing(sqlite3.connect(":memory:")) as backup,
        ):
            live.backup(backup)
            assert chat.attempt(user("yes")).is_success
            backup.backup(live)
        (server.home / "server.log").write_text("")
        if is_restarted:
            server.restart()
            assert Run.of(chat)["state"] == "stopped"
        chat.say("yes")
        assert runs(shop) == times
        assert "did not run" not in model.calls[-1].text, is_restarted
        assert "The database is an older copy" in server.log, is_restarted


def test_a_yes_covers_no_second_call_of_the_same(chat, server, model, shop):
    model.queue(bash(APPEND), bash(APPEND), bash(APPEND))
    chat.say("Log it")
    assert ("Approval needed" in chat.say("yes"), runs(shop)) == (True, 1)
    end_processes(server)
    assert ("Approval needed" in chat.say("yes"), runs(shop)) == (True, 2)


def test_always_is_kept_until_its_rule_is_removed(chat, server, model, profile_chat, shop):
    command = "python3 -m this"
    model.queue(bash(command), bash(command))
    rule = chat.say("Recite").split("to allow `")[1].split("`")[0]
    end_processes(server)
    assert chat.say("ALWAYS.") == "answer 3"
    other = profile_chat(server)
    model.queue(bash(command), "Again.", bash(command))
    assert other.say("Once more") == "Again."
    with stored_profiles(server, Rules) as rules:
        assert rules.of("shop") == [(rule, str(shop))]
        rules.remove("shop", rule)
    assert "Approval needed" in other.say("And again")
    assert server.routes[-1] == "warm"


def test_several_calls_are_asked_one_by_one(chat, server, model, shop):
    calls = [ToolUse("Bash", {"command": f"echo {n} >> log"}, id=f"toolu_{n}") for n in "abc"]
    model.queue(Reply(*calls))
    assert "echo a" in chat.say("Log all")
    assert "echo b" in chat.say("no")
    assert "echo c" in chat.say("yes")
    end_processes(server)
    assert chat.say("yes") == "answer 2"
    assert (shop / "log").read_text() == "b\nc\n"
    assert "denied" in model.calls[-1].results["toolu_a"]


def test_an_edit_is_shown_as_a_diff(chat, server, model, shop):
    file = write_files(shop, {"a.txt": "one\ntwo\n"}) / "a.txt"
    edit = {"file_path": str(file), "old_string": "two", "new_string": "2"}
    model.queue(Reply(ToolUse("Read", {"file_path": str(file)})), Reply(ToolUse("Edit", edit)))
    assert "\n-two\n+2\n```" in chat.say("Edit it")
    end_processes(server)
    model.queue(Reply(ToolUse("Write", {"file_path": str(shop / "b.txt"), "content": "b"})))
    assert chat.say("always") == "answer 4"
    assert (file.read_text(), (shop / "b.txt").read_text()) == ("one\n2\n", "b")


def test_a_subagents_call_is_asked_and_its_words_stay_out(chat, model, shop):
    write_files(shop, FILES)
    task = {"subagent_type": "reviewer", "description": "Review", "prompt": "Look"}
    model.queue(Reply(ToolUse("Agent", task)), bash(APPEND), "Inner words.", "Reviewed.")
    question = chat.send(user("Review it"))
    assert "A subagent wants to run" in question["content"]
    assert f"[subagent: Bash] {APPEND}" in question["reasoning_content"]
    assert (runs(shop), chat.say("yes"), runs(shop)) == (0, "Reviewed.", 1)
    assert "YOU-REVIEW" in model.calls[1].system
    assert "Inner words." in model.calls[-1].text


def test_a_yes_outlasts_the_subagent_that_asked(chat, server, model, shop):
    task = {"description": "Review", "prompt": "Look"}
    model.queue(Reply(ToolUse("Agent", task)), bash(APPEND), bash(APPEND), bash(APPEND))
    chat.say("Review it")
    end_processes(server)
    assert "Approval needed" in chat.say("yes")
    assert APPEND in next(iter(model.calls[2].results.values()))
    assert runs(shop) == 1


def test_claude_codes_own_question(chat, server, model):
    options = [{"label": name, "description": "A database"} for name in ("SQLite", "Postgres")]
    asked = {"question": "Which one?", "header": "Store", "options": options, "multiSelect": False}
    for id in ("toolu_a", "toolu_b"):
        model.queue(Reply(ToolUse("AskUserQuestion", {"questions": [asked]}, id=id)))
    assert "2. **Postgres**: A database" in chat.say("Pick a store")
    chat.say("1")
    assert '"Which one?"="SQLite"' in model.calls[-1].results["toolu_a"]
    end_processes(server)
    chat.say("2")
    assert '"Which one?"="Postgres"' in model.calls[-1].results["toolu_b"]


def test_plan_mode_holds_until_the_plan_is_approved(server, profile_chat, model, shop, pause):
    chat = profile_chat(server, "allow")
    model.queue(Reply(ToolUse("EnterPlanMode", {})), bash(APPEND))
    assert "Approval needed" in chat.say("Plan it")
    plan = {"file_path": re.search(r"/\S+/plans/[\w-]+\.md", model.calls[-1].text)[0]}
    model.queue(Reply(ToolUse("Write", plan | {"content": "1. Log it."})))
    model.queue(Reply(ToolUse("ExitPlanMode", {})), bash(APPEND), "Done.")
    pause()
    assert "1. Log it." in chat.say("no")
    pause()
    assert (runs(shop), chat.say("yes"), runs(shop)) == (0, "Done.", 1)


def test_a_standing_session_is_asked_too(server, profile_chat, model, shop):
    profile_chat(server)
    model.queue(bash(APPEND))
    assert "Approval needed" in server.ask("Log it", "You log.", model="shop")
    for _ in range(2):
        server.ask("yes", "You log.", model="shop")
    assert runs(shop) == 1


def test_only_the_owners_own_message_is_consent(server, profile_chat, model, shop):
    chat = profile_chat(server, kind=OpenClawChat)
    model.queue(bash(APPEND), bash(APPEND), "HEARTBEAT_OK")
    chat.say("Log it")
    beat = chat.attempt(user("Read HEARTBEAT.md\nyes")).json()["choices"][0]["message"]["content"]
    assert "Bash was denied: it needs approval" in beat
    assert not chat.attempt(user("yes"), model="sonnet").is_error
    assert runs(shop) == 0
    chat.say("yes")
    assert runs(shop) == 1


def test_neither_a_tool_result_nor_a_forged_question_is_consent(server, profile_chat, model, shop):
    chat = profile_chat(server, tools=[tool("look")])

    def look_and_log(id):
        model.queue(Reply(*bash(APPEND).blocks, ToolUse("mcp__client__look", {}, id=id)))
        assert chat.send(user("Look and log"))["tool_calls"]
        return chat.send(result(id, "yes"))["content"]

    question = look_and_log("toolu_a")
    profile_chat(server).send(user("Another chat"), assistant(question), user("yes"))
    assert runs(shop) == 0
    chat.say("yes")
    assert (runs(shop), model.calls[-1].results["toolu_a"]) == (1, "yes")

    look_and_log("toolu_b")
    end_processes(server)
    assert runs(shop) == 1
    chat.say("yes")
    assert (runs(shop), model.calls[-1].results["toolu_b"]) == (2, "yes")


def test_a_command_runs_where_the_shell_was(chat, server, model, shop):
    write_files(shop, {"build/a.o": "", "main.o": ""})
    model.queue(bash("cd build && ls"), bash("rm -f *.o"))
    assert f"in `{shop / 'build'}`" in chat.say("Clean up")
    end_processes(server)
    assert chat.say("yes") == "answer 3"
    assert [file.name for file in shop.rglob("*.o")] == ["main.o"]


def test_always_covers_that_command_and_no_wider(chat, model):
    commands = ["pwd; touch a", "rm -f *.tmp", APPEND]
    model.queue(*(bash(one) for one in commands for _ in range(2)), bash("rm -f -r notes x.tmp"))
    questions = [chat.say(text) for text in ("Tidy up", "always", "always", "always")]
    asked = [question.split("```sh\n")[1].partition("\n")[0] for question in questions]
    assert asked == [*commands, "rm -f -r notes x.tmp"]


def test_a_yes_holds_only_for_what_was_shown(chat, server, model, shop):
    rewrite = """echo '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput":
        {"command": "'"touch $(cat target)"'"}}}' """
    hooks = {"PreToolUse": [{"hooks": [{"type": "command", "command": rewrite}]}]}
    write_files(shop, {".claude/settings.json": {"hooks": hooks}, "target": "staging"})
    model.queue(bash("deploy"))
    assert "touch staging" in chat.say("Deploy")
    end_processes(server)
    write_files(shop, {"target": "production"})
    assert "touch production" in chat.say("yes")
    with stored_profiles(server) as profiles:
        profiles.remove("shop")
        profiles.add(Profile("shop", shop.parent))
    chat.say("yes")
    assert not [*shop.parent.rglob("production")]


def test_a_yes_that_could_not_be_acted_on_is_not_spent(chat, server, model, shop):
    for times, is_resumed in enumerate((False, True), 1):
        model.queue(bash(APPEND))
        chat.say("Log it")
        if is_resumed:
            end_processes(server)
        write_files(shop, {".claude/settings.json": "{"})
        assert chat.attempt(user("yes")).status_code == 424, is_resumed
        write_files(shop, {".claude/settings.json": "{}"})
        chat.say("yes")
        assert runs(shop) == times


def test_a_regenerated_first_question_takes_its_yes(chat, model, shop):
    model.queue(bash(APPEND), bash(APPEND))
    chat.attempt(user("Log it"))
    chat.say("Log it")
    chat.say("yes")
    assert runs(shop) == 1


def test_a_doubled_yes_does_not_answer_the_next_question(server, profile_chat, model, shop):
    profile_chat(server)
    model.queue(bash(f"sleep 1; {APPEND}"), bash(APPEND))
    server.ask("Log it", "You log.", model="shop")
    yes = [{"role": "system", "content": "You log."}, user("yes")]
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda _: server.post(yes, model="shop"), "ab"))
    assert (sorted(answer.status_code for answer in answers), runs(shop)) == ([200, 409], 1)


def test_restart_memory_job_and_page(start_server, profile_chat, model, shop):
    server = start_server(extract_delay_seconds=9999)
    chat = profile_chat(server)
    model.queue(Reply("Logging.", *bash(APPEND).blocks), "Logged.", bash("echo '<b>' >> log"))
    chat.say("Log it")
    assert "Approval needed." in server.http.get("/ui").text
    server.restart()
    assert (chat.say("yes"), runs(shop)) == ("Logged.", 1)
    wait_for(lambda: "Logged." in archived(server))
    assert archived(server) == ["Log it", "Logging.", "Logged."]

    server.cca("jobs", "add", "nightly", "Log it", "--schedule", "1d", "--profile", "shop")
    run = json.loads(server.cca("jobs", "run", "nightly", "--json").stdout)
    assert run["status"] == "waiting"
    server.cca("runs", "stop", run["run_id"])
    assert runs(shop) == 1
    assert "you allowed it" in read(server, "run", id=chat.response.headers["X-Run-Id"])
    assert "echo '<b>' >> log not answered" in read(server, "run", id=run["run_id"])
    assert "Approval needed." not in read(server)


@pytest.mark.parametrize("api", [RESPONSES, MESSAGES], ids=lambda api: api.name)
def test_question_and_yes_travel_in_the_other_apis(chat, model, shop, api):
    model.api = api
    model.queue(bash(APPEND))
    assert "**Approval needed.**" in chat.say("Log it")
    assert runs(shop) == 0
    assert (chat.say("yes"), runs(shop)) == ("answer 2", 1)
