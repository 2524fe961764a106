"""The database on a small disk that really fills up: tmpfs, in a user namespace."""

import json
import shutil
import signal
import subprocess
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

from tests.adapter.terminal.support import archived
from tests.support import forks
from tests.support.chat import Chat, user
from tests.support.server import Server, wait_for

pytestmark = pytest.mark.slow

UNSHARE = ("unshare", "--user", "--mount", "--map-current-user", "--keep-caps")
MOUNT = 'mount -t tmpfs -o size=16m,mode=700 none "$0" && echo mounted && exec cat'


class SmallDisk:
    def __init__(self, folder, holder):
        self.folder = folder
        self.enter = [*forks.NSENTER, str(holder.pid)]
        self._filler = Path(f"/proc/{holder.pid}/root{folder}/filler")

    @contextmanager
    def full(self):
        with suppress(OSError), self._filler.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(4096))
        yield
        self._filler.unlink()


@pytest.fixture
def disk(tmp_path):
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("needs the programs `unshare` and `nsenter`")
    (folder := tmp_path / "disk").mkdir()
    command = [*UNSHARE, "sh", "-c", MOUNT, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this system has no user namespaces")
        yield SmallDisk(folder, holder)


def test_full_disk_is_named_everywhere_and_costs_no_turn(disk, tmp_path, model):
    # The update check must not reach this checkout's own remote.
    env = {"GIT_ALLOW_PROTOCOL": "none"}
    settings = {"db_path": disk.folder / "db", "memory_daily_calls": 0}
    with closing(Server(tmp_path / "home", model, env, **settings)) as server:
        server.prefix = disk.enter
        server.watch_event_loop().start().ask("one", "You stand.")
        with disk.full():
            refused = Chat(server, "You stand.").attempt(user("two"))
            assert (refused.status_code, refused.json()["error"]["code"]) == (507, "disk_full")
            health = server.http.get("/health").json()
            assert health["status"] == "disk_full"
            assert "holds the database is full" in health["detail"]
            assert server.http.get("/ready").status_code == 503
            assert health["detail"] in server.http.get("/ui/status").text
        assert server.http.get("/health").json()["status"] == "ok"
        for text in ("two", "three"):
            server.ask(text, "You stand.")
        said = [text for _, text in model.calls[-1].said]
        assert said[::2] == ["one", "two", "three"]
        wait_for(lambda: archived(server)[:-1] == said)
        assert "Traceback" not in server.log

        # After a kill the database still opens, and the first write is what fails.
        for how, failing in ((signal.SIGKILL, {"disk"}), (signal.SIGTERM, {"database", "disk"})):
            before = len(model.calls[-1].said)
            server.stop(how)
            with disk.full():
                start = server.cca("serve", timeout=60)
                checks = json.loads(server.cca("doctor", "--json").stdout)["checks"]
            assert (start.returncode, "disk is full" in start.stderr) == (1, True)
            faults = {one["name"]: one for one in checks if "disk is full" in one["detail"]}
            assert set(faults) >= failing
            for harmful in ("backup", "rollback", "away"):
                assert harmful not in start.stderr + str(faults)
            server.start().ask(f"after {how.name}", "You stand.")
            assert len(model.calls[-1].said) == before + 2
        assert server.blocking_calls == []
