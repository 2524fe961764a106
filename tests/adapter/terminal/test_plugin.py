"""The plugin for OpenClaw's other models. Run this module to rewrite tools.json."""

import json
import subprocess

import pytest

from adapter.core.locations import bundled
from adapter.tools import memory as tools
from adapter.tools.server import _describe
from tests.adapter.terminal.support import FACT, QUESTION
from tests.support.manual import ROOT, example
from tests.support.server import MODEL, wait_for

PLUGIN = bundled("deploy") / "openclaw-plugin"


def described_tools():
    names = json.loads((PLUGIN / "openclaw.plugin.json").read_text())["contracts"]["tools"]
    described = [_describe(tool) for tool in tools.TOOLS if tool.name in names]
    return [
        {"name": tool.name, "description": tool.description, "parameters": tool.input_schema}
        for tool in described
    ]


def test_the_plugins_tools_are_the_servers():
    assert json.loads((PLUGIN / "tools.json").read_text()) == described_tools()


@pytest.mark.openclaw
@pytest.mark.timeout(600)
@pytest.mark.long
def test_the_plugin_installs_with_openclaws_own_command(start_server, model, openclaw):
    server = start_server()
    server.http.post("/v1/memory", json={"text": FACT})
    elsewhere = {"api": "anthropic-messages", "baseUrl": model.url, "apiKey": "scripted"}
    openclaw.configure(elsewhere | {"models": [{"id": MODEL, "name": "Other"}]})
    commands = example("docs/sharing.md", "plugins install", server)
    subprocess.run(["sh", "-ec", commands], env=openclaw.env, cwd=ROOT, check=True)
    openclaw.say(QUESTION, "--local")
    assert FACT in model.calls[-1].text
    [archive] = wait_for(lambda: list(server.memory_dir.glob("sessions/*/*.jsonl")))
    assert '"source":"openclaw"' in archive.read_text()
    assert '"agent":"openclaw:main"' in archive.read_text()


if __name__ == "__main__":
    (PLUGIN / "tools.json").write_text(json.dumps(described_tools(), indent=2) + "\n")
