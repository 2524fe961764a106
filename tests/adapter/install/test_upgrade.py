"""What set-up and an update work out: the owner, the permissions, the spelling, the steps."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from adapter.core.errors import SetupError
from adapter.core.settings import Settings, load_settings
from adapter.core.spelling import check_spelling
from adapter.install import owner, questions
from adapter.install.changelog import steps_in
from adapter.install.plan import UndoRecord
from adapter.install.reconnect import reconnect
from adapter.terminal import link
from tests.adapter.install.support import PROJECT, Remote, linux_only


def openclaws(owners, **allowed):
    channels = {name: {"allowFrom": senders} for name, senders in allowed.items()}
    return {"commands": {"ownerAllowFrom": owners}, "channels": channels}


@pytest.mark.parametrize(
    ("config", "listed", "expected"),
    [
        (openclaws(["telegram:1001"], telegram=[1001, 2002]), "", ["telegram:1001"]),
        (openclaws([1001], telegram=["*"]), "me@example.com", ["me@example.com", "1001"]),
        (openclaws([], telegram=["tg:1001", 1001]), "", ["telegram:1001"]),
        (openclaws([], discord=["user:77"]), "", ["discord:77"]),
        (openclaws([], telegram=[1001, 2002]), "", None),
        (openclaws([], telegram=[1001, "*"]), "", None),
        (openclaws([], telegram=[1001], signal=["+15550100"]), "", None),
        (openclaws([], telegram=["@name"]), "", None),
        (openclaws([], discord=["accessGroup:team"]), "", None),
        (openclaws(["*"], telegram=[1001]), "", None),
        (openclaws(["telegram:1001"], telegram=[]), "telegram:2002", None),
        (openclaws(["telegram:1001"], telegram=[]), "1001", None),
    ],
)
def test_only_one_plain_owner_is_taken(config, listed, expected):
    assert owner.with_owner(config, Settings(owner_users=listed)) == expected


def test_the_advice_names_the_setting_and_its_value():
    two, nobody = openclaws([], telegram=[1001, 2002]), Settings(owner_users="")
    assert "ADAPTER_OWNER_USERS=telegram:1001 (or telegram:2002" in owner.advice(two, nobody)
    assert "=telegram:YOUR_ID" in owner.advice(openclaws([], telegram=[]), nobody)
    assert owner.advice(two, Settings(owner_users="2002")) is owner.advice({}, nobody) is None


class Agreeing:
    def say(self, text): ...

    def confirm(self, question, default):
        return default

    def ask(self, question, default, options=()):
        return default


def chosen(**flags):
    given = questions.Flags(service=False, openclaw=False, **flags)
    variables = questions.choose(load_settings(), given, UndoRecord(), Agreeing()).variables
    return [variables.get(f"ADAPTER_{name}") for name in ("PERMISSIONS", "DEFAULT_PROFILE")]


@pytest.mark.parametrize(
    ("saved", "flag", "expected"),
    [
        ("", None, ["ask", None]),
        ("ADAPTER_NATIVE_TOOLS=all", None, ["ask", None]),
        ("ADAPTER_PERMISSIONS=allow", None, ["allow", None]),
        ("", "all", ["allow", None]),
        ("ADAPTER_DEFAULT_PROFILE=asking", None, ["ask", None]),
        ("ADAPTER_DEFAULT_PROFILE=sandboxed", "ask", ["ask", ""]),
    ],
)
def test_an_unattended_set_up_asks_unless_told_otherwise(here, saved, flag, expected):
    here.write_env(f"ADAPTER_PORT={here.port}\n{saved}")
    assert chosen(unattended=True, native_tools=flag) == expected


@linux_only
@pytest.mark.bwrap
def test_the_sandbox_is_proposed_only_where_it_starts(here, monkeypatch):
    here.write_env(f"ADAPTER_PORT={here.port}")
    assert chosen() == ["sandbox", None]
    (here.path / "bwrap").symlink_to("/bin/false")
    monkeypatch.setenv("PATH", f"{here.path}:{os.defpath}")
    assert chosen() == ["ask", None]


def test_a_near_name_is_refused_and_a_far_one_reported(here):
    here.write_env("ADAPTER_SERVICE_ACCOUNT=x\nADAPTER_PROT=\nadapter_port=81")
    [warning] = check_spelling()
    assert warning.startswith("ADAPTER_SERVICE_ACCOUNT is not a setting.")
    here.write_env("adapter_permission=ask")
    with pytest.raises(SetupError, match="The nearest is ADAPTER_PERMISSIONS"):
        check_spelling()


def test_every_line_under_upgrade_steps_is_read():
    text = "### Upgrade steps\n\n- **A.** Do\n  it.\n\n### New\n- **B.** No.\n"
    assert steps_in(text) == {"A.": "A. Do it."}
    ours = (PROJECT / "CHANGELOG.md").read_text()
    section = ours.partition("### Upgrade steps")[2].partition("\n#")[0]
    assert len(steps_in(f"### Upgrade steps{section}")) == section.count("\n- ") > 0


def test_hooks_that_had_no_key_get_it(here):
    here.write_env(f"ADAPTER_PORT={here.port}")
    link.remote_file().write_text(json.dumps({"url": here.url, "key": "none"}))
    assert list(reconnect(load_settings())) == ["Gave the hooks the key."]
    assert link.remote() == link.local()


def in_a_terminal(home, *command):
    ours, its = pty.openpty()
    take_over = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
    words = [sys.executable, "-c", take_over, *command]
    with subprocess.Popen(words, env=home.env, cwd=home.path, stdin=its) as process:
        os.close(its)
        shown = b""
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as screen:
            while piece := screen.read(4096):
                shown += piece
    assert process.returncode == 0, shown.decode()
    return shown.decode()


@pytest.mark.openclaw
@pytest.mark.timeout(600)
def test_the_last_releases_updater_shows_the_steps_and_connects_openclaw(home, openclaw, tmp_path):
    archive = ["git", "-C", PROJECT, "archive", "b56b5a6"]
    if not (release := subprocess.run(archive, stdout=subprocess.PIPE).stdout):
        pytest.skip("needs the project's git history")
    remote = Remote(home, tmp_path / "remote")
    remote.git("rm", "-rq", ".")
    subprocess.run(["tar", "-x", "--exclude=tests"], input=release, cwd=remote.path, check=True)
    remote.commit({"constraints.txt": ""})
    home.install(f"git+{remote.path.as_uri()}")
    remote.git("revert", "--no-edit", "HEAD")
    home.env |= openclaw.without_bundled_plugins().env
    home.write_env(f"ADAPTER_PORT={home.port}\n")
    entry = {"api": "openai-completions", "apiKey": "none", "models": []}
    providers = {
        "mine": entry | {"baseUrl": f"{home.url}/v1"},
        "other": entry | {"baseUrl": "http://127.0.0.1:1/v1"},
    }
    openclaw.config.parent.mkdir(exist_ok=True)
    config = {"commands": {"ownerAllowFrom": ["telegram:1001"]}, "models": {"providers": providers}}
    openclaw.config.write_text(json.dumps(config))

    shown = in_a_terminal(home, home.python.with_name("cca"), "update")
    key = home.cca("key").strip()
    providers = json.loads(openclaw.config.read_text())["models"]["providers"]
    assert [providers[name]["apiKey"] for name in ("mine", "other")] == [key, "none"]
    assert home.saved["ADAPTER_OWNER_USERS"] == "telegram:1001"
    assert all(text in shown for text in ("ADAPTER_PERMISSIONS=allow", "Put the key", "Updated to"))
    assert key not in shown

    # The doctor then need not ask OpenClaw for its file and its workspace.
    home.env["OPENCLAW_CONFIG_PATH"] = str(openclaw.config)
    home.write_env(f"ADAPTER_PORT={home.port}\nADAPTER_DREAM_SCHEDULE=off\n")
    config = json.loads(openclaw.config.read_text())
    openclaw.config.write_text(json.dumps(config | openclaws([], telegram=[1001])))
    assert "ADAPTER_OWNER_USERS=telegram:1001" in home.doctor(1)["owner"]["remedy"]
