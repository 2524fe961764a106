"""The part of set-up that connects Claude Code in the terminal to the memory."""

from adapter.hooks import installation, link
from adapter.hooks.sweep import installed_file
from adapter.install.plan import Change, Choices, Record


def is_installed() -> bool:
    return installed_file().exists()


def plan(choices: Choices, record: Record) -> list[Change]:
    # Hooks that were pointed at another machine stay so.
    return installation.install(link.remote()) if choices.hooks else []


def undo(record: Record) -> list[Change]:
    return installation.uninstall() if is_installed() else []
