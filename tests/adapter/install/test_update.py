import json
import signal
import sqlite3
import subprocess
import tomllib
from contextlib import closing

import pytest
from packaging.requirements import Requirement

from adapter.core.errors import SetupError
from adapter.core.settings import load_settings
from adapter.install import backups, update
from adapter.install.existing_database import has_database
from adapter.install.sources import Checkout, Files, GitUrl, Release
from adapter.install.trial import try_out
from tests.adapter.install.support import PROJECT, Remote, contents
from tests.support.postgres import PASSWORD, query
from tests.support.server import wait_for

NEW_TABLE = 'op.execute("CREATE TABLE added (id INTEGER)")'


@pytest.fixture
def remote(home, tmp_path):
    return Remote(home, tmp_path / "remote")


def clone(home, remote):
    home.run("git", "clone", remote.path, "my clone")
    return home.path / "my clone"


def use(home):
    """Leaves settings, a chat and a running server. An installation would be slower to start."""
    home.write_env(f"ADAPTER_PORT={home.port}\nADAPTER_API_KEY=key\n")
    home.serve()
    home.ask("My boat is called Petrel.")


def dump(home):
    with closing(sqlite3.connect(home.data / "adapter.db")) as database:
        return list(database.iterdump())


def outcomes(home):
    lines = (home.data / "updates.jsonl").read_text().splitlines()
    return [json.loads(line)["outcome"] for line in lines]


def test_a_broken_revision_is_rolled_back_with_all_data_intact(home, remote, model):
    use(home)
    checkout = clone(home, remote)
    home.install("--editable", checkout)
    # It passes the trial on empty data, and then destroys the real data and fails.
    remote.commit(
        remote.migration(
            "import os",
            "from adapter.core.locations import env_file",
            'if "ADAPTER_DB_PATH" in os.environ: return',
            'op.execute("DROP TABLE memory_jobs")',
            'op.execute("COMMIT")',
            'env_file().write_text("")',
            'raise RuntimeError("broken revision")',
        )
    )
    assert "Stop the server" in home.cca("update", status=1)
    home.close()
    before = dump(home), home.env_file.read_bytes(), contents(home.data / "memory")

    output = home.cca("update", status=1)
    assert "broken revision" in output
    assert f"Rolled back to {remote.first[:10]}" in output
    assert (dump(home), home.env_file.read_bytes(), contents(home.data / "memory")) == before
    assert Checkout(checkout).installed() == remote.first
    assert outcomes(home) == ["started", "rolled back"]
    assert "rolled back" in home.cca("update", "--list-backups")
    home.serve()
    home.ask("What is it called?")
    assert "Petrel" in model.calls[-1].text


def test_an_installation_from_a_git_url_updates_and_goes_back(home, remote):
    use(home)
    home.close()
    home.install(f"git+{remote.path.as_uri()}")
    before = dump(home)
    steps = (remote.path / "CHANGELOG.md").read_text() + "### Upgrade steps\n- **New.** Do this.\n"
    second = remote.commit(remote.migration(NEW_TABLE) | {"CHANGELOG.md": steps})
    assert "It would back up" in home.cca("update", "--dry-run")
    assert not (home.data / "backups").exists()

    output = home.cca("update")
    assert f"Updated to {second[:10]}" in output
    assert output.endswith("What this version changes:\n  - New. Do this.\n")
    assert any("added" in statement for statement in dump(home))
    assert "Up to date" in home.cca("update", "--check")

    remote.path.rename(remote.path.with_name("unreachable"))
    assert "code, settings and database" in home.cca("update", "--rollback")
    assert dump(home) == before
    home.run(home.python, "-m", "adapter.install.migrate")
    assert dump(home) == before
    assert "no backup of an earlier version" in home.cca("update", "--rollback", status=1)


@pytest.mark.postgres
def test_the_trial_leaves_postgres_alone(here, postgres):
    here.env["ADAPTER_DATABASE_URL"] = url = postgres.new_database()
    here.write_env(f"ADAPTER_DATABASE_URL={url}\n")
    try_out(load_settings())
    assert not has_database(load_settings())
    assert not query(url, "SELECT * FROM pg_tables WHERE schemaname = 'public'")
    here.env["ADAPTER_DATABASE_URL"] = url.replace(PASSWORD, "wrong")
    with pytest.raises(SetupError, match="password authentication failed"):
        has_database(load_settings())


@pytest.mark.postgres
def test_no_rollback_leads_to_code_or_data_that_does_not_fit(here, monkeypatch, database_url):
    monkeypatch.setattr(backups, "_CODE", {})
    here.data.mkdir(parents=True)
    (here.data / "adapter.db").write_text("from before the move")
    on_sqlite = backups.make(load_settings(), "1", "update")
    here.write_env(f"ADAPTER_DATABASE_URL={database_url}\n")
    settings = load_settings()
    shared = backups.make(settings, "2", "update")
    assert on_sqlite.database.exists() and not shared.database.exists()

    update._check_database_fits(shared, settings)
    with pytest.raises(SetupError, match="remove ADAPTER_DATABASE_URL first"):
        update._check_database_fits(on_sqlite, settings)
    query(database_url, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(SetupError, match="restore your own dump"):
        update._check_database_fits(shared, settings)


@pytest.mark.parametrize("url", ["", "postgresql://cca@localhost/cca"])
def test_the_dependencies_are_installed_and_the_driver_if_needed(here, monkeypatch, url):
    calls = []
    monkeypatch.setattr("adapter.install.extras.find_spec", lambda name: None)
    monkeypatch.setattr("adapter.install.sources._pip", lambda *words, **_: calls.append(words))
    here.write_env(f"ADAPTER_DATABASE_URL={url}\n")
    Files(here.path, "1").install(Release("2", "2.whl"))
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    needed = project["dependencies"] + project["optional-dependencies"]["postgres"] * bool(url)
    assert set(map(Requirement, calls[-1][2:])) == set(map(Requirement, needed))


def test_a_wheel_works_and_an_interrupted_update_is_rolled_back(home, remote):
    wheels = home.path / "wheels"

    def build():
        home.run(home.python, "-m", "pip", "wheel", "--no-deps", "-w", wheels, remote.path)

    build()
    home.install(*wheels.iterdir())
    home.cca("setup", "--yes", "--port", home.port, "--no-service")
    templates = "from adapter.core.locations import bundled; print(*bundled('deploy').iterdir())"
    assert "site-packages/adapter/deploy" in home.run(home.python, "-c", templates)
    home.serve()
    assert home.ask("Hello") == "answer 1"
    home.close()

    version = home.cca("--version")
    project = (remote.path / "pyproject.toml").read_text()
    reached = home.path / "reached"
    hang = f"import pathlib, time; pathlib.Path({str(reached)!r}).touch(); time.sleep(60)"
    newer = project.replace(f'version = "{version.split()[1]}"', 'version = "99.0"')
    remote.commit({"pyproject.toml": newer, "adapter/__init__.py": hang})
    build()
    command = [home.python.with_name("cca"), "update"]
    with subprocess.Popen(command, env=home.env, stderr=subprocess.PIPE, text=True) as updater:
        wait_for(lambda: reached.exists() or updater.poll() is not None, 120)
        updater.send_signal(signal.SIGTERM)
        assert "It was interrupted.\nRolled back" in updater.stderr.read()
    assert home.cca("--version") == version


def test_versions_are_found_by_tag_branch_and_commit(here, remote):
    origins = Checkout(clone(here, remote)), GitUrl(remote.path.as_uri(), remote.first, None)
    assert [origin.find() for origin in origins] == [None, None]
    tagged = remote.commit({})
    remote.git("tag", "v2.0")
    newest = remote.commit({})
    for origin in origins:
        names = (None, "2.0", "v2.0", "main", tagged[:8])
        found = [origin.find(name).revision for name in names]
        assert found == [newest, tagged, tagged, newest, tagged]
        for wrong in ("9.9", "--all"):
            with pytest.raises(SetupError, match="no tag, branch or commit"):
                origin.find(wrong)


def test_local_work_in_a_checkout_is_never_overwritten(here, remote):
    remote.path = clone(here, remote)
    (remote.path / "README.md").write_text("mine")
    with pytest.raises(SetupError, match="changed files"):
        Checkout(remote.path).check_movable()
    remote.commit({})
    with pytest.raises(SetupError, match="no remote has"):
        Checkout(remote.path).check_movable()


def test_ten_backups_are_kept(here, monkeypatch):
    (here.path / "packages").mkdir()
    monkeypatch.setattr(backups, "_CODE", {"purelib": here.path / "packages"})
    monkeypatch.setattr("sys.prefix", str(here.path / "venv"))
    here.write_env("ADAPTER_API_KEY=key\n")
    made = [backups.make(load_settings(), str(number), "update") for number in range(12)]
    killed = backups.make(load_settings(), "killed", "update")
    (killed.folder / "backup.json").unlink()
    (killed.folder.with_name("mine")).mkdir()
    backups.prune()
    assert backups.listed() == made[:1:-1]
    assert [backup.code.exists() for backup in made] == [False] * 2 + [True] * 10
    assert not (killed.folder.exists() or killed.code.exists())
    assert killed.folder.with_name("mine").exists()
    assert (made[-1].folder / "env").stat().st_mode & 0o777 == 0o600


def test_the_history_is_bounded_and_survives_a_line_that_was_cut_short(here):
    here.data.mkdir(parents=True)
    (here.data / "updates.jsonl").write_text('{"outcome": "updated"}\n' * 1500 + '{"outc')
    backup = backups.Backup(id="b", before="update", revision="1", db_path=here.path)
    update._note("started", backup, "2")
    assert outcomes(here) == ["updated"] * 999 + ["started"]
