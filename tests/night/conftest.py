import pytest

from tests.hooks.conftest import desk, host
from tests.memory.conftest import advance, folder, memory, new_memory
from tests.night.support import NightModel

__all__ = ["advance", "desk", "folder", "host", "memory", "new_memory"]


@pytest.fixture
def llm():
    return NightModel()
