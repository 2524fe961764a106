"""The part of set-up that gives OpenClaw's other models the memory, through our plugin."""

import shutil
from copy import deepcopy
from pathlib import Path

from adapter.core.files import write_private
from adapter.core.locations import bundled, openclaw_plugin_dir
from adapter.core.settings import Settings
from adapter.install import comments
from adapter.install.openclaw import Config, OpenClaw, lookup
from adapter.install.plan import Change, Choices, UndoRecord
from adapter.install.shrinking import halves

PART = "plugin"
_ID = "cca-memory"
ENTRY = f"plugins.entries.{_ID}"
_PATHS = "plugins.load.paths"
_ALLOWED = "plugins.allow"


def outdated_files() -> list[Path]:
    return [
        file
        for file in (bundled("deploy") / "openclaw-plugin").iterdir()
        if not (copy := openclaw_plugin_dir() / file.name).exists()
        or copy.read_bytes() != file.read_bytes()
    ]


def missing_settings(config: Config, settings: Settings) -> Config:
    entry = lookup(config, ENTRY) or {}
    wanted: Config = {
        ENTRY: entry
        | {
            "enabled": True,
            "hooks": entry.get("hooks", {}) | {"allowConversationAccess": True},
            "config": {"url": settings.url, "apiKey": settings.api_key.get_secret_value()},
        },
        _PATHS: list(dict.fromkeys([*(lookup(config, _PATHS) or []), str(openclaw_plugin_dir())])),
    }
    # An empty list allows every plugin, and adding ours would shut out the rest.
    if allowed := lookup(config, _ALLOWED):
        wanted[_ALLOWED] = list(dict.fromkeys([*allowed, _ID]))
    return {path: value for path, value in wanted.items() if lookup(config, path) != value}


def plan(choices: Choices, record: UndoRecord) -> list[Change]:
    openclaw = choices.plugin
    if not openclaw:
        return []
    files, values = outdated_files(), missing_settings(openclaw.config(), choices.settings)

    def install() -> None:
        record.save(PART, {"file": str(openclaw.file)})
        for file in files:
            write_private(openclaw_plugin_dir() / file.name, file.read_bytes())
        if values:
            comments.keep(openclaw)
            openclaw.set(values)

    lines = [
        f"Add the plugin {_ID} to OpenClaw's {openclaw.file}",
        "It reads owner sessions on other models. Restart OpenClaw's gateway to load it",
        *comments.notice(openclaw),
    ]
    return [Change("\n".join(lines), install)] if files or values else []


def undo(record: UndoRecord) -> list[Change]:
    if not (known := record.get(PART)):
        return []
    file = Path(known["file"])

    def remove() -> None:
        if file.exists():
            openclaw = OpenClaw.needed_for(file)
            for values in removal(openclaw.config()):
                openclaw.patch(values)
            comments.restore(openclaw)
        shutil.rmtree(openclaw_plugin_dir(), ignore_errors=True)
        record.drop(PART)

    return [Change(f"Remove the plugin {_ID} from OpenClaw's {file}", remove)]


def removal(config: Config) -> list[Config]:
    """The patches that take ours out. Only one, unless that would halve OpenClaw's file."""
    steps: list[Config] = []
    after = deepcopy(config)
    for path, value in _without_ours(config).items():
        place = _outermost(after, path) if value is None else path
        steps.append({place: value})
        parent, _, name = place.rpartition(".")
        holder = lookup(after, parent) if parent else after
        if value is None:
            del holder[name]
        else:
            holder[name] = value
    if not steps or halves(config, after):
        return steps
    values = {path: value for step in steps for path, value in step.items()}
    inside = tuple(f"{path}." for path in values)
    return [{path: value for path, value in values.items() if not path.startswith(inside)}]


def _without_ours(config: Config) -> Config:
    values: Config = {ENTRY: None} if lookup(config, ENTRY) else {}
    for path, ours in ((_ALLOWED, _ID), (_PATHS, str(openclaw_plugin_dir()))):
        if ours in (items := lookup(config, path) or []):
            values[path] = [item for item in items if item != ours] or None
    return values


def _outermost(config: Config, path: str) -> str:
    """The path, or the object around it that holds nothing else."""
    parent = path.rpartition(".")[0]
    return _outermost(config, parent) if parent and len(lookup(config, parent)) == 1 else path
