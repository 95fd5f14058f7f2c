"""The encoders' formulas as one table of templates, in which `:name` is a hole.

A hole names an option, a statistic or another formula. A formula is `inline`, a `step` that gets
a column, or a `total` over categories, as in `sqlcat.encoders.formula`.
"""

from sqlglot import exp

from sqlcat import encoders
from sqlcat.dbt.macros.jinja import bracketed, expression, hole, opened, table
from sqlcat.dbt.macros.rows import CONTEXT, row_formulas
from sqlcat.dbt.text import constant
from sqlcat.encoders.formula import (
    Formula,
    Leaf,
    Own,
    Position,
    RowSum,
    TargetInfo,
    TargetQuantile,
    Term,
)
from sqlcat.encoders.smoothing import trust
from sqlcat.sql.formulas import expand, write
from sqlcat.sql.training_rows import aggregate
from sqlcat.sql.trees import Node, rebuild

_PLAIN, _WEIGHTED = TargetInfo(), TargetInfo(weighted=True)
_Y = _PLAIN.targets[0]


class _Table:
    def __init__(self) -> None:
        self.entries: dict[str, str] = {}
        self.statistics: dict[str, RowSum] = {}
        # An encoder is written once, with a hole where its smoothing rule goes.
        self._names: dict[Term | Leaf, str] = {
            trust("auto", _Y, _PLAIN): "trust",
            trust("auto", _Y, _PLAIN, finite_odds=True): "odds_trust",
        }
        self._variant = ""

    def put(self, name: str, role: str, tree: Node) -> None:
        assert name not in self.entries, f"two formulas are named {name}"
        tree = bracketed(tree) if role == "inline" else tree
        text = expression(rebuild(tree, _scoped)).replace("PARTITION BY :partition", ":partition")
        self.entries[name] = f"[{constant(role)}, {text}]"

    def add(self, name: str, formula: Formula) -> None:
        self.put(name, "inline", write(formula, self._resolve))

    def add_rule(self, name: str, rule: Term) -> None:
        self._variant = name
        self.put(f"{name}_trust", rule.role, expand(rule, self._resolve))

    def _resolve(self, part: Term | Leaf) -> Node | None:
        inline = isinstance(part, Term) and part.role == "inline"
        return None if inline else hole(self._name(part))

    def _name(self, part: Term | Leaf) -> str:
        match part:
            case RowSum():
                self.statistics[part.name] = part
                return part.name
            case TargetQuantile():
                return "overall_quantile" if part.overall else "own_quantile"
            case Position():
                return f"{part.order}_position"
            case Own():
                return part.name
            case Term() if part not in self._names:
                name = f"{self._variant}_{part.name}" if part.name in self.entries else part.name
                self.put(name, part.role, expand(part, self._resolve))
                self._names[part] = name
        return self._names[part]


def _scoped(node: Node) -> Node | None:
    """Start each window with a hole, for the partition that keeps folds apart."""
    if not isinstance(node, exp.Window):
        return None
    return exp.Window(**{**node.args, "partition_by": [hole("partition")]})


def _add_rules(formulas: _Table) -> None:
    curve = encoders.Sigmoid.model_construct(midpoint=hole("midpoint"), width=hole("width"))
    rules = {"fixed": hole("m"), "sigmoid": curve}
    for name, rule in (rules | {rule: rule for rule in ("sklearn", "james_stein")}).items():
        formulas.add_rule(name, trust(rule, _Y, _PLAIN))
    for name, setting in (("auto", _PLAIN), ("weighted_auto", _WEIGHTED)):
        formulas.add_rule(name, trust("auto", _Y, setting))
        formulas.add_rule(f"{name}_odds", trust("auto", _Y, setting, finite_odds=True))


def _add_values(formulas: _Table) -> None:
    learners: list[encoders.Encoder] = [
        encoders.Count(),
        encoders.Frequency(),
        encoders.Target(),
        encoders.Target(parent=("parent",)),
        encoders.TargetRank(),
        encoders.ProbabilityRatio(),
        encoders.Woe.model_construct(regularization=hole("regularization")),
        encoders.Quantile.model_construct(smooth=hole("m")),
        encoders.Standardize(),
        encoders.Category(),
    ]
    for encoder in learners:
        for value in encoder.values(CONTEXT):
            formulas.add(f"{value.name}_value", value.formula)
    (ordinal,) = encoders.Ordinal(start=1).values(CONTEXT)
    formulas.add("ordinal_value", opened(ordinal.formula, "start", "unseen"))


def _aggregates(statistic: RowSum) -> str:
    """A statistic's SQL without weights, and with them."""
    weighted: dict[str, Node | None] = {name: hole(name) for name in statistic.inputs}
    plain = weighted | {"weight": None, "counted": None}
    trees = (aggregate(statistic, inputs) for inputs in (plain, weighted))
    return f"[{', '.join(map(expression, trees))}]"


def source() -> str:
    formulas = _Table()
    for name, tree in row_formulas().items():
        formulas.put(name, "inline", tree)
    _add_rules(formulas)
    _add_values(formulas)
    statistics = {name: _aggregates(statistic) for name, statistic in formulas.statistics.items()}
    return table("_formulas", formulas.entries, "d") + "\n" + table("_statistics", statistics, "d")
