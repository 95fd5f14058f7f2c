"""The SQL that users write: `sql` and `where` expressions, table names and queries."""

import re
from collections.abc import Callable
from functools import lru_cache

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from sqlcat import limits
from sqlcat.errors import SpecError, SqlcatError, quoted
from sqlcat.sql.trees import Node, rebuild

_NOT_ONE_ROW: dict[type | tuple[type, ...], str] = {
    (exp.Query, exp.Table, exp.Star, exp.Columns): "a query or `*`",
    (exp.AggFunc, exp.Window): "an aggregate or a window",
    (exp.Explode, exp.Unnest): "a function that makes rows",
    (exp.Placeholder, exp.Parameter): "a parameter",
    (exp.Rand, exp.Uuid): "a random value",
    exp.Alias: "an alias",
}


def _parse(text: str, dialect: str) -> list[Node]:
    try:
        statements = sqlglot.parse(text, read=dialect)
    except ParseError as error:
        if "recursion" in str(error.errors[:1]):
            raise SpecError(f"{quoted(text)} nests too deeply.") from None
        near = error.errors[0]["highlight"] if error.errors else text
        raise SpecError(f"{quoted(text)} is not {dialect} SQL: look near {quoted(near)}.") from None
    except (SqlglotError, RecursionError):
        raise SpecError(f"{quoted(text)} is not {dialect} SQL, or nests too deeply.") from None
    return [s for s in statements if s is not None and not isinstance(s, exp.Semicolon)]


@lru_cache(maxsize=1024)
def parse_expression(text: str, dialect: str) -> Node:
    """Parse one expression whose value depends on its row alone."""
    statements = _parse(text, dialect)
    if len(statements) != 1:
        raise SpecError(f"{quoted(text)} should be one expression.")
    tree = statements[0]
    for node in tree.walk():
        for kinds, what in _NOT_ONE_ROW.items():
            if isinstance(node, kinds):
                raise SpecError(f"{quoted(text)} holds {what}. Write one expression over one row.")
        if node.depth > limits.EXPRESSION_DEPTH:
            raise SpecError(f"{quoted(text)} nests more than {limits.EXPRESSION_DEPTH} deep.")
    if not isinstance(tree, exp.Condition | exp.Interval | exp.AtTimeZone | exp.Collate):
        raise SpecError(f"{quoted(text)} should be one expression, not a statement.")
    return tree


def columns_of(text: str, dialect: str) -> list[str]:
    return [found.parts[0].name for found in parse_expression(text, dialect).find_all(exp.Column)]


def tells_integers_apart(text: str, dialect: str) -> bool:
    """Whether the expression may give another result for 20.0 than for 20."""
    return any(
        isinstance(node, exp.DPipe | exp.Concat | exp.IntDiv)
        or (isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.TEXT_TYPES))
        or (isinstance(node, exp.Div) and node.args.get("typed"))
        for node in parse_expression(text, dialect).walk()
    )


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
    statements = _parse(source, dialect)
    if len(statements) != 1 or not isinstance(statements[0], exp.Query):
        raise SqlcatError(f"{quoted(source)} should be one SELECT.")
    # The user's own words run, not sqlglot's reading of them; the tokens only find their end.
    last = [token for token in sqlglot.tokenize(source, dialect) if token.text != ";"][-1]
    query = verbatim(source[: last.end + 1].strip())
    item = exp.Subquery(this=query, alias=exp.TableAlias(this=exp.to_identifier("query")))
    return item, [table.name for table in statements[0].find_all(exp.Table)]
