"""Connects the memory library to this program's settings, models and errors."""

from adapter.memories.opening import open_memory

__all__ = ["open_memory"]
