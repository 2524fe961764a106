"""Keeps the server's heap small, and quick to collect.

The GNU C library gives threads up to eight heaps a core, and each stays as large as its busiest
moment.
"""

import ctypes
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_LIBC = ctypes.CDLL(None)
_IS_GNU = hasattr(_LIBC, "gnu_get_libc_version")
_M_ARENA_MAX = -8


def share_heaps() -> None:
    """Call it before any thread starts. Python's threads take turns, so few heaps are enough."""
    if _IS_GNU:
        _LIBC.mallopt(_M_ARENA_MAX, 2)


def return_free_memory() -> None:
    if _IS_GNU:
        _LIBC.malloc_trim(0)


@contextmanager
def built_to_last() -> Iterator[None]:
    """The collector passes over what exists by the end, such as all the libraries' objects.

    Each look at those would hold up every stream for a quarter of a second.
    """
    usual = gc.get_threshold()
    gc.set_threshold(50_000)
    yield
    gc.freeze()
    gc.set_threshold(*usual)
