"""The SQL that reads or encodes one row, with holes for what the macros know."""

from typing import Any

from sqlglot import exp

from sqlcat import encoders
from sqlcat.dbt.macros.jinja import hole, with_holes
from sqlcat.encoders.base import Encoder
from sqlcat.encoders.formula import Setting, Value
from sqlcat.spec.options import Feature, Options, TargetColumn
from sqlcat.sql import folds
from sqlcat.sql.labels import Label, as_text, require
from sqlcat.sql.learned import Learned
from sqlcat.sql.reader import Reader
from sqlcat.sql.relation import Relation
from sqlcat.sql.training import Training
from sqlcat.sql.trees import Node, column, rebuild
from sqlcat.sql.units import units_of

# Stands for an option that the macros fill in. No formula has this number of its own.
MARK = 7001


class _Holes:
    """A row of which nothing is known."""

    setting = Setting()

    def value(self, value: Value) -> Node:
        return hole(value.name)

    def text(self) -> Node:
        return hole("text")

    def number(self) -> Node:
        return hole("x")

    def own_weight(self) -> Node:
        return hole("own")

    def pooled(self) -> bool:
        return True

    def companion(self, encoder: Encoder) -> "_Holes":
        return self


def _output(encoder: Encoder, holes: dict[str, str] | None = None) -> Node:
    row: Any = _Holes()
    return with_holes(encoder.outputs(row)[0].expression, holes or {})


def aliased(query: Node, name: str) -> Node:
    """The SQL of a named column, somewhere in a query."""
    found: Node = next(alias.this for alias in query.find_all(exp.Alias) if alias.alias == name)
    return found


def _reader(positive: str | None = None) -> Reader:
    features = {"x": Feature(encode=(encoders.Standardize(),))}
    options = Options(features=features, target=TargetColumn(column="x", positive=positive))
    return Reader(options, Relation.named("rows", "duckdb"), Learned(Setting()))


def _inputs() -> dict[str, Node]:
    reader = _reader()
    unit, training = units_of(reader.options)["x"], Training.alone(reader)
    training.input("y_deviation", unit)
    one_class = _reader(positive="label").targets()["y"]
    trees = {
        "as_number": reader.number(unit),
        "as_target": reader.targets()["y"],
        "as_class": rebuild(one_class, lambda n: hole("same") if isinstance(n, exp.EQ) else None),
        "centre": aliased(training.ctes.finish(exp.Select()), "centre"),
    }
    return {name: with_holes(tree, {"x": "x", "y": "x"}) for name, tree in trees.items()}


def _labels() -> dict[str, Node]:
    a, b = Label(column("a"), "text"), Label(column("b"), "text")
    cross = as_text([a, b])
    escaped = cross.expression
    holes = {"a": "x", "b": "x", "sqlcat: problem Found: ": "message"}
    trees = {
        "as_text": Label(column("a"), "unknown").text().node,
        "cross_part": escaped,
        "require": require(hole("condition"), "problem", hole("subject")),
    }
    return {name: with_holes(tree, holes) for name, tree in trees.items()}


def _folds() -> dict[str, Node]:
    a, b = Label(hole("a"), "text"), Label(hole("b"), "text")
    residues = {folds.residue([key]): key.node for key in (a, b)}
    return {
        "residue": folds.residue([Label(hole("key"), "text")]),
        "two_residues": rebuild(folds.residue([a, b]), residues.get),
        "fold": folds.fold(hole("residue"), hole("folds")),
    }


def _codes() -> dict[str, Node]:
    # Trees overload arithmetic, so they can stand where an encoder expects a number.
    place, base, j, k = (_symbol(name) for name in ("place", "base", "j", "k"))
    digits = [encoders.Binary(), encoders.Gray(), encoders.BaseN.model_construct(base=base)]
    contrasts = [encoders.Sum(), encoders.Helmert(), encoders.BackwardDifference()]
    return {
        **{each.kind: each.digit(hole("code"), place) for each in digits},
        **{each.kind: each.contrast(hole("i"), j, k) for each in contrasts},
        "thermometer": with_holes(encoders.Thermometer().codes(hole("i"), 1)[0], {"0": "j"}),
    }


def _symbol(name: str) -> Any:
    return hole(name)


def _outputs() -> dict[str, Node]:
    tags = encoders.MultiHot(categories=("item",))
    return {
        "count_of_others": _output(encoders.Count(exclude_self=True)),
        "hash": _output(encoders.Hash(buckets=MARK), {str(MARK): "buckets"}),
        "category": _output(encoders.Category()),
        "fill": _output(encoders.Fill()),
        "standardize": _output(encoders.Standardize()),
        "standardize_filled": _output(encoders.Standardize(fill=True)),
        "multi_hot": _output(tags, {",": "mark", " *[,] *": "padded", ",item,": "item"}),
        "below_parent": _output(encoders.Target(parent=("parent",))),
    }


def row_formulas() -> dict[str, Node]:
    return _inputs() | _labels() | _folds() | _codes() | _outputs()
