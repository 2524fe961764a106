"""A trial start of the installed server, apart from all that the user has."""

import os
import site
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from adapter.core.errors import SetupError
from adapter.core.locations import ENV_PREFIX
from adapter.core.programs import PYTHON, tail
from adapter.core.settings import Settings
from adapter.terminal.running_server import wait_until_healthy

_STOP_SECONDS = 30


def try_out(settings: Settings) -> None:
    """Start the server on a spare port in an empty home, and see /health answer."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        trial = settings.model_copy(update={"host": "127.0.0.1", "port": probe.getsockname()[1]})
    with tempfile.TemporaryDirectory() as home, Path(home, "log").open("w+b") as log:
        with subprocess.Popen(
            [*PYTHON, "-m", "adapter.main"],
            env=_environment(home, trial.port),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=log,
        ) as process:
            try:
                healthy = wait_until_healthy(trial, lambda: process.poll() is None)
            finally:
                # Asked first, so that it ends what it has started before their home is removed.
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_STOP_SECONDS)
                process.kill()
        if not healthy:
            log.seek(0)
            complaint = tail(log.read().decode(errors="replace"))
            raise SetupError(f"The server did not answer /health in a trial start:\n{complaint}")


def _environment(home: str, port: int) -> dict[str, str]:
    """In the user's home, its timed work would sweep their sessions into a throwaway memory."""
    theirs = (ENV_PREFIX, "XDG_", "CLAUDE_CONFIG_DIR")
    kept = {name: text for name, text in os.environ.items() if not name.upper().startswith(theirs)}
    return kept | {
        "HOME": home,
        "PYTHONUSERBASE": site.getuserbase(),
        "ADAPTER_PORT": str(port),
        "ADAPTER_DB_PATH": f"{home}/adapter.db",
        "ADAPTER_EMBEDDING_MODEL": "none",
    }
