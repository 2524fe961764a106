"""Real frameworks and Codex, each on its default API, through a stream and a tool round trip."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.manual import example
from tests.support.model import Reply, Text, Thinking, ToolUse
from tests.support.server import wait_for

PROGRAMS = Path(__file__).with_name("programs")
# Nothing but the server may be contacted.
QUIET_CODEX = """
[analytics]
enabled = false
[feedback]
enabled = false
[features]
apps = false
plugins = false
"""


def run(server, home, *command):
    node = shutil.which("node")
    env = {
        "HOME": str(home),
        "PATH": f"{Path(node).parent}:{os.defpath}" if node else os.defpath,
        "OPENAI_BASE_URL": f"{server.url}/v1",
        "OPENAI_API_KEY": server.key,
        "CCA_KEY": server.key,
        "PYDANTIC_AI_NO_BANNER": "1",
    }
    done = subprocess.run(
        command, env=env, cwd=home, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "name",
    ["agents_sdk.py", "pydantic_agent.py", pytest.param("vercel.mjs", marks=pytest.mark.codex)],
)
def test_framework(server, model, tmp_path, name):
    call = ToolUse("mcp__client__weather", {"city": "Oslo"})
    model.queue(Reply(Thinking("Hm."), "Asking. ", call), Reply(Text("It is ", "sunny.")))
    shutil.copy(PROGRAMS / name, tmp_path)
    if not name.endswith(".py"):
        (tmp_path / "node_modules").symlink_to(Path(shutil.which("codex")).parents[1])
    runner = sys.executable if name.endswith(".py") else "node"
    assert run(server, tmp_path, runner, name) == "Asking. It is sunny."
    assert model.calls[-1].results == {call.id: "Sunny in Oslo"}
    assert model.calls[-1].system.endswith("You forecast.")
    assert server.routes == ["new", "warm"]


def set_up_codex(server, home, model="sonnet"):
    (home / ".codex").mkdir()
    config = example("docs/clients.md", "model_providers", server)
    config = re.sub("^model = .*", f'model = "{model}"' if model else "", config, flags=re.M)
    (home / ".codex/config.toml").write_text(
        f"check_for_update_on_startup = false\n{config}{QUIET_CODEX}"
    )
    return [shutil.which("codex"), "exec", "--skip-git-repo-check"]


@pytest.mark.codex
def test_codex_runs_its_own_tools_and_keeps_its_session(server, model, tmp_path):
    codex = set_up_codex(server, tmp_path)
    shell = ToolUse("mcp__client__exec_command", {"cmd": "echo ran-$((6 * 7))", "login": False})
    spaced = ToolUse("mcp__client__goals__get_goal", {})
    model.queue(Reply(Thinking("Hm."), "Running.", shell), Reply(spaced), "It ran.", "Welcome.")
    assert run(server, tmp_path, *codex, "Run it").strip() == "It ran."
    assert "ran-42" in model.calls[-1].results[shell.id]
    assert '"goal"' in model.calls[-1].results[spaced.id]
    assert all(name.startswith("mcp__client__") for name in model.calls[0].tools)
    assert server.routes == ["new", "warm", "warm"]
    assert run(server, tmp_path, *codex, "resume", "--last", "Thanks").strip() == "Welcome."
    assert model.calls[-1].session == model.calls[0].session


@pytest.mark.codex
def test_codex_has_all_its_tools_on_its_own_models(start_server, model, tmp_path):
    server = start_server(model_aliases='{"gpt-*": "sonnet"}', memory_enabled=False)
    default, searching = (tmp_path / name for name in ("default", "searching"))

    # Its default model gets the tools in an item, and runs the others from a script.
    script = """
        text(await tools.exec_command({cmd: "echo ran-$((6 * 7))", login: false}));
        await tools.apply_patch("*** Begin Patch\\n*** Add File: new.txt\\n+made\\n*** End Patch");
    """
    run_it = ToolUse("mcp__client__functions__exec", {"input": script})
    agents = ToolUse("mcp__client__collaboration__list_agents", {})
    model.queue(Reply(run_it), Reply(agents), "It ran.")
    default.mkdir()
    codex = [*set_up_codex(server, default, model=None), "--sandbox", "danger-full-access"]
    assert run(server, default, *codex, "Run it").strip() == "It ran."
    assert "ran-42" in model.calls[-1].results[run_it.id]
    assert "/root" in model.calls[-1].results[agents.id]
    assert (default / "new.txt").read_text() == "made\n"
    assert server.routes == ["new", "warm", "warm"]

    search = ToolUse("mcp__client__tool_search", {"query": "get goal"})
    found = ToolUse("mcp__client__goals__get_goal", {})
    model.queue(Reply(search), Reply(found), "Found.")
    searching.mkdir()
    codex = set_up_codex(server, searching, model="gpt-5.5")
    assert run(server, searching, *codex, "Find it").strip() == "Found."
    assert [found.name in call.tools for call in model.calls[-3:]] == [False, True, True]
    assert '"goal"' in model.calls[-1].results[found.id]


@pytest.mark.codex
def test_codexs_compaction_is_not_archived_as_the_users_words(start_server, model, tmp_path):
    server = start_server(memory_daily_calls=0)
    codex = [*set_up_codex(server, tmp_path), "-c", "model_auto_compact_token_limit=20000"]
    shell = ToolUse("mcp__client__exec_command", {"cmd": "true", "login": False})
    model.queue(Reply(shell, usage={"input_tokens": 50_000}), "the-summary", "the-answer")
    assert run(server, tmp_path, *codex, "the-task").strip() == "the-answer"
    assert "the-summary" in model.calls[-1].text

    def archive():
        return "".join(file.read_text() for file in server.memory_dir.rglob("*.jsonl"))

    wait_for(lambda: "the-answer" in archive())
    assert "the-task" in archive()
    assert "summary" not in archive()
