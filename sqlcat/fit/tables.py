"""From sums to the tables of a fit, which depend on the rows and on nothing else.

The formulas run over the sums, sorted, on one thread of the embedded DuckDB.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import lru_cache, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlcat import limits
from sqlcat.encoders.formula import Own, RowSum, Value, substituted
from sqlcat.engines.duck import DuckDB
from sqlcat.errors import SqlcatError
from sqlcat.fit.arrays import Array, one_chunk, stable_order, to_arrow, to_numpy
from sqlcat.fit.sums import too_many_labels
from sqlcat.plan import ARROW_TYPES, LabelInput, MappingPlan, MappingTable, value_column
from sqlcat.plan.learned import Fold
from sqlcat.plan.mappings import orders
from sqlcat.plan.names import in_fold
from sqlcat.sql.categories import KEPT_BEFORE, MAPPING, previous
from sqlcat.sql.exact_sums import Sums
from sqlcat.sql.labels import LabelType
from sqlcat.sql.summed import SumsShape, mappings_sql

_DENSE = 10
_LABEL_TYPES: dict[pa.DataType, LabelType] = {
    pa.string(): "text",
    pa.int64(): "integer",
    pa.float64(): "double",
}


@dataclass(frozen=True)
class _Job:
    """One mapping's sums, with each label replaced by its place in `dictionaries`."""

    mapping: MappingPlan
    shape: SumsShape
    sums: pa.Table
    earlier: pa.Table | None
    dictionaries: dict[str, pa.Array]


def tables_from_sums(
    summed: Iterable[tuple[MappingPlan, Sums]],
    folds: Sequence[Fold] = (),
    earlier: Mapping[str, MappingTable] | None = None,
    pools_as_before: bool = False,
) -> dict[str, MappingTable]:
    """Each mapping's table, with values for each of `folds` where it is summed by fold.

    The categories of `earlier` keep their positions.
    """
    small: dict[SumsShape, list[_Job]] = {}
    with ThreadPoolExecutor(pa.cpu_count()) as workers:
        large = []
        for mapping, sums in summed:
            arguments = (mapping, sums, folds, (earlier or {}).get(mapping.name), pools_as_before)
            if len(next(iter(sums.sums.values()))) >= limits.SMALL_ROWS:
                large.append(workers.submit(lambda given: _run([_job(*given)]), arguments))
            else:
                job = _job(*arguments)
                small.setdefault(job.shape, []).append(job)
        parts = [*map(_run, small.values()), *(running.result() for running in large)]
    return {name: table for part in parts for name, table in part.items()}


def _job(
    mapping: MappingPlan,
    sums: Sums,
    folds: Sequence[Fold],
    earlier: MappingTable | None,
    pools_as_before: bool,
) -> _Job:
    keys, dictionaries, labels = dict(sums.keys), {}, []
    before = _earlier_rows(mapping, earlier) if earlier and mapping.width else {}
    ranks = []
    for name, order in zip(mapping.label_columns, sums.orders, strict=True):
        both = _together(mapping, keys[name], before.get(name))
        dictionary, codes = _ranked(both)
        size = len(keys[name])
        ranks.append(to_numpy(codes[:size], null=-1))
        # Integers are quicker to group and to sort, unless a formula reads the label's text.
        if Own("text") not in mapping.leaves:
            both, dictionaries[name] = codes, dictionary
            places = (
                {label: code for code, label in enumerate(dictionary.to_pylist())} if order else {}
            )
            order = tuple(places[label] for label in order if label in places)
        keys[name] = both[:size]
        if before:
            before[name] = both[size:]
        labels.append((_LABEL_TYPES[both.type], order))
    others = tuple(name for name in keys if name not in mapping.label_columns)
    ranks += [to_numpy(_ranked(keys[name])[1], null=-1) for name in others if name != "first_seen"]
    distinct, same = _distinct_sums(mapping, sums.sums)
    rows = pa.table(keys | {name: to_arrow(values) for name, values in distinct.items()})
    rows = rows.take(to_arrow(_order(ranks))) if ranks else rows
    key = replace(mapping.key, labels=(LabelInput(),) * mapping.width, number=None)
    shape = SumsShape(
        MappingPlan("", key, _with_sums(mapping.values, same), role=mapping.role),
        tuple(labels),
        others,
        tuple(distinct),
        tuple(folds) if "fold" in others else (),
        bool(before),
        pools_as_before,
    )
    return _Job(mapping, shape, rows, pa.table(before) if before else None, dictionaries)


def _earlier_rows(mapping: MappingPlan, earlier: MappingTable) -> dict[str, pa.Array]:
    rows = earlier.rows.slice(0, earlier.size)
    columns = {name: rows[name] for name in ("kind", *mapping.label_columns)}
    columns[KEPT_BEFORE] = to_arrow(np.ones(rows.num_rows, np.int64))
    columns |= {previous(order): rows[f"position_{order}"] for order in orders(mapping.values)}
    return {name: one_chunk(values) for name, values in columns.items()}


def _together(mapping: MappingPlan, labels: pa.Array, earlier: pa.Array | None) -> pa.Array:
    if earlier is None:
        return labels
    if (earlier.type == pa.string()) != (labels.type == pa.string()):
        raise SqlcatError(
            f"{mapping.role} was text and is now numbers, or the reverse. "
            "Cast it in `sql`, or fit anew."
        )
    kind = labels.type if labels.type == earlier.type else pa.float64()
    return pa.concat_arrays([labels.cast(kind, safe=False), earlier.cast(kind, safe=False)])


def _ranked(values: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The distinct values in order, and each value's place among them."""
    coded = values.dictionary_encode()
    order = pc.sort_indices(coded.dictionary)
    places = np.empty(len(order), np.int64)
    places[to_numpy(order)] = np.arange(len(order))
    return coded.dictionary.take(order), to_arrow(places).take(coded.indices)


def _nulls_last(ranks: pa.Array | pa.ChunkedArray) -> Array:
    return to_numpy(ranks, null=(pc.max(ranks).as_py() or 0) + 1)


def _order(ranks: Sequence[Array]) -> Array:
    """The order of rows by their ranks in several columns. One key sorts faster, if it fits."""
    sizes = [int(rank.max(initial=0)) + 2 for rank in ranks]
    if math.prod(sizes) >= 2**62:
        return np.lexsort(ranks[::-1])
    key = reduce(lambda key, i: key * sizes[i] + ranks[i] + 1, range(1, len(ranks)), ranks[0] + 1)
    if math.prod(sizes) <= _DENSE * len(key):  # each row can be put straight in its place
        rows = np.full(math.prod(sizes), -1, np.int32)
        rows[key] = np.arange(len(key), dtype=np.int32)
        if len(order := rows[rows >= 0]) == len(key):
            return order
    return stable_order(key)


def _distinct_sums(
    mapping: MappingPlan, sums: Mapping[str, Array]
) -> tuple[dict[str, Array], tuple[tuple[RowSum, RowSum], ...]]:
    """The sums that differ, and which stands for each other. A 0/1 target is its own square."""
    distinct: dict[RowSum, Array] = {}
    same = []
    for statistic in mapping.sums:
        own = sums[statistic.name]
        twin = next((other for other, x in distinct.items() if np.array_equal(own, x)), None)
        if twin is None:
            distinct[statistic] = own
        else:
            same.append((statistic, twin))
    return {statistic.name: values for statistic, values in distinct.items()}, tuple(same)


@lru_cache(maxsize=256)
def _with_sums(
    values: tuple[Value, ...], same: tuple[tuple[RowSum, RowSum], ...]
) -> tuple[Value, ...]:
    return tuple(replace(value, formula=substituted(value.formula, dict(same))) for value in values)


def _run(jobs: Sequence[_Job]) -> dict[str, MappingTable]:
    def stacked(tables: list[pa.Table]) -> pa.Table:
        owners = np.repeat(np.arange(len(tables)), [table.num_rows for table in tables])
        return pa.concat_tables(tables).append_column(MAPPING, to_arrow(owners)).combine_chunks()

    with ExitStack() as cleanup:
        duck = DuckDB.single_threaded(cleanup)
        duck.connection.register("sums", stacked([job.sums for job in jobs]))
        if jobs[0].earlier is not None:
            duck.connection.register("earlier", stacked([job.earlier for job in jobs]))
        result = duck.fetch(mappings_sql(jobs[0].shape, len(jobs))).combine_chunks()
    if len(jobs) == 1:
        return {jobs[0].mapping.name: _table(jobs[0], result)}
    owners = to_numpy(result[MAPPING])
    return {
        job.mapping.name: _table(job, result.take(to_arrow(np.flatnonzero(owners == index))))
        for index, job in enumerate(jobs)
    }


def _table(job: _Job, result: pa.Table) -> MappingTable:
    """The result's rows, of which each category has one for each fold, as a row a category."""
    mapping, folds = job.mapping, sorted(job.shape.folds)
    if result.num_rows > (limits.MAPPING_LABELS + 2) * (len(folds) + 1):
        raise too_many_labels(mapping)
    keys = ["kind", *mapping.label_columns]
    ranks = [
        result[name] if name in job.dictionaries else _ranked(one_chunk(result[name]))[1]
        for name in (*keys, *(["fold"] if folds else []))
    ]
    order = _order([_nulls_last(rank.cast(pa.int64())) for rank in ranks])
    *by_fold, whole = map(to_arrow, order.reshape(-1, len(folds) + 1).T)
    columns = {name: result[name].take(whole) for name in keys}
    columns |= {name: labels.take(columns[name]) for name, labels in job.dictionaries.items()}
    for value in mapping.values:
        cells = result[value_column(value.name)].cast(ARROW_TYPES[value.type])
        columns[value.name] = cells.take(whole)
        for index, rows in enumerate(by_fold if value.held_out else ()):
            columns[in_fold(value.name, index)] = cells.take(rows)
    return MappingTable(pa.table(columns), mapping.width)
