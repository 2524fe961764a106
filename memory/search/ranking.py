"""Scores items against a query, as a weighted sum of signals."""

from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray

from memory.search.catalog import KINDS, Catalog, Mask, Positions
from memory.search.dates import ASKS_WHEN, named_periods

Scores = NDArray[np.float64]

# Each signal's weight for a message, and for an item that stands alone.
# `python benchmarks/memory_fit.py` prints this table.
WEIGHTS: dict[str, tuple[float, float]] = {
    "words": (3.0, 4.0),
    "meaning": (6.0, 8.0),
}

_SEEDS = 100
_LEAST_SIMILARITY = 0.2
_TYPICAL_CHARS = 150
# Rarity is judged as if the memory held at least this many items, or a new one has no rare words.
_LEAST_ITEMS = 200


@dataclass(frozen=True)
class Evidence:
    """What the index knows about one query."""

    query: str
    visible: Mask
    postings: dict[str, Positions]
    """The visible items that hold each term."""
    speakers: list[int]
    """The speakers that the query names."""
    similarity: Scores | None


@dataclass(frozen=True)
class Candidates:
    positions: Positions
    signals: dict[str, Scores]
    matched: NDArray[np.int64]
    """How many of the query's terms each holds."""
    share: Scores
    """Those terms' share of the query, by rarity."""
    similarity: Scores
    """NaN where there is no vector."""


def rarity(count: float, among: float) -> float:
    return float(np.log(1 + (among - count + 0.5) / (count + 0.5)))


def gather(catalog: Catalog, evidence: Evidence) -> Candidates:
    """The items that match best by themselves and the messages around them, with their signals."""
    visible = evidence.visible
    among = max(int(visible.sum()), _LEAST_ITEMS)
    weights = {term: rarity(len(held), among) for term, held in evidence.postings.items()}
    total = sum(weights.values()) or 1.0
    share, matched = np.zeros(catalog.size), np.zeros(catalog.size, np.int64)
    for term, held in evidence.postings.items():
        share[held] += weights[term] / total
        matched[held] += 1
    # BM25, with each term counted once.
    words = share / (0.8 + 0.2 * np.minimum(catalog["length"] / _TYPICAL_CHARS, 10))
    words /= words.max() or 1.0

    similarity = np.full(catalog.size, np.nan)
    if evidence.similarity is not None:
        similarity = np.where(catalog["embedded"], evidence.similarity, np.nan)
    # Until an item has a vector, its words stand in for its meaning.
    meaning = np.where(np.isnan(similarity), 0.15 + 0.35 * words, similarity) * visible

    dated = _in_named_period(catalog, evidence)
    eligible = np.flatnonzero(visible & ((share > 0) | (meaning > _LEAST_SIMILARITY) | (dated > 0)))
    rough = (words + 2 * meaning + 0.5 * dated)[eligible]
    if len(eligible) > _SEEDS:
        eligible = eligible[np.argpartition(-rough, _SEEDS)[:_SEEDS]]
    around = np.unique(np.concatenate(list(_neighbours(catalog, eligible).values())))
    at = around[visible[around]]

    near = _neighbours(catalog, at)
    after_question = catalog["asks"][near[-1]]
    window = np.stack(list(near.values()))
    window_share = np.zeros(len(at))
    holds = np.zeros(catalog.size, np.bool_)
    for term, held in evidence.postings.items():
        holds[held] = True
        window_share += holds[window].any(axis=0) * weights[term] / total
        holds[held] = False
    conversation_words, conversation_meaning = _conversations(catalog, evidence, meaning)
    conversation = catalog["conversation"][at]
    signals = {
        "words": words[at],
        "share": share[at],
        "meaning": meaning[at],
        "words_before": words[near[-1]],
        "words_of_question": words[near[-1]] * after_question,
        "words_after": words[near[1]],
        "words_two_before": words[near[-2]],
        "words_two_after": words[near[2]],
        "meaning_of_question": meaning[near[-1]] * after_question,
        "window_words": window_share / (window_share.max(initial=0) or 1.0),
        "window_meaning": meaning[window].max(axis=0),
        "conversation_words": np.where(conversation, conversation_words[conversation], words[at]),
        "conversation_meaning": np.where(
            conversation, conversation_meaning[conversation], meaning[at]
        ),
        "date_named": dated[at],
        "speaker_named": np.isin(catalog["speaker"][at], evidence.speakers),
        "tells_when": catalog["tells_when"][at],
        "answers_when": catalog["tells_when"][at] & bool(ASKS_WHEN.search(evidence.query)),
        "length": np.log(np.clip(catalog["length"][at], 20, 400) / _TYPICAL_CHARS),
        "asks": catalog["asks"][at],
        "follows_question": after_question,
        "opens_conversation": near[-2] == 0,
    }
    floats = {name: np.asarray(values, np.float64) for name, values in signals.items()}
    return Candidates(at, floats, matched[at], share[at], similarity[at])


def score(catalog: Catalog, candidates: Candidates) -> Scores:
    is_message = catalog["kind"][candidates.positions] == KINDS["message"]
    total = np.zeros(len(candidates.positions))
    for name, (for_message, alone) in WEIGHTS.items():
        total += candidates.signals[name] * np.where(is_message, for_message, alone)
    return total


def _neighbours(catalog: Catalog, at: Positions) -> dict[int, Positions]:
    previous, following = catalog["previous"], catalog["following"]
    before, after = previous[at], following[at]
    return {-2: previous[before], -1: before, 0: at, 1: after, 2: following[after]}


def _conversations(catalog: Catalog, evidence: Evidence, meaning: Scores) -> tuple[Scores, Scores]:
    """For each conversation, BM25 of it as a whole and the similarity of its closest item."""
    conversation, count = catalog["conversation"], len(catalog.conversations) + 1
    among = int(np.count_nonzero(np.bincount(conversation[evidence.visible])[1:]))
    words = np.zeros(count)
    for held in evidence.postings.values():
        hits = np.bincount(conversation[held], minlength=count)
        hits[0] = 0
        words += rarity(int(np.count_nonzero(hits)), among) * hits / (hits + 1.0)
    closest = np.zeros(count)
    np.maximum.at(closest, conversation, meaning)
    return words / (words.max() or 1.0), closest


def _in_named_period(catalog: Catalog, evidence: Evidence) -> Scores:
    """1 inside a period that the query names, fading over the days after: news comes late."""
    day = catalog["day"]
    closeness = np.zeros(catalog.size)
    known = day[evidence.visible & (day > 0)]
    if len(known):
        years = range(date.fromordinal(known.min()).year, date.fromordinal(known.max()).year + 1)
        for first, last in named_periods(evidence.query, years)[:60]:
            inside = np.flatnonzero((day >= first - 7) & (day <= last + 30))
            early, late = (first - day[inside]).clip(0), (day[inside] - last).clip(0)
            closeness[inside] = np.maximum(closeness[inside], np.exp(-early / 2 - late / 7))
    return closeness
