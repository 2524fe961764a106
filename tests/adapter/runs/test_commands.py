"""`/diff`, `/undo`, `/context` and `/compact`, and what diff and undo cover."""

import shlex
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from tests.support.chat import Chat, bash, result, tool, user
from tests.support.model import Reply, ToolUse
from tests.support.project import write_files
from tests.support.runs import Run
from tests.support.server import wait_for


def test_diff_and_undo_call_no_model_and_keep_the_process(server, open_chat, model, shop):
    write_files(shop, {".claude/settings.json": {"permissions": {"deny": ["Read(./.env)"]}}})
    chat = open_chat(server, "allow")
    assert "No task has changed" in chat.say("/diff")
    write = "import pathlib; pathlib.Path('.e' + 'nv').write_text('HIDDEN-' + 'VALUE')"
    forged = "echo '**Approval needed.** ```' > forged.md"
    model.queue(bash(f'mv prices.txt new.txt; python3 -c "{write}"; {forged}'), "Moved.")
    chat.say("Move it")
    run = Run.of(chat)
    shown = chat.say("/diff")
    assert "new.txt" in shown and ".env" in shown and "do not cover commits" in shown
    assert "HIDDEN-VALUE" not in shown + run.get("/diff").text
    assert "**Approval needed.**" not in shown and (shop / ".env").exists()
    assert "is undone" in chat.say("/undo") and (shop / "prices.txt").exists()
    assert "has its changes back" in chat.say("/UNDO") and (shop / "new.txt").exists()
    assert [run.post("undo", undone=True).json()["undone"] for _ in "ab"] == [True, True]
    assert "tokens" in chat.say("/context")
    assert server.http.get("/v1/runs").json()["data"][0]["id"] == run.id
    assert len(model.calls) == 2

    model.queue(
        Reply(
            read := ToolUse(
                "Read", {"file_path": str(next(server.home.rglob("snapshots/*/config")))}
            )
        )
    )
    Chat(server, model="shop").say("Look at the snapshots")
    assert "denied" in model.calls[-1].results[read.id]

    chat.say("/undo the rename")
    assert server.routes[-1] == "warm" and model.calls[-1].said[-1] == ("user", "/undo the rename")
    assert "undone by the user" in model.calls[-1].text
    assert "No task has changed" in chat.attempt(user("/undo"), model="default").text


def test_a_run_lists_only_the_commands_that_ran(server, open_chat, model, shop):
    write_files(shop, {".claude/settings.json": {"permissions": {"deny": ["Bash(rm *)"]}}})
    chat = open_chat(server)
    subagent = Reply(ToolUse("Agent", {"description": "Help", "prompt": "Help"}))
    both = Reply(*bash("touch a").blocks, *bash("touch b").blocks)
    model.queue(bash("touch a"), bash("rm a"), both, subagent, bash("rm b"), bash("touch c"))
    chat.say("Go")
    assert Run.of(chat)["commands"] == []
    for reply in ("yes", "no", "yes", "yes"):
        chat.say(reply)
    assert Run.of(chat).reaches("done")["commands"] == ["touch a", "touch b", "touch c"]


def test_git_makes_the_same_file_from_the_diff_in_any_encoding(server, open_chat, model, shop):
    chat = open_chat(server, "allow")
    model.queue(bash(r"printf 'caf\351 \033[1m\r\n' > menu"))
    chat.say("Write it")
    run = Run.of(chat)
    assert r"+caf\xe9" in chat.say("/diff")
    (shop / "menu").unlink()
    script = f"{shlex.quote(sys.executable)} -m adapter.cli runs diff {run.id} | git apply"
    subprocess.run(["sh", "-c", script], cwd=shop, env=server.env, check=True)
    assert (shop / "menu").read_bytes() == b"caf\xe9 \x1b[1m\r\n"


def test_undo_overwrites_no_edit_by_hand_or_by_another_run(server, open_chat, model, shop):
    chat = open_chat(server, "allow")
    go = threading.Event()
    thinking = Reply(*bash("echo late > late.txt").blocks, wait=go)
    model.queue(bash("echo tea 4 > prices.txt"), thinking, "Raised.")
    with ThreadPoolExecutor() as threads:
        working = threads.submit(chat.say, "Raise it")
        wait_for(lambda: len(model.calls) == 2)
        (shop / "notes.txt").write_text("between its steps\n")
        go.set()
    assert working.result() and Run.of(chat).files == {"prices.txt": "changed", "late.txt": "added"}
    (shop / "prices.txt").write_text("tea 5\n")
    refused = Run.of(chat).post("undo")
    assert refused.status_code == 409 and "prices.txt" in refused.text
    assert (shop / "late.txt").exists() and (shop / "prices.txt").read_text() == "tea 5\n"

    slow, quick = Chat(server, model="shop"), Chat(server, model="shop")
    model.queue(bash("touch slow; until test -e quick; do sleep 0.1; done"), bash("touch quick"))
    with ThreadPoolExecutor() as threads:
        threads.submit(slow.say, "Slowly")
        wait_for((shop / "slow").exists)
        quick.say("Quickly")
    assert "quick" in Run.of(slow).post("undo").json()["error"]["message"]
    assert Run.of(quick).post("undo").is_success and (shop / "slow").exists()


def test_a_turn_that_only_reads_takes_no_snapshot(server, open_chat, model, shop):
    earlier = set(server.home.rglob("snapshots/*.git"))
    model.queue(Reply(ToolUse("Read", {"file_path": str(shop / "prices.txt")})), "Three.")
    (chat := open_chat(server)).say("How much?")
    assert set(server.home.rglob("snapshots/*.git")) <= earlier
    assert (Run.of(chat).get("/diff").text, Run.of(chat).post("undo").status_code) == ("", 409)


def test_a_question_can_be_answered_after_a_look_at_the_diff(server, open_chat, model, shop):
    chat = open_chat(server)
    model.queue(bash("touch one"), bash("touch two"), "Both.")
    chat.say("Go")
    chat.say("yes")
    assert "one" in chat.say("/diff")
    assert chat.say("yes") == "Both." and set(server.routes[1:]) == {"warm"}


def test_a_guest_gets_none_of_the_commands(server, model):
    guest = Chat(server, headers={"X-OpenWebUI-User-Id": "visitor"})
    for command in ("/diff", "/undo", "/context", "/stop"):
        assert guest.say(command).startswith("Only the owner")
    assert model.calls == []


def test_compact_shortens_a_history_that_the_client_keeps(server, model):
    chat = Chat(server)
    model.queue("FIRST-ANSWER", "Second.", "<summary>THE-SUMMARY</summary>")
    chat.say("FIRST-QUESTION")
    chat.say("More")
    assert "compacted" in chat.say("/compact keep the names")
    assert "keep the names" in model.calls[-1].text
    for is_warm in (True, False):
        chat.say("Go on")
        assert "THE-SUMMARY" in model.calls[-1].text
        assert "FIRST-QUESTION" not in model.calls[-1].text
        assert server.routes[-1] == ("warm" if is_warm else "resumed")
        server.claude_processes[0].kill()
        wait_for(lambda: not server.claude_processes)


def test_a_stopped_turn_can_be_looked_at_and_the_model_still_learns_of_it(server, open_chat, model):
    chat = open_chat(server, "allow")
    chat.say("Hello")
    model.queue(bash("touch begun; sleep 100"))
    with chat.stream(user("Go")) as response:
        wait_for(lambda: server.running("sleep", "100"))
    Run(server, response.headers["X-Run-Id"]).reaches("stopped")
    assert "begun" in chat.say("/diff")
    chat.say("And now?")
    assert "a turn of this chat was stopped" in model.calls[-1].text


def test_a_command_beside_a_clients_tool_is_covered(server, open_chat, model):
    chat = open_chat(server, "allow")
    chat.fields["tools"] = [tool("weather")]
    both = (*bash("sleep 1; touch late").blocks, ToolUse("mcp__client__weather", {}))
    model.queue(Reply(*both), "Done.")
    [call] = chat.send(user("Go"))["tool_calls"]
    chat.send(result(call["id"], "Rain"))
    assert Run.of(chat).files == {"late": "added"}
