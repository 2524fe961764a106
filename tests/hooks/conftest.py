import pytest

from tests.hooks.support import Machine
from tests.support.model import structured
from tests.support.server import Server


@pytest.fixture
def host(tmp_path, model):
    """A server that is not running yet. Its memory model finds nothing until told otherwise."""
    model.background = lambda call: structured({"facts": [], "summary": "Nothing much."})
    built = Server(tmp_path / "home", model, extract_delay_seconds=0, api_key="the-main-key")
    yield built
    built.close()


@pytest.fixture
def desk(host):
    """The user's terminal, on the server's machine."""
    machine = Machine(host.env)
    yield machine
    machine.settle()
