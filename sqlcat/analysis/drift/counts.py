"""Each feature's rows by category: as a fit learned them, and in new data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from sqlcat import limits, progress
from sqlcat.analysis import queries
from sqlcat.encoders.formula import ROWS
from sqlcat.errors import SqlcatError
from sqlcat.fit import plan
from sqlcat.fit.api import Fit
from sqlcat.io.sources import Source
from sqlcat.spec.options import Feature
from sqlcat.sql import statistics
from sqlcat.sql.clauses import passed, select
from sqlcat.sql.reader import Reader
from sqlcat.sql.training import Training
from sqlcat.sql.trees import column, sql
from sqlcat.sql.units import Unit

Counts: TypeAlias = dict[tuple[str | None, ...], float]  # by a category's labels, as text

_BATCH = 16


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


def count_features(fit: Fit, source: Source) -> tuple[int, list[FeatureCounts]]:
    """The source's number of rows, and the counts of everything that has learned labels."""
    spec, learned = fit.spec, fit.encoding.learned
    family = [unit for feature in fit.encoding.units.values() for unit in feature.family]
    source = plan.typed(spec, source, learned)
    relation = source.relation
    for unit in family:
        for name in unit.reads(spec.dialect):
            relation.resolve(name, unit.role)
    weight = spec.weight if spec.weight and relation.names.find(spec.weight) else None
    reader = Reader(spec.model_copy(update={"where": None, "weight": weight}), relation, learned)
    # Numbers are only counted, which refuses whatever encoding them would refuse.
    numbers = {f"x_{i}": reader.number(u) for i, u in enumerate(family) if u.feature.numeric}
    measures = {f"n_{x}": sql("COUNT(:x)", x=column(x)) for x in numbers}
    rows = queries.totals(source, numbers, {"n": sql("COUNT(*)"), **measures})["n"]
    if not rows:
        raise SqlcatError(f"{relation.name} has no rows to check.")
    units = [unit for unit in family if unit.has_mapping and unit.width]
    now, found = _count(source, reader, units), []
    for unit in units:
        mapping, title = learned.mappings[unit.name], unit.owner
        if not unit.split and unit.name != unit.owner:
            title += f" (parent {unit.feature.sql or ', '.join(unit.columns)})"
        categories = _as_text([mapping.known[name].to_pylist() for name in mapping.label_columns])
        found.append(
            FeatureCounts(
                unit.owner,
                title,
                unit.feature,
                unit.width,
                by_item=bool(unit.split),
                categories=mapping.size,
                pooled=mapping.special.get("rare", {}).get("count"),
                trained_rows=None if spec.weight or unit.split else learned.rows,
                before=dict(zip(categories, mapping.known["count"].to_pylist(), strict=True)),
                now=now[unit.name],
            )
        )
    return int(rows), found


def _count(source: Source, reader: Reader, units: Sequence[Unit]) -> dict[str, Counts]:
    """The rows of each category, with its labels as text."""
    alike: dict[tuple[Any, ...], list[Unit]] = {}
    for unit in units:
        if unit.feature.missing == "error":  # to be reported, not raised
            unit = replace(unit, feature=unit.feature.model_copy(update={"missing": "category"}))
        types = tuple(label.type for label in reader.labels(unit))
        alike.setdefault((types, unit.split), []).append(unit)
    counts: dict[str, Counts] = {unit.name: {} for unit in units}
    for batch in (batch for group in alike.values() for batch in queries.batches(group, _BATCH)):
        progress.report(f"Checking {batch[0].role}", source.engine.progress)
        training = Training.alone(reader)
        counted = statistics.count(training, batch, [ROWS], (), first_seen=False, unseen_row=False)
        most = limits.MAPPING_LABELS * len(batch)
        names = [*counted.scope, *counted.labels, ROWS.name]
        rows = source.engine.run(
            training.ctes.finish(select(passed(names), counted.name, limit=most + 1))
        )
        if rows.num_rows > most:
            raise SqlcatError(
                f"{source.relation.name} has over {most:,} labels to check. Check a part of it."
            )
        *labels, sizes = (values.to_pylist() for values in rows.columns)
        owners = labels.pop(0) if counted.scope else [0] * len(sizes)
        for owner, category, size in zip(owners, _as_text(labels), sizes, strict=True):
            counts[batch[owner].name][category] = float(size)
    return counts


def _as_text(columns: Sequence[Sequence[Any]]) -> list[tuple[str | None, ...]]:
    texts = ([None if label is None else str(label) for label in labels] for labels in columns)
    return list(zip(*texts, strict=True))
