"""From a plan to SQL. The folders above that only use the back end import it from here."""

from sqlcat.sql.clauses import (
    Ctes,
    Layers,
    cross_join,
    descending,
    named,
    over,
    passed,
    select,
    subquery,
    table,
    union_all,
)
from sqlcat.sql.dialects import DIALECTS, DUCKDB, Dialect, dialect_named
from sqlcat.sql.encoding import Query, Request
from sqlcat.sql.folds import PRIME, fold, residue
from sqlcat.sql.formulas import expand, summand, write
from sqlcat.sql.keep import consumed, kept_columns
from sqlcat.sql.labels import Label, read_label, without_nan
from sqlcat.sql.reader import TRUTH_WORDS, Reader, as_target
from sqlcat.sql.relation import SOURCE, Relation
from sqlcat.sql.render import render, render_part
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
    "Node",
    "Query",
    "Reader",
    "Relation",
    "Request",
    "aggregate",
    "all_of",
    "any_of",
    "as_target",
    "case",
    "cast",
    "column",
    "consumed",
    "cross_join",
    "descending",
    "dialect_named",
    "expand",
    "fold",
    "joined",
    "kept_columns",
    "literal",
    "named",
    "over",
    "passed",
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
    "without_nan",
    "write",
]
