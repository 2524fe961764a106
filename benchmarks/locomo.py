"""How often search finds the evidence for LoCoMo's questions, beside two common recipes.

    python -m benchmarks.locomo path/to/locomo10.json

Each conversation gets an empty memory, and no language model is called.
"""

import argparse
import sqlite3
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.memory_setup import (
    CachedEmbedder,
    Sample,
    Stored,
    read_locomo,
    recall_of,
    scratch_memory,
)
from memory import LOCAL_OWNER, Embedder, Memory
from memory.search.ranking import Scores
from memory.search.terms import content_words

DEPTHS = (5, 10)
Loader = Callable[[Sample, Memory], dict[str, Stored]]
Rankings = list[list[Stored]]

TESTS: dict[str, Loader] = {
    "Messages": Sample.store_messages,
    "Standalone facts": Sample.store_facts,
    "Facts with date and conversation": lambda sample, to: sample.store_facts(to, linked=True),
}


def ours(sample: Sample, load: Loader, embedder: Embedder | None) -> tuple[list[Stored], Rankings]:
    with scratch_memory(embedder) as memory:
        stored = load(sample, memory)
        hits = [memory.search(q.text, owner=LOCAL_OWNER, limit=10) for q in sample.questions]
    return list(stored.values()), [[stored[hit.item.id] for hit in found] for found in hits]


def bm25(texts: list[str], queries: list[str]) -> Scores:
    """SQLite's own, with Porter stemming and no stop words in the query."""
    scores = np.zeros((len(queries), len(texts)))
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE texts USING fts5(text, tokenize = porter)")
        db.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", enumerate(texts))
        for row, query in zip(scores, queries, strict=True):
            match = " OR ".join(f'"{word}"' for word in content_words(query)) or '""'
            for number, rank in db.execute("SELECT rowid, rank FROM texts(?)", [match]):
                row[number] = -rank
    return scores


def compare(sample: Sample, load: Loader, embedder: Embedder) -> dict[str, Rankings]:
    items, hybrid = ours(sample, load, embedder)
    texts, queries = [item.text for item in items], [q.text for q in sample.questions]
    keywords = bm25(texts, queries)
    keywords /= keywords.max(axis=1, keepdims=True).clip(1e-9)
    cosines = embedder.embed(queries) @ embedder.embed(texts).T

    def ranked(scores: Scores) -> Rankings:
        return [[items[place] for place in np.argsort(-row)[:10]] for row in scores]

    return {
        "Plain BM25": ranked(keywords),
        "0.7 vector + 0.3 BM25": ranked(0.7 * cosines + 0.3 * keywords),
        "This memory, keywords alone": ours(sample, load, None)[1],
        "This memory": hybrid,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path)
    samples, embedder = read_locomo(parser.parse_args().locomo), CachedEmbedder()
    questions = [question for sample in samples for question in sample.questions]
    print(f"{len(samples)} conversations, {len(questions)} questions. Recall@5 / @10, percent.\n")
    table: dict[str, list[str]] = defaultdict(list)
    for load in TESTS.values():
        results = [compare(sample, load, embedder) for sample in samples]
        for name in results[0]:
            pairs = list(
                zip(questions, (r for result in results for r in result[name]), strict=True)
            )
            means = [np.mean([recall_of(q, found[:k]) for q, found in pairs]) for k in DEPTHS]
            table[name].append(" / ".join(f"{100 * mean:.1f}" for mean in means))
    print(f"| Ranking | {' | '.join(TESTS)} |\n|{'---|' * (len(TESTS) + 1)}")
    for name, cells in table.items():
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
