"""The encoders' formulas as one table of templates, in which `:name` is a hole.

A hole names an option, a statistic or another formula. A formula is `inline`, a `step` that gets
a column, or a `total` over categories, as in `sqlcat.encoders.formula`.
"""

from collections.abc import Mapping

from sqlglot import exp

from sqlcat import encoders
from sqlcat.dbt.macros.jinja import bracketed, constant, expression, hole, table, with_holes
from sqlcat.dbt.macros.rows import MARK, aliased, row_formulas
from sqlcat.encoders.base import Encoder
from sqlcat.encoders.formula import Leaf, Operand, Own, Position, Quantile, Setting, Sum, Term
from sqlcat.encoders.smoothing import trust
from sqlcat.sql.mapping import expand, write
from sqlcat.sql.clauses import Ctes
from sqlcat.sql.statistics import Statistics, with_quantiles
from sqlcat.sql.training import aggregate
from sqlcat.sql.trees import Node, column, rebuild

_PLAIN, _WEIGHTED = Setting(), Setting(weighted=True)
_Y = _PLAIN.targets[0]
_OPTIONS = {
    "m": MARK,
    "midpoint": MARK + 1,
    "width": MARK + 2,
    "regularization": MARK + 3,
    "start": MARK + 4,
}
_Q = 0.5


class _Table:
    def __init__(self) -> None:
        self.entries: dict[str, str] = {}
        self.statistics: dict[str, Sum] = {}
        # An encoder is written once, with a hole where its smoothing rule goes.
        self._names: dict[Term | Leaf, str] = {
            trust("auto", _Y, _PLAIN): "trust",
            trust("auto", _Y, _PLAIN, finite_odds=True): "odds_trust",
        }
        self._variant = ""

    def put(self, name: str, role: str, tree: Node) -> None:
        assert name not in self.entries, f"two formulas are named {name}"
        tree = with_holes(tree, {str(mark): option for option, mark in _OPTIONS.items()})
        tree = bracketed(tree) if role == "inline" else tree
        text = expression(rebuild(tree, _scoped)).replace("PARTITION BY :partition", ":partition")
        self.entries[name] = f"[{constant(role)}, {text}]"

    def add(self, name: str, formula: Operand, holes: Mapping[str, str] | None = None) -> None:
        self._variant = name
        self.put(name, "inline", with_holes(write(formula, self._resolve), holes or {}))

    def add_rule(self, name: str, rule: Term) -> None:
        self._variant = name
        self.put(f"{name}_trust", rule.role, expand(rule, self._resolve))

    def _resolve(self, part: Term | Leaf) -> Node | None:
        match part:
            case Sum():
                self.statistics[part.name] = part
                return hole(part.name)
            case Quantile():
                return hole("overall_quantile" if part.overall else "own_quantile")
            case Position():
                return hole(f"{part.order}_position")
            case Own():
                return hole(part.name)
            case Term(role="inline"):
                return None
        if part not in self._names:
            name = f"{self._variant}_{part.name}" if part.name in self.entries else part.name
            self.put(name, part.role, expand(part, self._resolve))
            self._names[part] = name
        return hole(self._names[part])


def _scoped(node: Node) -> Node | None:
    """Start each window with a hole, for the partition that keeps folds apart."""
    if not isinstance(node, exp.Window):
        return None
    return exp.Window(**{**node.args, "partition_by": [hole("partition")]})


def _add_rules(formulas: _Table) -> None:
    curve = encoders.Sigmoid(midpoint=_OPTIONS["midpoint"], width=_OPTIONS["width"])
    rules = {"fixed": _OPTIONS["m"], "sigmoid": curve}
    for name, rule in (rules | {rule: rule for rule in ("sklearn", "james_stein")}).items():
        formulas.add_rule(name, trust(rule, _Y, _PLAIN))
    for name, setting in (("auto", _PLAIN), ("weighted_auto", _WEIGHTED)):
        formulas.add_rule(name, trust("auto", _Y, setting))
        formulas.add_rule(f"{name}_odds", trust("auto", _Y, setting, finite_odds=True))


def _add_values(formulas: _Table) -> None:
    learners: list[Encoder] = [
        encoders.Count(),
        encoders.Frequency(),
        encoders.Target(),
        encoders.Target(parent=("parent",)),
        encoders.TargetRank(),
        encoders.ProbabilityRatio(),
        encoders.Woe(regularization=_OPTIONS["regularization"]),
        encoders.Quantile(smooth=_OPTIONS["m"], q=_Q),
        encoders.Standardize(),
        encoders.Category(),
    ]
    for encoder in learners:
        for value in encoder.values(_PLAIN, pooled=True):
            formulas.add(f"{value.name}_value", value.formula)
    (ordinal,) = encoders.Ordinal(start=_OPTIONS["start"]).values(_PLAIN, pooled=False)
    formulas.add("ordinal_value", ordinal.formula, {"-1": "unseen"})


def _add_overlap(formulas: _Table) -> None:
    """How much of a target value's weight lies in the span that makes a quantile."""
    counts = Statistics(Ctes(), "", "counts", (), {}, ("y",), (_Y.n.name,), ())
    with_quantiles(counts, [Quantile(_Q, _Y.n, overall=False)])
    overlap = aliased(counts.ctes.finish(exp.Select()), "overlap_n")
    holes = {"n_so_far": "so_far", "n_in_all": "in_all", _Y.n.name: "own", repr(_Q): "q"}
    formulas.put("overlap", "inline", with_holes(overlap, holes))


def _aggregates(statistic: Sum) -> str:
    """A statistic's SQL without weights, and with them."""
    names = {*statistic.factors, *filter(None, [statistic.present]), "weight", "counted"}
    weighted: dict[str, Node | None] = {name: column(name) for name in names}
    plain = weighted | {"weight": None, "counted": None}
    trees = (aggregate(statistic, inputs) for inputs in (plain, weighted))
    return f"[{', '.join(expression(with_holes(t, {n: n for n in names})) for t in trees)}]"


def source() -> str:
    formulas = _Table()
    for name, tree in row_formulas().items():
        formulas.put(name, "inline", tree)
    _add_rules(formulas)
    _add_values(formulas)
    _add_overlap(formulas)
    statistics = {name: _aggregates(statistic) for name, statistic in formulas.statistics.items()}
    return table("_formulas", formulas.entries, "d") + "\n" + table("_statistics", statistics, "d")
