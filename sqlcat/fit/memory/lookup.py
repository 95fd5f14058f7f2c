"""Encoding rows in memory: find each distinct label's row in a mapping, and take its values.

This serves the features whose outputs are all plain lookups and flags. SQL encodes the others.
"""

from collections.abc import Collection
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlcat import limits
from sqlcat.encoders.formula import Value
from sqlcat.encoders.row import Flag, Level, Lookup
from sqlcat.fit.arrays import Array, one_chunk, to_arrow, to_numpy
from sqlcat.fit.memory.codes import Coded
from sqlcat.fit.memory.past import RunningSums, can_run
from sqlcat.fit.memory.rows import MemoryRows
from sqlcat.io.sources import Source
from sqlcat.plan import FeaturePlan, Learned, MappingPlan, MappingTable, Output
from sqlcat.plan.names import in_fold
from sqlcat.sql.reader import Reader

# The row of each category that has a flag, for as long as its table lives.
_FLAGGED: WeakKeyDictionary[MappingTable, dict[Level, int]] = WeakKeyDictionary()
# The plain features of each fit, in training and not. Finding them costs more than encoding a row.
_PLAIN: WeakKeyDictionary[Learned, dict[bool, dict[str, list[Output]]]] = WeakKeyDictionary()


def look_up(learned: Learned, source: Source, training: bool) -> dict[str, pa.Array]:
    """The columns of each feature that needs no join, by name."""
    plan, reader = learned.plan, Reader(learned, source.relation)
    rows, outputs = MemoryRows(reader, source), plain_features(learned, training)
    mappings = {name: plan.mappings[plan.features[name].mapping] for name in outputs}
    values = {name: _values(mappings[name], own) for name, own in outputs.items()}
    held_out = [x for own in values.values() for x in own.values() if training and x.held_out]
    folds = rows.folds() if held_out and not plan.time else None
    past = RunningSums(reader, source, rows, held_out) if held_out and plan.time else None

    def encoded(feature: str, coded: Coded) -> dict[str, pa.Array]:
        table = learned.tables[mappings[feature].name]
        places = _places(table, coded)
        flags = {o.name: o.formula.level for o in outputs[feature] if isinstance(o.formula, Flag)}
        columns = _flags(table, flags, places.take(coded.codes)) if flags else {}
        for column, value in values[feature].items():
            if past and value.held_out:
                pools = mappings[feature].key.pooling
                codes = places.take(coded.codes) if pools else coded.codes
                columns[column] = past.values(codes, value)
                continue
            names, own_folds = [value.name], folds if value.held_out else None
            if own_folds is not None:
                names = [in_fold(value.name, fold) for fold in range(len(learned.folds))]
            columns[column] = _taken(table, names, places, coded, own_folds)
        return columns

    found = rows.with_labels(encoded, mappings)
    return {name: values for columns in found for name, values in columns.items()}


def _taken(
    table: MappingTable, names: list[str], places: Array, coded: Coded, folds: Array | None
) -> pa.Array:
    """Each row's value from the table's column for its fold. `places` are the labels' rows."""
    by_fold = [one_chunk(table.rows[name]).take(to_arrow(places)) for name in names]
    by_group = by_fold[0]
    if folds is not None:  # a label's values side by side, which the cache then holds together
        order = np.arange(len(names) * len(places)).reshape(len(names), -1).T.ravel()
        by_group = pa.concat_arrays(by_fold).take(to_arrow(order))
    blocks = coded.groups(folds, len(names))
    few = len(coded.codes) < limits.SMALL_ROWS
    if few or by_group.null_count or not pa.types.is_primitive(by_group.type):
        return pa.concat_arrays([by_group.take(to_arrow(groups)) for _, groups in blocks])
    values = to_numpy(by_group)
    taken = np.frombuffer(pa.allocate_buffer(len(coded.codes) * values.itemsize), values.dtype)
    for rows, groups in blocks:
        values.take(groups, out=taken[rows], mode="clip")  # which checks no bounds
    return to_arrow(taken)


def _values(mapping: MappingPlan, outputs: list[Output]) -> dict[str, Value]:
    """The value of each output that is a plain lookup."""
    return {
        o.name: mapping.value(o.formula.value) for o in outputs if isinstance(o.formula, Lookup)
    }


def plain_features(learned: Learned, training: bool) -> dict[str, list[Output]]:
    """The features whose outputs are all plain lookups and flags, with those outputs."""
    known = _PLAIN.setdefault(learned, {})
    if training not in known:
        outputs: dict[str, list[Output]] = {}
        for output in learned.plan.outputs:
            outputs.setdefault(output.feature, []).append(output)
        features = learned.plan.features
        known[training] = {
            n: own for n, own in outputs.items() if _is_plain(learned, features[n], own, training)
        }
    return known[training]


def _is_plain(
    learned: Learned, feature: FeaturePlan, outputs: list[Output], training: bool
) -> bool:
    plan, mapping = learned.plan, learned.plan.mappings[feature.mapping]
    if not mapping.width or mapping.key.missing == "mode" or feature.options.unseen != "neutral":
        return False
    if feature.written.companions:  # its lookups are in other mappings
        return False
    if not mapping.values or mapping.key.split or not all(_is_simple(x, training) for x in outputs):
        return False
    held_out = [value for value in _values(mapping, outputs).values() if value.held_out]
    if not training:
        return not any(value in mapping.past_values for value in held_out)
    if plan.time:
        return all(can_run(plan, mapping, value) for value in held_out)
    numbered_folds = learned.folds and plan.fold and plan.fold.count and not plan.filters_rows
    return bool(numbered_folds or not held_out)


def _is_simple(output: Output, training: bool) -> bool:
    if isinstance(output.formula, Flag):
        return not output.encoder.listed()
    return isinstance(output.formula, Lookup) and not (training and output.in_training)


def _places(table: MappingTable, coded: Coded) -> Array:
    """The row of the table for each distinct label: its own, or else the last."""
    known = table.known
    ours, theirs = np.zeros(len(coded), np.int64), np.zeros(known.num_rows, np.int64)
    for name, labels in zip(table.label_columns, coded.labels, strict=True):
        labels = labels.cast(pa.string()) if known[name].type == pa.string() else labels
        learned = one_chunk(known[name]).cast(labels.type, safe=False)
        if table.width == 1:
            return to_numpy(pc.index_in(labels, value_set=learned), null=len(learned))
        # Number the categories so far, and then each of them with each label of this column.
        distinct = pc.unique(learned)
        own, other = (to_numpy(pc.index_in(x, distinct), null=-1) for x in (labels, learned))
        pairs = to_arrow(theirs * len(distinct) + other)
        wanted = to_arrow(np.where((own < 0) | (ours < 0), -1, ours * len(distinct) + own))
        ours, theirs = (
            to_numpy(pc.index_in(x, pairs), null=-1).astype(np.int64) for x in (wanted, pairs)
        )
    return np.where(ours < 0, known.num_rows, ours)


def flagged_places(table: MappingTable, levels: Collection[Level]) -> list[int]:
    """The row of the table for each category that has a flag."""
    flagged = _FLAGGED.setdefault(table, {})
    if new := [level for level in levels if level not in flagged]:
        columns = zip(
            table.label_columns, zip(*(level.labels for level in new), strict=True), strict=True
        )
        labels = tuple(pa.array(own, table.rows[name].type) for name, own in columns)
        found = _places(table, Coded(labels, np.arange(len(new))))
        for level, place in zip(new, found.tolist(), strict=True):
            flagged[level] = table.known.num_rows if level.kind == "rare" else place
    return [flagged[level] for level in levels]


def _flags(table: MappingTable, levels: dict[str, Level], places: Array) -> dict[str, pa.Array]:
    wanted = np.array(flagged_places(table, levels.values()), places.dtype)
    block = to_arrow(np.equal.outer(wanted, places).view(np.int8).ravel())
    return {name: block.slice(i * len(places), len(places)) for i, name in enumerate(levels)}
