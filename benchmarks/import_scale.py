"""Memory and time of `cca import --no-extract`: python -m benchmarks.import_scale [MB ...]"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from itertools import accumulate
from pathlib import Path
from uuid import UUID

_SIZES_MB = (100, 1000)
_MOST_MEMORY_MB = 300
_MOST_SLOWDOWN = 1.3


def write_export(file: Path, megabytes: int) -> int:
    """Seeded chats in ChatGPT's shape, with words as unevenly spread as a language's."""
    chance = random.Random(7)
    letters = "etaoinshrdlucmfwyp"
    words = ["".join(chance.choices(letters, k=chance.randint(2, 9))) for _ in range(50_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    sentences = [
        " ".join(chance.choices(words, cum_weights=weights, k=15)) + "." for _ in range(100_000)
    ]
    count = 0
    with file.open("w") as output:
        while output.tell() < megabytes * 10**6:
            started = 1_680_000_000 + chance.randrange(3 * 365 * 86_400)
            mapping: dict[str, object] = {}
            parent = None
            for turn in range(2 * chance.randint(1, 15)):
                node = str(UUID(int=chance.getrandbits(128)))
                text = " ".join(chance.choices(sentences, k=chance.randint(1, (4, 40)[turn % 2])))
                message = {
                    "id": node,
                    "author": {"role": ("user", "assistant")[turn % 2], "metadata": {}},
                    "create_time": started + 30.5 * turn,
                    "content": {"content_type": "text", "parts": [text]},
                    "status": "finished_successfully",
                    "metadata": {"request_id": node, "model_slug": "gpt-4o", "citations": []},
                    "recipient": "all",
                }
                mapping[node] = {"id": node, "message": message, "parent": parent}
                parent = node
            chat = {
                "id": parent,
                "create_time": started,
                "mapping": mapping,
                "current_node": parent,
            }
            output.write(("," if count else "[") + json.dumps(chat))
            count += 1
        output.write("]")
    return count


def measure(megabytes: int) -> tuple[float, float]:
    """CPU seconds for each megabyte, and the peak of resident memory in megabytes."""
    with tempfile.TemporaryDirectory() as home:
        export = Path(home, "conversations.json")
        count = write_export(export, megabytes)
        command = [sys.executable, "-m", "adapter.cli", "import", "--input", str(export)]
        command += ["--no-extract", "--yes", "--workspace", f"{home}/workspace"]
        env = {"HOME": home, "PATH": os.defpath, "ADAPTER_EMBEDDING_MODEL": "none"}
        began = time.monotonic()
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
            report = process.stdout.read() if process.stdout else ""
            _, status, usage = os.wait4(process.pid, 0)
        elapsed = time.monotonic() - began
    if status or f"{count} imported" not in report:
        sys.exit(f"The import failed:\n{report}")
    cpu = usage.ru_utime + usage.ru_stime
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 10**6
    print(
        f"{megabytes} MB, {count} conversations: {cpu:.0f} s of CPU, {elapsed:.0f} s elapsed, "
        f"peak {peak:.0f} MB",
        flush=True,
    )
    return cpu / megabytes, peak


def main() -> None:
    results = [measure(size) for size in sorted(map(int, sys.argv[1:])) or _SIZES_MB]
    slowdown, peak = results[-1][0] / results[0][0], results[-1][1]
    print(f"CPU for each MB, largest over smallest: {slowdown:.2f} (target {_MOST_SLOWDOWN})")
    print(f"Peak memory: {peak:.0f} MB (target {_MOST_MEMORY_MB})")
    sys.exit(slowdown > _MOST_SLOWDOWN or peak > _MOST_MEMORY_MB)


if __name__ == "__main__":
    main()
