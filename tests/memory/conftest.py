import time
from contextlib import ExitStack, closing

import pytest

from adapter.database import open_database
from memory import Memory
from tests.memory.fakes import FakeModel


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "notes"


@pytest.fixture
def llm():
    return FakeModel()


@pytest.fixture
def new_memory(tmp_path, folder, llm):
    """Opens a memory, by default on the same folder and database as the last."""
    engine = open_database(tmp_path / "queue.db")
    with ExitStack() as stack:
        stack.callback(engine.dispose)

        def build(where=folder, **options):
            memory = Memory(where, engine, **{"model": llm, "extract_delay": 0} | options)
            stack.enter_context(closing(memory))
            memory.refresh(embedder=True)
            return memory

        yield build


@pytest.fixture
def memory(new_memory):
    return new_memory()


@pytest.fixture
def advance(monkeypatch):
    """Moves the queue's clock forward."""

    def by(seconds):
        clock = time.time
        monkeypatch.setattr(time, "time", lambda: clock() + seconds)

    return by
