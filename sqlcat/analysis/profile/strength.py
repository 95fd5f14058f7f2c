"""The target of a profile, and how much of it a column's labels explain out-of-fold."""

from dataclasses import dataclass

from sqlglot import exp

from sqlcat.analysis import core, queries
from sqlcat.analysis.summary import Spread, TargetProfile
from sqlcat.encoders.formula import Leaf, Moments, Setting, Sum, Term, inline, overall
from sqlcat.encoders.smoothing import trust
from sqlcat.io.sources import Source
from sqlcat.spec.options import Options, TargetColumn
from sqlcat.sql.mapping import expand, summand, write
from sqlcat.sql.clauses import Layers, over, passed
from sqlcat.sql.training import aggregate
from sqlcat.sql.trees import Node, column, joined, sql


@dataclass(frozen=True)
class Outcome:
    """A target as queries read it, and its spread over all rows."""

    cells: dict[str, Node]  # a double, or one for each class
    setting: Setting
    summary: TargetProfile

    @classmethod
    def of(cls, source: Source, target: TargetColumn) -> "Outcome":
        inputs = core.training_inputs(Options(target=target, features=core.ANY_SUPERVISED), source)
        cells, classes = inputs.targets, inputs.setting.classes
        first = column(next(iter(cells)))
        measures = {"n": sql("COUNT(:y)", y=first), "std": sql("STDDEV_POP(:y)", y=first)}
        measures |= {f"mean_{y}": sql("AVG(:y)", y=column(y)) for y in cells}
        rows, std, *means = map(float, queries.totals(source, cells, measures).values())
        spread = Spread(int(rows), tuple(means), None if classes else std)
        summary = TargetProfile(target.column, inputs.kind, target.positive, classes, spread)
        return cls(cells, inputs.setting, summary)

    def sums(self) -> dict[str, Node]:
        """The aggregates over `cells` that each label needs."""
        inputs: dict[str, Node | None] = {"weight": None, **passed(self.cells)}
        for y, mean in zip(self.cells, self.summary.spread.means, strict=True):
            inputs[f"{y}_deviation"] = sql(":y - :mean", y=column(y), mean=mean)
        parts = (
            part for y in self.setting.targets for part in (y.n, y.sum, y.deviations, y.squares)
        )
        return {part.name: aggregate(part, inputs) for part in parts}

    def spread(self, row: queries.Row) -> Spread | None:
        """The target within one label, from its `sums` and `error_measures`."""
        targets = self.setting.targets
        if not (n := row[targets[0].n.name]):
            return None
        std = (row["scatter"] / n) ** 0.5 if len(targets) == 1 else None
        return Spread(int(n), tuple(row[y.sum.name] / n for y in targets), std)


def error_measures(layers: Layers, setting: Setting) -> dict[str, Node]:
    """Each label's scatter, and its rows' squared error when each is predicted from all others."""
    built: dict[Term, Node] = {}

    def stored(part: Term | Leaf) -> Node | None:
        if isinstance(part, Sum):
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
        return sql(":n - 1", n=column(part.name)) if isinstance(part, Sum) else stored(part)

    errors = [write(_held_out_error(y, setting), stored) for y in setting.targets]
    baselines = [write(_held_out_error(y, None), stored) for y in setting.targets]
    return {
        "scatter": write(setting.targets[0].scatter, stored),
        "error": joined(":a + :b", errors),
        "baseline": joined(":a + :b", baselines),
    }


def _held_out_error(y: Moments, setting: Setting | None) -> Term:
    """The label's squared error under leave-one-out `target` values; with no setting, the prior's.

    Such a value is linear in the row's own target, so the label's sums are enough.
    """
    weight = trust("auto", y, setting) if setting else 0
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
