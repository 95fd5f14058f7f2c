"""Encoding one row at a time: labels are found in dicts, and formulas are prepared statements.

All that depends on a row's column names and types is worked out once, and kept.
"""

import datetime
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, lru_cache
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np
from sqlglot import exp

from sqlcat.encoders.formula import Value
from sqlcat.encoders.row import Flag, LabelPart, Lookup
from sqlcat.engines.duck import DuckDB
from sqlcat.engines.prepared import Prepared, parameter
from sqlcat.errors import SqlcatError
from sqlcat.fit.arrays import as_type
from sqlcat.fit.memory.lookup import flagged_places, plain_features
from sqlcat.fit.run import Run
from sqlcat.fit.training_data import with_expression_types
from sqlcat.io.sources import Source, open_source
from sqlcat.plan import ColumnType, Learned, MappingPlan, MappingTable, Output
from sqlcat.sql import keep, lookups
from sqlcat.sql.clauses import select, subquery
from sqlcat.sql.dialects import DUCKDB
from sqlcat.sql.encoding import Query, Request
from sqlcat.sql.labels import LabelType
from sqlcat.sql.reader import Reader
from sqlcat.sql.relation import Relation
from sqlcat.sql.trees import Node

Row: TypeAlias = Mapping[str, Any]
_ByPlace: TypeAlias = Callable[[int], Any]  # something of the category in a row of a table

# The values that a statement takes, with their type in SQL. Others go through a frame.
_TYPES: dict[object, tuple[str, ColumnType]] = {
    str: ("VARCHAR", "text"),
    int: ("BIGINT", "integer"),
    float: ("DOUBLE", "float"),
    bool: ("BOOLEAN", "boolean"),
    datetime.date: ("DATE", "date"),
    datetime.datetime: ("TIMESTAMP", "timestamp"),
    "zoned": ("TIMESTAMPTZ", "timestamp"),
}
_SURROGATE = re.compile("[\ud800-\udfff]")
_TYPE_OF_NULL = {kind: key for key, (_, kind) in reversed(_TYPES.items())}
_VALUE_TYPES = {"flag": "TINYINT", "integer": "BIGINT", "double": "DOUBLE", "text": "VARCHAR"}


class Server:
    """Encodes single rows by a fit's full mapping. It takes no lock for a fork to strand."""

    def __init__(self, learned: Learned) -> None:
        self.learned, self._wanted = learned, learned.plan.spec.columns_read()
        self._read = lru_cache(256)(self._columns_read)
        self._encoder = lru_cache(256)(lambda names, types: _RowEncoder(self, names, types))
        self.places, self.values = cache(self._places), cache(self._values)

    def encode(self, row: Row) -> dict[str, Any]:
        if not isinstance(row, dict | Mapping):
            raise SqlcatError(
                f"transform_one takes a dict of one row's columns, not a {type(row).__name__}."
            )
        names, cells, types = tuple(row), [], []
        for name, type_of_null in self._read(names).items():
            cell = row[name]
            if type(cell) is str and cell.isascii():
                kind: object = str
            else:
                cell, kind = _typed(cell, type_of_null)
                if kind not in _TYPES:
                    return self._through_a_frame(row)
            cells.append(cell)
            types.append(kind)
        encoder = self._encoder(names, tuple(types))
        return encoder.encode(row, cells) if encoder.stands_alone else self._through_a_frame(row)

    def _columns_read(self, names: tuple[str, ...]) -> dict[str, object]:
        """Those that features read, each with the type that None stands for."""
        plan, relation = self.learned.plan, _relation(names)
        inputs = plan.scoring_inputs
        read = [relation.resolve(n, x.role) for x in inputs for n in x.reads(plan.spec.dialect)]
        return {name: _TYPE_OF_NULL.get(self.learned.column_type(name), str) for name in read}

    def relation(self, names: tuple[str, ...], types: Sequence[object]) -> Relation:
        """A row whose cells are the first parameters of a statement."""
        read = dict(zip(self._read(names), (_TYPES[kind] for kind in types), strict=True))
        aliases = {name: f"c{index}" for index, name in enumerate(read)}

        def table(cell: Callable[[int, str], Node]) -> Node:
            cells = {f"c{i}": cell(i, kind) for i, (kind, _) in enumerate(read.values())}
            return subquery(select(cells), "one_row")

        relation = replace(
            _relation(names, {name: kind for name, (_, kind) in read.items()}),
            table=table(lambda _, kind: parameter(None, kind)),
            aliases=aliases,
            collated=False,
        )
        with ExitStack() as cleanup:
            source = Source(DuckDB.single_threaded(cleanup), relation, None)
            typed = with_expression_types(self.learned, source).relation
        return replace(typed, table=table(parameter))

    def _places(self, mapping: str, types: tuple[LabelType, ...]) -> dict[Any, int]:
        """The row of a mapping's table for each label, or for each tuple of several."""
        table = self.learned.tables[mapping]
        columns = zip(table.label_columns, types, strict=True)
        labels = [
            as_type(table.known[name], kind, safe=False).to_pylist() for name, kind in columns
        ]
        categories = labels[0] if len(labels) == 1 else zip(*labels, strict=True)
        return {category: place for place, category in enumerate(categories)}

    def _values(self, mapping: str, value: str) -> _ByPlace:
        values: list[Any] = self.learned.tables[mapping].rows[value].to_pylist()
        return values.__getitem__

    def _through_a_frame(self, row: Row) -> dict[str, Any]:
        import pandas as pd

        with open_source(pd.DataFrame([dict(row)]), wanted=self._wanted) as source:
            run = Run(self.learned, with_expression_types(self.learned, source), training=False)
            kept = {name: row[name] for name in run.kept()}
            return kept | {name: values[0].as_py() for name, values in run.generated().items()}


def _relation(names: Sequence[str], types: Mapping[str, ColumnType] | None = None) -> Relation:
    if others := [name for name in names if not isinstance(name, str)]:
        raise SqlcatError(f"the keys of a row are column names, and {others[0]!r} is not text.")
    return Relation.of_columns("the row", {n: (types or {}).get(n, "other") for n in names})


def _typed(cell: Any, type_of_null: object) -> tuple[Any, object]:
    """A cell as a plain value, and its type. NaN is missing, as it is in pandas."""
    if isinstance(cell, np.integer | np.float64 | np.bool_ | np.str_):
        cell = cell.item()
    kind: object = type(cell)
    if cell is None or (kind is float and cell != cell):
        return None, type_of_null
    if kind is str and _SURROGATE.search(cell):
        raise SqlcatError("the row has text that is not Unicode.")
    if kind is int and not -(2**63) <= cell < 2**63:
        return cell, None
    return cell, "zoned" if kind is datetime.datetime and cell.tzinfo else kind


class _RowEncoder:
    """Encodes rows of certain columns and types: clean the labels, look them up, run formulas."""

    def __init__(self, server: Server, names: tuple[str, ...], types: tuple[object, ...]) -> None:
        learned, plan = server.learned, server.learned.plan
        relation = server.relation(names, types)
        self._kept = keep.kept_columns(plan, relation) or []
        self._blank = dict.fromkeys([*self._kept, *(output.name for output in plan.outputs)], 0)
        keep.check_clashes(self._kept, (output.name for output in plan.outputs), relation)
        request = Request(relation, DUCKDB, keep="none", runs_here=True)
        plain = plain_features(learned, training=False)
        self._types = [_TYPES[kind][0] for kind in types]
        self._values: list[tuple[str, str, _ByPlace]] = []
        self._flags: dict[str, dict[int, list[str]]] = {}
        for feature, outputs in plain.items():
            self._add(server, plan.features[feature].mapping, outputs)
        self._formulas, self._parameters, self.stands_alone = None, [], True
        rest = learned.only({output.feature for output in plan.outputs} - set(plain))
        self._computed = [output.name for output in rest.plan.outputs]
        if self._computed:
            query = _FormulasQuery(server, rest, request)
            self._parameters, self.stands_alone = query.parameters, not query.tables()
            if self.stands_alone:
                self._formulas = Prepared(query.tree(), self._types + query.types)
        mappings = [plan.features[feature].mapping for feature in plain]
        self._find_labels(server, request, [*mappings, *(name for name, _ in self._parameters)])

    def _add(self, server: Server, mapping: str, outputs: list[Output]) -> None:
        flags = {o.name: o.formula.level for o in outputs if isinstance(o.formula, Flag)}
        places = flagged_places(server.learned.tables[mapping], list(flags.values()))
        for name, place in zip(flags, places, strict=True):
            self._flags.setdefault(mapping, {}).setdefault(place, []).append(name)
        for output in outputs:
            if isinstance(output.formula, Lookup):
                values = server.values(mapping, output.formula.value)
                self._values.append((output.name, mapping, values))

    def _find_labels(self, server: Server, request: Request, mappings: list[str]) -> None:
        """A label is a cell as it stands, or else follows the cells as a statement's result."""
        learned, aliases = server.learned, list(request.source.aliases.values())
        reader, cleaned = Reader(learned, request.source), dict[str, Any]()
        self._lookups = []
        for name in dict.fromkeys(mappings):
            key, slots = learned.plan.mappings[name].key, []
            labels = list(map(reader.label, key.labels))
            for part, label in enumerate(labels):
                if label.bare_column and key.missing != "mode":
                    slots.append(aliases.index(label.bare_column))
                else:
                    slots.append(len(aliases) + len(cleaned))
                    cleaned[f"label_{len(cleaned)}"] = LabelPart(name, part), True
            places = server.places(name, tuple(label.type for label in labels))
            self._lookups.append((name, itemgetter(*slots), places, _last(learned.tables[name])))
        self._cleaning = None
        if cleaned:
            self._cleaning = Prepared(Query(learned, request, cleaned).tree(), self._types)

    def encode(self, row: Row, cells: list[Any]) -> dict[str, Any]:
        labels = [*cells, *self._cleaning.run(cells)] if self._cleaning else cells
        places = {name: known.get(own(labels), last) for name, own, known, last in self._lookups}
        encoded: dict[str, Any] = self._blank.copy()
        for name in self._kept:
            encoded[name] = row[name]
        for name, mapping, value in self._values:
            encoded[name] = value(places[mapping])
        for mapping, flags in self._flags.items():
            for name in flags.get(places[mapping], ()):
                encoded[name] = 1
        if self._formulas:
            found = [value(places[mapping]) for mapping, value in self._parameters]
            encoded.update(zip(self._computed, self._formulas.run(cells + found), strict=True))
        return encoded


def _last(table: MappingTable) -> int:
    """The place of the row for labels that have none of their own."""
    return int(table.rows.num_rows) - 1


class _FormulasQuery(Query):
    """A query that is given what the row has found in each mapping, as further parameters."""

    def __init__(self, server: Server, learned: Learned, request: Request) -> None:
        self.parameters: list[tuple[str, _ByPlace]] = []
        self.types: list[str] = []
        self._server, self._nodes = server, dict[tuple[str, str | None], Node]()
        super().__init__(learned, request)

    def _lookup(self, mapping: MappingPlan, frozen: bool) -> lookups.Lookup:
        if not mapping.width or mapping.key.split:
            return super()._lookup(mapping, frozen)
        return _GivenLookup(self, mapping.name, self._learned.tables[mapping.name])

    def given(self, mapping: str, value: Value | None) -> Node:
        """The parameter for a value, or for None whether the row's labels are known."""
        if (key := (mapping, value.name if value else None)) not in self._nodes:
            index = len(self._request.source.aliases) + len(self.parameters)
            self.types.append(_VALUE_TYPES[value.type] if value else "BOOLEAN")
            self._nodes[key] = parameter(index, self.types[-1])
            is_known = _last(self._learned.tables[mapping]).__ne__
            found = self._server.values(mapping, value.name) if value else is_known
            self.parameters.append((mapping, found))
        return self._nodes[key]


class _GivenLookup:
    def __init__(self, query: _FormulasQuery, mapping: str, table: MappingTable) -> None:
        self._query, self._mapping, self._pools = query, mapping, "rare" in table.special

    def value(self, value: Value) -> Node:
        return self._query.given(self._mapping, value)

    def known(self, or_rare: bool = False) -> Node:
        return exp.true() if or_rare and self._pools else self._query.given(self._mapping, None)

    def tables(self) -> list[lookups.LookupTable]:
        return []

    def joins(self, stored: Mapping[str, Node]) -> list[Node]:
        return []
