"""The fold of a row: 64-bit arithmetic on its key, the same on every engine."""

from collections.abc import Sequence
from functools import reduce

from sqlcat.sql.labels import Label
from sqlcat.sql.trees import Node, sql

PRIME = 2_147_483_647


def _residue(key: Label) -> Node:
    if key.type == "integer":
        return sql("COALESCE(ABS(_integer(:x % :p)), 0)", x=key.node, p=PRIME)
    # Text that spells an integer gets the integer's fold, whichever type a reader picked.
    template = """COALESCE(CASE WHEN _matches(:x, '-?[0-9]{1,20}')
                  THEN _integer(ABS(_decimal(:x) % _decimal(:p)))
                  ELSE _hash32(:x) % :p END, 0)"""
    return sql(template, x=key.text().node, p=PRIME)


def residue(keys: Sequence[Label]) -> Node:
    def combine(a: Node, b: Node) -> Node:
        return sql("(:a * 1000003 + :b) % :p", a=a, b=b, p=PRIME)

    return reduce(combine, map(_residue, keys))


def fold(residue: Node, folds: int | Node) -> Node:
    # The square breaks up strides, which any linear hash maps to a cycle.
    template = "(((:r * (:r + 1234567891)) % :p * 950706376) % :p) % :folds"
    return sql(template, r=residue, p=PRIME, folds=folds)
