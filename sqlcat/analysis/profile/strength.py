"""The target of a profile, and how much of it a column's labels explain out-of-fold."""

from dataclasses import dataclass, replace

from sqlglot import exp

from sqlcat.analysis import queries
from sqlcat.analysis.learning import RowOptions
from sqlcat.analysis.summary import Spread, TargetProfile
from sqlcat.analysis.target import target_kind
from sqlcat.encoders.formula import Leaf, Moments, RowSum, TargetInfo, Term, inline, overall
from sqlcat.encoders.smoothing import trust
from sqlcat.fit.training_data import check_training_data
from sqlcat.io.sources import Source
from sqlcat.plan import make_plan
from sqlcat.spec.options import TargetColumn
from sqlcat.sql import (
    Layers,
    Node,
    Reader,
    aggregate,
    column,
    expand,
    joined,
    over,
    passed,
    sql,
    summand,
    write,
)


@dataclass(frozen=True)
class Outcome:
    """A target as queries read it, and its spread over all rows."""

    cells: dict[str, Node]  # a double, or one for each class
    info: TargetInfo
    summary: TargetProfile

    @classmethod
    def of(cls, source: Source, target: TargetColumn) -> "Outcome":
        data = check_training_data(make_plan(RowOptions(target=target)), source)
        reader, kind = Reader(data.learned, source.relation), target_kind(data)
        cells = {name: reader.target(wanted) for name, wanted in reader.plan.targets.items()}
        info = replace(reader.plan.target, binary=kind != "numeric")
        classes = info.classes
        first = column(next(iter(cells)))
        measures = {"n": sql("COUNT(:y)", y=first), "std": sql("STDDEV_POP(:y)", y=first)}
        measures |= {f"mean_{y}": sql("AVG(:y)", y=column(y)) for y in cells}
        rows, std, *means = map(float, queries.totals(source, cells, measures).values())
        spread = Spread(int(rows), tuple(means), None if classes else std)
        summary = TargetProfile(target.column, kind, target.positive, classes, spread)
        return cls(cells, info, summary)

    def sums(self) -> dict[str, Node]:
        """The aggregates over `cells` that each label needs."""
        inputs: dict[str, Node | None] = {"weight": None, **passed(self.cells)}
        for y, mean in zip(self.cells, self.summary.spread.means, strict=True):
            inputs[f"{y}_deviation"] = sql(":y - :mean", y=column(y), mean=mean)
        parts = (part for y in self.info.targets for part in (y.n, y.sum, y.deviations, y.squares))
        return {part.name: aggregate(part, inputs) for part in parts}

    def spread(self, row: queries.Row) -> Spread | None:
        """The target within one label, from its `sums` and `error_measures`."""
        targets = self.info.targets
        if not (n := row[targets[0].n.name]):
            return None
        std = (row["scatter"] / n) ** 0.5 if len(targets) == 1 else None
        return Spread(int(n), tuple(row[y.sum.name] / n for y in targets), std)


def error_measures(layers: Layers, info: TargetInfo) -> dict[str, Node]:
    """Each label's scatter, and its rows' squared error when each is predicted from all others."""
    built: dict[Term, Node] = {}

    def stored(part: Term | Leaf) -> Node | None:
        if isinstance(part, RowSum):
            return column(part.name)
        assert isinstance(part, Term)
        if part.role == "total" and part not in built:
            added = exp.Sum(this=summand(part, lambda statistic: column(statistic.name)))
            built[part] = layers.add(part.name, over(added, [column("item")]))
        elif part.role == "step" and part not in built:
            built[part] = layers.add(part.name, expand(part, without_own))
        return built.get(part)

    def without_own(part: Term | Leaf) -> Node | None:
        # The one statistic of its own that a label's trust rests on is its count.
        return sql(":n - 1", n=column(part.name)) if isinstance(part, RowSum) else stored(part)

    errors = [write(_held_out_error(y, info), stored) for y in info.targets]
    baselines = [write(_held_out_error(y, None), stored) for y in info.targets]
    return {
        "scatter": write(info.targets[0].scatter, stored),
        "error": joined(":a + :b", errors),
        "baseline": joined(":a + :b", baselines),
    }


def _held_out_error(y: Moments, info: TargetInfo | None) -> Term:
    """The label's squared error under leave-one-out `target` values; with no `info`, the prior's.

    Such a value is linear in the row's own target, so the label's sums are enough.
    """
    weight = trust("auto", y, info) if info else 0
    own = inline("COALESCE(:trust / NULLIF(:n - 1, 0), 0)", trust=weight, n=y.n)
    prior = inline("(1 - :trust) / NULLIF(:rows - 1, 0)", trust=weight, rows=overall(y.n))
    slope = inline("1 + :own + :prior", own=own, prior=prior)
    miss = inline(
        ":slope * :sum / NULLIF(:n, 0) - :own * :sum - :prior * :all",
        slope=slope,
        own=own,
        prior=prior,
        sum=y.deviations,
        n=y.n,
        all=overall(y.deviations),
    )
    template = "POWER(:slope, 2) * :scatter + :n * POWER(:miss, 2)"
    return inline(template, slope=slope, scatter=y.scatter, n=y.n, miss=miss)
