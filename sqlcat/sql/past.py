"""The scheme of the past: each row's sums cover what was known at its own time.

Rows become events in time. A history row *adds* its sums when it comes to count, an encoded row
*asks* at its own time, and at one moment the asking comes first. Running sums answer the asks.

Where rows ask and add *in step*, at the same moments and in the same categories, one event does
both, and its running sums leave it out. That halves the rows to group and to sort.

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


def _total_terms(mapping: MappingPlan) -> list[Term]:
    return [x for x in mapping.leaves if isinstance(x, Term) and x.role == "total"]


def may_be_in_step(mapping: MappingPlan, scheme: Scheme) -> bool:
    """Whether rows that are their own history would ask and add in step."""
    key = mapping.key
    delayed = scheme.gap or scheme.known or scheme.reach
    return not (delayed or key.pooling or key.split or key.missing == "skip")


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
        self._mapping = mapping
        self._has_latest = SinceLatest() in mapping.leaves
        terms = _total_terms(mapping)
        self._linear = [term for term in terms if term.linear]
        self._others = {t: f"{t.name}_{i}" for i, t in enumerate(terms) if not t.linear}

    def spread(self, counts: CategorySums) -> CategorySums:
        self.view = tuple(name for name in counts.grain if name != ADDS)
        self._in_step = ADDS not in counts.grain
        events = self._events(counts)
        # With nothing pooled, the labels decide the kind.
        category = list(map(column, events.labels)) if self._in_step else events.within()
        layers, peers = events.layers(), [*category, *self._in_period]
        own = {name: self._so_far(layers, name, peers) for name in counts.sums}
        across = {
            name: self._change(layers, term, own, peers) for term, name in self._others.items()
        }
        if self._totals is None:
            own, across = {}, passed(counts.sums)
        columns = passed((*counts.category, *self.view)) | own
        if self._has_latest:
            latest = exp.Max(this=column(MOMENT if self._in_step else LATEST))
            columns[LATEST] = layers.add("latest_so_far", self._running(latest, peers))
        moved = None
        if self._in_step and self._others:
            moved = self._by_moment(events, layers, across)
        else:
            columns |= self._across(events, layers, across)
        if self._scheme.half_life:
            degrees = dict.fromkeys([*own, *across], 1)
            degrees |= {name: term.degree for term, name in self._others.items()}
            decay = layers.add("decay", sql("1 / :x", x=self._growth(column(MOMENT))))
            for name, degree in degrees.items():
                for _ in range(degree):
                    columns[name] = sql(":x * :decay", x=columns[name], decay=decay)
        asks = None if self._in_step else sql("adds = 0")
        answers = counts.then("answers", select(columns, layers.close(), where=asks))
        sums = tuple(name for name in columns if name not in (*counts.category, *self.view))
        answers = replace(answers, grain=self.view, sums=sums, minima=())
        if moved:
            answers = _joined(answers, "and_changes", moved, {name: name for name in across})
        if self._totals and self._linear:
            shared = {term.name: _statistic(term).name for term in self._linear}
            answers = _joined(answers, "and_totals", self._totals, shared)
        return answers

    @property
    def _in_period(self) -> list[Node]:
        return [column("period")] if self._period else []

    @property
    def _order(self) -> list[Node]:
        if self._in_step:
            return [column(MOMENT)]
        return [column(MOMENT), column(ADDS), *([column("repeats")] if self._period else [])]

    def _running(self, function: Node, peers: list[Node]) -> Node:
        """An aggregate over the events that an ask sees."""
        return over(function, peers, self._order, running=True, own_row=not self._in_step)

    def _running_sum(self, x: Node, peers: list[Node]) -> Node:
        running = self._running(_sum(x), peers)
        return sql("COALESCE(:x, 0)", x=running) if self._in_step else running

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
        in_slices = self._bounds and (self._totals is None or (self._others and not self._in_step))
        if self._in_step and not in_slices:
            return counts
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
        elif self._bounds and in_slices:
            joins.append(cross_join(table(self._bounds, "bounds")))
            template = """COALESCE(FLOOR((_double(:t) - bounds.earliest)
                          / NULLIF(bounds.span, 0) * :slices), 0)"""
            place = sql(template, t=moment, slices=_SLICES)
            columns["slice"] = sql("_integer(_least(_greatest(:x, 0), :n))", x=place, n=_SLICES)
        query = select(columns, table(counts.name, "counts"), joins=joins, where=where)
        grain = tuple(name for name in columns if name not in (*counts.category, *counts.sums))
        return replace(counts.then("events", query), grain=grain, minima=())

    def _so_far(self, layers: Layers, name: str, peers: list[Node]) -> Node:
        """A sum as an ask at each event would see it."""
        x = column(name)
        if self._totals is None:
            return x
        if not self._period:
            return layers.add(f"past_{name}", self._running_sum(x, peers))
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
        if self._in_step:  # its running sums leave the event out
            own = {name: sql(":before + :x", before=x, x=column(name)) for name, x in own.items()}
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
        sums = {name: self._running_sum(x, peers) for name, x in changes.items()}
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

    def _by_moment(self, events: CategorySums, layers: Layers, changes: Mapping[str, Node]) -> str:
        """A CTE of the changes before each moment, since no event may see another of its own."""
        layers.restart(rows := layers.close())
        keys = {"kind": literal("unseen")} | passed([MOMENT])
        sums = {name: _sum(x) for name, x in changes.items()}
        query = select(keys | sums, rows, group=[column(MOMENT)])
        counts = replace(
            events.then("sums", query), stem=f"{events.stem}_changes", labels={}, sums=tuple(sums)
        )
        of_all = Past(self._scheme, replace(self._mapping, values=()), None, self._bounds, 1)
        return of_all.spread(counts).name

    def total(self, term: Term, summand: Summand) -> Node:
        return column(self._others.get(term, term.name))

    def since_latest(self) -> Node:
        since = sql("_double(moment - latest)")
        return since if self._day == 1 else sql(":x / :day", x=since, day=self._day)


def _joined(
    answers: CategorySums, title: str, totals: str, names: Mapping[str, str]
) -> CategorySums:
    """Add columns from a CTE of `totals` by moment. `names` says what that calls each."""
    added = {name: column(stored, "totals") for name, stored in names.items()}
    join = left_join(table(totals, "totals"), sql("answers.moment = totals.moment"))
    own = passed(answers.columns, "answers")
    query = select(own | added, table(answers.name, "answers"), joins=[join])
    return replace(answers.then(title, query), sums=(*answers.sums, *added))


def _statistic(total: Term) -> RowSum:
    statistic = total.operands[0][1]
    assert isinstance(statistic, RowSum)
    return statistic


def shared_sums(mappings: Sequence[MappingPlan]) -> list[RowSum]:
    """The sums over all rows that these mappings' formulas read, such as those of the prior."""
    terms = (term for mapping in mappings for term in _total_terms(mapping))
    return list(dict.fromkeys(_statistic(term) for term in terms if term.linear))
