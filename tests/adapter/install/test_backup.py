"""`cca backup` and `cca restore`."""

import io
import itertools
import shutil
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.support.chat import Chat, bash
from tests.support.project import stored_profiles
from tests.support.server import Server, wait_for

pytestmark = pytest.mark.slow


def found(server, query):
    hits = server.http.get("/v1/memory/search", params={"q": query, "limit": 50}).json()["data"]
    return [(hit["id"], hit["text"]) for hit in hits]


def test_a_backup_under_load_restores_to_the_same_answers_in_an_empty_home(model, tmp_path):
    file, stop = tmp_path / "backup.tar.gz", threading.Event()
    with closing(Server(tmp_path / "old", model, memory_daily_calls=0).start()) as old:
        (old.home / "shop").mkdir()
        old.cca("profiles", "add", "shop", "--folder", "~/shop")
        ids = [
            old.http.post("/v1/memory", json={"text": f"The till is {c}."}).json()["id"]
            for c in ("red", "blue")
        ]
        old.http.delete(f"/v1/memory/{ids[0]}").raise_for_status()
        chat = Chat(old, "You keep a shop.")
        model.queue(bash("echo $((6 * 7))-ONLY-IN-THE-TRANSCRIPT"), "Counted.")
        chat.say("Count the stock")
        # The run's episode is archived after its two messages.
        wait_for(lambda: len(found(old, "stock")) == 3)
        answers = {query: found(old, query) for query in ("till", "stock")}
        taken, last_port = [], []

        def correct():
            for number in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
                fact = {"text": f"Port {number}.", "replaces": last_port[-1:]}
                last_port.append(old.http.post("/v1/memory", json=fact).json()["id"])
                said = [{"id": f"{number}", "role": "user", "content": f"Load-{number}."}]
                old.http.post("/v1/memory/capture", json={"id": "load", "messages": said})
                taken.append(number)

        def talk():
            other = Chat(old, "You are busy.")
            while not stop.is_set():
                other.say("More")

        with ThreadPoolExecutor() as threads:
            load = [threads.submit(correct), threads.submit(talk)]
            try:
                before = len(wait_for(lambda: taken[3:] and list(taken)))
                saved = old.cca("backup", file)
                assert len(taken) > before
            finally:
                stop.set()
            assert [one.result() for one in load] == [None, None]
    assert (saved.returncode, file.stat().st_mode & 0o777) == (0, 0o600), saved.stderr
    shutil.rmtree(old.home)

    with closing(Server(tmp_path / "new", model, memory_daily_calls=0)) as new:
        restored = new.cca("restore", file)
        assert restored.returncode == 0, restored.stderr
        new.start()
        assert {query: found(new, query) for query in answers} == answers
        assert [text for _, text in answers["till"]] == ["The till is blue."]
        assert len(found(new, "port")) == 1
        archive = new.memory_dir / "sessions/local/load.jsonl"
        wait_for(lambda: archive.exists() and f"Load-{before - 1}." in archive.read_text())
        assert {archive.read_text().count(f"Load-{n}.") for n in range(before)} == {1}
        with stored_profiles(new) as profiles:
            assert profiles.get("shop").folder == new.home / "shop"
        chat.server = new
        chat.say("How many was that?")
        assert "42-ONLY-IN-THE-TRANSCRIPT" in str(model.calls[-1].body)
        assert new.routes == ["resumed"]
        assert "Another server is using" in new.cca("restore", file).stderr


def test_what_cannot_be_restored_whole_changes_nothing(model, tmp_path):
    old, new = (Server(tmp_path / name, model) for name in ("old", "new"))
    file, bad = tmp_path / "backup.tar.gz", tmp_path / "bad"
    assert "no memory and no SQLite" in old.cca("backup", file).stderr
    old.cca("memory", "save", "The till is red.")
    bad.write_text("My thesis")
    assert "exists and is no backup" in old.cca("backup", bad).stderr
    assert "outside the memory" in old.cca("backup", old.memory_dir / "a").stderr
    assert [old.cca("backup", file).returncode for _ in range(2)] == [0, 0]

    escaping = io.BytesIO()
    with tarfile.open(fileobj=escaping, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("../../escaped"))
    for content in (b"My thesis", file.read_bytes()[:-5], escaping.getvalue()):
        bad.write_bytes(content)
        assert "is no whole backup" in new.cca("restore", bad).stderr
    assert [
        path.name for path in new.home.rglob("*") if path.is_file() and path.suffix != ".lock"
    ] == []

    new.cca("memory", "save", "The till is blue.")
    assert "The memory is not empty" in new.cca("restore", file).stderr
    new.memory_dir.rename(new.home / "mine")
    assert "The database that was here is now" in new.cca("restore", file).stdout
    assert new.cca("restore", file).returncode == 0
    said = new.cca("memory", "search", "till").stdout
    assert ("red" in said, "blue" in said) == (True, False)
