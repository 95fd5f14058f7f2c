"""Parse and check the `sql` and `where` expressions of a spec."""

from functools import lru_cache

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from sqlcat import limits
from sqlcat.errors import SpecError, quoted

_NOT_ONE_ROW: dict[type | tuple[type, ...], str] = {
    (exp.Query, exp.Table, exp.Star, exp.Columns): "a query or `*`",
    (exp.AggFunc, exp.Window): "an aggregate or a window",
    (exp.Explode, exp.Unnest): "a function that makes rows",
    (exp.Placeholder, exp.Parameter): "a parameter",
    (exp.Rand, exp.Uuid): "a random value",
    exp.Alias: "an alias",
}


def parse_statements(text: str, dialect: str) -> list[exp.Expr]:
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


def _balanced(tree: exp.Expr) -> exp.Expr:
    """The tree with its runs of AND and of OR made shallow. They are still written flat."""

    def halves(kind: type[exp.Expr], terms: list[exp.Expr]) -> exp.Expr:
        if len(terms) == 1:
            return terms[0]
        half = len(terms) // 2
        return kind(this=halves(kind, terms[:half]), expression=halves(kind, terms[half:]))

    root = exp.Paren(this=tree)
    for run in [node for node in root.find_all(exp.And, exp.Or) if not node.same_parent]:
        run.replace(halves(type(run), list(run.flatten(unnest=False))))
    balanced: exp.Expr = root.this.pop()
    return balanced


@lru_cache(maxsize=1024)
def parse_expression(text: str, dialect: str) -> exp.Expr:
    """Parse one expression whose value depends on its row alone."""
    statements = parse_statements(text, dialect)
    if len(statements) != 1:
        raise SpecError(f"{quoted(text)} should be one expression.")
    tree = _balanced(statements[0])
    pending = [(tree, 0)]
    while pending:
        node, depth = pending.pop()
        for kinds, what in _NOT_ONE_ROW.items():
            if isinstance(node, kinds):
                raise SpecError(f"{quoted(text)} holds {what}. Write one expression over one row.")
        if depth > limits.EXPRESSION_DEPTH:
            raise SpecError(f"{quoted(text)} nests more than {limits.EXPRESSION_DEPTH} deep.")
        pending += [(child, depth + 1) for child in node.iter_expressions()]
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
