import shutil
import socket
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from adapter.core.settings import Settings
from adapter.install.checks.data import memory_findings
from memory.records import Status
from tests.support.postgres import PASSWORD
from tests.support.server import wait_for


@pytest.fixture(autouse=True)
def _no_remote(home):
    """The update check must not reach this checkout's own remote."""
    home.env["GIT_ALLOW_PROTOCOL"] = "none"


@pytest.fixture
def migrated(home, empty_database):
    home.data.mkdir(parents=True, mode=0o700)
    return shutil.copy(empty_database, home.data / "adapter.db")


def statuses(checks, *names):
    return [checks[name]["status"] for name in names]


def test_a_working_server_passes_and_its_failing_extraction_is_shown(home, model):
    home.write_env(f"ADAPTER_PORT={home.port}\nADAPTER_API_KEY=k\nADAPTER_EXTRACT_DELAY_SECONDS=0")
    home.serve()
    home.ask("Remember that my boat is called Petrel and lies in Bergen.")
    wait_for(lambda: model.background_calls)
    checks = wait_for(lambda: (found := home.doctor(0))["last-error"]["status"] != "ok" and found)
    names = ("settings", "claude", "sign-in", "port", "database", "memory", "index", "queue")
    assert set(statuses(checks, *names)) == {"ok"}
    assert "Nothing scripted" in checks["last-error"]["detail"]
    assert checks["queue"]["detail"].startswith("1 waiting")

    home.write_env(f"ADAPTER_PORT={home.port}\nADAPTER_API_KEY=changed\n\nADAPTER_PROT=1\n")
    output = home.cca("doctor", status=1)
    assert "older settings" in output
    assert "ADAPTER_PROT is not a setting. The nearest is ADAPTER_PORT." in output


def test_each_fault_is_named_with_a_remedy(home):
    del home.env["ANTHROPIC_API_KEY"]
    home.write_env(f"ADAPTER_PORT={home.port}\n")
    home.env_file.chmod(0o644)
    home.data.mkdir(parents=True)
    (home.data / "adapter.db").write_bytes(b"not a database" * 100)
    (home.data / "memory").write_text("not a folder")
    with socket.create_server(("127.0.0.1", home.port)):
        checks = home.doctor(1)
    assert set(statuses(checks, "settings", "sign-in", "port", "database", "memory")) == {"fail"}
    assert "already in use" in checks["port"]["detail"]


def test_a_database_from_a_newer_version_is_refused(home, migrated):
    home.write_env(f"ADAPTER_PORT={home.port}\n")
    with closing(sqlite3.connect(migrated)) as database, database:
        database.execute("UPDATE alembic_version SET version_num = 'future'")
    assert "newer version" in home.doctor(1)["database"]["detail"]


def test_a_locked_database_is_named_and_no_backup_advised(home, migrated):
    home.write_env(f"ADAPTER_PORT={home.port}\n")
    with closing(sqlite3.connect(migrated)) as database:
        database.execute("BEGIN EXCLUSIVE")
        check = home.doctor(1)["database"]
    assert "locked by another program" in check["detail"]
    assert "backup" not in check["remedy"]


@pytest.mark.postgres
def test_postgres_and_the_memorys_server_are_checked(home, database_url):
    home.write_env(
        f"ADAPTER_PORT={home.port}\nADAPTER_DATABASE_URL={database_url}\nADAPTER_API_KEY=k\n"
        f"ADAPTER_MEMORY_NODE_URL={home.url}\n"
    )
    checks = home.doctor(1)
    assert statuses(checks, "database", "memory") == ["ok", "fail"]
    assert checks["database"]["detail"].startswith(database_url.replace(PASSWORD, "***"))
    assert home.url in checks["memory"]["detail"]
    home.env["ADAPTER_DATABASE_URL"] = f"{database_url}_gone"
    check = home.doctor(1)["database"]
    assert "does not exist" in check["detail"]
    assert "ADAPTER_DATABASE_URL" in check["remedy"]
    assert PASSWORD not in str([checks, check])
    assert not (home.data / "adapter.db").exists()


def test_a_wrong_setting_is_a_finding(home):
    home.write_env("ADAPTER_PORT=eighty\n")
    assert "ADAPTER_PORT" in home.doctor(1)["settings"]["detail"]


@pytest.mark.parametrize(
    ("hours", "calls", "status", "remedy"),
    [
        (0, 0, "ok", ""),
        (2, 0, "warn", "server"),
        (30, 0, "fail", "server"),
        (30, 9, "warn", "DAILY"),
        (0, 9, "warn", "DAILY"),
    ],
)
def test_a_backlog_is_judged_by_its_age_and_cause(here, hours, calls, status, remedy):
    oldest = datetime.now(UTC) - timedelta(hours=hours)
    found = memory_findings(Status(3, oldest, None, calls, 9, 0, "hybrid", ""), Settings())
    [queue] = [finding for finding in found if finding.name == "queue"]
    assert queue.status == status
    assert remedy in (queue.remedy or "")


def test_a_check_that_breaks_does_not_stop_the_others(home):
    home.write_env(f"ADAPTER_PORT={home.port}\n")
    home.data.mkdir(parents=True)
    (home.data / "setup.json").write_text('{"plugin": {"edited": "by hand"}}')
    assert statuses(home.doctor(1), "plugin", "claude") == ["fail", "ok"]


def test_the_mirror_is_reported_once_it_is_set_up(home, migrated):
    settings = f"ADAPTER_PORT={home.port}\nADAPTER_MIRROR_REPO=me/memory\n"
    settings += f"ADAPTER_MIRROR_URL={home.url}/api/v1\n"
    home.write_env(settings)
    mirror = home.doctor(1)["mirror"]
    assert (mirror["status"], "ADAPTER_MIRROR_TOKEN" in mirror["detail"]) == ("warn", True)
    home.write_env(f"{settings}ADAPTER_MIRROR_TOKEN=a-long-secret\n")
    mirror = home.doctor(1)["mirror"]
    assert (mirror["status"], mirror["detail"]) == ("ok", "me/memory, 0 mirrored, 0 waiting")
