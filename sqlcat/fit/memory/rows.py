"""A plan's inputs over rows in memory. Each column of labels is hashed once, into integer codes."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlcat import limits
from sqlcat.engines.duck import DuckDB
from sqlcat.fit.arrays import Array, as_type, one_chunk, to_arrow, to_numpy
from sqlcat.io.sources import Source
from sqlcat.plan import LabelInput, MappingPlan, Plan
from sqlcat.plan.inputs import Input, TargetInput
from sqlcat.sql.measures import fold_query, value_query
from sqlcat.sql.reader import Reader
from sqlcat.sql.trees import Node

Item = TypeVar("Item")
Result = TypeVar("Result")

# What has been read from each open source, which learning and then encoding both need.
_READ: WeakKeyDictionary[object, dict[Hashable, Any]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Coded:
    """Distinct labels, NULL among them, in an array for each column, and each row's place there."""

    labels: tuple[pa.Array, ...]
    codes: Array

    def __len__(self) -> int:
        return len(self.labels[0])


def _coded(values: pa.Array | pa.ChunkedArray) -> Coded:
    if pa.types.is_dictionary(values.type):
        parts = values.unify_dictionaries() if isinstance(values, pa.ChunkedArray) else values
        whole = one_chunk(parts)
        null = pa.nulls(1, whole.dictionary.type)
        codes = to_numpy(whole.indices.cast(pa.int32()), null=len(whole.dictionary))
        return _without_unused(Coded((pa.concat_arrays([whole.dictionary, null]),), codes))
    encoded = pc.dictionary_encode(values, null_encoding="encode")
    chunks = encoded.chunks if isinstance(encoded, pa.ChunkedArray) else [encoded]
    codes = to_numpy(pa.chunked_array([chunk.indices for chunk in chunks]))
    return Coded((chunks[-1].dictionary,), codes)


def _without_unused(coded: Coded) -> Coded:
    used = np.zeros(len(coded), bool)
    used[coded.codes] = True
    kept = coded.labels[0].take(to_arrow(np.flatnonzero(used)))
    again = _coded(kept)  # a dictionary may list a label twice
    if len(again) == len(coded):
        return coded
    return Coded(again.labels, again.codes[np.maximum(np.cumsum(used) - 1, 0)][coded.codes])


class MemoryRows:
    def __init__(self, reader: Reader, source: Source) -> None:
        self._reader, self._source, self._arrow = reader, source, source.relation.arrow
        # An engine keeps its frames alive, so their ids stay their own.
        self._read = _READ.setdefault(source.engine, {}).setdefault(id(self._arrow), {})
        self.size: int = self._arrow.num_rows

    @staticmethod
    def holds(source: Source, plan: Plan) -> bool:
        """Whether the source's rows are in memory, and are some."""
        return source.frame is not None and bool(source.relation.rows)

    def each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Do work that runs no SQL, on every core if the rows are many."""
        if self.size < limits.SMALL_ROWS:
            return list(map(work, items))
        with ThreadPoolExecutor(pa.cpu_count()) as workers:
            return list(workers.map(work, items))

    def _once(self, meaning: Hashable, read: Callable[[], Result]) -> Result:
        if meaning not in self._read:
            self._read[meaning] = read()
        found: Result = self._read[meaning]
        return found

    def _run(self, value: Node) -> pa.ChunkedArray:
        return self._source.engine.run(value_query(self._reader, value)).column(0)

    def _stored(self, wanted: Input) -> str | None:
        """The name under which the one column that an input reads is held."""
        relation, names = self._source.relation, set(wanted.reads(self._reader.plan.spec.dialect))
        name = relation.resolve(names.pop(), wanted.role) if len(names) == 1 else ""
        return relation.aliases.get(name)

    def labels(self, mappings: Sequence[MappingPlan]) -> list[Coded]:
        """The cleaned labels of each mapping."""
        inputs = list(dict.fromkeys(one for mapping in mappings for one in mapping.key.labels))
        stored = {name for one in inputs if (name := self._stored(one)) and self._hashable(name)}
        self.each(lambda name: self._once(name, lambda: _coded(self._arrow[name])), stored)
        cleaned = {one: self._cleaned(one, stored) for one in inputs}
        return self.each(lambda m: _crossed([cleaned[one] for one in m.key.labels]), mappings)

    def _hashable(self, name: str) -> bool:
        kind = self._arrow[name].type
        return not (pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType))

    def _cleaned(self, wanted: LabelInput, hashed: set[str]) -> Coded:
        label, name = self._reader.label(wanted), self._stored(wanted)
        if name not in hashed:
            return _coded(as_type(self._run(label.node), label.type))
        raw: Coded = self._read[name]
        if label.bare_column:
            return Coded((as_type(raw.labels[0], label.type),), raw.codes)
        # Only the distinct values need cleaning.
        engine = self._source.engine
        assert isinstance(engine, DuckDB)
        distinct = replace(
            self._source.relation, table=engine.stage(pa.table({name: raw.labels[0]}))
        )
        query = value_query(replace(self._reader, relation=distinct), label.node)
        clean = _coded(as_type(engine.run(query).column(0), label.type))
        return Coded(clean.labels, clean.codes[raw.codes])

    def numbers(self, wanted: Input) -> Array:
        """A target, a weight or a numeric feature as doubles, with NaN for NULL."""

        def read() -> Array:
            reader, name = self._reader, self._stored(wanted)
            positive = wanted.positive if isinstance(wanted, TargetInput) else None
            plain = wanted.column and name and positive is None and not reader.plan.known_at
            kind = self._arrow[name].type if plain else pa.null()
            if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
                values = self._arrow[name]
            elif isinstance(wanted, TargetInput):
                values = self._run(reader.target(wanted))
            else:
                values = self._run(reader.number(wanted))
            return to_numpy(values.cast(pa.float64(), safe=False), null=np.nan)

        return self._once(wanted, read)

    def folds(self) -> Array:
        """Each row's fold, by its key or its position."""
        reader, engine = self._reader, self._source.engine
        meaning = reader.plan.fold, reader.plan.spec.key
        return self._once(meaning, lambda: to_numpy(engine.run(fold_query(reader)).column(0)))


def _crossed(parts: list[Coded]) -> Coded:
    cross = parts[0]
    for part in parts[1:]:
        pairs = _coded(to_arrow(cross.codes.astype(np.int64) * len(part) + part.codes))
        left, right = map(to_arrow, np.divmod(to_numpy(pairs.labels[0]), len(part)))
        labels = (*(own.take(left) for own in cross.labels), part.labels[0].take(right))
        cross = Coded(labels, pairs.codes)
    return cross
