"""The server as seen from outside: its port, its routes, and a trial start."""

import json
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from adapter.errors import SetupError, Unavailable
from adapter.install.system import PYTHON, tail
from adapter.settings import Settings

_START_SECONDS = 90


def call(settings: Settings, method: str, path: str, *, timeout: float = 30) -> dict[str, Any]:
    """Call a route, with the key unless it is /health."""
    headers = {}
    if settings.api_key and path != "/health":
        headers["Authorization"] = f"Bearer {settings.api_key.get_secret_value()}"
    # httpx imports more as it goes, which fails while the updater replaces the packages.
    try:
        with closing(HTTPConnection(urlsplit(settings.url).netloc, timeout=timeout)) as connection:
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            body = dict(json.loads(response.read()))
        if response.status != 200:
            raise SetupError(f"The server answered {response.status}: {body['error']['message']}")
    except (OSError, HTTPException, ValueError, TypeError, KeyError) as error:
        raise Unavailable(
            f"The server does not answer at {settings.url} ({error}). `cca doctor` says why."
        ) from error
    return body


def is_healthy(settings: Settings) -> bool:
    try:
        health = call(settings, "GET", "/health", timeout=5)
    except (SetupError, Unavailable):
        return False
    return health.get("status") == "ok" and {"sessions", "models"} <= health.keys()


def wait_until_healthy(settings: Settings, alive: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + _START_SECONDS
    while alive() and time.monotonic() < deadline:
        if is_healthy(settings):
            return True
        time.sleep(0.2)
    return False


def port_problem(host: str, port: int) -> str | None:
    """Why the server could not listen there."""
    try:
        socket.create_server((host, port), family=_family(host)).close()
    except OSError as error:
        return os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
    return None


def _family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def try_out(settings: Settings) -> None:
    """Start the installed server on a spare port with empty data, and see /health answer."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        trial = settings.model_copy(update={"host": "127.0.0.1", "port": probe.getsockname()[1]})
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w+b") as log:
        apart = {
            "ADAPTER_HOST": trial.host,
            "ADAPTER_PORT": str(trial.port),
            "ADAPTER_DB_PATH": f"{folder}/adapter.db",
            "ADAPTER_MEMORY_DIR": f"{folder}/memory",
            "ADAPTER_WORKSPACE_DIR": f"{folder}/workspaces",
            "ADAPTER_EMBEDDING_MODEL": "none",
        }
        with subprocess.Popen(
            [*PYTHON, "-m", "adapter.main"],
            env=os.environ | apart,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=log,
        ) as process:
            try:
                healthy = wait_until_healthy(trial, lambda: process.poll() is None)
            finally:
                process.kill()
        if not healthy:
            log.seek(0)
            complaint = tail(log.read().decode(errors="replace"))
            raise SetupError(f"The server did not answer /health in a trial start:\n{complaint}")
