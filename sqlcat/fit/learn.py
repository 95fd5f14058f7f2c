"""Learning: everything for a fit, or only what decides the columns for live SQL."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from sqlcat.encoders.formula import ROWS, Scheme, TargetQuantile, Value
from sqlcat.encoders.row import Labels
from sqlcat.errors import SqlcatError, listing
from sqlcat.fit.arrays import Array, to_numpy
from sqlcat.fit.carry_over import carry_over
from sqlcat.fit.sums import sum_by_label
from sqlcat.fit.tables import tables_from_sums
from sqlcat.fit.training_data import (
    TrainingData,
    check_labels_span_folds,
    check_training_data,
    number,
)
from sqlcat.io.sources import Source
from sqlcat.plan import Learned, MappingKey, MappingPlan, Plan
from sqlcat.plan.bins import quantile_edges
from sqlcat.sql.exact_sums import Sums
from sqlcat.sql.reader import Reader

_FEWEST_ROWS = 20  # in fewer, uneven folds may be chance
_LARGEST_FOLD = 0.8


def learn(
    data: TrainingData, source: Source, by_fold: bool, earlier: Learned | None = None
) -> Learned:
    """Learn every mapping. The codes and flags of an `earlier` fit keep their meaning."""
    if earlier:
        earlier = carry_over(earlier, data.learned.plan)
        # Its fractions stay labels, though the new rows may have whole numbers alone.
        fractions = {name: kind for name, kind in earlier.label_types.items() if kind == "fraction"}
        label_types = {**data.learned.label_types, **fractions}
        data = replace(data, learned=replace(data.learned, label_types=label_types))
    plan = data.learned.plan
    learned = _learn(data, source, list(plan.mappings.values()), by_fold, earlier)
    plan = plan.with_outputs(learned.tables, earlier.plan.outputs if earlier else ())
    first = number(data.measured.found.get("time", {}).get("low"))
    learned = replace(learned, plan=plan, frozen=True, first_time=first)
    if earlier:
        _check_same_meaning(earlier, learned)
    return learned


def learn_columns(plan: Plan, source: Source | None) -> Learned:
    """Learn only what fixes the columns and their types. With no source, the spec must say it."""
    if source is None:
        remedy = "Give the database, so that they can be read now, or list them, or use a fit."
        for label in plan.binned:
            raise SqlcatError(f"the edges of the `bins` of {label.role} must be learned. {remedy}")
        for feature in plan.shaping:
            role = feature.role
            raise SqlcatError(f"the labels of {role} decide which columns there are. {remedy}")
        if plan.targets and plan.spec.target and plan.spec.target.classes == "all":
            raise SqlcatError(f"the target's classes decide which columns there are. {remedy}")
        check_labels_span_folds(plan)
        return Learned(plan)
    with source.engine.snapshot():
        data = check_training_data(plan, source, summed=False)
        plan = data.learned.plan
        shaping = [plan.mappings[name] for name in {f.mapping: 0 for f in plan.shaping}]
        learned = _learn(data, source, shaping, by_fold=False, earlier=None)
        if plan.fold and plan.fold.count and plan.spec.key:
            sizes = (Value("n", ROWS, scheme=Scheme("other folds")),)
            reader, folds = Reader(learned, source.relation), MappingPlan("", MappingKey(), sizes)
            list(_with_even_folds(data, sum_by_label(reader, source, [folds], data.measured, True)))
    return replace(learned, plan=plan.with_outputs(learned.tables))


def _learn(
    data: TrainingData,
    source: Source,
    mappings: Sequence[MappingPlan],
    by_fold: bool,
    earlier: Learned | None,
) -> Learned:
    edges = _edges(data, source, earlier.edges if earlier else {})
    data = replace(data, learned=replace(data.learned, edges=edges))
    learned = replace(data.learned, modes=_modes(data, source, mappings))
    reader = Reader(learned, source.relation, strict=True)
    mappings = [mapping for mapping in mappings if mapping.values]
    folds = data.folds if by_fold else ()
    summed = sum_by_label(
        reader, source, mappings, data.measured, bool(folds), not earlier, data.sample
    )
    before = earlier.tables if earlier else None
    rates: list[float] = []
    summed = _noting_target_rates(learned.plan, _with_even_folds(data, summed), rates)
    tables = tables_from_sums(summed, folds, before)
    return replace(
        learned,
        tables={m.name: tables[m.name] for m in mappings},
        folds=folds,
        target_rates=tuple(rates),
    )


def _noting_target_rates(
    plan: Plan, summed: Iterable[tuple[MappingPlan, Sums]], rates: list[float]
) -> Iterator[tuple[MappingPlan, Sums]]:
    """Pass the sums on, and fill `rates` from the first mapping that sums the target."""
    targets = plan.target.targets
    first = next((m.name for m in plan.learned_mappings if targets[0].sum in m.sums), None)
    for mapping, sums in summed:
        if mapping.name == first:
            rows = _each_row_once(mapping, sums)
            if n := math.fsum(sums.sums[targets[0].n.name][rows]):
                rates += [math.fsum(sums.sums[y.sum.name][rows]) / n for y in targets]
        yield mapping, sums


def _each_row_once(mapping: MappingPlan, sums: Sums) -> slice | Array:
    """The places of the sums that together count each row once."""
    if not mapping.key.of_words:
        return slice(None)
    return np.flatnonzero(to_numpy(sums.keys["label"].is_null().cast("int8")))


def _edges(
    data: TrainingData, source: Source, earlier: Mapping[str, tuple[float, ...]]
) -> dict[str, tuple[float, ...]]:
    """The edges of each number's bins. In a cross, only the columns of numbers get any."""
    plan, reader = data.learned.plan, Reader(data.learned, source.relation)
    alone = {m.key.labels[0] for m in plan.mappings.values() if m.width == 1}
    by_value, edges = (Value("median", TargetQuantile(ROWS, False, 0.5)),), {}
    for label in plan.binned:
        if label.edges_name in earlier:
            edges[label.edges_name] = earlier[label.edges_name]
        elif label in alone or reader.cell(label).type in ("integer", "float"):
            counted = MappingPlan("", MappingKey(number=label), by_value, label.stem, label.role)
            ((_, sums),) = sum_by_label(reader, source, [counted], data.measured)
            values = to_numpy(sums.keys["y"].cast("double"), null=np.nan)
            assert isinstance(label.bins, int)
            edges[label.edges_name] = quantile_edges(values, sums.sums[ROWS.name], label.bins)
    return edges


def _modes(
    data: TrainingData, source: Source, mappings: Sequence[MappingPlan]
) -> dict[str, Labels]:
    reader = Reader(data.learned, source.relation, strict=True)
    counted = [column for mapping in mappings for column in mapping.modes()]
    tables = tables_from_sums(sum_by_label(reader, source, counted, data.measured))
    modes: dict[str, Labels] = {}
    for mapping in mappings:
        for column in mapping.modes():
            first = tables[column.name].levels(column.values[0].name, top=1)
            if not first:
                raise SqlcatError(
                    f"{mapping.role} is NULL in every training row, so it has no mode."
                )
            modes[mapping.name] = (*modes.get(mapping.name, ()), *first[0].labels)
    return modes


def _with_even_folds(
    data: TrainingData, summed: Iterable[tuple[MappingPlan, Sums]]
) -> Iterator[tuple[MappingPlan, Sums]]:
    """Pass the sums on, refusing a key whose folds would leave rows little to learn from."""
    plan = data.learned.plan
    unchecked = (
        plan.spec.key and plan.fold and plan.fold.count and data.learned.rows >= _FEWEST_ROWS
    )
    for mapping, sums in summed:
        if unchecked and "fold" in sums.keys:
            unchecked, folds = False, sums.keys["fold"]
            sizes = np.bincount(to_numpy(folds), sums.sums[ROWS.name])
            used = pc.count_distinct(folds).as_py()
            share = sizes.max() / sizes.sum()
            if (
                used <= 2 < len(data.folds)
                or (share > _LARGEST_FOLD and not plan.weight)
                or used < 2
            ):
                raise SqlcatError(
                    f"`key` ({listing(plan.spec.key)}) puts the training rows in {used} of "
                    f"{len(data.folds)} folds, and {share:.1%} of them in one. It has few values, "
                    "or is mostly NULL. Name a column that identifies a row."
                )
        yield mapping, sums


def _check_same_meaning(before: Learned, after: Learned) -> None:
    """Refuse a refresh in which some column that a model knows would change its meaning."""
    if before.plan.target.classes not in ((), after.plan.target.classes):
        raise SqlcatError("the target's classes have changed. Fit anew, and retrain the model.")
    known = {(output.feature, output.encoder.kind) for output in before.plan.outputs}
    for feature in after.plan.shaping:
        for encoder in feature.encoders:
            carried = (feature.name, encoder.kind) in known and feature.mapping in before.tables
            if encoder.stateless or not (carried and encoder.needs_labels()):
                continue
            old, new = (fit.tables[feature.mapping].size for fit in (before, after))
            if not encoder.stable(old, new):
                raise SqlcatError(
                    f"{feature.role} has grown from {old:,} to {new:,} categories, which changes "
                    f"what its {encoder.kind} columns mean. Fit anew, and retrain the model."
                )
