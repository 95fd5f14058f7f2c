"""A plan's inputs over rows in memory. Each column of labels is hashed once, into integer codes."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from sqlcat import limits
from sqlcat.engines.duck import DuckDB
from sqlcat.fit.arrays import Array, as_type, to_numpy
from sqlcat.fit.memory.codes import Coded, coded, crossed, without_unused
from sqlcat.fit.memory.hashing import LazyCodes, of_column, of_row_groups
from sqlcat.io.files import parquet_dictionaries
from sqlcat.io.sources import Source
from sqlcat.plan import MappingPlan, Plan
from sqlcat.plan.inputs import Input, TargetInput
from sqlcat.sql.labels import Label
from sqlcat.sql.measures import fold_query, value_query
from sqlcat.sql.reader import Reader
from sqlcat.sql.relation import Relation
from sqlcat.sql.trees import Node

Item = TypeVar("Item")
Result = TypeVar("Result")

_SHARE_OF_MEMORY = 0.25
_BYTES_AN_INPUT = 24  # for each row: its codes or numbers, and the arrays made on the way
_BYTES_IN_TIME = 96  # the same, with the orders and running sums of the past
_UNPACKED = 4  # bytes in memory for each on disk

# What has been read from each open source, which learning and then encoding both need.
_READ: WeakKeyDictionary[object, dict[Hashable, Any]] = WeakKeyDictionary()


class MemoryRows:
    def __init__(self, reader: Reader, source: Source) -> None:
        self._reader, self._source, self._arrow = reader, source, source.relation.arrow
        table = source.relation.table  # which is kept alive, so that its id stays its own
        self._read = _READ.setdefault(source.engine, {}).setdefault(id(table), {(): table})
        self.size = source.relation.rows or 0

    @staticmethod
    def holds(source: Source, plan: Plan) -> bool:
        """Whether the source has rows, and is a frame or files whose encoding fits in memory."""
        if not ((rows := source.relation.rows) and source.engine.keeps_order):
            return False
        if not source.files:
            return source.frame is not None
        assert isinstance(source.engine, DuckDB)
        generated = sum(1 if output.type == "flag" else 8 for output in plan.outputs)
        on_disk = sum(path.stat().st_size for path in source.files)
        inputs = len(plan.inputs) * (_BYTES_IN_TIME if plan.time else _BYTES_AN_INPUT)
        needed = rows * (inputs + generated) + _UNPACKED * on_disk
        return needed <= _SHARE_OF_MEMORY * source.engine.memory_limit

    def each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Do work that runs no SQL, on every core if the rows are many."""
        if self.size < limits.SMALL_ROWS:
            yield from map(work, items)
            return
        with ThreadPoolExecutor(pa.cpu_count()) as workers:
            yield from workers.map(work, items)

    def _once(self, meaning: Hashable, read: Callable[[], Result]) -> Result:
        if meaning not in self._read:
            self._read[meaning] = read()
        found: Result = self._read[meaning]
        return found

    def run(self, value: Node) -> pa.ChunkedArray:
        """An expression's value in each row."""
        return self._source.engine.run(value_query(self._reader, value)).column(0)

    def _column(self, wanted: Input) -> str | None:
        """The one column that an input reads."""
        names = set(wanted.reads(self._reader.plan.spec.dialect))
        return self._source.relation.resolve(names.pop(), wanted.role) if len(names) == 1 else None

    def _frame_column(self, name: str | None) -> pa.ChunkedArray | None:
        stored = self._source.relation.aliases.get(name or "")
        return self._arrow[stored] if stored and self._arrow is not None else None

    def with_labels(
        self, work: Callable[[str, Coded], Result], mappings: Mapping[str, MappingPlan]
    ) -> Iterator[Result]:
        """Do `work` with the name and the cleaned labels of each mapping.

        The one with the most labels has the longest way to go, so all cores hash it first.
        """
        inputs = dict.fromkeys(one for mapping in mappings.values() for one in mapping.key.labels)
        columns = {one: name for one in inputs if (name := self._column(one))}
        labels = {one: self._reader.label(one) for one in inputs}
        self._open(set(columns.values()))
        self.stored({name for one, name in columns.items() if not labels[one].bare_column})
        cleaned = {one: self._cleaned(labels[one], columns.get(one)) for one in inputs}
        parts = {name: [cleaned[x] for x in own.key.labels] for name, own in mappings.items()}
        order = sorted(parts, key=lambda name: -sum(part.cost for part in parts[name]))
        for part in parts[order[0]] if order else ():
            part.get(self.each)
        return self.each(lambda x: work(x, crossed([part.get() for part in parts[x]])), order)

    def stored(self, names: set[str]) -> dict[str, Coded]:
        """Those of some columns that can be hashed as they are stored."""
        self._open(names)
        order = sorted(
            (x for x in sorted(names) if x in self._read), key=lambda x: -self._read[x].cost
        )
        return dict(zip(order, self.each(lambda x: self._read[x].get(), order), strict=True))

    def _open(self, names: set[str]) -> None:
        self._read |= self._hashable_columns(names - set(self._read))

    def _hashable_columns(self, names: set[str]) -> dict[str, LazyCodes]:
        relation, files = self._source.relation, self._source.files
        if not files:
            columns = {name: self._frame_column(name) for name in names}
            return {
                n: of_column(x) for n, x in columns.items() if x is not None and _hashable(x.type)
            }
        types = {name: relation.read(name).type for name in names}
        text = {name for name in names if types[name] == "text"}
        readers = parquet_dictionaries(files, text) if text else {}
        found = {n: of_row_groups(x, size) for n, (size, x) in readers.items()}
        for name in names - set(found):
            # These come back from Arrow as they were.
            if types[name] in ("text", "integer") or name in relation.parsers:
                found[name] = of_column(self.run(relation.stored(name)))
        return found

    def distinct(self, name: str) -> tuple[Relation, Coded]:
        """A `stored` column's distinct values, as a relation and as codes."""
        raw, relation = without_unused(self._read[name].get()), self._source.relation
        columns = {relation.aliases.get(name, name): raw.labels[0]}
        table = self._source.engine.stage(
            pa.table(columns | {relation.position: pa.arange(0, len(raw))})
        )
        return replace(relation, table=table, rows=len(raw), arrow=None, seekable=False), raw

    def _cleaned(self, label: Label, name: str | None) -> LazyCodes:
        """A label, which may read the one column `name`."""
        engine = self._source.engine
        if label.bare_column and name in self._read:
            stored: LazyCodes = self._read[name]
            return LazyCodes(lambda each: stored.get(each).as_type(label.type), stored.cost)

        def clean() -> Coded:
            if name is None or name not in self._read:
                return coded(as_type(self.run(label.node), label.type))
            relation, raw = self.distinct(name)  # only these need cleaning
            query = value_query(replace(self._reader, relation=relation), label.node)
            found = coded(as_type(engine.run(query).column(0), label.type))
            return Coded(found.labels, found.codes.take(raw.codes))

        cleaned = self._once(label.node, clean)  # now, since other threads run no SQL
        return LazyCodes(lambda _: cleaned, len(cleaned))

    def numbers(self, wanted: Input) -> Array:
        """A target, a weight or a numeric feature as doubles, with NaN for NULL."""

        def read() -> Array:
            reader, values = self._reader, self._frame_column(self._column(wanted))
            positive = wanted.positive if isinstance(wanted, TargetInput) else None
            plain = wanted.column and positive is None and not reader.plan.known_at
            if not (plain and values is not None and _is_number(values.type)):
                if isinstance(wanted, TargetInput):
                    values = self.run(reader.target(wanted))
                else:
                    values = self.run(reader.number(wanted))
            return to_numpy(values.cast(pa.float64(), safe=False), null=np.nan)

        return self._once(wanted, read)

    def folds(self) -> Array:
        """Each row's fold, by its key or its position."""
        reader, engine = self._reader, self._source.engine

        def read() -> Array:
            return to_numpy(engine.run(fold_query(reader)).column(0).cast(pa.int8(), safe=False))

        return self._once((reader.plan.fold, reader.plan.spec.key), read)


def _hashable(kind: pa.DataType) -> bool:
    return not (pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType))


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind == pa.bool_())
