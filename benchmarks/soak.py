"""Many chats at once, with edits and hang-ups, while processes are killed and the model fails.

python -m benchmarks.soak [--chats 32] [--turns 2000]
"""

import argparse
import json
import random
import re
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
import psutil

from tests.support.chat import Chat, chunks, result, tool, user
from tests.support.model import Call, Failure, Reply, ScriptedModel, ToolUse, structured
from tests.support.server import Server, is_gone, wait_for

_ATTEMPTS = 60
_FAILOVER_STATUSES = (429, 502, 503)
_KILL_PROCESS_EVERY_SECONDS = 2
_KILL_SERVER_AT = (0.2, 0.4)


class Soak:
    def __init__(self, home: Path) -> None:
        self.model = ScriptedModel()
        self.model.respond = self._respond
        self.model.background = lambda _: structured({"facts": []})
        self.server = Server(home, self.model, max_processes=32, recall_items=0)
        self.faults: list[str] = []
        self.counts: Counter[str] = Counter()
        self.completed: list[str] = []
        self.seen: set[psutil.Process] = set()
        self.sizes: list[tuple[int, int, int]] = []
        self._luck = random.Random(0)

    def _respond(self, call: Call) -> Any:
        self.model.calls.clear()
        if len(set(re.findall(r"chat\d+", call.text))) != 1:
            self.faults.append("the model saw text of another chat")
        asked = next(text for role, text in reversed(call.said) if role == "user")
        luck = self._luck.random()
        if luck < 0.04:
            return Failure(*self._luck.choice([(429, "rate_limit_error"), (500, "api_error")]))
        if luck < 0.15:
            return Reply(ToolUse("mcp__client__look", {"about": asked}))
        if luck < 0.25:
            return Reply(ToolUse("Bash", {"command": f"echo {asked}"}))
        return f"re:{asked}"

    def talk(self, number: int, turns: int) -> None:
        luck, chat = random.Random(number), Chat(self.server, tools=[tool("look")])
        for turn in range(turns):
            text = f"chat{number}-turn{turn}."
            if luck.random() < 0.05:
                self.counts["hang-ups"] += 1
                with suppress(httpx.HTTPError), chat.stream(user(f"{text}dropped")) as response:
                    next(chunks(response), None)
            if turn and luck.random() < 0.05:
                self.counts["edits"] += 1
                asked = [at for at, said in enumerate(chat.messages) if said["role"] == "user"]
                del chat.messages[asked[-1] :]
            answer = self._send(chat, user(text))
            while calls := answer.get("tool_calls"):
                self.counts["client tool calls"] += 1
                answer = self._send(chat, result(calls[0]["id"], text))
            if set(answer["content"].split()) != {f"re:{text}"}:
                self.faults.append(f"{text} was answered with {answer['content']!r}")
            self.completed.append(text)

    def _send(self, chat: Chat, message: dict[str, Any]) -> Any:
        for _ in range(_ATTEMPTS):
            try:
                response = chat.attempt(message)
            except httpx.TransportError:
                time.sleep(1)
                continue
            if response.is_success:
                chat.messages += [message, response.json()["choices"][0]["message"]]
                return chat.messages[-1]
            self.counts[f"status {response.status_code}"] += 1
            if response.status_code not in _FAILOVER_STATUSES:
                self.faults.append(response.text)
        raise RuntimeError(f"No answer in {_ATTEMPTS} attempts")

    def sabotage(self, total: int, done: threading.Event) -> None:
        """The server is left alone for the second half, so that a leak has time to show."""
        restarts = [share * total for share in _KILL_SERVER_AT]
        while not done.wait(_KILL_PROCESS_EVERY_SECONDS):
            running = self.server.claude_processes
            self.seen.update(running)
            if restarts and len(self.completed) >= restarts[0]:
                del restarts[0]
                self.counts["server kills"] += 1
                self.server.restart()
            elif running:
                self.counts["process kills"] += 1
                with suppress(psutil.Error):
                    self._luck.choice(running).kill()
            server = self._process()
            self.sizes.append((len(self.completed), server.memory_info().rss, server.num_fds()))

    def _process(self) -> psutil.Process:
        assert self.server.process
        return psutil.Process(self.server.process.pid)

    def check_archive(self) -> None:
        def archived() -> Counter[str]:
            files = self.server.memory_dir.rglob("*.jsonl")
            lines = (json.loads(line) for file in files for line in file.read_bytes().splitlines())
            return Counter(line.get("content") for line in lines)

        with suppress(AssertionError):
            wait_for(lambda: archived().keys() >= set(self.completed))
        held = archived()
        for text in self.completed:
            if (held[text], held[f"re:{text}"]) != (1, 1):
                self.faults.append(f"{text} is archived {held[text]} + {held[f're:{text}']} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chats", type=int, default=32)
    parser.add_argument("--turns", type=int, default=2000)
    options = parser.parse_args()
    each = -(-options.turns // options.chats)
    with tempfile.TemporaryDirectory() as home, ThreadPoolExecutor(options.chats + 1) as threads:
        soak, done = Soak(Path(home)), threading.Event()
        soak.server.start()
        try:
            saboteur = threads.submit(soak.sabotage, each * options.chats, done)
            list(threads.map(lambda number: soak.talk(number, each), range(options.chats)))
            done.set()
            saboteur.result()
            soak.check_archive()
        finally:
            done.set()
            soak.server.close()
        soak.faults += [f"process {one.pid} is left" for one in soak.seen if not is_gone(one)]
        soak.faults += re.findall(r"Traceback.*\n(?: .*\n)+.*", soak.server.log)
        soak.counts.update(soak.server.routes)
    print(
        f"{len(soak.completed)} turns:",
        ", ".join(f"{n} {k}" for k, n in sorted(soak.counts.items())),
    )
    for share in (0.6, 0.8, 1):
        turn, memory, files = min(soak.sizes, key=lambda s: abs(s[0] - share * options.turns))
        print(f"At turn {turn}: {memory >> 20} MB, {files} open files")
    print(*soak.faults, f"{len(soak.faults)} faults", sep="\n")
    sys.exit(bool(soak.faults))


if __name__ == "__main__":
    main()
