"""From statistics to the mapping: the query that runs the encoders' formulas."""

from collections.abc import Callable, Sequence

from sqlglot import exp

from sqlcat.encoders.formula import (
    ROWS,
    Leaf,
    Operand,
    Own,
    Position,
    Quantile,
    Sum,
    Term,
    Value,
    parts,
)
from sqlcat.sql import statistics as stages
from sqlcat.sql.labels import as_text
from sqlcat.sql.names import value_column
from sqlcat.sql.query import descending, over, passed, select
from sqlcat.sql.schemes import Sums, Whole
from sqlcat.sql.statistics import Statistics
from sqlcat.sql.training import Training
from sqlcat.sql.trees import Node, all_of, cast, column, literal, rebuild, sql
from sqlcat.sql.units import Unit, orders


def write(operand: Operand, resolve: Callable[[Term | Leaf], Node | None]) -> Node:
    """Write a formula out, except for the parts that `resolve` has a column or other SQL for."""
    if not isinstance(operand, Term | Leaf):
        return literal(operand)
    if (resolved := resolve(operand)) is not None:
        return resolved
    assert isinstance(operand, Term)
    return expand(operand, resolve)


def expand(term: Term, resolve: Callable[[Term | Leaf], Node | None]) -> Node:
    return sql(term.template, **{name: write(operand, resolve) for name, operand in term.operands})


def summand(total: Term, sums: Sums) -> Node:
    return expand(total, lambda part: sums(part) if isinstance(part, Sum) else None)


def mapping_query(
    training: Training,
    units: Sequence[Unit],
    values: Sequence[Value],
    scheme: Whole,
    seed: Node | None = None,
) -> Node:
    """Select kind, labels, the scheme's view and the values, adding the CTEs that they need.

    `seed` holds the categories of an earlier fit, which keep their positions.
    """
    unit, feature = units[0], units[0].feature
    leaves = list(dict.fromkeys(part for value in values for part in parts(value.formula)))
    sums = [leaf for leaf in leaves if isinstance(leaf, Sum)]
    quantiles = [leaf for leaf in leaves if isinstance(leaf, Quantile)]
    if feature.pooled or Position("frequency") in leaves or not sums:
        sums.insert(0, ROWS)
    statistics = stages.count(
        training,
        units,
        list(dict.fromkeys([*sums, *scheme.extra_sums])),
        (*scheme.view, *["y"] * bool(quantiles)),
        first_seen=Position("appearance") in leaves,
        unseen_row=scheme.has_unseen_row,
    )
    if seed is not None:
        statistics = stages.with_previous(statistics, seed, orders(list(values)))
    if feature.pooled:
        statistics = stages.pooled(statistics, feature)
    if (feature.pooled or feature.missing == "skip" or seed) and not scheme.merges_rows:
        statistics = statistics.regrouped("categories", statistics.grain)
    statistics = scheme.spread(statistics, training, unit)
    derived: dict[Quantile, Term] = {}
    if quantiles:
        statistics, derived = stages.with_quantiles(statistics, quantiles)
    skips = feature.missing == "skip" and not feature.pooled
    formulas = _Formulas(statistics, scheme, derived, skips)
    columns = passed(dict.fromkeys((*statistics.category, *scheme.view)))
    for value in values:
        node = write(value.formula, formulas.resolve)
        columns[value_column(value.name)] = (
            cast(node, "integer") if value.type == "integer" else node
        )
    filters = [keep] if (keep := scheme.keep()) else []
    if feature.pooled and scheme.has_unseen_row:
        rare = over(sql("SUM(CASE WHEN kind = 'rare' THEN 1 ELSE 0 END)"), statistics.across())
        rare = formulas.layers.add("rare_rows", rare)
        filters.append(sql("kind <> 'unseen' OR :rare = 0", rare=rare))
    return select(columns, formulas.layers.close(), where=all_of(filters) if filters else None)


class _Formulas:
    """Gives each step and total of some formulas one column."""

    def __init__(
        self, statistics: Statistics, scheme: Whole, quantiles: dict[Quantile, Term], skips: bool
    ) -> None:
        self._statistics, self._scheme = statistics, scheme
        self._quantiles, self._skips = quantiles, skips
        self._columns: dict[Term | Leaf, Node | None] = {}
        self.layers = scheme.start(statistics)

    def resolve(self, part: Term | Leaf) -> Node | None:
        if part not in self._columns:
            self._columns[part] = self._build(part)
        return self._columns[part]

    def _build(self, part: Term | Leaf) -> Node | None:
        match part:
            case Sum() if self._skips:
                # Skipped rows are in the totals, but their value is that of no rows at all.
                own = sql("CASE WHEN kind = 'unseen' THEN 0 ELSE :x END", x=self._scheme.own(part))
                return self.layers.add(f"own_{part.name}", own)
            case Sum():
                return self._scheme.own(part)
            case Quantile():
                return expand(self._quantiles[part], self.resolve)
            case Own("kind"):
                return column("kind")
            case Own():
                return as_text(list(self._statistics.labels.values()))
            case Position():
                return self.layers.add(f"{part.order}_position", self._position(part))
            case Term(role="total"):
                total = self._scheme.total(part, lambda sums: summand(part, sums))
                return self.layers.add(part.name, total)
            case Term(role="step"):
                return self.layers.add(part.name, self._scoped(expand(part, self.resolve)))
        return None

    def _scoped(self, node: Node) -> Node:
        """Keep a formula's own windows within one set of categories."""

        def partition(window: Node) -> Node | None:
            if not isinstance(window, exp.Window):
                return None
            return exp.Window(**{**window.args, "partition_by": self._statistics.across()})

        return rebuild(node, partition)

    def _position(self, position: Position) -> Node:
        statistics = self._statistics
        order = [sql("CASE kind WHEN 'unseen' THEN 2 WHEN 'rare' THEN 1 ELSE 0 END")]
        if stages.previous(position.order) in statistics.minima:
            order.insert(0, column(stages.previous(position.order)))
        if position.order == "frequency":
            order.append(descending(column(ROWS.name)))
        if position.order == "appearance":
            order.append(column(stages.FIRST_SEEN))
        nth = over(exp.RowNumber(), statistics.across(), order + statistics.label_order())
        return sql("CASE WHEN kind <> 'unseen' THEN :nth - 1 END", nth=nth)
