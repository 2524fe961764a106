"""Scores items against a query, as a weighted sum of signals."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memory.search.catalog import KINDS, Catalog, Mask, Positions
from memory.search.dates import ASKS_WHEN, named_periods
from memory.search.terms import identifiers, worth

Scores = NDArray[np.float64]

# Each signal's weight for a message, and for an item that stands alone.
# `python -m benchmarks.memory_fit` prints this table.
WEIGHTS: dict[str, tuple[float, float]] = {
    "words": (0.86, 1.42),
    "phrases": (0.43, 0.60),
    "meaning": (2.88, 5.33),
    "conversation_words": (1.30, 1.92),
    "conversation_meaning": (1.98, 4.90),
    "typical": (-0.37, -8.73),
    "date_named": (5.98, 5.75),
    "person_named": (2.15, 2.00),
    "answers_when": (1.72, 0.87),
    "length": (0.13, 0.71),
    "specific": (0.70, 0.05),
    "stands_alone": (0.69, 1.37),
    "window_words": (1.87, 1.87),
    "exchange_words": (0.65, 0.65),
    "brings_up": (0.85, 0.85),
    "question_words": (0.58, 0.58),
    "question_meaning": (2.07, 2.07),
    "window_meaning": (2.94, 2.94),
    "meaning_two_before": (0.70, 0.70),
    "meaning_after": (0.39, 0.39),
    "words_two_before": (0.40, 0.40),
    "asks": (-0.15, -0.15),
    "ends_asking": (-0.42, -0.42),
    "personal": (0.26, 0.26),
    "follows_question": (-0.14, -0.14),
    "opens_conversation": (0.48, 0.48),
}

# Set by reasoning, as LoCoMo has no identifiers: enough to outweigh any lookalike's meaning.
_IDENTIFIER_WEIGHT = 6.0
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
    phrases: list[Positions]
    """The items that hold each pair of neighbouring words."""
    about_named: Mask
    """The messages of the first speaker whom the query names, and other items about them."""
    similarity: Scores | None


@dataclass(frozen=True)
class Candidates:
    positions: Positions
    signals: dict[str, Scores]
    identified: Scores
    """Up to 1 for holding the rarest code, path or number in the query."""
    matched: Scores
    """How many of the query's words each holds."""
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
    rarities = {term: rarity(len(held), among) for term, held in evidence.postings.items()}
    total = sum(rarities.values())
    weights = {term: value / total for term, value in rarities.items()}
    share, matched = np.zeros((2, catalog.size))
    for term, held in evidence.postings.items():
        share[held] += weights[term]
        matched[held] += worth(term)
    identified = np.zeros(catalog.size)
    for term in identifiers(evidence.query) & evidence.postings.keys():
        held = evidence.postings[term]
        identified[held] = np.maximum(identified[held], (rarities[term] / rarity(1, among)) ** 2)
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
    rough = (words + identified + 2 * meaning + 0.5 * dated + 0.3 * evidence.about_named)[eligible]
    if len(eligible) > _SEEDS:
        eligible = eligible[np.argpartition(-rough, _SEEDS)[:_SEEDS]]
    around = np.unique(np.concatenate(list(_neighbours(catalog, eligible).values())))
    at = around[visible[around]]

    conversation = catalog["conversation"][at]
    whole_words, whole_meaning = _conversations(catalog, evidence, meaning)
    signals = {
        "words": words[at],
        "phrases": sum(np.isin(at, held) for held in evidence.phrases)
        / np.full(len(at), max(len(evidence.phrases), 1)),
        "meaning": meaning[at],
        "conversation_words": np.where(conversation, whole_words[conversation], words[at]),
        "conversation_meaning": np.where(conversation, whole_meaning[conversation], meaning[at]),
        "typical": catalog.typicality(at),
        "date_named": dated[at],
        "person_named": evidence.about_named[at],
        "answers_when": catalog["tells_when"][at] & bool(ASKS_WHEN.search(evidence.query)),
        "length": np.log(np.clip(catalog["length"][at], 20, 400) / _TYPICAL_CHARS),
        "specific": catalog["specific"][at],
        "stands_alone": catalog["kind"][at] != KINDS["message"],
    }
    context = _context(catalog, at, evidence, weights, words, meaning)
    signals |= {name: values * ~signals["stands_alone"] for name, values in context.items()}
    floats = {name: np.asarray(values, np.float64) for name, values in signals.items()}
    return Candidates(at, floats, identified[at], matched[at], share[at], similarity[at])


def _context(
    catalog: Catalog,
    at: Positions,
    evidence: Evidence,
    weights: dict[str, float],
    words: Scores,
    meaning: Scores,
) -> dict[str, NDArray[Any]]:
    """The signals from the messages around each one. An answer seldom repeats its question."""
    near = _neighbours(catalog, at)
    window = np.stack(list(near.values()))
    in_window, in_exchange, brought_up = np.zeros((3, len(at)))
    holds = np.zeros(catalog.size, np.bool_)
    for term, held in evidence.postings.items():
        holds[held] = True
        two_before, before, here, _, _ = around = holds[window]
        in_window += weights[term] * around.any(axis=0)
        in_exchange += weights[term] * (here | before)
        brought_up += weights[term] * (here & ~before & ~two_before)
        holds[held] = False
    after_question = catalog["asks"][near[-1]]
    # Where a neighbour is missing, the message stands in for it.
    beside = meaning[np.where(window, window, at)]
    return {
        "window_words": in_window / (in_window.max(initial=0) or 1.0),
        "exchange_words": in_exchange,
        "brings_up": brought_up,
        "question_words": words[near[-1]] * after_question,
        "question_meaning": meaning[near[-1]] * after_question,
        "window_meaning": beside.max(axis=0),
        "meaning_two_before": beside[0],
        "meaning_after": beside[3],
        "words_two_before": words[near[-2]],
        "asks": catalog["asks"][at],
        "ends_asking": catalog["ends_asking"][at],
        "personal": catalog["personal"][at],
        "follows_question": after_question,
        "opens_conversation": near[-2] == 0,
    }


def score(catalog: Catalog, candidates: Candidates) -> Scores:
    is_message = catalog["kind"][candidates.positions] == KINDS["message"]
    total = _IDENTIFIER_WEIGHT * candidates.identified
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
