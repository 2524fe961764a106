import json
from itertools import pairwise
from pathlib import Path

import pytest

from adapter.core.errors import SetupError
from adapter.core.locations import openclaw_plugin_dir
from adapter.core.models import CURRENT_SONNET
from adapter.core.settings import Settings
from adapter.install import plugin, provider
from adapter.install.openclaw import OpenClaw, lookup, read_config
from adapter.install.plan import Choices, UndoRecord
from adapter.install.shrinking import shrunk

OURS = "claude-code/claude-sonnet-4-6"
BEFORE = "anthropic/claude-opus-4-6"
# So short that OpenClaw would refuse to lose our entry in one write.
SETTINGS = """{
  // Written by hand.
  logging: {file: "~/log"},
  agents: {defaults: {model: "anthropic/claude-opus-4-6"}},
  meta: {
    migrations: {modelPolicyAllowlist: true, utilityModelSeparation: true},
    lastTouchedVersion: "%s",
  },
}
"""


@pytest.mark.openclaw
@pytest.mark.timeout(600)
@pytest.mark.long
def test_set_up_leads_to_a_real_turn_and_uninstall_restores_openclaw(home, openclaw, model):
    # OpenClaw gets no Anthropic key, so that it cannot call its fallback.
    openclaw.env["HOME"] = str(home.path)
    home.env |= openclaw.env | {"GIT_ALLOW_PROTOCOL": "none"}
    file = home.path / ".openclaw/openclaw.json"
    file.parent.mkdir()
    version = openclaw.run("--version").split()[1]
    original = SETTINGS % version
    file.write_text(original)

    assert "approvals and allow-lists do not apply" in home.set_up()
    assert lookup(read_config(file), "agents.defaults.model.fallbacks") == [BEFORE]
    assert ".openclaw" not in home.saved["ADAPTER_MEMORY_DIR"]
    home.serve()
    model.respond = lambda call: "Hello from Claude Code."
    assert "Hello from Claude Code." in openclaw.say("Hello", "--local")
    assert "Bash" in model.calls[0].tools
    assert model.calls[0].body["model"] == CURRENT_SONNET
    assert home.doctor(0)["provider"]["status"] == "ok"

    home.cca("uninstall", "--yes")
    assert file.read_text() == original


@pytest.mark.openclaw
@pytest.mark.long
def test_approvals_and_shared_groups_are_noticed(home, openclaw):
    home.env |= openclaw.env
    openclaw.config.parent.mkdir()
    settings = {"tools": {"exec": {"mode": "ask"}}, "session": {"groupScope": "main"}}
    openclaw.config.write_text(json.dumps(settings))
    output = home.set_up("--dry-run")
    assert "ADAPTER_NATIVE_TOOLS=none" in output
    assert "Warning: OpenClaw has `groupScope: main`" in output
    assert json.loads(openclaw.config.read_text()) == settings


ON_CLAUDE_CLI = {
    "agents": {
        "defaults": {"model": "claude-cli/opus", "models": {"claude-cli/opus": {}}},
        "entries": {"main": {"default": True}, "work": {"model": "claude-cli/opus"}},
    }
}


@pytest.mark.openclaw
@pytest.mark.timeout(600)
@pytest.mark.long
def test_after_set_up_on_claude_cli_our_models_can_be_chosen(home, openclaw, model):
    openclaw.env["HOME"] = str(home.path)
    home.env |= openclaw.env | {"GIT_ALLOW_PROTOCOL": "none"}
    (home.path / ".openclaw").mkdir()
    (home.path / ".openclaw/openclaw.json").write_text(json.dumps(ON_CLAUDE_CLI))
    assert "the agent work (on claude-cli/opus)" in home.set_up()
    home.serve()
    model.respond = lambda call: "Hello from Claude Code."
    assert "Hello from Claude Code." in openclaw.say("Hello", "--local", "--model", OURS)
    assert "not for the agent work" in home.doctor(0)["provider"]["detail"]


@pytest.mark.parametrize(
    ("more", "policy", "is_refused"),
    [
        ({}, None, True),
        ({"meta": {"migrations": {"modelPolicyAllowlist": True}}}, None, False),
        ({}, {}, False),
        ({}, {"allow": ["claude-cli/opus"]}, True),
        ({}, {"allow": ["claude-cli/opus", "claude-code/*"]}, False),
    ],
)
def test_set_up_gets_our_models_allowed_where_they_are_not(here, more, policy, is_refused):
    defaults = ON_CLAUDE_CLI["agents"]["defaults"] | {"modelPolicy": policy}
    config = more | {"agents": ON_CLAUDE_CLI["agents"] | {"defaults": defaults}}
    file = Path.home() / "openclaw.json"
    file.write_text(json.dumps(config))
    choices = Choices(Settings(), {}, False, OpenClaw("openclaw", file), default_model=False)
    [change] = provider.plan(choices, UndoRecord())
    assert ("among the allowed models" in change.description) == is_refused
    assert bool(provider.refusal(config)) == is_refused
    assert provider.elsewhere(config) == ["the agent work (on claude-cli/opus)"]


WRITTEN = {"primary": OURS, "fallbacks": [BEFORE]}
KNOWN = {
    "before": {provider.ENTRY: None, provider.DEFAULT_MODEL: BEFORE},
    "created": ["models", "models.providers"],
    "default_model": WRITTEN,
}


@pytest.mark.parametrize(
    ("now", "restored"),
    [
        (WRITTEN, BEFORE),
        ("claude-code/claude-opus-4-6", BEFORE),
        ("other/model", "other/model"),
        ({"primary": "a/b", "fallbacks": [OURS, "c/d"]}, {"primary": "a/b", "fallbacks": ["c/d"]}),
        ({"primary": OURS, "fallbacks": ["a/b", "c/d"]}, {"primary": "a/b", "fallbacks": ["c/d"]}),
    ],
)
def test_uninstall_keeps_a_model_that_was_chosen_since(now, restored):
    config = {"models": {"providers": {"claude-code": {}}}, "agents": {"defaults": {"model": now}}}
    values = provider.restoration(config, KNOWN)
    assert values.pop(provider.DEFAULT_MODEL, now) == restored
    assert values == {"models": None}


def test_uninstall_keeps_a_provider_that_was_added_since():
    config = {"models": {"providers": {"claude-code": {}, "local": {}}}}
    assert provider.restoration(config, KNOWN) == {provider.ENTRY: None}


@pytest.mark.parametrize("earlier", [None, {"baseUrl": "http://127.0.0.1:1/v1", "models": []}])
def test_a_write_that_openclaw_would_refuse_is_foreseen(here, earlier):
    known = {"before": {provider.ENTRY: earlier}, "created": []}
    config = {"models": {"providers": {"claude-code": provider.entry(Settings())}}}
    assert provider.would_halve(config, known)
    assert not provider.would_halve(config | {"channels": "x" * 50_000}, known)


@pytest.mark.parametrize("other_bytes", range(0, 4000, 250))
def test_the_entry_goes_in_a_few_writes_of_which_none_halves_the_file(here, other_bytes):
    known = {"before": {provider.ENTRY: None}, "created": ["models", "models.providers"]}
    rest = {"meta": "x" * other_bytes}
    states = [rest | {"models": {"providers": {"claude-code": provider.entry(Settings())}}}]
    while provider.would_halve(states[-1], known):
        states.append(shrunk(states[-1], provider.ENTRY))

    sizes = [len(json.dumps(state, indent=2)) for state in [*states, rest]]
    assert all(before < 512 or after > before / 2 for before, after in pairwise(sizes))
    assert len(sizes) <= 8


def test_the_plugin_goes_in_one_write_unless_that_halves_the_file(here):
    ours = str(openclaw_plugin_dir())
    plugins = {"entries": {"cca-memory": {"config": "x" * 500}}, "load": {"paths": [ours]}}
    assert plugin.removal({"plugins": plugins}) == [{"plugins.entries": None}, {"plugins": None}]
    large = {"channels": "x" * 5000}
    assert plugin.removal(large) == []
    assert plugin.removal(large | {"plugins": plugins}) == [{"plugins": None}]
    plugins["allow"] = ["mine", "cca-memory"]
    plugins["entries"]["mine"] = {}
    left = {plugin.ENTRY: None, "plugins.allow": ["mine"], "plugins.load": None}
    assert plugin.removal(large | {"plugins": plugins}) == [left]


def test_an_existing_entry_is_mended_and_keeps_its_additions(here):
    settings = Settings(api_key="right", port=9000)
    mine = {"id": "claude-sonnet-4-6", "contextWindow": 1_000_000}
    old = {"api": "openai-completions", "baseUrl": "http://localhost:9000/v1/", "models": [mine]}
    assert provider.faults(old, settings) == ["apiKey"]
    assert not provider.is_complete(old)
    new = provider.entry(settings, old)
    assert provider.faults(new, settings) == []
    assert provider.is_complete(new)
    assert new["models"][0]["contextWindow"] == 1_000_000
    assert provider.entry(settings, new) == new


def test_settings_are_read_as_people_write_them(tmp_path):
    file = tmp_path / "openclaw.json"
    file.write_bytes(b"\xef\xbb\xbf{\r\n// mine\r\nbindings: {$include: './b.json5'},\r\n}")
    (tmp_path / "b.json5").write_text("[{session: {groupScope: 'main'}}]")
    assert OpenClaw("openclaw", file).groups_share_main_session()
    (tmp_path / "b.json5").write_text("{$include: 'openclaw.json'}")
    with pytest.raises(SetupError, match="in a circle"):
        read_config(file)
    file.write_text("{gateway: ")
    with pytest.raises(SetupError, match="openclaw config validate"):
        read_config(file)
