"""The models that hold mappings: literal rows for a fit, and queries for a spec."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from sqlcat.dbt.inputs import Input
from sqlcat.dbt.model_set import ModelFile, ModelSet
from sqlcat.dbt.properties import mapping_properties
from sqlcat.errors import SqlcatError
from sqlcat.plan import Namer
from sqlcat.sql import LookupTable, Node, Query, inline_rows, render, render_part, verbatim

_MARGIN = 10_000  # bytes of a statement, for what dbt wraps around a model


@dataclass
class MappingModel:
    name: str
    table: LookupTable

    @property
    def columns(self) -> list[str]:
        return _columns(self.table)

    def serves(self, wanted: LookupTable) -> bool:
        """Whether the model has the table's rows, and has or can be given its columns."""
        own = self.table
        if (own.mapping.name, own.keys) != (wanted.mapping.name, wanted.keys):
            return False
        if own.rows is None or wanted.rows is None:
            return own.rows is wanted.rows and set(_columns(wanted)) <= set(self.columns)
        return bool(own.rows.select(own.keys).equals(wanted.rows.select(own.keys)))


def _columns(table: LookupTable) -> list[str]:
    if table.rows is not None:
        return list(table.rows.column_names)
    assert table.query is not None
    return [node.alias_or_name for node in table.query.expressions]


def with_stored_tables(query: Query, store: Callable[[LookupTable], Node]) -> Node:
    """The query's tree, in which each table is read from where `store` says."""
    stored = {table.name: store(table) for table in query.tables()}
    stored |= {table.name: store(table) for table in query.live_tables(stored)}
    return query.tree(stored)


class Mappings:
    """Gives the lookups of several queries one model for each mapping."""

    def __init__(self, models: ModelSet) -> None:
        self._models, self._names = models, Namer()
        self.all: list[MappingModel] = []

    def find(self, wanted: LookupTable) -> MappingModel:
        """The table's model, which is added if it is new."""
        model = next((model for model in self.all if model.serves(wanted)), None)
        if model is None:
            model = MappingModel(self._models.model_name(self._names(wanted.name)), wanted)
            self.all.append(model)
        elif (rows := model.table.rows) is not None and wanted.rows is not None:
            for name in wanted.rows.column_names:
                if name not in rows.column_names:
                    rows = rows.append_column(name, wanted.rows[name])
            model.table = replace(model.table, rows=rows)
        return model

    @property
    def stamp(self) -> str:
        """A column that only this fit's tables have, so that reading an older one fails."""
        return f"fit_{self._models.fingerprint}"

    def stamped(self, rows: pa.Table) -> Node:
        query = inline_rows(rows)
        query.append("expressions", verbatim(f"1 AS {self.stamp}"))
        return query

    def tree(self, query: Query) -> Node:
        """The query, with its mappings read from models."""
        # Windows read the rows as they are now, so a mapping beside them must do the same.
        return query.tree() if self._models.windowed else with_stored_tables(query, self.joined)

    def joined(self, wanted: LookupTable) -> Node:
        """The table's model as a FROM item."""
        model = self._models.slot(self.find(wanted).name)
        return verbatim(model if wanted.query else f"{model} WHERE {self.stamp} IS NOT NULL")

    def files(self) -> Iterator[ModelFile]:
        for model in self.all:
            if query := model.table.query:
                yield ModelFile(model.name, self._models.template(query), self._properties(model))
            else:
                yield from self._frozen(model)

    def _properties(self, model: MappingModel) -> dict[str, Any]:
        stamp = None if model.table.query else self.stamp
        return mapping_properties(self._models, model.table, model.columns, stamp)

    def _frozen(self, model: MappingModel) -> Iterator[ModelFile]:
        """One model, or the union of as many as the warehouse's limit on a statement calls for."""
        models, rows = self._models, model.table.rows
        assert rows is not None
        rows = rows.sort_by([(key, "ascending") for key in model.table.keys])
        parts = list(self._statements(model, rows))
        if len(parts) == 1:
            yield ModelFile(model.name, models.template(parts[0]), self._properties(model))
            return
        selects = []
        for number, text in enumerate(parts, 1):
            name = models.model_name(
                f"{model.name.removeprefix(models.name + '__')}_part_{number:03}"
            )
            description = f"Part {number} of {model.name}, which is too long for one statement."
            properties = {"description": description, "config": {"materialized": "table"}}
            yield ModelFile(name, models.template(text), properties)
            # `render` keeps the rows under --empty, as a mapping of one part does.
            table = models.slots.hold(f"{{{{ {Input(name).call}.render() }}}}")
            selects.append(f"SELECT {', '.join([*model.columns, self.stamp])} FROM {table}")
        union = "\nUNION ALL\n".join(selects)
        yield ModelFile(model.name, models.template(union), self._properties(model))

    def _statements(self, model: MappingModel, rows: pa.Table) -> Iterator[str]:
        dialect = self._models.dialect
        step = dialect.most_literal_rows
        for start in range(0, rows.num_rows, step):
            some = rows.slice(start, step)
            query, limit = self.stamped(some), dialect.most_query_bytes
            if not limit or len(render_part(query, dialect, True).encode()) <= limit - _MARGIN:
                yield render(query, dialect)
            elif some.num_rows == 1:
                raise SqlcatError(
                    f"{model.table.mapping.role} has a label too long for a {dialect.name} "
                    "statement. Shorten it with `prefix`."
                )
            else:
                half = some.num_rows // 2
                yield from self._statements(model, some.slice(0, half))
                yield from self._statements(model, some.slice(half))
