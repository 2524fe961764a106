import functools
import gc
import os
import shutil
import ssl
import subprocess

import pytest
from hypothesis.internal.conjecture import providers

from tests.support import forks
from tests.support.formats import COMPLETIONS, MESSAGES, RESPONSES
from tests.support.model import MODEL, NEWEST_MODEL, ScriptedModel
from tests.support.openclaw import OpenClaw
from tests.support.postgres import is_on_postgres
from tests.support.server import Server, find_program

pytest_plugins = [
    *(f"tests.support.fixtures.{name}" for name in ("database", "memory", "terminal")),
    "tests.support.workers",
]

# Markers that name an outside program.
PROGRAMS = ("bwrap", "chromium", "codex", "gitea", "nginx", "openclaw", "postgres")
# Fixtures that start a real process. A test that uses one is slow without saying so.
SLOW_FIXTURES = {"start_server", "server", "host", "home", "site"}


def pytest_configure():
    forks.enabled = not os.environ.get("CCA_REAL_STARTS")
    # Every HTTP client loads the certificates, which takes longer than most tests. None uses them.
    ssl.create_default_context = functools.cache(ssl.create_default_context)
    # Or a fifth of the time goes into looking for garbage among the libraries' objects.
    gc.set_threshold(50_000)
    # Hypothesis would draw on the constants of whichever modules a worker has imported by then,
    # so that one seed gave other examples from run to run.
    providers.is_local_module_file = lambda path: False


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES & set(item.fixturenames) or any(map(item.get_closest_marker, PROGRAMS)):
            item.add_marker("slow")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    def refuse(*_, **__):
        pytest.fail("This test starts a process, so mark it `slow`.")

    with pytest.MonkeyPatch.context() as patch:
        if not item.get_closest_marker("slow"):
            patch.setattr(subprocess.Popen, "_execute_child", refuse)
            patch.setattr(forks, "Fork", refuse)
        return (yield)


def pytest_runtest_setup(item):
    if item.get_closest_marker("long") and not os.environ.get("CCA_LONG_TESTS"):
        pytest.skip("CCA_LONG_TESTS is not set")
    for program in PROGRAMS:
        if item.get_closest_marker(program) and not find_program(program):
            missing = pytest.fail if os.environ.get("CCA_REQUIRE_PROGRAMS") else pytest.skip
            missing(f"{item.name} needs the program `{program}`")


@pytest.fixture(scope="session")
def _model():
    scripted = ScriptedModel()
    yield scripted
    scripted.close()


@pytest.fixture
def model(_model):
    """The scripted Messages API, with nothing queued and nothing recorded."""
    _model.reset()
    yield _model
    assert _model.refused == [], "The real API would have refused a request."


@pytest.fixture
def newest_model(model):
    """It accepts less than the older one, which the other tests ask for."""
    model.name = NEWEST_MODEL


@pytest.fixture(params=[MODEL, NEWEST_MODEL])
def both_models(request, model, newest_model):
    """Runs the test once on each. For thinking, limits and whatever else differs between them."""
    model.name = request.param


@pytest.fixture(params=[COMPLETIONS, RESPONSES, MESSAGES], ids=lambda api: api.name)
def every_api(request, model):
    """Runs the test once in each wire format. `Chat` and `Server.post` translate."""
    model.api = request.param
    return model.api


@pytest.fixture
def start_server(tmp_path, model, database_url, empty_database):
    """Starts a server of this test's own: `start_server(env={...}, idle_seconds=1)`.

    It is given an empty database. With `is_first_start`, it makes that and its data folder itself.
    """
    servers = []

    def start(*, is_first_start=False, **settings):
        settings = {"database_url": database_url} | settings
        server = Server(tmp_path / f"home{len(servers) or ''}", model, **settings)
        servers.append(server)
        has_other = settings["database_url"] or "db_path" in settings or server.data.exists()
        if not (is_first_start or has_other):
            server.data.mkdir()
            shutil.copy(empty_database, server.data / "adapter.db")
        return server.watch_event_loop().start()

    yield start
    for started in servers:
        started.close()
    assert [call for started in servers for call in started.blocking_calls] == []


@pytest.fixture(scope="session")
def _shared_server(tmp_path_factory, _model):
    shared = Server(tmp_path_factory.mktemp("home"), _model, memory_enabled=False)
    shared.watch_event_loop().start()
    yield shared
    shared.close()


# Idle, a node costs more than its start.
@pytest.fixture(scope="module")
def _shared_node(tmp_path_factory, _model, postgres):
    home, url = tmp_path_factory.mktemp("home"), postgres.new_database()
    shared = Server(home, _model, memory_enabled=False, database_url=url)
    shared.watch_event_loop().start()
    yield shared
    shared.close()


@pytest.fixture
def server(request, model):
    """A server with memory off that many tests share. Each finds it with no sessions."""
    name = "_shared_node" if is_on_postgres(request.node) else "_shared_server"
    shared = request.getfixturevalue(name)
    (shared.home / "server.log").write_text("")
    yield shared
    for agent in {s["agent_id"] for s in shared.http.get("/v1/sessions").json()["data"]}:
        shared.http.delete(f"/v1/sessions/{agent}")
    assert "Traceback" not in shared.log
    assert shared.blocking_calls == []


@pytest.fixture
def openclaw(tmp_path):
    """Real OpenClaw with an empty home. The test needs the `openclaw` marker."""
    program = OpenClaw(tmp_path / "openclaw-home")
    yield program
    program.close()
