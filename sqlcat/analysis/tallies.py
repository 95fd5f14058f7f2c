"""Counting the labels of many columns in one query, of which only a digest leaves the engine.

The query is a chain: rows by label, windows across each column's labels, and then one row for each
label that is shown and one for all the rest. Every measure of the last step can be added up.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from sqlcat.analysis import scans
from sqlcat.analysis.outcome import Outcome
from sqlcat.analysis.scans import Row
from sqlcat.analysis.summary import RARE_SHARE
from sqlcat.encoders.formula import Leaf, Moments, Setting, Sum, Term, inline, overall
from sqlcat.encoders.smoothing import trust
from sqlcat.io.sources import Source
from sqlcat.sql.labels import Label
from sqlcat.sql.mapping import expand, summand, write
from sqlcat.sql.query import Ctes, Layers, cross_join, descending, over, passed, select, union_all
from sqlcat.sql.training import aggregate
from sqlcat.sql.trees import Node, any_of, cast, column, joined, literal, sql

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

    shown: list[Row]
    rest: list[Row]

    def total(self, measure: str) -> float:
        return sum(float(row.get(measure) or 0) for row in (*self.shown, *self.rest))

    def count(self, measure: str) -> int:
        return round(self.total(measure))


def tally(
    source: Source,
    rows: int,
    groupings: Sequence[Grouping],
    outcome: Outcome | None,
    against: Source | None,
) -> list[Tally]:
    tallies = []
    for batch in scans.batches(groupings, _BATCH):
        ctes = Ctes([*source.relation.mentions, *(against.relation.mentions if against else ())])
        counts, sums = _counts(ctes, source, batch, outcome, against)
        query, names = _digest(ctes, counts, sums, batch, rows, outcome)
        found = [Tally([], []) for _ in batch]
        for row in scans.fetch(source, ctes.finish(query), names):
            own = found[int(row["item"])]
            (own.rest if row["place"] is None else own.shown).append(row)
        for own in found:
            own.shown.sort(key=lambda row: row["place"])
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
    rows = scans.reading(ctes, source.relation, cells)
    texts = {i: Label(column(f"label_{i}"), label.type).text().node for i, label in known.items()}
    if source.engine.in_process:  # DuckDB reads a column at a time, and groups narrow keys fastest
        return [
            select({"item": literal(i), "label": text} | sums, rows, group=[column(f"label_{i}")])
            for i, text in texts.items()
        ]
    label = scans.chosen("item", [texts.get(i, literal(None)) for i in range(len(labels))])
    melted = select(
        [exp.Star(), exp.Alias(this=label, alias=column("label").this)],
        rows,
        joins=[cross_join(scans.indexes("item", len(labels)))],
        where=sql("item IN (:known)", known=[literal(i) for i in known]),
    )
    keys = passed(["item", "label"])
    return [select(keys | sums, ctes.add("melted", melted), group=list(keys.values()))]


def _counts(
    ctes: Ctes,
    source: Source,
    groupings: Sequence[Grouping],
    outcome: Outcome | None,
    against: Source | None,
) -> tuple[str, list[str]]:
    """A CTE with one row for each label of each grouping, and the names of its sums."""
    rows = cast(sql("COUNT(*)"), "double")
    cells, sums = {}, {"n": rows}
    if outcome:
        cells = outcome.cells(source.relation)
        inputs: dict[str, Node | None] = {"weight": None, **passed(cells)}
        for y, mean in zip(cells, outcome.summary.spread.means, strict=True):
            inputs[f"{y}_deviation"] = sql(":y - :mean", y=column(y), mean=mean)
        for moments in outcome.setting.targets:
            for part in (moments.n, moments.sum, moments.deviations, moments.squares):
                sums[part.name] = aggregate(part, inputs)
    here = [grouping.here for grouping in groupings]
    if against is None:
        return ctes.add("counts", union_all(_grouped(ctes, source, here, cells, sums))), list(sums)
    zero = literal(0.0)
    theirs = dict.fromkeys(sums, zero) | {"n_there": rows}
    queries = _grouped(ctes, source, here, cells, sums | {"n_there": zero})
    queries += _grouped(ctes, against, [grouping.there for grouping in groupings], {}, theirs)
    both, keys = ctes.add("both_counts", union_all(queries)), passed(["item", "label"])
    added = {name: sql("SUM(:x)", x=column(name, both)) for name in theirs}
    return ctes.add("counts", select(keys | added, both, group=list(keys.values()))), list(theirs)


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
) -> tuple[Node, list[str]]:
    layers, compared = Layers(ctes, "labels", counts, ["item", "label", *sums]), "n_there" in sums
    integers = _items(groupings, "integer")
    number = sql("CASE WHEN :i AND n > 0 THEN _decimal(label) END", i=integers)
    value = layers.add("as_number", number)
    sizes = [descending(column("n")), value, *[descending(column("n_there"))] * compared]
    order = [*sizes, sql("_text_order(label)")]
    place = layers.add("place", over(exp.RowNumber(), _ITEM, order))
    most = scans.chosen("item", [literal(grouping.shown) for grouping in groupings])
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
        measures |= _target_measures(layers, outcome.setting)
    own = sql("CASE WHEN :shown THEN :place END", shown=any_of(shown), place=place)
    keys = {"item": column("item"), "place": own}
    last = ctes.add(
        "measured", select(keys | passed(["label", "plain"]) | measures, layers.close())
    )
    columns = passed(keys)
    for name in ("label", "plain"):
        columns[name] = sql("MAX(CASE WHEN place > 0 THEN :x END)", x=column(name, last))
    columns |= {name: sql("_double(SUM(:x))", x=column(name, last)) for name in measures}
    return select(columns, last, group=list(passed(keys).values())), list(columns)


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


def _target_measures(layers: Layers, setting: Setting) -> dict[str, Node]:
    """Each label's scatter, and its rows' squared error when each is predicted from all others."""
    built: dict[Term, Node] = {}

    def stored(part: Term | Leaf) -> Node | None:
        if isinstance(part, Sum):
            return column(part.name)
        assert isinstance(part, Term)
        if part.role == "total" and part not in built:
            added = exp.Sum(this=summand(part, lambda statistic: column(statistic.name)))
            built[part] = layers.add(part.name, over(added, _ITEM))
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
