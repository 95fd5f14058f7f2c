"""Encoding hundreds of features of a file or frame. The time to plan a chain of joins grows far
faster than its length, so a few features are encoded at a time, and the parts set side by side."""

from collections.abc import Callable
from dataclasses import replace

from sqlglot import exp

from sqlcat.sql import keep
from sqlcat.sql.apply import encode_query
from sqlcat.sql.encoding import Encoding, Request
from sqlcat.sql.query import named, passed, select, subquery, table
from sqlcat.sql.relation import SOURCE
from sqlcat.sql.trees import Node

PART = 24


def is_wide(encoding: Encoding, request: Request) -> bool:
    mapped = sum(unit.has_mapping for unit in encoding.units.values())
    return mapped > 2 * PART and request.source.position is not None


def query_in_parts(encoding: Encoding, request: Request, store: Callable[[Node], str]) -> Node:
    """`store` keeps a query's rows, in order, and returns the name of their DuckDB table."""
    source, units = request.source, list(encoding.units.values())
    kept = keep.kept_columns(encoding.options, encoding.units, source) or []
    kept = [] if request.keep == "none" else kept
    keep.check_clashes(kept, (generated.name for generated in encoding.columns), source)
    columns, joins = keep.passed_through(kept, source, request.keep), []
    for start in range(0, len(units), PART):
        some = {(u.name, e.id) for u in units[start : start + PART] for e in u.feature.encode}
        if (part := encoding.only(some)).columns:
            stored = store(encode_query(part, replace(request, keep="none")))
            joins.append(exp.Join(this=table(stored), method="POSITIONAL"))
            columns += named(passed((generated.name for generated in part.columns), stored))
    return select(columns, subquery(select([exp.Star()], source.table), SOURCE), joins=joins)
