"""Whether a match is good enough to be put before the model unasked."""

import numpy as np

from memory.search.catalog import Mask
from memory.search.ranking import Candidates
from memory.search.terms import content_words

_SMALL_TALK = frozenset(
    """
    afternoon agreed ahead alright amazing appreciate awesome bye cheers continue cool day done
    evening everything excellent fine get go going good goodbye got great haha hello help hey hi hmm
    know later let lol look looks lot love makes morning much never mind new next nice night nope
    now oh ok okay one perfect please proceed ready really right see sense sorry sounds still stop
    sure talk tell thank thanks think thx time today tomorrow try wait want well work works wow yeah
    yep yes
    """.split()  # noqa: SIM905
)


def is_small_talk(prompt: str) -> bool:
    return len(prompt) < 200 and _SMALL_TALK.issuperset(content_words(prompt))


def relevant(candidates: Candidates) -> Mask:
    share, matched, similarity = candidates.share, candidates.matched, candidates.similarity
    by_words = (share >= 0.4) | ((matched >= 2) & (share >= 0.25)) | (matched >= 4)
    by_both = similarity + 0.5 * share >= 0.55
    return np.where(np.isnan(similarity), by_words, by_both)
