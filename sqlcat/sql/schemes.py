"""Which rows a formula sees: all, some folds, or all but one. past.py has the past.

A scheme answers the two questions that a formula asks: a category's own statistic, and a total
across categories.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

from sqlglot import exp

from sqlcat.encoders.formula import ROWS, RowSum, Scheme, TargetInfo, Term
from sqlcat.sql.categories import CategorySums
from sqlcat.sql.clauses import Layers, cross_join, over, passed, select, table
from sqlcat.sql.trees import Node, column, sql

Sums: TypeAlias = Callable[[RowSum], Node]
# Writes a total's summand, given where its statistics come from.
Summand: TypeAlias = Callable[[Sums], Node]


def _sum(node: Node) -> Node:
    return exp.Sum(this=node)


def _stored(statistic: RowSum) -> Node:
    return column(statistic.name)


class Whole:
    """Every training row: the full mapping."""

    view: tuple[str, ...] = ()  # what a row must match, besides its labels, to find its values
    has_unseen_row = True
    merges_rows = False
    of_words = False  # a row is in several categories, and once in NULL
    extra_sums: tuple[RowSum, ...] = ()

    statistics: CategorySums
    layers: Layers

    def spread(self, counts: CategorySums) -> CategorySums:
        """Turn statistics by `view` into the rows that the formulas run on."""
        return counts

    def start(self, statistics: CategorySums) -> Layers:
        self.statistics, self.layers = statistics, statistics.layers()
        self._added: dict[str, Node] = {}
        return self.layers

    def _once(self, name: str, build: Callable[[], Node]) -> Node:
        if name not in self._added:
            self._added[name] = self.layers.add(name, build())
        return self._added[name]

    def own(self, statistic: RowSum) -> Node:
        return _stored(statistic)

    def total(self, term: Term, summand: Summand) -> Node:
        each = summand(_stored)
        each = sql("CASE WHEN kind = 'null' THEN :x ELSE 0 END", x=each) if self.of_words else each
        return over(_sum(each), self.statistics.across())

    def since_latest(self) -> Node:
        raise NotImplementedError


def seen_from_fold(scheme: Scheme, held: Node, statistic: str) -> Node:
    """The sum of a column of `counts` over the folds that the fold `held` sees. NULL sees all.

    They are added up rather than taken from a total, so that no trace of the own is left.
    """
    hidden = "counts.fold = :held"
    if scheme.rows == "earlier folds":  # fold 0 has none, and takes fold 1
        hidden += " OR (counts.fold > :held AND counts.fold > 1)"
    template = f"SUM(CASE WHEN {hidden} THEN 0 ELSE :x END)"
    return sql(template, held=held, x=column(statistic, "counts"))


class Folds(Whole):
    """The other folds, or the earlier ones."""

    view = ("fold",)
    merges_rows = True

    def __init__(self, scheme: Scheme, folds: str, whole_counts: bool) -> None:
        """`folds` is a CTE of those to hold out. With `whole_counts`, counts are not held out."""
        self._scheme, self._folds = scheme, folds
        self._unmasked = (ROWS.name,) if whole_counts else ()

    def spread(self, counts: CategorySums) -> CategorySums:
        rest = tuple(name for name in counts.grain if name != "fold")
        held = column("fold", "held_out")
        keys = passed((*counts.category, *rest), "counts") | {"fold": held}
        sums = {name: seen_from_fold(self._scheme, held, name) for name in counts.sums}
        unmasked = [name for name in self._unmasked if name in sums]
        sums |= {name: sql("SUM(:x)", x=column(name, "counts")) for name in unmasked}
        minima = {name: sql("MIN(:x)", x=column(name, "counts")) for name in counts.minima}
        query = select(
            keys | sums | minima,
            table(counts.name, "counts"),
            joins=[cross_join(table(self._folds, "held_out"))],
            group=list(keys.values()),
        )
        return replace(counts.then("other_folds", query), scope=(*counts.scope, "fold"), grain=rest)


class LeaveOneOut(Whole):
    """Every row but the one encoded. Rows with the same label, target and weight look alike."""

    has_unseen_row = False
    extra_sums = (RowSum("alike"),)

    def __init__(self, target: TargetInfo) -> None:
        self.view = (
            (*target.target_names, "weight") if target.weighted else tuple(target.target_names)
        )

    def _one_row(self, statistic: RowSum) -> Node:
        return sql(":x / alike", x=_stored(statistic))

    def _whole(self, statistic: RowSum) -> Node:
        added = over(_sum(_stored(statistic)), self.statistics.within())
        return self._once(f"category_{statistic.name}", lambda: added)

    def own(self, statistic: RowSum) -> Node:
        return sql(":whole - :one", whole=self._whole(statistic), one=self._one_row(statistic))

    def total(self, term: Term, summand: Summand) -> Node:
        if term.linear:
            whole = super().total(term, summand)
            return sql(":whole - :one", whole=whole, one=summand(self._one_row))
        order = [column(name) for name in self.view]
        nth = self._once("nth", lambda: over(exp.RowNumber(), self.statistics.within(), order))
        before = summand(self._whole)
        once = sql("CASE WHEN :nth = 1 THEN :g ELSE 0 END", nth=nth, g=before)
        whole = over(_sum(once), self.statistics.across())
        return sql(":whole - :before + :after", whole=whole, before=before, after=summand(self.own))
