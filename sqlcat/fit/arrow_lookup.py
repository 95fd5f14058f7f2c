"""The back end for a frame in memory: find each row's place in a mapping, and take its values.

It encodes the features whose outputs are all plain lookups and flags. Planning a join for those
would cost more than this does in all.
"""

from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlcat.encoders.row import Flag, Level, Lookup
from sqlcat.fit.arrays import Array, one_chunk, to_arrow, to_numpy
from sqlcat.io.sources import Source
from sqlcat.plan import FeaturePlan, Learned, MappingTable, Output
from sqlcat.plan.names import in_fold
from sqlcat.sql.measures import fold_query
from sqlcat.sql.reader import Reader

# The row of each category that has a flag, for as long as its table lives.
_PLACES: WeakKeyDictionary[MappingTable, dict[Level, int]] = WeakKeyDictionary()


def look_up(learned: Learned, source: Source, training: bool) -> dict[str, pa.Array]:
    """The columns of each feature that needs no SQL, by name."""
    outputs: dict[str, list[Output]] = {}
    for output in learned.plan.outputs:
        outputs.setdefault(output.feature, []).append(output)
    frame = _Frame(learned, source, training)
    columns: dict[str, pa.Array] = {}
    for name, own in outputs.items():
        columns |= frame.columns(learned.plan.features[name], own)
    return columns


class _Frame:
    def __init__(self, learned: Learned, source: Source, training: bool) -> None:
        self._learned, self._source, self._training = learned, source, training
        self._reader = Reader(learned, source.relation)

    def columns(self, feature: FeaturePlan, outputs: list[Output]) -> dict[str, pa.Array]:
        if not all(self._is_plain(feature, output) for output in outputs):
            return {}
        table = self._learned.tables[feature.mapping]
        if (places := self._places(feature, table)) is None:
            return {}
        columns = {}
        flags = {o.name: o.formula.level for o in outputs if isinstance(o.formula, Flag)}
        if flags:
            wanted = np.array(_places_of(table, list(flags.values())), places.dtype)
            block = to_arrow(np.equal.outer(wanted, places).view(np.int8).ravel())
            columns = {
                name: block.slice(i * len(places), len(places)) for i, name in enumerate(flags)
            }
        for output in outputs:
            if isinstance(output.formula, Lookup):
                columns[output.name] = self._take(feature, table, output.formula.value, places)
        return columns

    def _is_plain(self, feature: FeaturePlan, output: Output) -> bool:
        learned, formula = self._learned, output.formula
        if isinstance(formula, Flag):
            return not output.encoder.listed()
        if not isinstance(formula, Lookup) or (self._training and output.in_training):
            return False
        plan = learned.plan
        if not (self._training and plan.mappings[feature.mapping].value(formula.value).held_out):
            return True
        return bool(learned.folds and plan.fold and plan.fold.count and not plan.filters_rows)

    def _places(self, feature: FeaturePlan, table: MappingTable) -> Array | None:
        """Each row's place in the table, if a column's values are its labels as they stand."""
        key = self._learned.plan.mappings[feature.mapping].key
        if len(key.labels) != 1 or key.missing == "mode" or feature.options.unseen != "neutral":
            return None
        if (name := self._reader.label(key.labels[0]).bare_column) is None:
            return None
        labels = self._source.relation.arrow[name]
        if pa.types.is_dictionary(labels.type):
            labels = labels.cast(labels.type.value_type)
        if pa.types.is_signed_integer(labels.type):
            labels = labels.cast(pa.int64())
        known = one_chunk(table.known["label"])
        if known.type != (pa.string() if labels.type == pa.large_string() else labels.type):
            return None
        return to_numpy(pc.index_in(labels, value_set=known.cast(labels.type)), null=len(known))

    @cached_property
    def _folds(self) -> Array:
        return to_numpy(self._source.engine.run(fold_query(self._reader)).column(0))

    def _take(
        self, feature: FeaturePlan, table: MappingTable, name: str, places: Array
    ) -> pa.Array:
        value = self._learned.plan.mappings[feature.mapping].value(name)
        if not (self._training and value.held_out):
            return one_chunk(table.rows[name]).take(to_arrow(places))
        folds = range(len(self._learned.folds))
        end_to_end = pa.concat_arrays([one_chunk(table.rows[in_fold(name, i)]) for i in folds])
        return end_to_end.take(to_arrow(self._folds * table.rows.num_rows + places))


def _places_of(table: MappingTable, levels: list[Level]) -> list[int]:
    known = _PLACES.setdefault(table, {})
    if new := [level for level in levels if level not in known]:
        labels = one_chunk(table.known["label"])
        found = pc.index_in(pa.array([level.labels[0] for level in new], labels.type), labels)
        for level, place in zip(new, found.to_pylist(), strict=True):
            known[level] = len(labels) if level.kind == "rare" else place
    return [known[level] for level in levels]
