"""A third form of lookup, for a frame that is already in memory: find each row's place in the
mapping with Arrow, and take its values. Planning a join costs more than this does in all."""

from collections.abc import Callable
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sqlglot import exp

from sqlcat.encoders.base import Category, Encoder
from sqlcat.encoders.formula import Value
from sqlcat.io.sources import Source
from sqlcat.sql.apply import Builder
from sqlcat.sql.encoding import Encoding, Request
from sqlcat.sql.learned import Mapping, in_fold
from sqlcat.sql.outputs import Shape
from sqlcat.sql.reader import Reader
from sqlcat.sql.trees import Node
from sqlcat.sql.units import Unit


class _Wishes(Shape):
    """A row that notes what an encoder asks of it, to see if that is all that the encoder does."""

    def value(self, value: Value) -> Node:
        return exp.Placeholder(wish=value)

    def has(self, category: Category) -> Node:
        return exp.Placeholder(wish=category)


def _wish(node: Node) -> Value | Category | None:
    if isinstance(node, exp.Anonymous) and node.name == "_flag_if":
        node = node.expressions[0]
    wish: Value | Category | None = node.args.get("wish")
    return wish


class _Index:
    """A mapping's labels, ready to be searched. It lives as long as the mapping does."""

    def __init__(self, mapping: Mapping) -> None:
        last = "rare" if "rare" in mapping.special else "unseen"
        self.rows = mapping.table.take(pc.sort_indices(pc.equal(mapping.table["kind"], last)))
        self.keys = self.rows["label"].combine_chunks()[:-1]
        self.fallback = len(self.keys)
        self.wishes: dict[str, list[Value | int | None]] = {}

    def places(self, labels: pa.ChunkedArray) -> NDArray[np.int32]:
        found = pc.index_in(labels, value_set=self.keys.cast(labels.type)).fill_null(self.fallback)
        places: NDArray[np.int32] = found.to_numpy()
        return places

    def wanted(self, encoder: Encoder, row: _Wishes) -> list[Value | int | None]:
        """For each of the encoder's columns: a value, or the place that it flags, or None."""
        if encoder.id not in self.wishes:
            wishes = [_wish(output.expression) for output in encoder.outputs(row)]
            labels = [wish.labels[0] if isinstance(wish, Category) else None for wish in wishes]
            places = pc.index_in(pa.array(labels, self.keys.type), value_set=self.keys).to_pylist()
            self.wishes[encoder.id] = [
                (self.fallback if wish.kind == "rare" else place)
                if isinstance(wish, Category)
                else wish
                for wish, place in zip(wishes, places, strict=True)
            ]
        return self.wishes[encoder.id]


_INDEXES: WeakKeyDictionary[Mapping, _Index] = WeakKeyDictionary()


def _index(mapping: Mapping) -> _Index:
    return _INDEXES.get(mapping) or _INDEXES.setdefault(mapping, _Index(mapping))


class _Gatherer:
    def __init__(self, encoding: Encoding, source: Source, training: bool) -> None:
        self._encoding, self._source, self._training = encoding, source, training
        self._reader = Reader(encoding.options, source.relation, encoding.learned)

    def _labels(self, unit: Unit) -> pa.ChunkedArray | None:
        """The frame's column, if its values are the unit's labels as they stand."""
        feature, mapping = unit.feature, self._encoding.learned.mappings.get(unit.name)
        if mapping is None or unit.width != 1 or feature.missing == "mode":
            return None
        label = self._reader.labels(unit)[0].node
        if feature.unseen != "neutral" or not isinstance(label, exp.Column):
            return None
        column = self._source.relation.arrow[label.name]
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if pa.types.is_signed_integer(column.type):
            column = column.cast(pa.int64())
        kind = pa.string() if column.type == pa.large_string() else column.type
        return column if kind == mapping.table["label"].type else None

    @cached_property
    def _folds(self) -> NDArray[np.int64]:
        request = Request(self._source.relation, self._source.engine.dialect, keep="none")
        builder = Builder(self._encoding, request)
        folds = self._source.engine.run(builder.finish({"fold": builder.fold().node}))
        return np.asarray(folds.column(0), np.int64)

    def _held_out(self, unit: Unit, value: Value, labels: pa.ChunkedArray) -> pa.Array | None:
        by_fold, options = self._encoding.by_fold, self._encoding.options
        if by_fold is None or options.where or not isinstance(options.folds, int):
            return None
        index = _index(by_fold.mappings[unit.name])
        folds = [index.rows[in_fold(value.name, fold)] for fold in range(options.folds)]
        end_to_end = pa.concat_arrays([values.combine_chunks() for values in folds])
        return end_to_end.take(self._folds * index.rows.num_rows + index.places(labels))

    def columns(self, unit: Unit, encoder: Encoder) -> list[pa.Array] | NDArray[np.int8] | None:
        """The encoder's columns, or None if they take more than a lookup. Flags come as a block."""
        encoding = self._encoding
        labels = None if encoder.listed() else self._labels(unit)
        if labels is None or (self._training and encoder.uses_own_row()):
            return None
        index = _index(encoding.learned.mappings[unit.name])
        wanted = index.wanted(encoder, _Wishes(unit, encoding.learned))
        if not wanted or None in wanted:
            return None
        if isinstance(wanted[0], int):
            matches: NDArray[np.bool_] = np.equal.outer(np.array(wanted), index.places(labels))
            return matches.view(np.int8)
        columns = [
            self._held_out(unit, value, labels)
            if self._training and encoding.holds_out(value)
            else index.rows[value.name].take(index.places(labels))
            for value in wanted
            if isinstance(value, Value)
        ]
        return None if any(column is None for column in columns) else columns


def gather(
    encoding: Encoding, source: Source, training: bool, query: Callable[[Encoding], pa.Table]
) -> pa.Table:
    """A frame's generated columns: looked up in place where they can be, the rest by `query`."""
    names: dict[tuple[str, str], list[str]] = {}
    for generated in encoding.columns:
        names.setdefault((generated.feature, generated.encoder.id), []).append(generated.name)
    gatherer = _Gatherer(encoding, source, training)
    values: dict[str, pa.Array] = {}
    blocks, flags = [], []
    for unit in encoding.units.values():
        for encoder in unit.feature.encode:
            found = gatherer.columns(unit, encoder)
            if isinstance(found, np.ndarray):
                blocks.append(found)
                flags += names.pop((unit.name, encoder.id))
            elif found:
                values.update(zip(names.pop((unit.name, encoder.id)), found, strict=True))
    if names:
        rows = query(encoding.only(names))
        values.update(zip(rows.column_names, rows.columns, strict=True))
    values.update(zip(flags, (pa.array(row) for block in blocks for row in block), strict=True))
    return pa.table({column.name: values[column.name] for column in encoding.columns})
