"""Deep sleep: the facts that are recalled most, in a marked block of MEMORY.md."""

import re
from collections.abc import Iterable, Mapping, Sequence

from memory.blocks import SIZE_CAPS
from memory.dreaming.filing import lines_of
from memory.dreaming.usage import Use
from memory.markdown import read_markdown
from memory.records import LOCAL_OWNER, Item, digest
from memory.wording import fingerprint

START, END = "<!-- cca:dreaming:start -->", "<!-- cca:dreaming:end -->"
BLOCK_CHARS = 3000
# Leaves room for OpenClaw's own entries, since its cap counts everyone's text.
FILE_CHARS = SIZE_CAPS["memory.md"] - 2000
_HEADING = "## Often recalled"
_FRAME_CHARS = len(f"\r\n\r\n{START}\r\n{_HEADING}\r\n{END}\r\n")
_LONGEST_FACT = 400
_DAYS = _QUERIES = 3
_NEW_EACH_NIGHT = 10
_LINE = re.compile(r"(- .* <!-- id=(\S+)(?: at=\S+)?) sum=(\w{4}) -->")


def _line(fact: Item) -> str:
    """It has the fact's id, so it goes when the fact does. The sum shows an edit by anyone."""
    at = f" at={fact.at.date()}" if fact.at else ""
    text = fact.text.replace("<!--", "&lt;!--")
    start = f"- [{str(fact.category).upper()}] {text} <!-- id={fact.id}{at}"
    return f"{start} sum={digest(start)[:4]} -->"


class CoreFile:
    """MEMORY.md, parted into our own lines and everyone else's."""

    def __init__(self, text: str) -> None:
        self.members: list[str] = []
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._others: list[str] = []
        self._place: int | None = None
        inside = False
        for line in lines_of(text):
            bare = line.strip("\ufeff \t\r\n")
            ours = _LINE.fullmatch(bare) if inside else None
            if ours and ours[3] == digest(ours[1])[:4]:
                self.members.append(ours[2])
            elif bare in (START, END):
                inside = bare == START
                self._place = len(self._others) if self._place is None else self._place
            elif not (inside and bare == _HEADING):
                self._others.append(line)
        self._mark = "\ufeff" * (text.startswith("\ufeff") and self._place == 0)

    @property
    def rest(self) -> str:
        return "".join(self._others)

    def said(self, elsewhere: str) -> list[Item]:
        """What others have written here and `elsewhere`."""
        return read_markdown("MEMORY.md", f"{self.rest}\n\n{elsewhere}")

    def fitting(self, facts: Iterable[Item], elsewhere: str) -> list[Item]:
        """As many as the budget takes, less those that this file or `elsewhere` says already."""
        said = self.said(elsewhere)
        taken = {item.id for item in said} | {fingerprint(item.text) for item in said}
        room = min(BLOCK_CHARS, FILE_CHARS - len(self.rest)) - _FRAME_CHARS
        chosen = []
        for fact in facts:
            size, names = len(_line(fact)) + 2, {fact.id, fingerprint(fact.text)}
            if size <= room and taken.isdisjoint(names):
                chosen.append(fact)
                taken |= names
                room -= size
        return chosen

    def with_block(self, facts: Sequence[Item]) -> str:
        """Lines that someone put inside the block come to stand just after it."""
        place = len(self._others) if self._place is None else self._place
        before, after = "".join(self._others[:place]), "".join(self._others[place:])
        if not facts:
            return self._mark + before + after
        # In an order that use does not change, since every change costs the prompt cache.
        lines = map(_line, sorted(facts, key=lambda fact: (fact.date or "", fact.id)))
        block = self._newline.join([START, _HEADING, *lines, END, ""])
        if before and not before.endswith(("\n", "\r")):
            before += self._newline
        return self._mark + before + block + after


def deserving(
    uses: Mapping[str, set[Use]], facts: Iterable[Item], members: Sequence[str]
) -> list[Item]:
    """The most used first. A member stays for as long as it is recalled at all."""

    def spread(fact: Item) -> tuple[int, int]:
        return len({day for day, _ in uses[fact.id]}), len({query for _, query in uses[fact.id]})

    ranked, newcomers = [], 0
    for fact in sorted(facts, key=lambda f: (spread(f), f.id in members, f.id), reverse=True):
        days, queries = spread(fact)
        # MEMORY.md becomes part of the owner's system prompt, which teammates do not write.
        fit = fact.owner == LOCAL_OWNER and fact.category != "open question"
        if not fit or len(fact.text) > _LONGEST_FACT or not fact.path.startswith("memory/"):
            continue
        if fact.id in members:
            ranked.append(fact)
        elif days >= _DAYS and queries >= _QUERIES and newcomers < _NEW_EACH_NIGHT:
            ranked.append(fact)
            newcomers += 1
    return ranked
