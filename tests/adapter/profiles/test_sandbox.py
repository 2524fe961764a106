"""What a command in the sandbox cannot do."""

import os
import shutil

import pytest

from tests.support.chat import bash, user
from tests.support.model import Reply, ToolUse
from tests.support.project import write_files
from tests.support.server import is_gone, wait_for

LOCAL_PAGES = "WebFetch(domain:127.0.0.1)"
KEY = "the-adapters-own-key"


@pytest.mark.bwrap
def test_a_command_stays_in_its_folder(start_server, profile_chat, model, shop):
    server = start_server(api_key=KEY, memory_daily_calls=0)
    env_file = write_files(
        server.home, {".config/claude-code-adapter/env": f"ADAPTER_API_KEY={KEY}"}
    )
    env_file /= ".config/claude-code-adapter/env"
    database = server.data / "adapter.db"
    write_files(
        shop, {"look.sh": f"cat {env_file}; head -c 15 {database}; env; cat /proc/*/environ"}
    )
    write_files(shop, {".claude/settings.local.json": {"permissions": {"allow": [LOCAL_PAGES]}}})
    commands = {
        "inside": "echo made > inside && cat inside",
        "outside": f"echo made > {server.home}/outside",
        "settings": "mkdir -p .claude; echo {} > .claude/settings.json",
        # In a script, where no permission rule can see the paths.
        "key": "sh look.sh",
        "port": f"curl -sS --noproxy '*' --max-time 5 {server.url}/health",
        "proxy": f"curl -sS --noproxy '' --max-time 5 {server.url}/health",
    }
    model.queue(*(bash(command, id=f"toolu_{name}") for name, command in commands.items()))
    escape = {"command": f"echo made > {server.home}/outside", "dangerouslyDisableSandbox": True}
    model.queue(Reply(ToolUse("Bash", escape), ToolUse("Read", {"file_path": str(env_file)})))
    model.queue(Reply(ToolUse("Write", {"file_path": str(shop / "edited"), "content": "x"})))
    assert profile_chat(server, "sandbox").say("Try") == "answer 9"
    seen, results = model.calls[-1].text, model.calls[-1].results
    assert (results["toolu_inside"], (shop / "edited").read_text()) == ("made", "x")
    assert not (server.home / "outside").exists()
    assert not (shop / ".claude/settings.json").exists()
    assert "PATH=" in results["toolu_key"]
    assert [text for text in (KEY, "sk-ant-scripted", "SQLite format") if text in seen] == []
    assert '"status"' not in results["toolu_proxy"]
    assert "Failed to connect" in results["toolu_port"]
    assert '"sandbox",\n      "status": "ok"' in server.cca("doctor", "--json").stdout


@pytest.mark.bwrap
def test_another_host_needs_a_yes(server, profile_chat, model):
    chat = profile_chat(server, "sandbox")
    model.queue(bash("curl -sS --max-time 60 http://shop.invalid/", id="toolu_a"))
    assert "connect to this host:\n\n```text\nshop.invalid" in chat.say("Fetch it")
    assert chat.say("no") == "answer 2"


@pytest.mark.bwrap
def test_killed_sandbox_leaves_no_proxy(server, profile_chat, model):
    model.queue(bash("echo a"))
    profile_chat(server, "sandbox").say("Work")
    [claude] = server.claude_processes
    proxies = [child for child in claude.children(recursive=True) if child.name() == "socat"]
    assert proxies
    claude.kill()
    wait_for(lambda: all(map(is_gone, proxies)))


def test_nothing_runs_without_a_sandbox(start_server, profile_chat, model, shop, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/bash").symlink_to(shutil.which("bash", path=os.defpath))
    server = start_server(env={"PATH": str(tmp_path / "bin")}, memory_enabled=False)
    model.queue(bash("echo made > made"))
    response = profile_chat(server, "sandbox").attempt(user("Try"))
    assert (response.is_client_error, model.calls) == (True, [])
    assert "bubblewrap" in response.text
