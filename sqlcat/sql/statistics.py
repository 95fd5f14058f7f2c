"""From training rows to statistics by category: counting, and pooling what is rare."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from sqlcat.encoders.formula import ROWS, Order, Quantile, Sum, Term, inline, overall
from sqlcat.spec.options import Feature
from sqlcat.sql.labels import Label
from sqlcat.sql.query import (
    Ctes,
    Layers,
    descending,
    over,
    passed,
    select,
    subquery,
    union_all,
)
from sqlcat.sql.reader import sort_keys
from sqlcat.sql.training import Training, aggregate
from sqlcat.sql.trees import Node, all_of, case, cast, column, literal, sql
from sqlcat.sql.units import Unit

FEATURE = "feature_index"
FIRST_SEEN = "first_seen"
KEPT_BEFORE = "kept_before"


def previous(order: Order) -> str:
    return f"previous_{order}"


@dataclass(frozen=True)
class Statistics:
    """A CTE of statistics, with one row for each category and each value of its grain."""

    ctes: Ctes
    stem: str
    name: str
    scope: tuple[str, ...]  # columns that tell apart one set of categories from another
    labels: dict[str, Label]
    grain: tuple[str, ...]
    sums: tuple[str, ...]
    minima: tuple[str, ...]

    @property
    def category(self) -> tuple[str, ...]:
        return (*self.scope, "kind", *self.labels)

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.category, *self.grain, *self.sums, *self.minima)

    def across(self) -> list[Node]:
        return [column(name) for name in self.scope]

    def within(self) -> list[Node]:
        return [column(name) for name in self.category]

    def label_order(self) -> list[Node]:
        return [key for label in self.labels.values() for key in sort_keys(label)]

    def layers(self) -> Layers:
        return Layers(self.ctes, self.stem, self.name, self.columns)

    def then(self, name: str, query: Node) -> "Statistics":
        return replace(self, name=self.ctes.add(f"{self.stem}_{name}", query))

    def regrouped(self, name: str, grain: tuple[str, ...]) -> "Statistics":
        keys = passed((*self.category, *grain))
        sums = {s: sql("SUM(:x)", x=column(s, self.name)) for s in self.sums}
        minima = {m: sql("MIN(:x)", x=column(m, self.name)) for m in self.minima}
        query = select(keys | sums | minima, self.name, group=list(keys.values()))
        return replace(self.then(name, query), grain=grain)


def count(
    training: Training,
    units: Sequence[Unit],
    sums: Sequence[Sum],
    grain: tuple[str, ...],
    *,
    first_seen: bool,
    unseen_row: bool,
) -> Statistics:
    """Group the training rows. Units that are counted together differ in their labels alone."""
    batch = len(units) > 1
    first = units[0]
    if batch and training.one_scan and first.width == 1 and not first.split:
        together = _count_stacked if training.one_scan == "stacked" else _count_together
        queries = [together(training, units, sums, grain, first_seen)]
    else:
        scopes = [{FEATURE: literal(index)} if batch else {} for index in range(len(units))]
        queries = [
            _count_one(training, unit, scope, sums, grain, first_seen)
            for unit, scope in zip(units, scopes, strict=True)
        ]
    labels = zip(first.label_columns, training.labels(first), strict=True)
    counts = Statistics(
        training.ctes,
        "features" if batch else first.stem,
        "",
        (FEATURE,) if batch else (),
        {name: Label(column(name), "text" if first.split else c.type) for name, c in labels},
        grain,
        tuple(s.name for s in sums),
        (FIRST_SEEN,) if first_seen else (),
    )
    for index in range(len(units) if unseen_row and first.width else 0):
        known = {FEATURE: literal(index), "kind": literal("unseen")}
        queries.append(select(_padded(counts, known)))
    return counts.then("counts", union_all(queries))


def _padded(statistics: Statistics, known: dict[str, Node]) -> dict[str, Node]:
    """The columns of a row that counts nothing."""
    return {
        name: known.get(name, literal(0 if name in statistics.sums else None))
        for name in statistics.columns
    }


def _grouping(
    training: Training,
    unit: Unit,
    labels: dict[str, Node],
    sums: Sequence[Sum],
    grain: tuple[str, ...],
    first_seen: bool,
) -> tuple[str, dict[str, Node], dict[str, Node]]:
    """The CTE to read, the columns to group by, and the aggregates."""
    names = [name for s in sums for name in (*s.factors, s.present) if name]
    names += [*grain, *["appearance"] * first_seen]
    inputs: dict[str, Node | None] = {**labels, **{n: training.input(n, unit) for n in names}}
    source = training.read()
    if any(node is not None and not isinstance(node, exp.Column) for node in inputs.values()):
        rows = {name: node for name, node in inputs.items() if node is not None}
        source = training.ctes.add(f"{unit.stem}_rows", select(rows, source))
        inputs |= passed(rows)
    totals = {s.name: aggregate(s, inputs) for s in sums}
    if first_seen:
        totals[FIRST_SEEN] = sql("MIN(:x)", x=inputs["appearance"])
    return source, {name: node for name in (*labels, *grain) if (node := inputs[name])}, totals


def _count_together(
    training: Training,
    units: Sequence[Unit],
    sums: Sequence[Sum],
    grain: tuple[str, ...],
    first_seen: bool,
) -> Node:
    """Count one-column units in one scan, which works out each row's fold once."""
    labels = {f"label_of_{i}": training.labels(unit)[0].node for i, unit in enumerate(units)}
    source, keys, totals = _grouping(training, units[0], labels, sums, grain, first_seen)
    each = [keys.pop(name) for name in labels]
    index = case((sql("GROUPING(:x) = 0", x=x), literal(i)) for i, x in enumerate(each))
    label = exp.Coalesce(this=each[0], expressions=each[1:])
    sets = exp.GroupingSets(expressions=[exp.Tuple(expressions=[x, *keys.values()]) for x in each])
    columns = {FEATURE: index, "kind": _kind(units[0], [label]), "label": label}
    return select(columns | keys | totals, source, group=[sets])


def _count_stacked(
    training: Training,
    units: Sequence[Unit],
    sums: Sequence[Sum],
    grain: tuple[str, ...],
    first_seen: bool,
) -> Node:
    """Count one-column units as one long column, which DuckDB plans in a fraction of the time."""

    def stacked(nodes: list[Node]) -> Node:
        return exp.Anonymous(this="UNNEST", expressions=[exp.Array(expressions=nodes)])

    labels = {
        FEATURE: stacked([literal(index) for index in range(len(units))]),
        "label": stacked([training.labels(unit)[0].node for unit in units]),
    }
    source, keys, totals = _grouping(training, units[0], labels, sums, grain, first_seen)
    columns = {FEATURE: keys[FEATURE], "kind": _kind(units[0], [keys["label"]])}
    return select(columns | keys | totals, source, group=list(keys.values()))


def _count_one(
    training: Training,
    unit: Unit,
    scope: dict[str, Node],
    sums: Sequence[Sum],
    grain: tuple[str, ...],
    first_seen: bool,
) -> Node:
    labels = dict(zip(unit.label_columns, (c.node for c in training.labels(unit)), strict=True))
    source, keys, totals = _grouping(training, unit, labels, sums, grain, first_seen)
    if unit.split:
        lists = select(keys | totals, source, group=list(keys.values()))
        source = _items(training.ctes, unit, lists, list(totals))
        keys = {"label": column("item")}
        totals = {name: sql("SUM(:x)", x=column(name, source)) for name in totals}
    kind = _kind(unit, [keys[name] for name in unit.label_columns])
    return select(scope | {"kind": kind} | keys | totals, source, group=list(keys.values()))


def _kind(unit: Unit, labels: list[Node]) -> Node:
    if not labels:
        return literal("unseen")
    if unit.feature.missing == "skip":
        null = "rare" if unit.feature.pooled else "unseen"
    elif len(labels) == 1:
        null = "null"
    else:
        return literal("label")
    return sql("CASE WHEN :x IS NULL THEN :null ELSE 'label' END", x=labels[0], null=null)


def _items(ctes: Ctes, unit: Unit, lists: Node, sums: list[str]) -> str:
    """Split each distinct list once, and count an item once however often a list repeats it."""
    name = ctes.add(f"{unit.stem}_lists", lists)
    template = "_split_rows(:lists, _text(label), :mark)"
    pieces = sql(template, lists=column(name), mark=unit.split)
    item = sql("_exact(_trim(:x))", x=column("piece"))
    columns = passed(["label", *sums]) | {"item": item}
    query = select(columns, pieces, where=sql("LENGTH(:x) > 0", x=item), distinct=True)
    return ctes.add(f"{unit.stem}_each", query)


def with_previous(counts: Statistics, seed: Node, orders: Sequence[Order]) -> Statistics:
    """Add the categories of an earlier fit, each with its positions, and counting nothing."""
    marks = (KEPT_BEFORE, *map(previous, orders))
    marked = replace(counts, minima=(*counts.minima, *marks))
    fresh = passed(counts.columns) | {mark: cast(exp.Null(), "integer") for mark in marks}
    earlier = _padded(marked, passed(["kind", *counts.labels, *marks]))
    query = union_all([select(fresh, counts.name), select(earlier, subquery(seed, "earlier"))])
    return marked.then("and_previous", query)


def pooled(counts: Statistics, feature: Feature) -> Statistics:
    """Give the kind `rare`, and no label, to the rows of each category that is not kept."""
    layers = counts.layers()
    n = column(ROWS.name)
    refreshed = KEPT_BEFORE in counts.minima
    size = n
    if counts.grain or refreshed:
        size = layers.add("category_n", over(sql("SUM(:n)", n=n), counts.within()))
    candidate = sql("kind IN ('label', 'null')")
    rules = [candidate]
    if feature.top:
        order = [sql("CASE WHEN :c THEN 0 ELSE 1 END", c=candidate), descending(size)]
        rank = over(exp.DenseRank(), counts.across(), order + counts.label_order())
        top = 0 if refreshed else feature.top  # a refresh keeps the top that it has
        rules.append(sql(":rank <= :top", rank=layers.add("popularity", rank), top=top))
    if feature.min_count:
        rules.append(sql(":size >= :least", size=size, least=feature.min_count))
    if feature.min_share:
        rows = layers.add("all_n", over(sql("SUM(:n)", n=n), counts.across()))
        template = ":size / NULLIF(:rows, 0) >= :least"
        rules.append(sql(template, size=size, rows=rows, least=feature.min_share))
    kept = all_of(rules)
    if refreshed:
        before = over(sql("MIN(:x)", x=column(KEPT_BEFORE)), counts.within())
        kept = sql(":kept OR :before = 1", kept=kept, before=layers.add("was_kept", before))
    kept = layers.add("is_kept", sql("CASE WHEN :kept THEN 1 ELSE 0 END", kept=kept))
    last = layers.close()
    keep = sql(":kept = 1", kept=kept)
    kind = column("kind", last)
    template = "CASE WHEN :keep OR :kind = 'unseen' THEN :kind ELSE 'rare' END"
    columns = passed(counts.columns) | {"kind": sql(template, keep=keep, kind=kind)}
    columns |= {name: case([(keep, column(name, last))]) for name in counts.labels}
    return counts.then("pooled", select(columns, last))


def with_quantiles(
    by_target: Statistics, quantiles: Sequence[Quantile]
) -> tuple[Statistics, dict[Quantile, Term]]:
    """Collapse statistics by target value into statistics by category, with their quantiles.

    A quantile is the mean of the sorted targets between cumulative weights h and h + 1, which
    for whole weights is linear interpolation.
    """
    layers, y, weight = by_target.layers(), column("y"), column(quantiles[0].n.name)
    added = sql("SUM(:n)", n=weight)
    shares: dict[str, Node] = {}
    terms = {}
    for index, quantile in enumerate(quantiles):
        peers = by_target.across() if quantile.overall else by_target.within()
        upto = layers.add("n_so_far", over(added, peers, [y], running=True))
        size = layers.add("n_in_all", over(added, peers))
        start = sql(":q * _greatest(:size - 1, 0)", q=quantile.q, size=size)
        template = "_greatest(_least(:upto, :h + 1) - _greatest(:upto - :n, :h), 0)"
        share = layers.add("overlap_n", sql(template, upto=upto, h=start, n=weight))
        mass, moment = Sum(f"quantile_n_{index}"), Sum(f"quantile_sum_{index}")
        shares |= {mass.name: share, moment.name: sql(":s * COALESCE(:y, 0)", s=share, y=y)}
        top, bottom = (overall(moment), overall(mass)) if quantile.overall else (moment, mass)
        terms[quantile] = inline(":top / NULLIF(:bottom, 0)", top=top, bottom=bottom)
    shared = by_target.then("shares", select(passed(by_target.columns) | shares, layers.close()))
    return replace(shared, sums=(*shared.sums, *shares)).regrouped("quantiles", ()), terms
