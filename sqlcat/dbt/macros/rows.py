"""The SQL that reads or encodes one row, with holes for what the macros know."""

from typing import Any

from sqlglot import exp

from sqlcat import encoders
from sqlcat.dbt.macros.jinja import hole, opened
from sqlcat.encoders import row
from sqlcat.encoders.base import Context
from sqlcat.encoders.formula import Formula, Leaf, RowSum, TargetInfo, TargetQuantile, Term
from sqlcat.plan import Learned, make_plan
from sqlcat.spec.options import Options
from sqlcat.sql import folds
from sqlcat.sql.categories import CategorySums, with_quantiles
from sqlcat.sql.clauses import Ctes
from sqlcat.sql.formulas import write
from sqlcat.sql.labels import Label, as_text, require, without_nan
from sqlcat.sql.reader import Reader, as_target
from sqlcat.sql.relation import Relation, Typed
from sqlcat.sql.training_rows import centre
from sqlcat.sql.trees import Node, cast, primitive, rebuild

CONTEXT = Context(TargetInfo(), pooled=True, companion=Context(TargetInfo()))
_ROW_HOLES = {row.LabelText: "text", row.Number: "x", row.OwnWeight: "own"}


def _written(formula: Formula) -> Node:
    def resolve(part: Term | Leaf) -> Node | None:
        name = part.value if isinstance(part, row.Lookup) else _ROW_HOLES.get(type(part))
        return hole(name) if name else None

    return write(formula, resolve)


def _as_class() -> Node:
    """A target that is 1 for one class, with a hole for the comparison."""
    plan = make_plan(Options(features={"x": "target"}, target={"column": "y", "positive": "yes"}))
    tree = Reader(Learned(plan), Relation.named("rows", "duckdb")).target(plan.targets["y"])
    same, present = (branch.this for branch in tree.expressions[0].args["ifs"])
    return rebuild(tree, {same: hole("same"), present.this.this: hole("x")}.get)


def _overlap() -> Node:
    """How much of a target value's weight lies in the span that makes a quantile."""
    q: Any = cast(hole("q"), "double")
    counts = CategorySums(
        Ctes(), "", exp.Select(), scope=(), labels={}, grain=("y",), sums=("own",), minima=()
    )
    with_quantiles(counts, [TargetQuantile(RowSum("own"), overall=False, q=q)])
    aliases = counts.ctes.finish(exp.Select()).find_all(exp.Alias)
    tree = next(alias.this for alias in aliases if alias.alias == "overlap_n")
    return rebuild(
        tree, lambda n: hole(n.name.removeprefix("n_")) if isinstance(n, exp.Column) else None
    )


def _inputs() -> dict[str, Node]:
    x = hole("x")
    label = Label(x, "text")
    condition, _, subject = require(hole("condition"), "", hole("subject")).expressions
    return {
        "as_number": without_nan(cast(x, "double")),
        "as_target": as_target(Typed(x, "unknown"), "the target"),
        "as_class": _as_class(),
        "centre": centre(x),
        "as_text": Label(x, "unknown").text().node,
        "cross_part": as_text([label, label]).expression,
        "require": primitive("_require", condition, hole("message"), subject),
    }


def _folds() -> dict[str, Node]:
    a, b = Label(hole("a"), "text"), Label(hole("b"), "text")
    residues = {folds.residue([key]): key.node for key in (a, b)}
    return {
        "residue": folds.residue([Label(hole("key"), "text")]),
        "two_residues": rebuild(folds.residue([a, b]), residues.get),
        "fold": folds.fold(hole("residue"), hole("folds")),
    }


def _codes() -> dict[str, Formula]:
    base_n = encoders.BaseN.model_construct(base=hole("base"))
    digits = [encoders.Binary(), encoders.Gray(), base_n]
    contrasts = [encoders.Sum(), encoders.Helmert(), encoders.BackwardDifference()]
    return {
        **{each.kind: each.digit(hole("code"), hole("place")) for each in digits},
        **{each.kind: each.contrast(hole("i"), hole("j"), hole("k")) for each in contrasts},
        "thermometer": opened(encoders.Thermometer().codes(hole("i"), 1)[0], "j"),
    }


def _outputs() -> dict[str, Formula]:
    def first(encoder: encoders.Encoder) -> Formula:
        return encoder.columns(CONTEXT)[0].formula

    return {
        "count_of_others": encoders.Count(exclude_self=True).columns(CONTEXT)[0].in_training,
        "hash": opened(first(encoders.Hash()), "buckets"),
        "category": first(encoders.Category()),
        "fill": first(encoders.Fill()),
        "standardize": first(encoders.Standardize()),
        "standardize_filled": first(encoders.Standardize(fill=True)),
        "multi_hot": opened(first(encoders.MultiHot(categories=("",))), "mark", "padded", "item"),
        "below_parent": first(encoders.Target(parent=("parent",))),
    }


def row_formulas() -> dict[str, Node]:
    encoded = {name: _written(formula) for name, formula in (_codes() | _outputs()).items()}
    return _inputs() | _folds() | encoded | {"overlap": _overlap()}
