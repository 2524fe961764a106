"""A new user's home, and installations of this project outside its checkout.

The environment names no session bus, so the machine's own service manager is out of reach.
"""

import json
import os
import shutil
import site
import sys
import venv
from pathlib import Path

import httpx
import pytest
from dotenv import dotenv_values

from tests.support import forks
from tests.support.server import MODEL, clean_environment, free_port, wait_for

PROJECT = Path(__file__).parents[3]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="systemd is Linux's")


class Home:
    def __init__(self, path, model):
        self.path = path
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = clean_environment(path, model) | {
            "XDG_CONFIG_HOME": str(path / ".config"),
            "XDG_DATA_HOME": str(path / ".local/share"),
            # Builds use the hatchling beside pytest. To pip, 0 switches these options on.
            "PIP_NO_BUILD_ISOLATION": "0",
            "PIP_NO_COMPILE": "0",
            "PIP_NO_INDEX": "1",
            # Or an older pip reads each installed package's metadata some eighty times.
            "_PIP_USE_IMPORTLIB_METADATA": "0",
            **forks.handing_over(),
        }
        self.env_file = path / ".config/claude-code-adapter/env"
        self.unit = path / ".config/systemd/user/claude-code-adapter.service"
        self.data = path / ".local/share/claude-code-adapter"
        self.logs = path / ".openclaw/logs"
        self.python = Path(sys.executable)
        self.server = None

    def run(self, *command, answers="", status=0):
        done = forks.run(list(map(str, command)), env=self.env, cwd=self.path, input=answers)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def cca(self, *arguments, **options):
        output = self.run(self.python.with_name("cca"), *arguments, **options)
        assert not any(line.startswith("Traceback") for line in output.splitlines()), output
        return output

    def set_up(self, *arguments, **options):
        return self.cca(
            "setup", "--yes", "--no-service", "--port", self.port, *arguments, **options
        )

    def doctor(self, status):
        report = json.loads(self.cca("doctor", "--json", status=status))
        assert report["ok"] == (status == 0)
        assert all(check["remedy"] for check in report["checks"] if check["status"] != "ok")
        return {check["name"]: check for check in report["checks"]}

    def write_env(self, content):
        self.env_file.parent.mkdir(parents=True, exist_ok=True)
        self.env_file.touch(mode=0o600)
        self.env_file.write_bytes(content.encode())

    @property
    def saved(self):
        return dotenv_values(self.env_file)

    def serve(self, command=None, env=None):
        with Path(os.devnull).open("r+") as nothing:
            self.server = forks.start(
                command or [self.python, "-m", "adapter.main"],
                env=env or self.env,
                cwd=self.path,
                stdin=nothing,
                stdout=nothing,
                stderr=sys.__stderr__,
            )
        wait_for(self._is_up)

    def _is_up(self):
        assert self.server.poll() is None
        try:
            return httpx.get(f"{self.url}/health", trust_env=False).is_success
        except httpx.TransportError:
            return False

    def ask(self, text, conversation="chat"):
        key = self.saved["ADAPTER_API_KEY"]
        response = httpx.post(
            f"{self.url}/v1/chat/completions",
            json={"model": MODEL, "messages": [{"role": "user", "content": text}]},
            headers={"Authorization": f"Bearer {key}", "X-Conversation-Id": conversation},
            timeout=120,
            trust_env=False,
        )
        assert response.is_success, response.text
        return response.json()["choices"][0]["message"]["content"]

    def close(self):
        if self.server:
            self.server.terminate()
            self.server.wait(60)

    def install(self, *requirement):
        """Into a new virtual environment, which borrows the dependencies from ours."""
        folder = self.path / "venv"
        venv.create(folder, symlinks=True)
        packages = next(folder.glob("lib/python*/site-packages"))
        (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
        self.python = folder / "bin/python"
        # A fork would run this checkout's code.
        self.env.pop("PYTHONPATH", None)
        self.run(
            self.python, "-m", "pip", "install", "--no-deps", "--ignore-installed", *requirement
        )


class Remote:
    """A git repository that starts as a copy of this project."""

    def __init__(self, home, path):
        self.home, self.path = home, path
        for name in ("adapter", "memory", "migrations", "deploy"):
            shutil.copytree(PROJECT / name, path / name, ignore=shutil.ignore_patterns("*.pyc"))
        for name in ("pyproject.toml", "README.md", "CHANGELOG.md", ".gitignore"):
            shutil.copy(PROJECT / name, path)
        # The borrowed packages cannot be changed to fit a lock.
        (path / "constraints.txt").touch()
        self.git("init", "--initial-branch=main")
        self.first = self.commit({})

    def git(self, *arguments):
        author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        return self.home.run("git", "-C", self.path, *author, *arguments).strip()

    def commit(self, files):
        for name, content in files.items():
            (self.path / name).write_text(content)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=Change")
        return self.git("rev-parse", "HEAD")

    def migration(self, *statements):
        """The file of a further revision that runs these statements."""
        newest = max(path.name for path in (self.path / "migrations/versions").glob("r*.py"))
        lines = ["from alembic import op", 'revision = "9999"', f'down_revision = "{newest[1:5]}"']
        lines += ["def upgrade():", *(f"    {statement}" for statement in statements)]
        return {"migrations/versions/r9999_next.py": os.linesep.join(lines)}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
