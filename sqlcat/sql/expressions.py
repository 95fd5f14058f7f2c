"""The SQL that users write: `sql` and `where` expressions, table names and queries."""

import re
from collections.abc import Callable

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from sqlcat.errors import SqlcatError, quoted
from sqlcat.spec.expressions import parse_expression, parse_statements
from sqlcat.sql.trees import Node, rebuild


def bind_expression(text: str, dialect: str, read: Callable[[str], tuple[Node, str]]) -> Node:
    """The expression, with `read` giving each of its columns and that column's type."""

    def bind(node: Node) -> Node | None:
        if not isinstance(node, exp.Column):
            return None
        first, *fields = node.parts
        # Wrapped, so that what sqlcat wrote is rendered apart from what the user wrote.
        own, kind = read(first.name)
        bound: Node = exp.Anonymous(this="_own", tree=(own,), kind=kind)
        for field in fields:
            bound = exp.Dot(this=bound, expression=field.copy())
        return bound

    return foreign(rebuild(parse_expression(text, dialect), bind), dialect, text)


def foreign(tree: Node, dialect: str, text: str) -> Node:
    """Mark a tree as written by a user in a dialect, to be transpiled or refused."""
    return exp.Anonymous(this="_foreign", tree=(tree,), dialect=dialect, text=text)


def verbatim(text: str) -> Node:
    """SQL that is already in the right dialect."""
    return exp.Anonymous(this="_verbatim", text=text)


def is_query(source: str) -> bool:
    return bool(re.match(r"\s*(\(|--|/\*|(select|with|from|values|table)\s)", source, re.I))


def parse_table(name: str, dialect: str) -> exp.Table:
    """Parse a table's name, with its schema and catalog, as the dialect spells it."""
    try:
        table = exp.to_table(name, dialect=dialect)
    except (SqlglotError, RecursionError):
        table = None
    parts = table.parts if table else []
    if not table or table.alias or not all(isinstance(p, exp.Identifier) for p in parts):
        raise SqlcatError(f"{quoted(name)} is not a table's name. Quote a name that has spaces.")
    return table


def parse_source(source: str, dialect: str) -> tuple[Node, list[str]]:
    """Read a table's name or a query as a FROM item, with the table names that it mentions."""
    if not is_query(source):
        table = parse_table(source, dialect)
        return verbatim(table.sql(dialect=dialect, comments=False)), [table.name]
    statements = parse_statements(source, dialect)
    if len(statements) != 1 or not isinstance(statements[0], exp.Query):
        raise SqlcatError(f"{quoted(source)} should be one SELECT.")
    # The user's own words run, not sqlglot's reading of them; the tokens only find their end.
    last = [token for token in sqlglot.tokenize(source, dialect) if token.text != ";"][-1]
    query = verbatim(source[: last.end + 1].strip())
    item = exp.Subquery(this=query, alias=exp.TableAlias(this=exp.to_identifier("query")))
    return item, [table.name for table in statements[0].find_all(exp.Table)]
