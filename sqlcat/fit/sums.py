"""Fetching each mapping's exact sums by label, which is all that an engine does for a fit."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from sqlcat import limits, progress
from sqlcat.engines.base import Engine
from sqlcat.errors import SqlcatError
from sqlcat.fit.arrays import as_type, to_arrow, to_numpy
from sqlcat.fit.memory.rows import MemoryRows
from sqlcat.fit.memory.sums import can_sum, sum_in_memory
from sqlcat.fit.sample import Sample
from sqlcat.fit.training_data import Measured
from sqlcat.io.sources import Source
from sqlcat.plan import MappingPlan
from sqlcat.sql.categories import MAPPING
from sqlcat.sql.exact_sums import Form, SumColumns, Sums, SumsQuery
from sqlcat.sql.reader import Reader
from sqlcat.sql.training_rows import TrainingRows

_BATCH = 24
_MOST_LABELS = 48  # BigQuery's sets group by 50 columns at most, with the fold and the target
_TARGETS_A_LABEL = 10  # that a quantile's sums may have on average, at the most labels


def sum_by_label(
    reader: Reader,
    source: Source,
    mappings: Sequence[MappingPlan],
    measured: Measured,
    by_fold: bool = False,
    may_pool: bool = False,
    sample: Sample | None = None,
) -> Iterator[tuple[MappingPlan, Sums]]:
    """The sums of each mapping. If it `may_pool`, the engine pools labels too many to fetch.

    The first statement that has room for it fills the `sample`.
    """
    engine, large = source.engine, measured.rows >= limits.SMALL_ROWS
    folds = (reader.plan.fold and reader.plan.fold.count) or limits.FOLDS

    def fetched(
        batch: list[MappingPlan], pooled: bool = False, sample: Sample | None = None
    ) -> Iterator[tuple[MappingPlan, Sums]]:
        first = batch[0]
        progress.report(f"Learning {first.role}", engine.progress)
        most = limits.MAPPING_LABELS * (folds if by_fold and first.held_out else 1)
        most *= _TARGETS_A_LABEL if first.quantiles else 1
        rows, several = TrainingRows.alone(reader), len(batch) > 1 or sample is not None
        form = _form(engine, large) if several else "repeated"
        share_integers = engine.in_process or form == "stored"
        query = SumsQuery(
            rows, batch, measured.extents, measured.rows, by_fold, share_integers, form
        )
        if sample:
            query.add_sample(sample.labels, sample.below)
        result = engine.run(query.tree(most + 1, pooled))
        if result.num_rows <= most:
            if sample:
                sample.fill(reader, *_apart(result, query.columns[-1:]))
            yield from zip(batch, _apart(result, query.columns[: len(batch)]), strict=True)
        elif several:
            for mapping in batch:
                yield from fetched([mapping])
        elif may_pool and first.key.pooling and not (pooled or reader.plan.weight):
            del result
            yield from fetched(batch, pooled=True)
        else:
            raise too_many_labels(first)

    if MemoryRows.holds(source, reader.plan):
        plain = [m for m in mappings if can_sum(reader.plan, m, measured.rows, by_fold)]
        yield from sum_in_memory(reader, MemoryRows(reader, source), plain, measured, by_fold)
        mappings = [m for m in mappings if not can_sum(reader.plan, m, measured.rows, by_fold)]
    alike: dict[Hashable, list[MappingPlan]] = {}
    for mapping in mappings:
        likeness = _likeness(reader, mapping, large, by_fold, engine)
        alike.setdefault(likeness, []).append(mapping)
    for group in alike.values():
        for batch in _batches(group):
            if sample and _has_room(batch, sample):
                yield from fetched(batch, sample=sample)
                sample = None
            else:
                yield from fetched(batch)


def _form(engine: Engine, large: bool) -> Form:
    # PostgreSQL sorts all rows for each grouping set, unless it expects few groups.
    if engine.dialect.plans_by_statistics:
        return "stored"
    return "sets" if large else "repeated"


def _has_room(batch: list[MappingPlan], sample: Sample) -> bool:
    columns = sum(mapping.width for mapping in batch) + sample.width
    return columns <= _MOST_LABELS and not batch[0].key.split


def _batches(mappings: list[MappingPlan]) -> Iterator[list[MappingPlan]]:
    batch: list[MappingPlan] = []
    for mapping in mappings:
        if len(batch) == _BATCH or sum(m.width for m in (*batch, mapping)) > _MOST_LABELS:
            yield batch
            batch = []
        batch.append(mapping)
    yield batch


def too_many_labels(mapping: MappingPlan) -> SqlcatError:
    return SqlcatError(
        f"{mapping.role} has more than {limits.MAPPING_LABELS:,} labels. Pool the rare ones with "
        "`top` or `min_count`, or use `hash`."
    )


def _likeness(
    reader: Reader, mapping: MappingPlan, large: bool, by_fold: bool, engine: Engine
) -> Hashable:
    """What mappings that share a statement have in common."""
    if mapping.key.split or (mapping.key.number and (mapping.width or mapping.quantiles)):
        return mapping.name
    if _form(engine, large) != "sets":
        return None
    # Every set takes every sum, so those of numbers stay apart from labels.
    if not engine.in_process:
        return bool(mapping.width)
    # DuckDB groups one column fastest alone, unless each scan would work out the folds again.
    if mapping.width != 1 or not (by_fold and mapping.held_out):
        return mapping.name
    return reader.label(mapping.key.labels[0]).type, tuple(mapping.sums), bool(mapping.quantiles)


def _apart(result: pa.Table, columns: Sequence[SumColumns]) -> Iterator[Sums]:
    result = result.rename_columns([name.lower() for name in result.column_names])
    owners = to_numpy(result[MAPPING].cast(pa.int64())) if MAPPING in result.column_names else None
    for own in columns:
        rows = (
            result if owners is None else result.take(to_arrow(np.flatnonzero(owners == own.group)))
        )
        types = dict(zip(own.keys, own.label_types, strict=False))
        keys = {name: _typed(rows[slot], types.get(name)) for name, slot in own.keys.items()}
        if "kind" in rows.column_names:
            keys["kind"] = _typed(rows["kind"], "text")
        sums = {
            name: limbs.joined([to_numpy(rows[slot].cast(pa.float64())) for slot in slots])
            for name, (limbs, slots) in own.sums.items()
        }
        yield Sums(keys, sums, own.orders)


def _typed(values: pa.ChunkedArray, kind: str | None) -> pa.Array:
    """A column in the type that it has on every engine."""
    if kind is None:
        whole = pa.types.is_integer(values.type) or pa.types.is_decimal(values.type)
        kind = "integer" if whole else "double" if pa.types.is_floating(values.type) else "text"
    return as_type(values, kind)
