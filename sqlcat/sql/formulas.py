"""From sums by category to a mapping: the query that runs the encoders' formulas."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from sqlglot import exp

from sqlcat.encoders.formula import (
    ROWS,
    ByValue,
    Formula,
    Leaf,
    Own,
    Position,
    RowSum,
    SinceLatest,
    Term,
)
from sqlcat.plan.mappings import MappingPlan
from sqlcat.plan.names import value_column
from sqlcat.sql import categories
from sqlcat.sql.categories import CategorySums
from sqlcat.sql.clauses import descending, over, passed, select
from sqlcat.sql.labels import as_text, sort_keys
from sqlcat.sql.schemes import Sums, Whole
from sqlcat.sql.trees import Node, all_of, case, cast, column, literal, rebuild, sql

Resolve: TypeAlias = Callable[[Term | Leaf], Node | None]
# Gives some sums of the training rows, by a mapping's labels and by more columns.
AddUp: TypeAlias = Callable[[Sequence[RowSum], tuple[str, ...]], CategorySums]


def write(formula: Formula | Node, resolve: Resolve) -> Node:
    """Write a formula out, except for the parts that `resolve` has a column or other SQL for."""
    if isinstance(formula, exp.Expr):
        return formula
    if not isinstance(formula, Term | Leaf):
        return literal(formula)
    if (resolved := resolve(formula)) is not None:
        return resolved
    assert isinstance(formula, Term)
    return expand(formula, resolve)


def expand(term: Term, resolve: Resolve) -> Node:
    return sql(term.template, **{name: write(operand, resolve) for name, operand in term.operands})


def summand(total: Term, sums: Sums) -> Node:
    return expand(total, lambda part: sums(part) if isinstance(part, RowSum) else None)


def live_mapping(
    add_up: AddUp, mapping: MappingPlan, scheme: Whole, kept: Node | None = None
) -> Node:
    """The query of a mapping over the training rows. `kept` has the categories of a fit."""
    sums = list(dict.fromkeys([*mapping.sums, *scheme.extra_sums]))
    grain = (*scheme.view, "y") if mapping.quantiles else scheme.view
    counts = add_up(sums, grain)
    if scheme.has_unseen_row:
        counts = categories.with_unseen_rows(counts)
    if kept is not None:
        counts = categories.with_previous(counts, kept, ())
    return mapping_query(counts, mapping, scheme, pools_as_before=kept is not None)


def mapping_query(
    counts: CategorySums, mapping: MappingPlan, scheme: Whole, pools_as_before: bool = False
) -> Node:
    """Select kind, labels, the scheme's view and the values, adding the CTEs that they need."""
    key = mapping.key
    seeded = categories.KEPT_BEFORE in counts.minima
    if key.pooling:
        counts = categories.pooled(counts, key.pooling, pools_as_before)
    if (key.pooling or key.missing == "skip" or seeded) and not scheme.merges_rows:
        counts = counts.regrouped("categories", counts.grain)
    counts, scheme.of_words = scheme.spread(counts), key.of_words
    derived: dict[ByValue, Term] = {}
    if mapping.quantiles:
        counts, derived = categories.with_quantiles(counts, mapping.quantiles)
    formulas = _Formulas(counts, scheme, derived, key.missing == "skip" and not key.pooling)
    columns = passed(dict.fromkeys((*counts.category, *scheme.view)))
    for value in mapping.values:
        node = write(value.formula, formulas.resolve)
        node = cast(node, "integer") if value.type == "integer" else node
        columns[value_column(value.name)] = node
    filters = []
    if key.pooling and scheme.has_unseen_row:
        rare = over(sql("SUM(CASE WHEN kind = 'rare' THEN 1 ELSE 0 END)"), counts.across())
        rare = formulas.layers.add("rare_rows", rare)
        filters.append(sql("kind <> 'unseen' OR :rare = 0", rare=rare))
    return select(columns, formulas.layers.close(), where=all_of(filters) if filters else None)


class _Formulas:
    """Gives each step and total of some formulas one column."""

    def __init__(
        self,
        statistics: CategorySums,
        scheme: Whole,
        quantiles: dict[ByValue, Term],
        skips: bool,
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
            case RowSum() if self._skips:
                # Skipped rows are in the totals, but their value is that of no rows at all.
                own = sql("CASE WHEN kind = 'unseen' THEN 0 ELSE :x END", x=self._scheme.own(part))
                return self.layers.add(f"own_{part.name}", own)
            case RowSum():
                return self._scheme.own(part)
            case SinceLatest():
                return self._scheme.since_latest()
            case ByValue():
                return expand(self._quantiles[part], self.resolve)
            case Own("kind"):
                return column("kind")
            case Own():
                labels = self._statistics.labels.values()
                return as_text([label for label in labels if label.type != "unknown"])
            case Position():
                return self.layers.add(f"{part.order}_position", self._position(part))
            case Term(role="total"):
                total = self._scheme.total(part, lambda sums: summand(part, sums))
                return total if isinstance(total, exp.Column) else self.layers.add(part.name, total)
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
        if categories.previous(position.order) in statistics.minima:
            order.insert(0, column(categories.previous(position.order)))
        if position.order == "frequency":
            order.append(descending(column(ROWS.name)))
        if position.order == "appearance":
            order.append(column(categories.FIRST_SEEN))
        for label in statistics.labels.values() if position.order == "sorted" else ():
            places = [(label.equals(x), literal(place)) for place, x in enumerate(label.order)]
            if places:
                order.append(case(places))
            order += sort_keys(label)
        if position.order != "sorted":
            order += statistics.label_order()
        nth = over(exp.RowNumber(), statistics.across(), order)
        return sql("CASE WHEN kind <> 'unseen' THEN :nth - 1 END", nth=nth)
