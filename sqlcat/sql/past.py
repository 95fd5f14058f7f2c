"""The scheme of the past: each row's sums cover what was known at its own time.

Rows become events in time. A history row *adds* its sums when it comes to count, an encoded row
*asks* at its own time, and at one moment the asking comes first. Running sums answer the asks.

Where the past has a limited reach, time is cut into periods of that length. An add is repeated in
the next period, at the moment when it stops counting, so an ask sees the adds before it and the
repeats after it. Nothing is subtracted, and weights that decay are kept relative to the period's
start, where they are finite. No window covers more than a period, or a slice of all time.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from sqlcat.encoders.formula import RowSum, Scheme, SinceLatest, Term, number
from sqlcat.plan.mappings import MappingPlan
from sqlcat.sql.categories import CategorySums
from sqlcat.sql.clauses import (
    Layers,
    cross_join,
    descending,
    left_join,
    named,
    over,
    passed,
    select,
    subquery,
    table,
    union_all,
)
from sqlcat.sql.formulas import summand
from sqlcat.sql.schemes import Summand, Whole
from sqlcat.sql.trees import Node, case, column, literal, sql

MOMENT, ADDS, LATEST = "moment", "adds", "latest"
_SLICES = 500


def asked(name: str) -> str:
    """The column that has an asking row's own label, whatever it is pooled with."""
    return f"asked_{name}"


def _sum(x: Node) -> Node:
    return exp.Sum(this=x)


class Past(Whole):
    """Turns events into one row for each ask, with the sums and totals that formulas read.

    `totals` is the CTE of all rows' sums by moment, which mappings share, and None for that itself.
    `bounds` is a CTE of the first and the last time, and `day` is the length of one.
    """

    has_unseen_row = False

    def __init__(
        self,
        scheme: Scheme,
        mapping: MappingPlan,
        totals: str | None,
        bounds: str | None,
        day: float,
    ) -> None:
        self._scheme, self._totals, self._bounds, self._day = scheme, totals, bounds, day
        self._period = number(scheme.reach) if scheme.reach else None
        if scheme.reach and scheme.reach % 1 == 0 and scheme.reach < 2**60:
            self._period = int(scheme.reach)
        self._has_latest = SinceLatest() in mapping.leaves
        terms = [x for x in mapping.leaves if isinstance(x, Term) and x.role == "total"]
        self._linear = [term for term in terms if term.linear]
        self._others = {t: f"{t.name}_{i}" for i, t in enumerate(terms) if not t.linear}

    def spread(self, counts: CategorySums) -> CategorySums:
        self.view = tuple(name for name in counts.grain if name != ADDS)
        events = self._events(counts)
        layers, peers = events.layers(), [*events.within(), *self._in_period]
        own = {name: self._so_far(layers, name, peers) for name in counts.sums}
        across = {
            name: self._change(layers, term, own, peers) for term, name in self._others.items()
        }
        if self._totals is None:
            own, across = {}, passed(counts.sums)
        columns = passed((*counts.category, *self.view)) | own
        if self._has_latest:
            latest = over(exp.Max(this=column(LATEST)), peers, self._order, running=True)
            columns[LATEST] = layers.add("latest_so_far", latest)
        columns |= self._across(events, layers, across)
        if self._scheme.half_life:
            degrees = dict.fromkeys([*own, *across], 1)
            degrees |= {name: term.degree for term, name in self._others.items()}
            decay = layers.add("decay", sql("1 / :x", x=self._growth(column(MOMENT))))
            for name, degree in degrees.items():
                for _ in range(degree):
                    columns[name] = sql(":x * :decay", x=columns[name], decay=decay)
        answers = counts.then("answers", select(columns, layers.close(), where=sql("adds = 0")))
        sums = tuple(name for name in columns if name not in (*counts.category, *self.view))
        return self._with_totals(replace(answers, grain=self.view, sums=sums, minima=()))

    @property
    def _in_period(self) -> list[Node]:
        return [column("period")] if self._period else []

    @property
    def _order(self) -> list[Node]:
        return [column(MOMENT), column(ADDS), *([column("repeats")] if self._period else [])]

    def _growth(self, moment: Node, period: Node | None = None) -> Node:
        """The weight of a row at this moment, where one at the period's start has 1."""
        return sql(
            "POWER(_double(2), (:t - :period * :length) / :half_life)",
            t=moment,
            period=period or column("period"),
            length=float(self._period or 0),
            half_life=float(self._scheme.half_life),
        )

    def _events(self, counts: CategorySums) -> CategorySums:
        adds, moment = column(ADDS, "counts"), column(MOMENT, "counts")
        columns, joins = passed(replace(counts, minima=()).columns, "counts"), []
        if self._has_latest:
            columns[LATEST] = case([(sql(":adds = 1", adds=adds), moment)])
        if gap := number(self._scheme.gap):
            moment = columns[MOMENT] = sql(":t + :adds * :gap", t=moment, adds=adds, gap=gap)
        where = sql("NOT :t IS NULL", t=column(MOMENT, "counts"))
        if self._period:
            # A third copy, of nothing, opens the next period, so that each change has a start.
            copies = [select({"copy": literal(i)}) for i in range(3 if self._others else 2)]
            joins.append(cross_join(subquery(union_all(copies), "copies")))
            copy = column("copy", "copies")
            where = sql(":where AND (:copy = 0 OR :adds = 1)", where=where, copy=copy, adds=adds)
            template = "_integer(FLOOR(_double(:t) / :length)) + _least(:copy, 1)"
            period = sql(template, t=moment, length=float(self._period), copy=copy)
            repeats = sql("CASE WHEN :copy = 1 THEN 1 ELSE 0 END", copy=copy)
            weight = (
                sql("CASE WHEN :copy = 2 THEN 0 ELSE 1 END", copy=copy) if self._others else None
            )
            if self._scheme.half_life:
                growth = self._growth(moment, period)
                weight = sql(":a * :b", a=weight, b=growth) if weight else growth
            for name in counts.sums if weight else ():
                columns[name] = sql(":x * :weight", x=columns[name], weight=weight)
            columns[MOMENT] = sql(":t + :r * :length", t=moment, r=repeats, length=self._period)
            columns |= {"period": period, "repeats": repeats}
        elif self._bounds and (self._others or self._totals is None):
            joins.append(cross_join(table(self._bounds, "bounds")))
            template = """COALESCE(FLOOR((_double(:t) - bounds.earliest)
                          / NULLIF(bounds.span, 0) * :slices), 0)"""
            place = sql(template, t=moment, slices=_SLICES)
            columns["slice"] = sql("_integer(_least(_greatest(:x, 0), :n))", x=place, n=_SLICES)
        query = select(columns, table(counts.name, "counts"), joins=joins, where=where)
        grain = tuple(name for name in columns if name not in (*counts.category, *counts.sums))
        return replace(counts.then("events", query), grain=grain, minima=())

    def _so_far(self, layers: Layers, name: str, peers: list[Node]) -> Node:
        """A sum as it stands just after each event."""
        x = column(name)
        if self._totals is None:
            return x
        if not self._period:
            return layers.add(f"past_{name}", over(_sum(x), peers, self._order, running=True))
        return layers.add(f"past_{name}", self._in_reach(x, peers))

    def _in_reach(self, x: Node, peers: list[Node]) -> Node:
        added, repeated = (sql("CASE WHEN repeats = :r THEN :x END", r=r, x=x) for r in (0, 1))
        before = over(_sum(added), peers, self._order, running=True)
        backwards = list(map(descending, self._order))
        after = over(_sum(repeated), peers, backwards, running=True, own_row=False)
        return sql("COALESCE(:before, 0) + COALESCE(:after, 0)", before=before, after=after)

    def _change(
        self, layers: Layers, term: Term, own: Mapping[str, Node], peers: list[Node]
    ) -> Node:
        """How far an event moves a total, through its own category's part in it."""
        now = layers.add(f"own_{term.name}", summand(term, lambda statistic: own[statistic.name]))
        before = over(exp.Lag(this=now), peers, self._order)
        change = sql(":now - COALESCE(:before, 0)", now=now, before=before)
        return layers.add(f"change_in_{term.name}", change)

    def _across(
        self, events: CategorySums, layers: Layers, changes: Mapping[str, Node]
    ) -> dict[str, Node]:
        """Running sums over every category's events."""
        if self._period and self._totals is None:
            sums = {name: self._in_reach(x, self._in_period) for name, x in changes.items()}
            return {name: layers.add(f"all_{name}", x) for name, x in sums.items()}
        peers = [column("slice")] if "slice" in events.grain else self._in_period
        sums = {
            name: over(_sum(x), peers, self._order, running=True) for name, x in changes.items()
        }
        sums = {name: layers.add(f"all_{name}", x) for name, x in sums.items()}
        if "slice" not in events.grain or not changes:
            return sums
        rows, ctes = layers.close(), events.ctes
        by_slice = {"slice": column("slice")} | {name: _sum(x) for name, x in changes.items()}
        slices = ctes.add(f"{events.stem}_slices", select(by_slice, rows, group=peers))
        carried = {
            f"before_{name}": over(_sum(column(name)), [], peers, running=True, own_row=False)
            for name in changes
        }
        before = ctes.add(
            f"{events.stem}_before_slices", select(passed(["slice"]) | carried, slices)
        )
        star = exp.Column(this=exp.Star(), table=exp.Identifier(this="events", quoted=False))
        join = left_join(table(before, "carried"), sql("events.slice = carried.slice"))
        both = select(
            [star, *named(passed(carried, "carried"))], table(rows, "events"), joins=[join]
        )
        layers.restart(ctes.add(f"{events.stem}_with_earlier_slices", both))
        template = ":x + COALESCE(:before, 0)"
        return {n: sql(template, x=x, before=column(f"before_{n}")) for n, x in sums.items()}

    def _with_totals(self, answers: CategorySums) -> CategorySums:
        if not (self._totals and self._linear):
            return answers
        shared = {term.name: column(_statistic(term).name, "totals") for term in self._linear}
        join = left_join(table(self._totals, "totals"), sql("answers.moment = totals.moment"))
        own = passed(answers.columns, "answers")
        query = select(own | shared, table(answers.name, "answers"), joins=[join])
        return replace(answers.then("and_totals", query), sums=(*answers.sums, *shared))

    def total(self, term: Term, summand: Summand) -> Node:
        return column(self._others.get(term, term.name))

    def since_latest(self) -> Node:
        since = sql("_double(moment - latest)")
        return since if self._day == 1 else sql(":x / :day", x=since, day=self._day)


def _statistic(total: Term) -> RowSum:
    statistic = total.operands[0][1]
    assert isinstance(statistic, RowSum)
    return statistic


def shared_sums(mappings: Sequence[MappingPlan]) -> list[RowSum]:
    """The sums over all rows that these mappings' formulas read, such as those of the prior."""
    terms = (leaf for mapping in mappings for leaf in mapping.leaves if isinstance(leaf, Term))
    return list(dict.fromkeys(_statistic(x) for x in terms if x.role == "total" and x.linear))
