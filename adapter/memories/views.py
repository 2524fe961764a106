"""Items as JSON, the same in routes, commands and tools."""

from collections.abc import Sequence
from typing import Any

from memory import Hit, Item


def hits_view(hits: Sequence[Hit], notice: str | None) -> dict[str, Any]:
    data = [_essentials(hit.item) | {"score": hit.score} for hit in hits]
    if notice:
        return {"data": data, "mode": "keywords", "notice": notice}
    return {"data": data, "mode": "hybrid"}


def item_view(item: Item) -> dict[str, Any]:
    return _essentials(item) | {
        "status": "stale" if item.stale else "active",
        "category": item.category,
        "topics": list(item.topics),
        "project": item.project,
        "conversation_id": item.conversation_id,
        "replaces": list(item.replaces),
        "replaced_by": item.replaced_by,
        "path": item.path,
    }


def saved_view(fact: Item, is_new: bool) -> dict[str, Any]:
    return item_view(fact) | {"created": is_new}


def _essentials(item: Item) -> dict[str, Any]:
    return {
        "id": item.id,
        "kind": item.kind,
        "text": item.text,
        "source": item.source,
        "date": item.date,
    }
