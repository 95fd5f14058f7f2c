"""The models that hold mappings: literal rows for a fit, and queries for a spec."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import pyarrow as pa

from sqlcat.dbt.inputs import Input
from sqlcat.dbt.model_set import ModelFile, ModelSet
from sqlcat.dbt.properties import mapping_properties
from sqlcat.dbt.sums import SumsModels
from sqlcat.errors import SqlcatError
from sqlcat.plan import Namer
from sqlcat.sql import LookupTable, Node, Query, SumsOf, inline_rows, render, render_part, verbatim

_MARGIN = 10_000  # bytes of a statement, for what dbt wraps around a model
# A frozen mapping of up to so many labels is no relation, while all those fit in so many bytes.
_EPHEMERAL_ROWS, _EPHEMERAL_BYTES = 1_000, 500_000
# Before 1.11, dbt may refuse to put an ephemeral model into SQL of more than 10,000 tokens.
_EPHEMERAL = "{{ 'table' if dbt_version[:4] in ['1.8.', '1.9.', '1.10'] else 'ephemeral' }}"


def column_names(table: LookupTable) -> list[str]:
    if table.query:
        return [node.alias_or_name for node in table.query.expressions]
    assert table.rows is not None
    return list(table.rows.column_names)


def _merged(own: LookupTable, wanted: LookupTable) -> LookupTable | None:
    """One table that serves as both, if they have the same rows."""
    if (own.mapping.name, own.keys) != (wanted.mapping.name, wanted.keys):
        return None
    added = [name for name in column_names(wanted) if name not in column_names(own)]
    if own.rows is None or wanted.rows is None:
        return own if own.query and wanted.query and not added else None
    if not own.rows.select(own.keys).equals(wanted.rows.select(own.keys)):
        return None
    rows = own.rows
    for name in added:
        rows = rows.append_column(name, wanted.rows[name])
    return replace(own, rows=rows)


def with_stored_tables(
    query: Query, store: Callable[[LookupTable], Node], sums_of: SumsOf | None = None
) -> Node:
    """The query's tree, in which each table is read from where `store` says."""
    stored = {table.name: store(table) for table in query.tables()}
    stored |= {table.name: store(table) for table in query.live_tables(stored, sums_of)}
    return query.tree(stored)


class Mappings:
    """Gives the lookups of several queries one model for each mapping."""

    def __init__(self, models: ModelSet) -> None:
        self._models, self._names = models, Namer()
        self.tables: dict[str, LookupTable] = {}  # by the name of the model
        self.sums = SumsModels(models)
        self._used: dict[str, None] = {}
        self._room = min(_EPHEMERAL_BYTES, (models.dialect.most_query_bytes or 2**31) // 4)

    def take_used(self) -> list[str]:
        """The models that queries have read since the last call."""
        used, self._used = list(self._used), {}
        return used

    def model_of(self, wanted: LookupTable) -> str:
        """The name of the table's model, which is added if it is new."""
        for name, table in self.tables.items():
            if merged := _merged(table, wanted):
                self.tables[name] = merged
                return name
        name = self._models.model_name(self._names(wanted.name))
        self.tables[name] = wanted
        return name

    @property
    def stamp(self) -> str:
        """A column that only this fit's tables have, so that reading an older one fails."""
        return f"fit_{self._models.fingerprint}"

    def stamped(self, rows: pa.Table) -> Node:
        query = inline_rows(rows)
        query.append("expressions", verbatim(f"1 AS {self.stamp}"))
        return query

    def tree(self, query: Query, windowed: bool) -> Node:
        """The query, with its mappings read from models."""
        # Windows read the rows as they are now, so a mapping beside them must do the same.
        if windowed:
            return query.tree()
        return with_stored_tables(query, self._from_item, self.sums.holding)

    def _from_item(self, wanted: LookupTable) -> Node:
        name = self.model_of(wanted)
        self._used[name] = None
        model = self._models.slot(name)
        return verbatim(model if wanted.query else f"{model} WHERE {self.stamp} IS NOT NULL")

    def files(self) -> Iterator[tuple[str, ModelFile]]:
        """Each file, with the name of the mapping's model that it is, or is a part of."""
        for name, table in self.tables.items():
            if table.query:
                properties = mapping_properties(self._models, table, column_names(table), None)
                yield name, ModelFile(name, self._models.template(table.query), properties)
            else:
                yield from ((name, file) for file in self._frozen(name, table))

    def _frozen(self, model: str, lookup: LookupTable) -> Iterator[ModelFile]:
        """One model, or the union of as many as the warehouse's limit on a statement calls for."""
        assert lookup.rows is not None
        models, rows = self._models, lookup.rows.sort_by([(k, "ascending") for k in lookup.keys])
        whole = mapping_properties(models, lookup, rows.column_names, self.stamp)
        parts = list(self._statements(lookup.mapping.role, rows))
        if len(parts) == 1:
            if rows.num_rows <= _EPHEMERAL_ROWS and (size := len(parts[0].encode())) <= self._room:
                self._room -= size
                whole["config"] = {"materialized": _EPHEMERAL}
            yield ModelFile(model, models.template(parts[0]), whole)
            return
        selects = []
        for number, text in enumerate(parts, 1):
            name = models.model_name(f"{model.removeprefix(models.name + '__')}_part_{number:03}")
            description = f"Part {number} of {model}, which is too long for one statement."
            properties = {"description": description, "config": {"materialized": "table"}}
            yield ModelFile(name, models.template(text), properties)
            # `render` keeps the rows under --empty, as a mapping of one part does.
            table = models.slots.hold(f"{{{{ {Input(name).call}.render() }}}}")
            selects.append(f"SELECT {', '.join([*rows.column_names, self.stamp])} FROM {table}")
        union = "\nUNION ALL\n".join(selects)
        yield ModelFile(model, models.template(union), whole)

    def _statements(self, role: str, rows: pa.Table) -> Iterator[str]:
        dialect = self._models.dialect
        step = dialect.most_literal_rows
        for start in range(0, rows.num_rows, step):
            some = rows.slice(start, step)
            query, limit = self.stamped(some), dialect.most_query_bytes
            if not limit or len(render_part(query, dialect, True).encode()) <= limit - _MARGIN:
                yield render(query, dialect)
            elif some.num_rows == 1:
                raise SqlcatError(
                    f"{role} has a label too long for a {dialect.name} statement. "
                    "Shorten it with `prefix`."
                )
            else:
                half = some.num_rows // 2
                yield from self._statements(role, some.slice(0, half))
                yield from self._statements(role, some.slice(half))
