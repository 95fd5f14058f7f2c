"""From a plan to SQL. The folders above that only use the back end import it from here."""

from sqlcat.sql.clauses import Ctes, named, over, passed, select, subquery, table, union_all
from sqlcat.sql.dialects import DIALECTS, DUCKDB, Dialect, dialect_named
from sqlcat.sql.encoding import Query, Request
from sqlcat.sql.folds import PRIME, fold, residue
from sqlcat.sql.keep import consumed, kept_columns
from sqlcat.sql.labels import Label, read_label, without_nan
from sqlcat.sql.reader import TRUTH_WORDS, Reader, as_target
from sqlcat.sql.relation import SOURCE, Relation
from sqlcat.sql.render import render, render_part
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
    "Node",
    "Query",
    "Reader",
    "Relation",
    "Request",
    "all_of",
    "any_of",
    "as_target",
    "case",
    "cast",
    "column",
    "consumed",
    "dialect_named",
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
    "table",
    "union_all",
    "without_nan",
]
