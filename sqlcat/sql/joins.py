"""Joins to rows that the query itself computes, in the form that each engine hashes."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlglot import exp

from sqlcat.sql.clauses import left_join, named, one_for_each, select, subquery, table
from sqlcat.sql.dialects import Dialect
from sqlcat.sql.lookups import same
from sqlcat.sql.trees import Node, all_of, cast, column, sql

_KEY = "join_key"


class Match(NamedTuple):
    """A row's value, and the column of the joined rows that must be the same."""

    ours: Node
    theirs: Node
    type: str


def join_alike(name: str, matches: Sequence[Match], where: Node | None, dialect: Dialect) -> Node:
    """Join the one row of a CTE, among those that meet `where`, that matches. NULL meets NULL."""
    if dialect.plans_by_statistics and all(x.type in ("text", "integer") for x in matches):
        ours, theirs = _array([x.ours for x in matches]), _array([x.theirs for x in matches])
        return join_on_key(name, ours, theirs, where)
    # Even where no key is NULL: given a bare column that the mapping is sorted by,
    # PostgreSQL may merge on it alone and compare every row with every label.
    conditions = [same(x.ours, x.theirs, x.type, dialect) for x in matches]
    return left_join(table(name), all_of([*conditions, where] if where else conditions))


def join_on_key(name: str, ours: Node, theirs: Node, where: Node | None = None) -> Node:
    """Join a CTE by one column that PostgreSQL can see to be unique.

    With no statistics, only that makes it hash the join, and not sort every row for it.
    """
    rows = one_for_each(select([*named({_KEY: theirs}), exp.Star()], name, where=where), _KEY)
    return left_join(subquery(rows, name), sql(":a = :b", a=ours, b=column(_KEY, name)))


def _array(parts: Sequence[Node]) -> Node:
    return exp.Array(expressions=[cast(part, "text") for part in parts])
