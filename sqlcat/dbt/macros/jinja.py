"""Python values and SQL trees as Jinja source."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import sqlglot
from sqlglot import exp

from sqlcat.dbt.text import constant
from sqlcat.encoders.formula import Formula, Term
from sqlcat.sql.trees import Node, rebuild

_OPERATORS = (exp.Binary, exp.Not, exp.Neg, exp.In, exp.Between)


def table(name: str, entries: Mapping[str, str], arguments: str = "", onto: str = "") -> str:
    """A macro that returns a dict, an entry to a line. The values are Jinja already."""
    lines = "".join(f"    {constant(key)}: {value},\n" for key, value in entries.items())
    result = f"dict({onto}, **{{\n{lines}  }})" if onto else f"{{\n{lines}  }}"
    return f"{{% macro {name}({arguments}) %}}\n  {{% do return({result}) %}}\n{{% endmacro %}}\n"


def hole(name: str) -> Any:
    """A place that the macros fill, always with SQL that needs no brackets.

    Trees overload arithmetic and pass through formulas, so it can stand for a number or an option.
    """
    return exp.Var(this=f":{name}")


def opened(formula: Formula, *names: str) -> Any:
    """The formula with a hole for each operand that has one of these names."""
    if not isinstance(formula, Term):
        return formula
    operands = [(n, hole(n) if n in names else opened(x, *names)) for n, x in formula.operands]
    return replace(formula, operands=tuple(operands))


def bracketed(tree: Node) -> Node:
    operator = isinstance(tree, _OPERATORS) and not isinstance(tree, exp.Mod)
    return exp.Paren(this=tree) if operator else tree


def expression(tree: Node) -> str:
    """A Jinja expression that gives the tree's SQL, with primitives from the dialect `d`."""
    spliced: list[str] = []

    def splice(source: str) -> Node:
        spliced.append(source)
        return exp.Var(this=f"\0{len(spliced) - 1}\0")

    def swap(node: Node) -> Node | None:
        if isinstance(node, exp.Anonymous) and node.name.startswith("_"):
            return splice(_primitive(node.name[1:], node.expressions))
        if isinstance(node, exp.Literal) and node.is_string and re.search(r"[\\']", node.name):
            return splice(f"sqlcat._string(d, {constant(node.name)})")
        if isinstance(node, exp.Mod):  # BigQuery has no %
            operands = [rebuild(side.unnest(), swap) for side in (node.left, node.right)]
            return exp.Anonymous(this="MOD", expressions=operands)
        return None

    # Templates are read as PostgreSQL, so writing them as it adds nothing.
    text = sqlglot.Dialect.get_or_raise("postgres").generator().sql(rebuild(tree, swap))
    pieces = enumerate(text.split("\0"))
    return " ~ ".join(spliced[int(p)] if i % 2 else constant(p) for i, p in pieces if p)


def _primitive(name: str, arguments: list[Node]) -> str:
    if name in ("exact", "text_order"):
        arguments = [bracketed(arguments[0])]
    written = [expression(argument) for argument in arguments]
    if name == "matches":
        written[1] = f"sqlcat._string(d, d.whole_pattern.format({constant(arguments[1].name)}))"
    return f"d.{name}.format({', '.join(written)})"
