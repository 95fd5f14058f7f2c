"""From sums by label to sums by category: kinds, items, pooling and quantiles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from sqlglot import exp

from sqlcat.encoders.formula import (
    ROWS,
    ByValue,
    Extreme,
    Order,
    Position,
    RowSum,
    TargetQuantile,
    Term,
    inline,
    overall,
)
from sqlcat.plan.mappings import MappingKey, MappingPlan, Pooling
from sqlcat.sql.clauses import Ctes, Layers, descending, over, passed, select, subquery, union_all
from sqlcat.sql.labels import Label, sort_keys
from sqlcat.sql.splitting import each_item
from sqlcat.sql.training_rows import TrainingRows, aggregate
from sqlcat.sql.trees import Node, all_of, case, cast, column, literal, sql

MAPPING = "mapping_index"  # tells apart the mappings that share a query
FIRST_SEEN = "first_seen"
KEPT_BEFORE = "kept_before"


def previous(order: Order) -> str:
    return f"previous_{order}"


def exact_text(label_column: str) -> str:
    """The column that identifies a label of unknown type, whose own value serves only to sort it.

    Such a type may hold `a` and `A` to be equal.
    """
    return f"{label_column}_text"


@dataclass(frozen=True)
class CategorySums:
    """A query of sums, with one row for each category and each value of its grain."""

    ctes: Ctes
    stem: str
    query: Node
    scope: tuple[str, ...]  # columns that tell apart one set of categories from another
    labels: dict[str, Label]
    grain: tuple[str, ...]
    sums: tuple[str, ...]
    minima: tuple[str, ...]
    title: str = "counts"

    @cached_property
    def name(self) -> str:
        """The query's CTE, which is added when it is first read."""
        return self.ctes.add(f"{self.stem}_{self.title}", self.query)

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

    def then(self, title: str, query: Node) -> "CategorySums":
        return replace(self, title=title, query=query)

    def regrouped(self, name: str, grain: tuple[str, ...]) -> "CategorySums":
        keys = passed((*self.category, *grain))
        sums = {s: sql("SUM(:x)", x=column(s, self.name)) for s in self.sums}
        minima = {m: sql("MIN(:x)", x=column(m, self.name)) for m in self.minima}
        query = select(keys | sums | minima, self.name, group=list(keys.values()))
        return replace(self.then(name, query), grain=grain)


def live_sums(
    rows: TrainingRows,
    mapping: MappingPlan,
    sums: Sequence[RowSum],
    grain: tuple[str, ...],
    ctes: Ctes | None = None,
) -> CategorySums:
    """Add up the training rows by a mapping's labels and by `grain`, in their `ctes` or others."""
    labels, others = summed_inputs(rows, mapping, sums, grain)
    inputs = {**{name: label.node for name, label in labels.items()}, **others}
    ctes, source = ctes or rows.ctes, rows.read()
    if any(node is not None and not isinstance(node, exp.Column) for node in inputs.values()):
        computed = {name: node for name, node in inputs.items() if node is not None}
        source = ctes.add(f"{mapping.stem}_rows", select(computed, source))
        inputs |= passed(computed)
    keys = {name: node for name in (*labels, *grain) if (node := inputs[name])}
    return by_category(ctes, mapping, source, labels, keys, aggregates(sums, inputs), grain)


def summed_inputs(
    rows: TrainingRows, mapping: MappingPlan, sums: Sequence[RowSum], grain: tuple[str, ...]
) -> tuple[dict[str, Label], dict[str, Node | None]]:
    """What a mapping's sums read of each row: its labels, and the rest."""
    labels = {}
    for name, label in zip(mapping.label_columns, rows.labels(mapping), strict=True):
        labels[name] = label
        if label.type == "unknown":
            labels[exact_text(name)] = label.text()
    names = [name for statistic in sums for name in statistic.inputs] + list(grain)
    if Position("appearance") in mapping.leaves:
        names.append("appearance")
    return labels, {name: rows.input(name, mapping) for name in names}


def aggregates(sums: Sequence[RowSum], inputs: Mapping[str, Node | None]) -> dict[str, Node]:
    added = {statistic.name: aggregate(statistic, inputs) for statistic in sums}
    if "appearance" in inputs:
        added[FIRST_SEEN] = sql("MIN(:x)", x=inputs["appearance"])
    return added


def by_category(
    ctes: Ctes,
    mapping: MappingPlan,
    source: str,
    labels: dict[str, Label],
    keys: dict[str, Node],
    totals: dict[str, Node],
    grain: tuple[str, ...],
) -> CategorySums:
    """Take the `totals` of a CTE by its `keys`, which are the labels and the grain."""
    sums = tuple(name for name in totals if name != FIRST_SEEN)
    minima = tuple(name for name in totals if name == FIRST_SEEN)
    if mapping.key.split:
        lists = select(keys | totals, source, group=list(keys.values()))
        source, keys, totals = items(ctes, mapping, lists, list(totals), grain)
        labels = {"label": Label(keys["label"], "text")}
    own = {"kind": kind(mapping.key, [keys[name] for name in mapping.label_columns])}
    return CategorySums(
        ctes,
        mapping.stem,
        select(own | keys | totals, source, group=list(keys.values())),
        scope=(),
        labels={name: replace(label, node=column(name)) for name, label in labels.items()},
        grain=grain,
        sums=sums,
        minima=minima,
    )


def with_unseen_rows(counts: CategorySums, mappings: int = 1) -> CategorySums:
    """Add a row that counts nothing for each mapping, from which formulas give an unseen value."""
    rows = [
        select(_padded(counts, {MAPPING: literal(index), "kind": literal("unseen")}))
        for index in range(mappings if counts.labels else 0)
    ]
    return replace(counts, query=union_all([counts.query, *rows]))


def _padded(statistics: CategorySums, known: dict[str, Node]) -> dict[str, Node]:
    """The columns of a row that counts nothing."""
    return {
        name: known.get(name, literal(0 if name in statistics.sums else None))
        for name in statistics.columns
    }


def kind(key: MappingKey, labels: list[Node]) -> Node:
    """The kind of a category, before pooling."""
    if not labels:
        return literal("unseen")
    if key.missing == "skip":
        null = "rare" if key.pooling else "unseen"
    elif len(labels) == 1:
        null = "null"
    else:
        return literal("label")
    return sql("CASE WHEN :x IS NULL THEN :null ELSE 'label' END", x=labels[0], null=null)


def items(
    ctes: Ctes, mapping: MappingPlan, lists: Node, sums: list[str], grain: Sequence[str]
) -> tuple[str, dict[str, Node], dict[str, Node]]:
    """Split each distinct list once, and count an item once however often a list repeats it.

    Returns the CTE of items, the columns to group it by, and the sums over it.
    """
    name = each_item(ctes, mapping, lists, [*grain, *sums])
    keys = {"label": column("item")} | passed(grain)
    return name, keys, {s: sql("SUM(:x)", x=column(s, name)) for s in sums}


def with_previous(counts: CategorySums, seed: Node, orders: Sequence[Order]) -> CategorySums:
    """Add the categories of an earlier fit, each with its positions, and counting nothing."""
    marks = (KEPT_BEFORE, *map(previous, orders))
    marked = replace(counts, minima=(*counts.minima, *marks))
    fresh = passed(counts.columns) | {mark: cast(exp.Null(), "integer") for mark in marks}
    earlier = _padded(marked, passed([*counts.category, *marks]))
    query = union_all([select(fresh, counts.name), select(earlier, subquery(seed, "earlier"))])
    return marked.then("and_previous", query)


def pooled(counts: CategorySums, pooling: Pooling, as_before: bool = False) -> CategorySums:
    """Give the kind `rare`, and no label, to the rows of each category that is not kept.

    An earlier fit's categories are always kept, and `as_before` no others are.
    """
    layers = counts.layers()
    n = column(ROWS.name)
    refreshed = KEPT_BEFORE in counts.minima
    size, of_words = n, pooling.of_words
    if as_before or (refreshed and pooling.top):  # a refresh keeps the top that it has
        pooling = Pooling()
    elif counts.grain or refreshed:
        size = layers.add("category_n", over(sql("SUM(:n)", n=n), counts.within()))
    candidate = sql("kind = 'label'" if of_words else "kind IN ('label', 'null')")
    rules = [candidate] if pooling else []
    if pooling.top:
        order = [sql("CASE WHEN :c THEN 0 ELSE 1 END", c=candidate), descending(size)]
        rank = over(exp.DenseRank(), counts.across(), order + counts.label_order())
        rules.append(sql(":rank <= :top", rank=layers.add("popularity", rank), top=pooling.top))
    if pooling.min_count:
        rules.append(sql(":size >= :least", size=size, least=pooling.min_count))
    if pooling.min_share:
        added = sql("SUM(CASE WHEN kind = 'null' THEN :n END)" if of_words else "SUM(:n)", n=n)
        rows = layers.add("all_n", over(added, counts.across()))
        template = ":size / NULLIF(:rows, 0) >= :least"
        rules.append(sql(template, size=size, rows=rows, least=pooling.min_share))
    kept = all_of(rules) if rules else exp.false()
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
    # The earlier fit's rows have no time and no target, so only folds can carry them on.
    filters = []
    if as_before and set(counts.grain) - {"fold", "y"}:
        filters.append(sql(":x IS NULL", x=column(KEPT_BEFORE)))
    if of_words:
        columns = passed(counts.columns)
        filters.append(sql(":keep OR :kind <> 'label'", keep=keep, kind=kind))
    return counts.then("pooled", select(columns, last, where=all_of(filters) if filters else None))


def with_quantiles(
    by_target: CategorySums, quantiles: Sequence[ByValue]
) -> tuple[CategorySums, dict[ByValue, Term]]:
    """Collapse statistics by target value into statistics by category, with their quantiles.

    A quantile is the mean of the sorted targets between cumulative weights h and h + 1, which
    for whole weights is linear interpolation.
    """
    layers, y, weight = by_target.layers(), column("y"), column(quantiles[0].n.name)
    added, present = sql("SUM(:n)", n=weight), sql("CASE WHEN :n > 0 THEN 1 ELSE 0 END", n=weight)
    shares: dict[str, Node] = {}
    terms = {}
    for index, quantile in enumerate(quantiles):
        peers = by_target.across() if quantile.overall else by_target.within()
        mass, moment = RowSum(f"quantile_n_{index}"), RowSum(f"quantile_sum_{index}")
        if isinstance(quantile, TargetQuantile):
            upto = layers.add("n_so_far", over(added, peers, [y], running=True))
            size = layers.add("n_in_all", over(added, peers))
            start = sql(":q * _greatest(:size - 1, 0)", q=quantile.q, size=size)
            template = "_greatest(_least(:upto, :h + 1) - _greatest(:upto - :n, :h), 0)"
            share = layers.add("overlap_n", sql(template, upto=upto, h=start, n=weight))
        elif isinstance(quantile, Extreme):
            order = [descending(present), descending(y) if quantile.greatest else y]
            nth = layers.add("value_rank", over(exp.RowNumber(), peers, order))
            share = sql("CASE WHEN :nth = 1 THEN :present ELSE 0 END", nth=nth, present=present)
        else:
            shares[mass.name], terms[quantile] = present, inline(":values", values=mass)
            continue
        shares |= {mass.name: share, moment.name: sql(":s * COALESCE(:y, 0)", s=share, y=y)}
        top, bottom = (overall(moment), overall(mass)) if quantile.overall else (moment, mass)
        terms[quantile] = inline(":top / NULLIF(:bottom, 0)", top=top, bottom=bottom)
    shared = by_target.then("shares", select(passed(by_target.columns) | shares, layers.close()))
    return replace(shared, sums=(*shared.sums, *shares)).regrouped("quantiles", ()), terms
