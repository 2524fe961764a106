"""The one table of model calls, in which the memory keeps its cap and the server its costs."""

import sys
from collections.abc import Mapping
from datetime import date
from functools import cache
from importlib import import_module

import sqlalchemy as sa

from memory.tables import TABLES

_ACCOUNT = ("conversation", "purpose", "key", "profile", "agent")
# `capped` counts the calls that were let through a daily cap, the failed ones too.
_COUNTS = ("calls", "input", "cached", "written", "output", "turns", "capped")

SPENDING = sa.Table(
    "spending",
    TABLES,
    sa.Column("day", sa.Date, primary_key=True),
    *(sa.Column(name, sa.String, primary_key=True, default="") for name in _ACCOUNT),
    *(sa.Column(name, sa.BigInteger, nullable=False, default=0) for name in _COUNTS),
    sa.Column("dollars", sa.Double, nullable=False, default=0),
)


def add_spending(
    db: sa.Connection,
    day: date,
    account: Mapping[str, str],
    amounts: Mapping[str, float],
    cap: int = sys.maxsize,
) -> bool:
    """Makes the row if need be. False, and nothing is added, if its `capped` has reached `cap`.

    Add to several rows in sorted order, or two writers can deadlock.
    """
    values = {"day": day, "cap": cap, **account, **amounts}
    return db.execute(_upsert(db.dialect.name), values).rowcount == 1


@cache
def _upsert(dialect: str) -> sa.Executable:
    insert = import_module(f"sqlalchemy.dialects.{dialect}").insert(SPENDING)
    upsert: sa.Insert = insert.on_conflict_do_update(
        index_elements=["day", *_ACCOUNT],
        set_={name: SPENDING.c[name] + insert.excluded[name] for name in (*_COUNTS, "dollars")},
        where=SPENDING.c.capped < sa.bindparam("cap"),
    )
    return upsert.execution_options(preserve_rowcount=True)


def whole_sum(column: sa.ColumnElement[int]) -> sa.ColumnElement[int]:
    """PostgreSQL's own sum of whole numbers is a Decimal, and that of no rows is NULL."""
    return sa.cast(sa.func.coalesce(sa.func.sum(column), 0), sa.BigInteger)
