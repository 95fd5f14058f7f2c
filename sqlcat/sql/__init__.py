"""From a plan to SQL. The folders above that only use the back end import it from here."""

from sqlcat.sql.clauses import (
    Ctes,
    Layers,
    cross_join,
    descending,
    identifier,
    limited,
    named,
    over,
    passed,
    select,
    subquery,
    table,
    union_all,
)
from sqlcat.sql.dialects import DIALECTS, DUCKDB, Dialect, dialect_named
from sqlcat.sql.encoding import Query, Request, Style, check_style
from sqlcat.sql.expressions import is_query, verbatim
from sqlcat.sql.folds import PRIME, fold, residue
from sqlcat.sql.formulas import expand, summand, write
from sqlcat.sql.keep import check_clashes, consumed, kept_columns, passed_through
from sqlcat.sql.labels import Label, read_label, without_nan
from sqlcat.sql.live import SumsOf
from sqlcat.sql.lookups import LookupTable, beyond_joins, form, inline_rows
from sqlcat.sql.reader import TRUTH_WORDS, Reader, as_target
from sqlcat.sql.relation import SOURCE, Relation
from sqlcat.sql.rendering import render, render_part
from sqlcat.sql.shared_sums import SharedSums, can_share_sums
from sqlcat.sql.training_rows import aggregate
from sqlcat.sql.trees import Node, all_of, any_of, case, cast, column, joined, literal, sql

__all__ = [
    "DIALECTS",
    "DUCKDB",
    "PRIME",
    "SOURCE",
    "TRUTH_WORDS",
    "Ctes",
    "Dialect",
    "Label",
    "Layers",
    "LookupTable",
    "Node",
    "Query",
    "Reader",
    "Relation",
    "Request",
    "SharedSums",
    "Style",
    "SumsOf",
    "aggregate",
    "all_of",
    "any_of",
    "as_target",
    "beyond_joins",
    "can_share_sums",
    "case",
    "cast",
    "check_clashes",
    "check_style",
    "column",
    "consumed",
    "cross_join",
    "descending",
    "dialect_named",
    "expand",
    "fold",
    "form",
    "identifier",
    "inline_rows",
    "is_query",
    "joined",
    "kept_columns",
    "limited",
    "literal",
    "named",
    "over",
    "passed",
    "passed_through",
    "read_label",
    "render",
    "render_part",
    "residue",
    "select",
    "sql",
    "subquery",
    "summand",
    "table",
    "union_all",
    "verbatim",
    "without_nan",
    "write",
]
