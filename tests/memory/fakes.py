"""Stand-ins for the two models, and small helpers."""

import asyncio
import json
import time
import zlib
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from memory import LOCAL_OWNER, Conversation, Memory, Message, ModelFailure

MONDAY = datetime(2026, 3, 2, 12, tzinfo=UTC)
HANG = object()


class FakeModel:
    """Gives queued answers, which may be exceptions or functions of the prompt."""

    def __init__(self):
        self.answers = []
        self.summaries = []
        self.prompts = []
        self.cancelled = False

    def will_find(self, text, *, replacing=None, **fields):
        def answer(prompt):
            known = [f["id"] for f in prompt["known_facts"] if replacing and replacing in f["text"]]
            return {"facts": [{"text": text, "category": "technical", "replaces": known} | fields]}

        self.answers.append(answer)

    async def ask(self, *, system, prompt, schema):
        if "summary" in schema["properties"]:
            answer = self.summaries.pop(0) if self.summaries else {"summary": "They talked."}
        else:
            self.prompts.append(json.loads(prompt))
            answer = self.answers.pop(0) if self.answers else {"facts": []}
        if answer is HANG:
            try:
                await asyncio.Event().wait()
            finally:
                self.cancelled = True
        if isinstance(answer, Exception):
            raise answer
        return answer(json.loads(prompt)) if callable(answer) else answer


class FakeEmbedder:
    """A bag of words in which "car" and "automobile" are one. `floor` lifts every cosine."""

    def __init__(self, name="fake", width=512, floor=0.0):
        self.name, self.width, self.floor = name, width, floor
        self.down = False
        self.texts = []

    def load(self, *, download):
        pass

    def embed(self, texts):
        if self.down:
            raise ModelFailure("the embedder is down")
        self.texts += texts
        vectors = np.full((len(texts), self.width), 1e-6, np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            for word in text.lower().replace("automobile", "car").strip(".?").split():
                vector[1 + zlib.crc32(word.encode()) % (self.width - 1)] += word != "the"
            vector *= (1 - self.floor) ** 0.5 / np.linalg.norm(vector)
            vector[0] = self.floor**0.5
        return vectors


def chat(conversation_id, *texts, at=None, owner=LOCAL_OWNER):
    """The user and the assistant take turns."""
    messages = [Message(("user", "assistant")[n % 2], text) for n, text in enumerate(texts)]
    return Conversation(conversation_id, "test", at or datetime.now(UTC), messages, owner)


def save(memory: Memory, text, **options):
    return memory.save(text, **{"owner": LOCAL_OWNER, "source": "test"} | options)[0]


def found(memory: Memory, query, **options):
    return [hit.item.text for hit in memory.search(query, **{"owner": LOCAL_OWNER} | options)]


def facts(memory: Memory, query):
    return found(memory, query, kinds=["fact"])


def recall(memory: Memory, prompt, **options):
    return memory.recall(prompt, **{"owner": LOCAL_OWNER, "conversation_id": "other"} | options)


def write(folder: Path, path: str, content: str | bytes) -> Path:
    file = folder / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    return file


def files_holding(folder: Path, text: str) -> list[str]:
    """Databases and their logs included."""
    files = [file for file in folder.rglob("*") if file.is_file()]
    return [file.name for file in files if text.lower().encode() in file.read_bytes().lower()]


def eventually(check: Callable[[], object], seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return result
