"""Each feature's rows by category: as a fit learned them, and in new data."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TypeAlias

import pyarrow as pa

from sqlcat.encoders.formula import ROWS, Value
from sqlcat.errors import SqlcatError
from sqlcat.fit.sums import sum_by_label
from sqlcat.fit.training_data import measure, with_expression_types
from sqlcat.io.sources import Source
from sqlcat.plan import Learned, MappingPlan, Pooling, plain_label
from sqlcat.spec.feature import Feature
from sqlcat.sql import Reader, Relation

Counts: TypeAlias = dict[tuple[str | None, ...], float]  # by a category's labels, as text


@dataclass(frozen=True)
class FeatureCounts:
    """A feature, or a parent or the items of one."""

    owner: str
    title: str
    feature: Feature
    width: int  # labels to a category
    by_item: bool  # a row counts once for each item of its list
    categories: int
    pooled: float | None  # training rows in the rare category, if there is one
    trained_rows: int | None  # what the training counts should add up to, if that is known
    before: Counts
    now: Counts


def count_features(learned: Learned, source: Source) -> tuple[int, list[FeatureCounts]]:
    """The source's number of rows, and the counts of everything that has learned labels."""
    plan = learned.plan
    for feature in plan.features.values():
        for name in feature.written.reads(plan.spec.dialect):
            source.relation.resolve(name, feature.role)
    source = with_expression_types(learned, source)
    reader = _counting_reader(learned, source.relation)
    mappings = reader.plan.mappings.values()
    # Numbers are only counted, which refuses whatever encoding them would refuse.
    numbers = [reader.number(mapping.key.number) for mapping in mappings if mapping.key.number]
    measured = measure(reader, source, also={i: (x, ["count"]) for i, x in enumerate(numbers)})
    if not measured.rows:
        raise SqlcatError(f"{source.relation.name} has no rows to check.")
    labelled = [mapping for mapping in mappings if mapping.width and mapping.name in learned.tables]
    now = {
        mapping.name: _counts((sums.keys[x] for x in mapping.label_columns), sums.sums[ROWS.name])
        for mapping, sums in sum_by_label(reader, source, labelled, measured)
    }
    found = []
    for feature in plan.features.values():
        if feature.mapping not in now or (feature.written.other and not feature.written.split):
            continue
        table, written, title = (
            learned.tables[feature.mapping],
            feature.written,
            feature.written.owner,
        )
        if written.is_companion and not written.split:
            title += f" (parent {feature.options.sql or ', '.join(written.columns)})"
        labels = (table.known[name] for name in table.label_columns)
        before = _counts(labels, table.known["count"].to_pylist())
        if plan.mappings[feature.mapping].key.of_words:
            title += " (words)"
            for counts in (before, now[feature.mapping]):
                counts.pop((None,), None)  # stands for all rows
        found.append(
            FeatureCounts(
                written.owner,
                title,
                feature.options,
                table.width,
                by_item=bool(written.split),
                categories=table.size,
                pooled=table.special.get("rare", {}).get("count"),
                trained_rows=None if plan.weight or written.split else learned.rows,
                before=before,
                now=now[feature.mapping],
            )
        )
    return measured.rows, found


def _counting_reader(learned: Learned, relation: Relation) -> Reader:
    """A reader of all the rows, which need no column but the features' own."""
    plan = learned.plan
    weight = plan.weight if plan.weight and relation.names.find(plan.weight.text) else None
    mappings = {name: _only_counted(mapping) for name, mapping in plan.mappings.items()}
    plan = replace(plan, mappings=mappings, weight=weight, targets={}, time=None, where=None)
    reader = Reader(replace(learned, plan=plan), relation)
    # Floats are read as they are, so that a fraction among whole labels can be named.
    labels = [label for mapping in mappings.values() for label in mapping.key.labels]
    floats = {label.text for label in labels if reader.cell(label).type == "float"}
    floats -= {label.text for label in labels if reader.label(label).type == "text"}
    label_types = dict(learned.label_types)
    for text in floats:
        label_types[text] = "fraction"
    return replace(reader, learned=replace(reader.learned, label_types=label_types))


def _only_counted(mapping: MappingPlan) -> MappingPlan:
    """The mapping with every label apart, and NULL counted where it would be refused."""
    labels = tuple(replace(label, required=False) for label in mapping.key.labels)
    key = replace(mapping.key, labels=labels, pooling=Pooling())
    key = replace(key, number=None) if labels else key
    return replace(mapping, key=key, values=(Value("count", ROWS),))


def _counts(columns: Iterable[pa.Array], sizes: Iterable[float]) -> Counts:
    texts = ([x if x is None else str(plain_label(x)) for x in own.to_pylist()] for own in columns)
    return dict(zip(zip(*texts, strict=True), map(float, sizes), strict=True))
