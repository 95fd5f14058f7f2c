"""The models that hold mappings: literal rows for a fit, and queries for a spec."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from sqlcat.dbt.inputs import Input
from sqlcat.dbt.model_set import ModelFile, ModelSet
from sqlcat.dbt.properties import mapping_properties
from sqlcat.errors import SqlcatError
from sqlcat.sql.expressions import verbatim
from sqlcat.sql.lookups import LookupTable, inline_rows
from sqlcat.plan.names import Namer
from sqlcat.sql.render import render, render_part
from sqlcat.sql.trees import Node
from sqlcat.sql.units import Unit

_MARGIN = 10_000  # bytes of a statement, for what dbt wraps around a model


@dataclass
class MappingModel:
    name: str
    unit: Unit
    keys: tuple[str, ...]
    rows: pa.Table | None
    query: Node | None

    @property
    def columns(self) -> list[str]:
        if self.rows is not None:
            return list(self.rows.column_names)
        assert self.query is not None
        return [node.alias_or_name for node in self.query.expressions]

    def serves(self, other: "MappingModel") -> bool:
        """Whether this one has the other's rows, and has or can be given its columns."""
        if (self.unit.name, self.keys) != (other.unit.name, other.keys):
            return False
        if self.rows is not None and other.rows is not None:
            return bool(self.rows.select(self.keys).equals(other.rows.select(self.keys)))
        return set(other.columns) <= set(self.columns)


class Mappings:
    """Gives the lookups of several queries one model for each mapping."""

    def __init__(self, models: ModelSet) -> None:
        self._models, self._names = models, Namer()
        self.all: list[MappingModel] = []

    def find(self, lookup: LookupTable) -> MappingModel:
        """The lookup's model, which is added if it is new."""
        query = lookup.query() if lookup.query else None
        wanted = MappingModel("", lookup.unit, lookup.keys, lookup.rows, query)
        model = next((model for model in self.all if model.serves(wanted)), None)
        if model is None:
            wanted.name = self._models.model_name(self._names(lookup.name))
            self.all.append(wanted)
            return wanted
        if model.rows is not None and wanted.rows is not None:
            for name in wanted.columns:
                if name not in model.columns:
                    model.rows = model.rows.append_column(name, wanted.rows[name])
        return model

    @property
    def stamp(self) -> str:
        """A column that only this fit's tables have, so that reading an older one fails."""
        return f"fit_{self._models.fingerprint}"

    def stamped(self, rows: pa.Table) -> Node:
        query = inline_rows(rows)
        query.append("expressions", verbatim(f"1 AS {self.stamp}"))
        return query

    def joined(self, lookup: LookupTable) -> Node:
        """The lookup's model as a FROM item."""
        model = self.find(lookup)
        table = self._models.slot(model.name)
        return verbatim(table if model.query else f"{table} WHERE {self.stamp} IS NOT NULL")

    def files(self) -> Iterator[ModelFile]:
        for model in self.all:
            if model.query is None:
                yield from self._frozen(model)
            else:
                yield ModelFile(
                    model.name, self._models.template(model.query), self._properties(model)
                )

    def _properties(self, model: MappingModel) -> dict[str, Any]:
        stamp = None if model.query else self.stamp
        return mapping_properties(self._models, model.unit, model.keys, model.columns, stamp)

    def _frozen(self, model: MappingModel) -> Iterator[ModelFile]:
        """One model, or the union of as many as the warehouse's limit on a statement calls for."""
        models, rows = self._models, model.rows
        assert rows is not None
        rows = rows.sort_by([(key, "ascending") for key in model.keys])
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
                    f"{model.unit.role} has a label too long for a {dialect.name} statement. "
                    "Shorten it with `prefix`."
                )
            else:
                half = some.num_rows // 2
                yield from self._statements(model, some.slice(0, half))
                yield from self._statements(model, some.slice(half))
