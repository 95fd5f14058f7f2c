"""Counting the labels of many columns in one query, of which only a digest leaves the engine.

The query is a chain: rows by label, windows across each column's labels, and then one row for each
label that is shown and one for all the rest. Every measure of the last step can be added up.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from sqlcat.analysis import queries
from sqlcat.analysis.profile.strength import Outcome, error_measures
from sqlcat.analysis.queries import Row
from sqlcat.analysis.summary import RARE_SHARE
from sqlcat.io.sources import Source
from sqlcat.sql import (
    Ctes,
    Label,
    Layers,
    Node,
    any_of,
    cast,
    column,
    cross_join,
    descending,
    literal,
    over,
    passed,
    select,
    sql,
    union_all,
)

EXAMPLES = 5
_NEAR_DUPLICATES = 20
_BATCH = 100
_ITEM = [column("item")]


@dataclass(frozen=True, eq=False)
class Grouping:
    """A way to sort rows into groups, in the source and perhaps in the other table."""

    here: Label
    there: Label | None
    shown: int  # how many of the largest groups to fetch


@dataclass(frozen=True)
class Tally:
    """The groups that are shown, largest first, and one row that stands for the rest."""

    grouping: Grouping
    shown: list[Row] = field(default_factory=list)
    rest: list[Row] = field(default_factory=list)

    def total(self, measure: str) -> float:
        return sum(float(row.get(measure) or 0) for row in (*self.shown, *self.rest))

    def count(self, measure: str) -> int:
        return round(self.total(measure))

    def label(self, row: Row) -> str | int | None:
        label: str | None = row["label"]
        whole = self.grouping.here.type == "integer" and row["n"]
        return int(label) if label is not None and whole else label


def tally(
    source: Source,
    rows: int,
    groupings: Sequence[Grouping],
    outcome: Outcome | None,
    against: Source | None,
) -> list[Tally]:
    tallies = []
    for batch in queries.batches(groupings, _BATCH):
        ctes = Ctes([*source.relation.mentions, *(against.relation.mentions if against else ())])
        counts, sums = _counts(ctes, source, batch, outcome, against)
        found = [Tally(grouping) for grouping in batch]
        digest = queries.fetch(source, ctes, _digest(ctes, counts, sums, batch, rows, outcome))
        for row in sorted(digest, key=lambda row: row["place"] or 0):
            own = found[int(row["item"])]
            (own.rest if row["place"] is None else own.shown).append(row)
        tallies += found
    return tallies


def _grouped(
    ctes: Ctes,
    source: Source,
    labels: Sequence[Label | None],
    cells: dict[str, Node],
    sums: dict[str, Node],
) -> list[Node]:
    """Queries that give each item's labels, as text, with their sums."""
    known = {i: label for i, label in enumerate(labels) if label}
    if not known:
        return []
    cells = cells | {f"label_{i}": label.node for i, label in known.items()}
    rows = queries.reading(ctes, source.relation, cells)
    texts = {i: Label(column(f"label_{i}"), label.type).text().node for i, label in known.items()}
    if source.engine.in_process:  # DuckDB reads a column at a time, and groups narrow keys fastest
        return [
            select({"item": literal(i), "label": text} | sums, rows, group=[column(f"label_{i}")])
            for i, text in texts.items()
        ]
    label = queries.chosen("item", [texts.get(i, literal(None)) for i in range(len(labels))])
    melted = select(
        [exp.Star(), exp.Alias(this=label, alias=column("label").this)],
        rows,
        joins=[cross_join(queries.indexes("item", len(labels)))],
        where=sql("item IN (:known)", known=[literal(i) for i in known]),
    )
    return [queries.sums_by_category(ctes.add("melted", melted), ["item", "label"], sums)]


def _counts(
    ctes: Ctes,
    source: Source,
    groupings: Sequence[Grouping],
    outcome: Outcome | None,
    against: Source | None,
) -> tuple[str, list[str]]:
    """A CTE with one row for each label of each grouping, and the names of its sums."""
    rows = cast(sql("COUNT(*)"), "double")
    cells, sums = (outcome.cells, {"n": rows} | outcome.sums()) if outcome else ({}, {"n": rows})
    here = [grouping.here for grouping in groupings]
    if against is None:
        return ctes.add("counts", union_all(_grouped(ctes, source, here, cells, sums))), list(sums)
    zero = literal(0.0)
    theirs = dict.fromkeys(sums, zero) | {"n_there": rows}
    sides = _grouped(ctes, source, here, cells, sums | {"n_there": zero})
    sides += _grouped(ctes, against, [grouping.there for grouping in groupings], {}, theirs)
    both = ctes.add("both_counts", union_all(sides))
    added = {name: sql("SUM(:x)", x=column(name, both)) for name in theirs}
    return ctes.add("counts", queries.sums_by_category(both, ["item", "label"], added)), [*theirs]


def _items(groupings: Sequence[Grouping], kind: str) -> Node:
    items = [literal(i) for i, grouping in enumerate(groupings) if grouping.here.type == kind]
    return sql("item IN (:items)", items=items) if items else exp.false()


def _one_if(condition: str, value: str = "1", /, **arguments: Node | float) -> Node:
    return sql(f"CASE WHEN {condition} THEN {value} ELSE 0 END", **arguments)


def _digest(
    ctes: Ctes,
    counts: str,
    sums: list[str],
    groupings: Sequence[Grouping],
    rows: int,
    outcome: Outcome | None,
) -> Node:
    layers, compared = Layers(ctes, "labels", counts, ["item", "label", *sums]), "n_there" in sums
    integers = _items(groupings, "integer")
    number = sql("CASE WHEN :i AND n > 0 THEN _decimal(label) END", i=integers)
    value = layers.add("as_number", number)
    theirs = [descending(column("n_there"))] if compared else []
    order = [descending(column("n")), value, *theirs, sql("_text_order(label)")]
    place = layers.add("place", over(exp.RowNumber(), _ITEM, order))
    most = queries.chosen("item", [literal(grouping.shown) for grouping in groupings])
    shown = [sql(":place <= :most", place=place, most=most)]
    measures = passed(sums) | {
        "labels": _one_if("n > 0"),
        "singletons": _one_if("n = 1"),
        "rare_rows": _one_if("n < :few", "n", few=RARE_SHARE * rows),
        "nulls": _one_if("label IS NULL", "n"),
    }

    def show_first(name: str, most: int, order: list[Node]) -> None:
        marked = layers.add(f"is_{name}", measures[name])
        nth = layers.add(f"nth_{name}", over(exp.RowNumber(), [*_ITEM, marked], order))
        shown.append(sql(":marked = 1 AND :nth <= :most", marked=marked, nth=nth, most=most))

    template = "CASE WHEN :text AND n > 0 THEN _lower(_trim(label)) END"
    plain = layers.add("plain", sql(template, text=_items(groupings, "text")))
    alike = layers.add("alike", over(sql("COUNT(:x)", x=plain), [*_ITEM, plain]))
    measures["near"] = _one_if(":alike > 1", alike=alike)
    show_first("near", _NEAR_DUPLICATES, [sql("_text_order(:x)", x=plain), place])
    if compared:
        measures["only_here"] = _one_if("n_there = 0")
        measures["only_there"] = _one_if("n = 0")
        measures["unseen_rows"] = _one_if("n = 0", "n_there")
        show_first("only_here", EXAMPLES, [place])
        show_first("only_there", EXAMPLES, [place])
    if any(grouping.here.type == "integer" for grouping in groupings):
        measures |= _integer_measures(layers, value)
    if outcome:
        measures |= error_measures(layers, outcome.info)
    own = sql("CASE WHEN :shown THEN :place END", shown=any_of(shown), place=place)
    keys = {"item": column("item"), "place": own}
    last = ctes.add(
        "measured", select(keys | passed(["label", "plain"]) | measures, layers.close())
    )
    if_shown = "MAX(CASE WHEN place > 0 THEN :x END)"
    columns = {name: sql(if_shown, x=column(name, last)) for name in ("label", "plain")}
    columns |= {name: sql("_double(SUM(:x))", x=column(name, last)) for name in measures}
    return queries.sums_by_category(last, [*keys], columns)


def _integer_measures(layers: Layers, value: Node) -> dict[str, Node]:
    """How far each value's count is from that of the value below, beyond Poisson noise."""
    below = layers.add("n_below", over(exp.Lag(this=column("n")), _ITEM, [value]))
    known = {"value": value, "below": below}
    paired = "NOT :value IS NULL AND :below > 0"
    return {
        "jumps": _one_if(paired, "(n - :below) * (n - :below) / (n + :below) - 1", **known),
        "neighbours": _one_if(paired, "n + :below", **known),
        "round_labels": _one_if(":value % 5 = 0", **known),
        "round_rows": _one_if(":value % 5 = 0", "n", **known),
    }
