"""What a query reads, through its views, and whether it gives the same rows each time."""

import re
from collections.abc import Iterator

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import traverse_scope

from sqlcat.engines import catalog
from sqlcat.engines.base import Engine
from sqlcat.engines.spark import Spark
from sqlcat.sql.trees import Node

_RANDOM = r"rand(om|n|str|canonical|uniform|normal|32|64)?|\w*uuid(v\d|_string)?|nextval|shuffle"
_BY_CHANCE = (exp.TableSample, exp.Rand, exp.Randn, exp.Uuid, exp.AnyValue, exp.First, exp.Last)
_BY_POSITION = (exp.RowNumber, exp.Ntile, exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue)
_SPARK_RANDOM = rf"{_RANDOM}|first|reflect|java_method|monotonically_increasing_id"
_SPARK_BY_CHANCE = re.compile(rf"^\(\d+\) (Sample|\w*Limit)\b|\b({_SPARK_RANDOM})\(", re.M)
# Of some functions' names, those whose result may change from call to call.
_VOLATILE = {
    "duckdb": f"""SELECT 1 FROM duckdb_functions() WHERE LOWER(function_name) IN ({{}}) AND (
        has_side_effects
        OR REGEXP_MATCHES(macro_definition, '\\b(({_RANDOM})\\(|sample )', 'i'))""",
    "postgres": "SELECT 1 FROM pg_proc WHERE LOWER(proname) IN ({}) AND provolatile = 'v'",
}


def _cte_references(query: Node) -> set[int]:
    """The ids of the nodes that look like tables and name a CTE."""
    return {
        id(table)
        for scope in traverse_scope(query)
        for table in scope.tables
        if not table.db and table.name in scope.cte_sources
    }


def _walk(engine: Engine, query: str) -> Iterator[Node]:
    """Each node of a query and of the views that it reads. Tables come with their full names."""
    pending, seen = [(query, exp.Table())], set()
    while pending:
        text, view = pending.pop()
        try:
            tree = sqlglot.parse_one(text, read=engine.dialect.name)
            body = tree.expression if isinstance(tree, exp.Create) else tree
            ctes = _cte_references(body) if body else set()
        except (SqlglotError, RecursionError):
            continue
        for node in body.walk() if body else ():
            if id(node) in ctes:
                continue
            if not (isinstance(node, exp.Table) and node.name):
                yield node
                continue
            # A view may read a table of its own schema by its bare name.
            inside = exp.table_(node.this, view.args.get("db"), view.args.get("catalog"))
            entry = catalog.look_up(engine, inside) if view.db and not node.db else None
            entry = entry or catalog.look_up(engine, node) or catalog.Entry(node)
            yield entry.table
            if re.search(r"\b(select|from)\b", entry.definition, re.I) and entry.table not in seen:
                seen.add(entry.table)
                pending.append((entry.definition, entry.table))


def reads_table(engine: Engine, query: str, table: exp.Table) -> bool:
    """Whether a query reads a table, under any of its names or through a view."""
    table = (catalog.look_up(engine, table) or catalog.Entry(table)).table
    nodes = list(_walk(engine, query))
    if isinstance(engine, Spark):  # only its plan says what a DataFrame or a temporary view reads
        scans = re.findall(
            r"^\(\d+\) \w*Scan (?:\w+ )?(\w+)\.(\w+)\.(\w+)", engine.plan(query), re.M
        )
        nodes += [exp.table_(*scan[::-1]) for scan in scans]
    return any(isinstance(n, exp.Table) and catalog.same_table(engine, n, table) for n in nodes)


def _picks_by_chance(node: Node) -> bool:
    """Whether the node is random, or takes rows by their place in no stated order."""
    if isinstance(node, exp.Window):
        return isinstance(node.this, _BY_POSITION) and not node.args.get("order")
    if isinstance(node, exp.Query) and not node.args.get("order"):
        distinct = node.args.get("distinct")
        return bool(node.args.get("limit") or (distinct and distinct.args.get("on")))
    if isinstance(node, exp.Anonymous):
        return bool(re.fullmatch(_RANDOM, node.name, re.I))
    return isinstance(node, _BY_CHANCE)


def is_repeatable(engine: Engine, query: str) -> bool:
    """Whether a query gives the same rows each time that it reads the same data."""
    if isinstance(engine, Spark):
        return not _SPARK_BY_CHANCE.search(engine.plan(query))
    nodes = list(_walk(engine, query))
    if any(map(_picks_by_chance, nodes)):
        return False
    unknown = sorted({node.name.lower() for node in nodes if isinstance(node, exp.Anonymous)})
    volatile = _VOLATILE.get(engine.dialect.name)
    if not (unknown and volatile):
        return True
    return not engine.fetch(volatile.format(", ".join(map(engine.dialect.string, unknown))))
