"""Checks an installation. Whatever is wrong comes with its remedy."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from sqlalchemy.exc import DatabaseError

from adapter.claude.signin import sign_in
from adapter.database import open_database
from adapter.errors import AdapterError, SetupError
from adapter.hooks import installation, link
from adapter.hooks.spool import Spool
from adapter.install import envfile, hooks, plugin, provider, questions
from adapter.install.managers import last_words, manager
from adapter.install.openclaw import OpenClaw, lookup, read_config
from adapter.install.plan import Record
from adapter.install.server import call, is_healthy, port_problem
from adapter.install.setup import claude_version
from adapter.install.sources import short, source
from adapter.install.system import nearest_existing
from adapter.install.update import history
from adapter.memories.opening import open_memory
from adapter.settings import Settings, env_file, load_settings
from memory import MemoryFailure
from memory.records import Status

_TESTED_OPENCLAW = (2026, 9, 6)
_LOW_DISK_BYTES = 2**30
_FULL_DISK_BYTES = 100 * 2**20
_SLOW_QUEUE = timedelta(hours=1)
_STUCK_QUEUE = timedelta(hours=25)
_REGISTER = "Run `cca setup --openclaw`."


@dataclass(frozen=True)
class Finding:
    name: str
    status: Literal["ok", "warn", "fail"]
    detail: str
    remedy: str | None = None


def ok(name: str, detail: str) -> Finding:
    return Finding(name, "ok", detail)


def warn(name: str, detail: str, remedy: str) -> Finding:
    return Finding(name, "warn", detail, remedy)


def fail(name: str, detail: str, remedy: str) -> Finding:
    return Finding(name, "fail", detail, remedy)


Check = Callable[[Settings], Iterator[Finding]]


def examine() -> list[Finding]:
    try:
        settings = load_settings()
    except SetupError as error:
        return [fail("settings", str(error), "Correct that setting.")]
    # Most of the time goes to waiting for other programs.
    with ThreadPoolExecutor() as pool:
        results = pool.map(lambda check: _guarded(check, settings), CHECKS)
        return [finding for findings in results for finding in findings]


def _guarded(check: Check, settings: Settings) -> list[Finding]:
    """A check that cannot finish is a failure, and does not stop the others."""
    findings: list[Finding] = []
    try:
        findings.extend(check(settings))
    except (AdapterError, OSError) as error:
        name = check.__name__.removeprefix("check_")
        findings.append(fail(name, str(error), "Mend that, and run `cca doctor` again."))
    return findings


def check_settings(settings: Settings) -> Iterator[Finding]:
    path = env_file()
    if path.exists() and path.stat().st_mode & 0o077:
        yield fail("settings", f"Other users can read {path}.", "Run `chmod 600` on it.")
    elif problems := envfile.problems():
        yield warn("settings", f"{path}: {'; '.join(problems)}.", "Correct or remove that.")
    elif manager().file.exists() and (missing := envfile.shell_only()):
        detail = f"This shell sets {', '.join(missing)}, and the service has other values."
        yield warn("settings", detail, "Run `cca setup` to save them, or unset them.")
    else:
        yield ok("settings", str(path) if path.exists() else "no env file")


def check_claude(settings: Settings) -> Iterator[Finding]:
    try:
        yield ok("claude", f"Claude Code {claude_version(settings)}")
    except SetupError as error:
        yield fail("claude", str(error), "Unset ADAPTER_CLAUDE_CLI_PATH, or install again.")
        return
    found = sign_in(settings)
    remedy = f"Put ANTHROPIC_API_KEY in {env_file()}."
    if found.usable:
        yield ok("sign-in", found.description)
    else:
        yield fail("sign-in", found.description, remedy)


def check_service(settings: Settings) -> Iterator[Finding]:
    system = manager()
    if problem := system.problem():
        yield warn("service", f"Not in use: {problem}.", "Run the server with `cca serve`.")
    elif not system.file.exists():
        yield warn("service", "Not installed.", "Run `cca setup --service`.")
    elif system.is_running():
        yield ok("service", "running")
    else:
        remedy = f"Mend any cause shown there, and run `{system.restart_command}`."
        yield fail("service", f"Not running. {last_words()}", remedy)


def check_port(settings: Settings) -> Iterator[Finding]:
    system = manager()
    start = f"Run `{system.restart_command if system.is_installed() else 'cca serve'}`."
    if is_healthy(settings):
        try:
            call(settings, "GET", "/v1/models")
            yield ok("port", f"{settings.url} answers")
        except SetupError as error:
            yield fail("port", str(error), f"The server has older settings. {start}")
    elif problem := port_problem(settings.host, settings.port):
        detail = f"The adapter does not answer at {settings.url}, and cannot listen: {problem}."
        yield fail("port", detail, "Stop the program that is there, or run `cca setup --port N`.")
    else:
        yield fail("port", f"Nothing listens at {settings.url}.", start)


def check_data(settings: Settings) -> Iterator[Finding]:
    """The memory's folder, the database, and then the memory, which needs both."""
    folder = _memory_folder(settings)
    yield folder
    path = settings.db_path
    if not path.exists():
        yield warn("database", f"{path} does not exist yet.", "Start the server once.")
        return
    remedy = "`cca update --list-backups` shows what `--rollback` can restore."
    try:
        engine = open_database(path)
        with engine.connect() as connection:
            verdict = connection.exec_driver_sql("PRAGMA quick_check(1)").scalar()
    except (SetupError, DatabaseError) as error:
        yield fail("database", str(getattr(error, "orig", error)), remedy)
        return
    try:
        if verdict != "ok":
            yield fail("database", f"{path} is damaged: {verdict}", remedy)
            return
        yield ok("database", f"{path}, {_size(path.stat().st_size)}")
        if settings.memory_enabled and folder.status == "ok":
            with closing(open_memory(settings, engine)) as memory:
                memory.refresh(embedder=True)
                yield from memory_findings(memory.status(), settings)
    except MemoryFailure as error:
        yield fail("index", str(error), "Run `cca memory reindex`.")
    finally:
        engine.dispose()


def _memory_folder(settings: Settings) -> Finding:
    folder, nearest = settings.memory_dir, nearest_existing(settings.memory_dir)
    if not settings.memory_enabled:
        return ok("memory", "off")
    if not nearest.is_dir() or not os.access(nearest, os.R_OK | os.W_OK | os.X_OK):
        remedy = "Mend its permissions, or set ADAPTER_MEMORY_DIR."
        return fail("memory", f"{nearest} is not a writable folder.", remedy)
    if nearest != folder:
        remedy = "If it has moved, set ADAPTER_MEMORY_DIR. Otherwise the server makes it."
        return warn("memory", f"{folder} does not exist.", remedy)
    return ok("memory", str(folder))


def memory_findings(status: Status, settings: Settings) -> Iterator[Finding]:
    index = f"{status.indexed_items} items, {status.search_mode} ({status.search_reason})"
    if status.search_mode == "keywords" and settings.embedding_model.lower() != "none":
        yield warn("index", index, "Run `cca memory reindex`, which fetches the embedding model.")
    else:
        yield ok("index", index)

    queue = (
        f"{status.queue_depth} waiting, {status.calls_today} of {status.daily_calls} calls today"
    )
    waited = datetime.now(UTC) - (status.oldest_waiting or datetime.now(UTC))
    if waited < _SLOW_QUEUE:
        yield ok("queue", queue)
    else:
        capped = status.calls_today >= status.daily_calls
        remedy = "See that the server runs, and mend the last error. Nothing is lost meanwhile."
        report = fail if waited > _STUCK_QUEUE and not capped else warn
        yield report(
            "queue",
            f"{queue}, the oldest for {waited // timedelta(hours=1)} h",
            "Wait for tomorrow, or raise ADAPTER_MEMORY_DAILY_CALLS." if capped else remedy,
        )
    if status.last_error:
        remedy = "Mend that. Waiting work is tried again, at once if you restart the server."
        yield warn("last-error", status.last_error, remedy)
    else:
        yield ok("last-error", "none")


def check_disk(settings: Settings) -> Iterator[Finding]:
    places = (settings.db_path, settings.memory_dir, settings.workspace_dir, Path.home())
    free, place = min((shutil.disk_usage(p).free, p) for p in map(nearest_existing, places))
    detail = f"{_size(free)} free"
    if free >= _LOW_DISK_BYTES:
        yield ok("disk", detail)
    else:
        report = fail if free < _FULL_DISK_BYTES else warn
        yield report("disk", detail, f"Make room on the disk that holds {place}.")


def check_openclaw(settings: Settings) -> Iterator[Finding]:
    registered = Record().get(provider.PART)
    openclaw = OpenClaw.find(Path(registered["file"]) if registered else None)
    if not openclaw:
        if registered:
            yield warn("openclaw", "No longer on the PATH.", "Put it there to have it checked.")
        else:
            yield ok("openclaw", "not installed")
        return
    version = openclaw.version()
    if tuple(map(int, re.findall(r"\d+", version))) < _TESTED_OPENCLAW:
        tested = ".".join(map(str, _TESTED_OPENCLAW))
        yield warn("openclaw", f"{version} is older than {tested}.", "Run `openclaw update`.")
    else:
        yield ok("openclaw", version)
    if lookup(openclaw.config(), provider.DREAMING) is not False and provider.shares_dreams(
        openclaw, settings
    ):
        yield warn(
            "dreaming",
            f"Both OpenClaw and the adapter dream in {settings.memory_dir}.",
            "Run `cca setup --no-openclaw-dreaming`, or set ADAPTER_DREAM_SCHEDULE=off.",
        )
    entry = lookup(openclaw.config(), provider.ENTRY)
    if not entry:
        report = fail if registered else warn
        yield report("provider", f"OpenClaw has no provider {provider.PROVIDER}.", _REGISTER)
        return
    if faults := provider.faults(entry, settings):
        yield fail("provider", f"Its {' and '.join(faults)} is not the server's.", _REGISTER)
    elif not provider.is_complete(entry):
        yield warn("provider", f"It lacks {provider.HEADER} or the compat flags.", _REGISTER)
    else:
        yield ok("provider", f"{provider.PROVIDER} at {entry['baseUrl']}")
    if openclaw.hides_groups():
        yield warn("groups", questions.GROUPS_WARNING, questions.GROUPS_REMEDY)
    if settings.native_tools != "none" and openclaw.limits_commands:
        detail = "Claude Code's own tools bypass the command approvals that OpenClaw has."
        yield warn("approvals", detail, "Run `cca setup --native-tools none`.")


def check_plugin(settings: Settings) -> Iterator[Finding]:
    if known := Record().get(plugin.PART):
        remedy = "Run `cca setup --openclaw-plugin`."
        if missing := plugin.missing_settings(read_config(Path(known["file"])), settings):
            yield fail("plugin", f"OpenClaw's {' and '.join(missing)} has changed.", remedy)
        elif plugin.outdated_files():
            yield warn("plugin", "OpenClaw has another version's plugin.", remedy)
        else:
            yield ok("plugin", str(plugin.folder()))


def check_hooks(settings: Settings) -> Iterator[Finding]:
    if not hooks.is_installed():
        return
    spool = Spool()
    if missing := installation.install(link.remote()):
        remedy = "Run `cca hooks install`" + (", with --url." if link.remote() else ".")
        yield fail("hooks", f"Still to do: {missing[0].description}", remedy)
    elif problem := spool.problem():
        detail = f"{problem} Batches in the spool: {len(spool.waiting())}."
        yield warn("hooks", detail, "Mend that, and run `cca sweep`.")
    elif spool.refused():
        detail = f"The memory refused the .refused files in {spool.folder}."
        yield warn("hooks", detail, "Rename them to .json to try again, or delete them.")
    else:
        yield ok("hooks", f"connected to {link.current().url}")


def check_updates(settings: Settings) -> Iterator[Finding]:
    last = (history() or [{}])[-1]
    if last.get("outcome") in ("started", "failed"):
        remedy = f"Run `cca update --rollback --version {last['backup']}`."
        yield fail("updates", f"The update of {last['at']} did not finish.", remedy)
        return
    try:
        origin = source()
        release = origin.find()
    except SetupError as error:
        yield warn("updates", f"Cannot check. {error}", "Try `cca update --check` later.")
        return
    if not release:
        yield ok("updates", f"up to date at {short(origin.installed())}")
    elif (last.get("outcome"), last.get("to")) == ("rolled back", release.revision):
        detail = f"{short(release.revision)} is available, but failed here on {last['at'][:10]}."
        yield warn("updates", detail, "Wait for a newer one, or run `cca update` again.")
    else:
        yield warn("updates", f"{short(release.revision)} is available.", "Run `cca update`.")


def _size(count: int) -> str:
    return f"{count / 2**30:.1f} GiB" if count >= 2**30 else f"{count / 2**20:.1f} MiB"


CHECKS: tuple[Check, ...] = (
    check_settings,
    check_claude,
    check_service,
    check_port,
    check_data,
    check_disk,
    check_openclaw,
    check_plugin,
    check_hooks,
    check_updates,
)
