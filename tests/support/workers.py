"""How the tests are shared among pytest-xdist's workers, and what keeps the quick tier quick."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from xdist.scheduler import LoadGroupScheduling

_RAM = Path("/dev/shm")
# Folders whose tests share something dear: the search models, or a server with the sample memory.
_GROUPS = {"recall": "models", "search": "models", "web": "pages"}
_ALL_SLOW = re.compile(rb"^pytestmark = .*mark\.slow", re.MULTILINE)


def _is_quick_tier(config):
    return config.option.markexpr == "not slow"


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    # After each product of matrices, a worker's BLAS threads would spin on the others' cores.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # On a disk, the quick tier waits for thousands of flushes. `--basetemp` keeps its files.
    has_room = _RAM.is_dir() and shutil.disk_usage(_RAM).free > 2**30
    if _is_quick_tier(config) and has_room and not config.option.basetemp:
        folder = tempfile.TemporaryDirectory(prefix="cca-", dir=_RAM, ignore_cleanup_errors=True)
        config.add_cleanup(folder.cleanup)
        config.option.basetemp = Path(folder.name, "pytest")


def pytest_ignore_collect(collection_path, config):
    """The quick tier skips a file that is marked slow as a whole, and so its libraries' imports."""
    may_skip = _is_quick_tier(config) and collection_path.match("test_*.py")
    return True if may_skip and _ALL_SLOW.search(collection_path.read_bytes()) else None


def pytest_collection_modifyitems(items):
    """The longest first, so that the workers end together.

    OpenClaw's tests go to two workers. More gateways side by side starve everything else.
    Telegram's run beside them, since they mostly wait for its rate limit.
    """
    running = [item for item in items if not item.get_closest_marker("long")]
    with_openclaw = [item for item in running if item.get_closest_marker("openclaw")]
    files = sorted({item.path for item in with_openclaw})
    slow_files = {item.path for item in running if item.get_closest_marker("slow")}
    for item in with_openclaw:
        item.add_marker(pytest.mark.xdist_group(f"openclaw{files.index(item.path) % 2}"))
    for item in running:
        if group := _GROUPS.get(item.path.parent.name):
            item.add_marker(pytest.mark.xdist_group(group))

    def turn(item):
        is_early = item.path.parent.name in ("telegram", *_GROUPS)
        return item not in with_openclaw, item.path not in slow_files, not is_early

    items.sort(key=turn)


class _ByFile(LoadGroupScheduling):
    """A file's tests share its servers, so they stay together unless they name a group."""

    def _split_scope(self, nodeid):
        return super()._split_scope(nodeid).partition("::")[0]


def pytest_xdist_make_scheduler(config, log):
    return _ByFile(config, log) if config.option.dist == "loadgroup" else None


def pytest_xdist_auto_num_workers(config):
    """Slow tests spend much of their time waiting, so more of them than cores can run at once."""
    cores = os.cpu_count()
    return min(cores if _is_quick_tier(config) else 2 * cores, 8)
