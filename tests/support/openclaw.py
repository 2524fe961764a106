"""Real OpenClaw, offline, in a temporary home."""

import contextlib
import copy
import json
import os
import shutil
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

import httpx
import psutil

from tests.support import openclaw_protocol
from tests.support.server import MODEL, free_port, wait_for

# Compiled code is all that the homes share. It saves a third of each start.
_COMPILE_CACHE = Path(sys.prefix, "node-compile-cache")
# A gateway closes one agent's database before it opens another's. On a busy machine that can fail,
# and so refuse a turn before it has begun. The next turn closes it again.
_NOT_BEGUN = "Agent database cleanup failed"
_TRIES = 4
_FLUSH = Path(__file__).with_name("flush_compile_cache.cjs")


def openclaw_environment(home):
    programs = [str(Path(shutil.which(name)).parent) for name in ("openclaw", "node")]
    Path(home, "tmp").mkdir(parents=True, exist_ok=True)
    return {
        "HOME": str(home),
        "TMPDIR": str(Path(home, "tmp")),
        "PATH": os.pathsep.join([*programs, os.defpath]),
        "OPENCLAW_NO_AUTO_UPDATE": "1",
        "OPENCLAW_DISABLE_BONJOUR": "1",
        "OPENCLAW_SKIP_CHANNELS": "1",
        "DO_NOT_TRACK": "1",
        "OPENCLAW_NO_RESPAWN": "1",
        "NODE_COMPILE_CACHE": str(_COMPILE_CACHE),
        "NODE_OPTIONS": f'--max-semi-space-size=64 --require="{_FLUSH}"',
    }


def provider(server, *, plain, model_id=MODEL):
    """The least entry that OpenClaw accepts, or the one that the manual recommends."""
    model = {"id": model_id, "name": "Claude Code"}
    entry = {"api": "openai-completions", "baseUrl": f"{server.url}/v1", "apiKey": server.key}
    if not plain:
        flags = ("supportsPromptCacheKey", "sendSessionAffinityHeaders", "supportsReasoningEffort")
        model |= {"reasoning": True, "input": ["text", "image"], "contextWindow": 200_000}
        model |= {"maxTokens": 32_000, "compat": dict.fromkeys(flags, True)}
        entry["headers"] = {"X-Adapter-Client": "openclaw"}
    return entry | {"models": [model]}


def _until_begun(attempt):
    for _ in range(_TRIES - 1):
        if _NOT_BEGUN not in repr(outcome := attempt()):
            return outcome
        time.sleep(3)
    return attempt()


class OpenClaw:
    def __init__(self, home):
        self.home = Path(home)
        self.env = openclaw_environment(home)
        self.config = self.home / ".openclaw" / "openclaw.json"
        self.workspace = self.home / ".openclaw" / "workspace"
        self.agent = "main"
        self.session = None
        self.port = free_port()
        auth = {"mode": "token", "token": "test-token"}
        self.gateway_settings = {
            "mode": "local",
            "port": self.port,
            "bind": "loopback",
            "auth": auth,
            # Its own pages are 50 MB, which it would copy into each home.
            "controlUi": {"enabled": False},
        }
        self._gateway = None

    def without_bundled_plugins(self):
        """For tests that use none of them. Each start and each turn then loads less."""
        self.env["OPENCLAW_DISABLE_BUNDLED_PLUGINS"] = "1"
        return self

    def configure(self, entry, **defaults):
        """Make the provider `entry` the default model. `defaults` go into agents.defaults."""
        config = {
            "gateway": self.gateway_settings,
            "logging": {"file": str(self.home / "openclaw.log")},
            "agents": {"defaults": {"model": {"primary": f"claude-code/{MODEL}"}, **defaults}},
            "models": {"providers": {"claude-code": entry}, "catalogRefresh": {"enabled": False}},
            "update": {"checkOnStart": False},
        }
        self.config.parent.mkdir(parents=True, exist_ok=True)
        self.config.write_text(json.dumps(config))

    def start_gateway(self):
        with (self.home / "gateway.log").open("ab") as log:
            self._gateway = subprocess.Popen(
                ["openclaw", "gateway", "run"],
                env=self.env,
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                # Linux then gives it a share of the CPU of its own, and its start has deadlines.
                start_new_session=True,
            )
        wait_for(self._is_ready, 240)

    @property
    def log(self):
        return (self.home / "gateway.log").read_text()

    def _is_ready(self):
        assert self._gateway.poll() is None, self.log
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{self.port}/readyz", trust_env=False).is_success

    def run(self, *arguments, check=True):
        done = _until_begun(
            lambda: subprocess.run(
                ["openclaw", *arguments],
                env=self.env,
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=240,
            )
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def say(self, text, *options):
        """As `openclaw agent`, which is run only for options that it has to work out itself."""
        options = options or (("--session-key", self.session) if self.session else ())
        if not self._gateway or options[::2] not in ((), ("--session-key",)):
            return self.run("agent", "--agent", self.agent, "--message", text, *options)
        turn = {"agentId": self.agent, "message": text}
        turn |= {"sessionKey": options[1]} if options else {}
        answer = _until_begun(lambda: self._send("agent", idempotencyKey=uuid.uuid4().hex, **turn))
        assert answer["ok"] and answer["payload"]["status"] == "ok", answer
        return "\n".join(part["text"] for part in answer["payload"]["result"]["payloads"]).strip()

    def as_agent(self, name):
        """The same gateway, for another agent that its settings list."""
        other = copy.copy(self)
        other.agent, other.workspace = name, self.workspace.with_name(f"workspace-{name}")
        return other

    def chat(self, name, model=None):
        """The same gateway, in another session of its agent. `model` is chosen as with /model."""
        other = copy.copy(self)
        other.session = f"agent:{self.agent}:{name}"
        if model:
            self.call("sessions.patch", key=other.session, model=model)
        return other

    def call(self, method, **params):
        """A call of the gateway's own protocol, as its dashboard makes them."""
        answer = self._send(method, **params)
        assert answer["ok"], answer
        return answer["payload"]

    def _send(self, method, **params):
        token = self.gateway_settings["auth"]["token"]
        return openclaw_protocol.call(self.port, token, method, params)

    def change_config(self, change):
        config = json.loads(self.config.read_text())
        change(config)
        self.config.write_text(json.dumps(config))

    def close(self):
        if self._gateway and self._gateway.poll() is None:
            for child in psutil.Process(self._gateway.pid).children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    child.kill()
            self._gateway.send_signal(signal.SIGKILL)
            self._gateway.wait()
