"""Nightly upkeep: tidy the new facts, keep the most used in MEMORY.md, note patterns."""
