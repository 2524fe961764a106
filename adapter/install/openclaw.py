"""The user's OpenClaw. Its settings are read from its file, and changed only by its own command.

`openclaw config get` hides secrets and fills in defaults, so its answers could not be put back.
"""

import json
import os
import shutil
import tempfile
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from adapter.core.errors import SetupError
from adapter.core.openclaw_config import Config as Config
from adapter.core.openclaw_config import lookup as lookup
from adapter.core.openclaw_config import read_config as read_config
from adapter.core.programs import run

_LOCK_SECONDS = 60


@dataclass(frozen=True)
class Agent:
    id: str
    workspace: Path


@dataclass
class OpenClaw:
    program: str
    file: Path

    @classmethod
    def find(cls, file: Path | None = None) -> Self | None:
        program = shutil.which("openclaw")
        if not program:
            return None
        # Asking takes seconds, and this variable comes before all else.
        if not file and (named := Path(os.environ.get("OPENCLAW_CONFIG_PATH", ""))).is_absolute():
            file = named
        return cls(program, file or Path(_json(run(program, "config", "file", "--json"))["path"]))

    @classmethod
    def needed_for(cls, file: Path) -> Self:
        if found := cls.find(file):
            return found
        raise SetupError(f"Put `openclaw` on the PATH, so that {file} can be restored.")

    def run(self, *arguments: str | Path) -> str:
        deadline = time.monotonic() + _LOCK_SECONDS
        while True:
            try:
                return run(self.program, *arguments, env={"OPENCLAW_CONFIG_PATH": str(self.file)})
            except SetupError as error:
                # A gateway holds this lock while it starts.
                if "another OpenClaw process owns" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(1)

    def version(self) -> str:
        return self.run("--version").removeprefix("OpenClaw ").partition(" ")[0]

    def config(self) -> Config:
        """The settings as the user wrote them, with included files in their places."""
        return read_config(self.file) if self.file.exists() else {}

    @cached_property
    def default_agent(self) -> Agent | None:
        agents = _json(self.run("agents", "list", "--json"))
        found = [agent for agent in agents if agent.get("isDefault") or agent["id"] == "main"]
        return Agent(found[0]["id"], Path(found[0]["workspace"])) if found else None

    @cached_property
    def limits_commands(self) -> bool:
        """Whether any agent's commands need an approval or must be on an allow-list."""
        scopes = _json(self.run("exec-policy", "show", "--json"))["effectivePolicy"]["scopes"]
        return any(
            (scope["security"]["effective"], scope["ask"]["effective"]) != ("full", "off")
            for scope in scopes
        )

    def groups_share_main_session(self) -> bool:
        config = self.config()
        places = [config, *config.get("bindings", [])]
        return any(lookup(place, "session.groupScope") == "main" for place in places)

    def strangers_share_main_session(self) -> bool:
        """Whether a channel takes direct messages from anyone, and they share the main session."""
        config = self.config()
        channels = [c for c in config.get("channels", {}).values() if isinstance(c, dict)]
        accounts = [a for channel in channels for a in channel.get("accounts", {}).values()]
        is_open = any(lookup(place, "dmPolicy") == "open" for place in [*channels, *accounts])
        return is_open and lookup(config, "session.dmScope") in (None, "main")

    def set(self, values: Config) -> None:
        """Give dotted paths their values, all or none."""
        batch = [{"path": path, "value": value} for path, value in values.items()]
        self._with_file(batch, "config", "set", "--replace", "--batch-file")

    def patch(self, values: Config) -> None:
        """Like `set`, where None removes a path."""
        patch: Config = {}
        for path, value in values.items():
            *parents, name = path.split(".")
            place = patch
            for parent in parents:
                place = place.setdefault(parent, {})
            place[name] = value
        whole = [f"--replace-path={path}" for path, value in values.items() if value is not None]
        self._with_file(patch, "config", "patch", *whole, "--file")

    def _with_file(self, payload: object, *arguments: str) -> None:
        # The payload holds keys, and any user can read a command line.
        with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
            json.dump(payload, file)
            file.flush()
            self.run(*arguments, file.name)


def _json(output: str) -> Any:
    try:
        return json.loads(output)
    except ValueError as error:
        raise SetupError(
            f"OpenClaw answered {output[:100]!r} where JSON was expected. Update it."
        ) from error
