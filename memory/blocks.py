"""A marked block of ours inside a Markdown file that others write to as well."""

import re
from collections.abc import Callable, Iterable

from memory.errors import InvalidInput
from memory.folder import Folder

# OpenClaw cuts USER.md at this size, and its dreaming adds to MEMORY.md only below this one.
SIZE_CAPS = {"memory.md": 10_000, "user.md": 4_000}


def edit(folder: Folder, path: str, change: Callable[[str], str]) -> bool:
    """`Folder.rewrite`, for a file that may not exist yet."""
    if not folder.stamp(path):
        if not change(""):
            return False
        folder.append(path, "")
    return folder.rewrite(path, change)


def write_block(
    folder: Folder, path: str, name: str, lines: Iterable[str], *, chars: int, backup: str = ".bak"
) -> int:
    """Fill the block `name` with those of `lines` that fit, and return how many did.

    The block takes at most `chars`, and never takes the file over OpenClaw's cap. A file that
    changes is first copied to its name plus `backup`. The caller holds the memory's lock.
    """
    path = next((found for found in folder.walk() if found.lower() == path.lower()), path)
    start, end = f"<!-- {name}:start -->", f"<!-- {name}:end -->"
    wanted = list(lines)
    kept: list[str] = []

    def change(text: str) -> str:
        newline = "\r\n" if "\r\n" in text else "\n"
        marked = re.search(f"{re.escape(start)}.*?{re.escape(end)}", text, re.DOTALL)
        if text.count(start) != bool(marked) or text.count(end) != bool(marked):
            raise InvalidInput(f"{path} must hold {start} and then {end} once each. Mend it.")
        if marked:
            before, after = text[: marked.start()], text[marked.end() :]
        else:
            gap = newline * (1 if text.endswith("\n") else 2) if text else ""
            before, after = text + gap, newline
        frame = _length(before + start + newline + end + after)
        room = min(chars, SIZE_CAPS.get(path.lower(), frame + chars) - frame)
        kept.clear()
        for line in wanted:
            if _length(line + newline) <= room:
                room -= _length(line + newline)
                kept.append(line)
        if not kept and not marked:
            return text
        changed = before + newline.join([start, *kept, end]) + after
        if text and changed != text:
            edit(folder, path + backup, lambda _: text)
        return changed

    edit(folder, path, change)
    return len(kept)


def _length(text: str) -> int:
    """As JavaScript counts."""
    return len(text.encode("utf-16-le", errors="replace")) // 2
