"""Small SQL trees from templates.

Trees are dialect-neutral and never changed once built, so they share subtrees freely. A function
whose name starts with an underscore is a primitive, which each dialect spells in its own way.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import sqlglot
from sqlglot import exp

from sqlcat.encoders.formula import Constant, ValueType

Node: TypeAlias = exp.Expr
Argument: TypeAlias = Node | Constant | Sequence[Node]

# How tightly each operator binds. Anything else is as tight as brackets.
_BINDING: dict[type, int] = {
    exp.Or: 1,
    exp.And: 2,
    exp.Not: 3,
    **dict.fromkeys([exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE], 4),
    **dict.fromkeys([exp.Is, exp.In, exp.Between], 4),
    **dict.fromkeys([exp.Add, exp.Sub, exp.DPipe], 5),
    **dict.fromkeys([exp.Mul, exp.Div, exp.Mod], 6),
    exp.Neg: 7,
}


def _operand(parent: Node, side: str, child: Node) -> Node:
    """Bracket a child that binds more loosely than its place, as sqlglot does not."""
    outer, inner = _BINDING[type(parent)], _BINDING.get(type(child), 9)
    regroups = inner == outer and (outer == 4 or (outer > 4 and side == "expression"))
    return exp.Paren(this=child) if inner < outer or regroups else child


def rebuild(node: Node, swap: Callable[[Node], Node | Sequence[Node] | None]) -> Node:
    """Copy a tree, taking `swap`'s answer for a node where it has one. A list is spliced in."""

    def visit(item: Any) -> Any:
        if not isinstance(item, exp.Expr):
            return item
        if (swapped := swap(item)) is not None:
            return swapped
        args: dict[str, Any] = {}
        operator = type(item) in _BINDING
        for side, value in item.args.items():
            if isinstance(value, list):
                args[side] = []
                for child in map(visit, value):
                    args[side] += child if isinstance(child, list | tuple) else [child]
            elif isinstance(value, exp.Expr):
                args[side] = _operand(item, side, visit(value)) if operator else visit(value)
            else:
                args[side] = value
        return type(item)(**args)

    rebuilt: Node = visit(node)
    return rebuilt


@lru_cache(maxsize=2048)
def parsed(template: str) -> Node:
    # PostgreSQL's reading adds no casts to division, and sorts NULL last.
    # The underscore lets a placeholder be named like a keyword.
    return sqlglot.parse_one(re.sub(r":(?=[a-z])", ":_", template), read="postgres")


def sql(template: str, /, **arguments: Argument) -> Node:
    """Build a tree from a template, putting each argument in the place of its `:name`."""

    def fill(node: Node) -> Node | Sequence[Node] | None:
        if type(node) is not exp.Placeholder:
            return None
        argument = arguments[node.name[1:]]
        if argument is None or isinstance(argument, str | int | float):
            return literal(argument)
        return argument

    return rebuild(parsed(template), fill)


def literal(value: Constant) -> Node:
    if value is None:
        return exp.Null()
    if isinstance(value, float):
        text = exp.Literal(this=repr(value), is_string=True)
        return exp.Anonymous(this="_double", expressions=[text], double=value)
    return exp.Literal(this=str(value), is_string=isinstance(value, str))


def primitive(name: str, *arguments: Node) -> Node:
    return exp.Anonymous(this=name, expressions=list(arguments))


def cast(node: Node, to: ValueType) -> Node:
    return primitive(f"_{to}", node)


def column(name: str, table: str | None = None) -> Node:
    """Refer to a column that sqlcat named."""
    owner = exp.Identifier(this=table, quoted=False) if table else None
    return exp.Column(this=exp.Identifier(this=name, quoted=False), table=owner)


def case(branches: Iterable[tuple[Node, Node]], default: Node | None = None) -> Node:
    ifs = [exp.If(this=condition, true=result) for condition, result in branches]
    return exp.Case(ifs=ifs, default=default) if ifs else default or exp.Null()


def listed(label: Node, text: Node, results: Mapping[Constant, Constant], kind: ValueType) -> Node:
    """The result for a label, whose `text` is given too. NULL if the label is not listed.

    The results are kept as plain data, since a node for each is slow.
    """
    data = {"labels": tuple(results), "results": tuple(results.values()), "kind": kind}
    return exp.Anonymous(this="_listed", expressions=[label, text], **data)


def may_reorder(node: Node) -> bool:
    """Whether an expression has a part that DuckDB runs as a join, which reorders the rows."""
    return any(found.name == "_listed" for found in node.find_all(exp.Anonymous))


def joined(template: str, nodes: Sequence[Node]) -> Node:
    """Combine nodes with an associative `:a op :b`, as a tree too shallow to overflow a stack."""
    if len(nodes) == 1:
        return nodes[0]
    half = (len(nodes) + 1) // 2
    return sql(template, a=joined(template, nodes[:half]), b=joined(template, nodes[half:]))


def all_of(conditions: Sequence[Node]) -> Node:
    return joined(":a AND :b", conditions) if conditions else exp.true()


def any_of(conditions: Sequence[Node]) -> Node:
    return joined(":a OR :b", conditions) if conditions else exp.false()
