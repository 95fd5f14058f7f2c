"""A dbt unit test of the scoring model, with a seen, a NULL and an unseen row.

The expected values are those of the same query on the embedded DuckDB, so the test pins the
warehouse, and any later edit, to them.
"""

import datetime
import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlcat.dbt.encoded import pruned, scoring_request
from sqlcat.dbt.inputs import Input
from sqlcat.dbt.mappings import MappingModel, Mappings
from sqlcat.dbt.model_set import ModelSet
from sqlcat.dbt.text import escape_jinja
from sqlcat.engines.duck import DuckDB
from sqlcat.errors import SqlcatError
from sqlcat.sql.apply import Builder
from sqlcat.sql.encoding import Request
from sqlcat.sql.learned import ARROW_TYPES
from sqlcat.sql.lookups import inline_rows
from sqlcat.plan.names import Columns, value_column
from sqlcat.sql.clauses import select, subquery, union_all
from sqlcat.sql.relation import ColumnType, Relation
from sqlcat.sql.render import render_part
from sqlcat.sql.trees import Node, ValueType, cast, literal, sql
from sqlcat.sql.units import Unit, family

_UNSEEN: dict[ColumnType, Any] = {"date": "1900-01-01", "integer": -987654321, "text": "~unseen"}
# A live mapping's values for a label, and for all other labels.
_MADE_UP: dict[ValueType, list[Any]] = {
    "flag": [1, 0],
    "integer": [2, 0],
    "double": [0.75, 0.25],
    "text": ["seen", "other"],
}
# dbt writes expected text into SQL itself, and escapes nothing but quotes.
_QUOTABLE = re.compile(r"[^\\{}\x00-\x1f]*")


class _Sample:
    """Three rows of input."""

    def __init__(self, models: ModelSet, kept: Sequence[str]) -> None:
        encoding, self.relation = models.encoding, models.relation(models.scored)
        known = self.relation.columns or encoding.learned.columns
        names, self._encoding = Columns(known), encoding
        self._types: dict[str, ColumnType] = {}
        self._values: dict[str, list[Any]] = {}
        spellings: dict[str, str] = {}

        def add(name: str, kind: ColumnType, values: list[Any]) -> None:
            name = names.find(name) or spellings.setdefault(name.casefold(), name)
            self._types.setdefault(name, known.get(name, kind))
            self._values.setdefault(name, values)

        units = list(family(encoding.units))
        # No label can be traced back through `sql`, and a made-up value might break it.
        for name in (n for u in units if u.feature.sql for n in u.reads(encoding.options.dialect)):
            if known.get(names.find(name) or "", "other") in ("other", "nested", "unknown"):
                raise SqlcatError("the type of a column that `sql` reads is not known.")
            add(name, "text", [None] * 3)
        for unit in sorted(units, key=lambda unit: (not _strict(unit), _reduced(unit))):
            for name, seen in zip(unit.columns, self._seen(unit), strict=False):
                kind: ColumnType = "text" if unit.width else "float"
                add(name, kind, [seen] * 3 if _strict(unit) else [seen, None, ...])
        for name in (*kept, *models.unique_key):
            add(name, "text", [None] * 3)

    def _seen(self, unit: Unit) -> Sequence[Any]:
        """Cells that give one of the unit's labels: a listed one, or the most frequent."""
        feature, mappings = unit.feature, self._encoding.learned.mappings
        listed = [c for encoder in feature.encode for c in encoder.listed() or ()]
        labels = [c.labels for c in listed if None not in c.labels]
        for member in unit.family:
            if not labels and member.columns == unit.columns and member.name in mappings:
                mapping = mappings[member.name]
                order = [
                    ("count", "descending"),
                    *((n, "ascending") for n in mapping.label_columns),
                ]
                rows = mapping.labelled.sort_by(order).slice(0, 20).to_pylist()
                labels = [c.labels for c in map(mapping.category, rows) if None not in c.labels]
        members = {group: member for member, group in feature.map.items()}
        return [members.get(x, x) for x in labels[0]] if labels and unit.width else [1] * 16

    def selects(self) -> list[Node]:
        return [
            select(
                [
                    exp.Alias(this=_cell(v[row], self._types[n]), alias=self.relation.identifier(n))
                    for n, v in self._values.items()
                ]
            )
            for row in range(3)
        ]

    def on_duckdb(self, rows: int = 3) -> Relation:
        return replace(self.relation, table=subquery(union_all(self.selects()[:rows]), "sample"))


def _strict(unit: Unit) -> bool:
    return "error" in (unit.feature.missing, unit.feature.unseen)


def _reduced(unit: Unit) -> bool:
    """Whether the unit's labels say less about a cell than another unit's might."""
    return bool(unit.feature.prefix or unit.feature.map or unit.width != 1)


def _cell(value: Any, kind: ColumnType) -> Node:
    """A label as a cell of a column's type. `...` asks for one that training did not have."""
    if kind in ("integer", "float"):
        value = _UNSEEN["integer"] if value is ... else value
        whole = None
        if value is not None:
            whole = int(value) if re.fullmatch("-?[0-9]{1,18}", str(value)) else 1
        return cast(literal(whole), "integer" if kind == "integer" else "double")
    if kind == "boolean":
        truth = exp.Boolean(this=str(value).lower() in ("true", "yes", "t", "y", "1"))
        return sql("CAST(:x AS BOOLEAN)", x=None if value is None else truth)
    if kind in ("date", "timestamp"):
        day = None if value is None else _UNSEEN["date"]
        with suppress(ValueError):
            day = datetime.date.fromisoformat(str(value)).isoformat()
        return sql(f"CAST(:x AS {kind.upper()})", x=day)
    value = _UNSEEN["text"] if value is ... else value
    return cast(literal(None if value is None else str(value)), "text")


def _fixture(models: ModelSet, model: MappingModel, sample: _Sample, duck: DuckDB) -> pa.Table:
    """The few rows of a mapping that the sample meets."""
    unit, frozen = model.unit, model.rows is not None
    builder = Builder(models.encoding, Request(sample.on_duckdb(3 if frozen else 1), duck.dialect))
    labels = dict(
        zip(unit.label_columns, builder.labels(unit, True) if unit.width else [], strict=True)
    )
    met = []
    if labels and not unit.feature.sql:
        met = duck.run(builder.finish({n: label.node for n, label in labels.items()})).to_pylist()
    if model.rows is not None:
        rows = model.rows
        for name in labels:
            wanted = pa.array([row[name] for row in met]).cast(rows[name].type)
            rows = rows.filter(pc.is_in(rows[name], wanted, skip_nulls=False))
        return (rows if rows.num_rows else model.rows).sort_by([(n, "ascending") for n in labels])[
            :9
        ]
    # A live mapping is another model's work, so any values show that the join picks the right row.
    kinds = ["label", "rare" if unit.feature.pooled else "unseen"] if labels else ["label"]
    columns = {"kind": pa.array(kinds)}
    for name, label in labels.items():
        whole, seen = label.type == "integer", met[0][name] if met else None
        seen = 1 if seen is None else seen
        columns[name] = pa.array([int(seen) if whole else str(seen), None])
    for value in unit.values(models.encoding.learned.setting):
        if (name := value_column(value.name)) in model.columns:
            columns[name] = pa.array(_MADE_UP[value.type][: len(kinds)], ARROW_TYPES[value.type])
    return pa.table(columns)


def _expected(
    models: ModelSet,
    sample: _Sample,
    mappings: Mappings,
    fixtures: Mapping[str, pa.Table],
    duck: DuckDB,
) -> list[dict[str, Any]]:
    encoding = models.encoding
    # `sql` may be written for the warehouse alone, and DuckDB is no judge of it.
    units = {n: u for n, u in encoding.units.items() if not any(m.feature.sql for m in u.family)}
    columns = [column for column in encoding.columns if column.feature in units]
    request = scoring_request(
        models, sample.on_duckdb(), lambda lookup: duck.stage(fixtures[mappings.find(lookup).name])
    )
    request = replace(request, dialect=duck.dialect, keep="none")
    query = Builder(replace(encoding, units=units, columns=columns), request).query()
    found = duck.run(pruned(query)).to_pydict()
    # Doubles go as text, which every warehouse reads back exactly.
    values = {
        name: [repr(x) if isinstance(x, float) else x for x in cells]
        for name, cells in found.items()
        if all(_QUOTABLE.fullmatch(x) for x in cells if isinstance(x, str))
    }
    rows = [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)]
    return sorted(rows, key=repr)


def _given(wanted: Input, text: str) -> dict[str, str]:
    # dbt renders a fixture twice: as YAML, and then as a model.
    return {"input": wanted.call, "format": "sql", "rows": escape_jinja(escape_jinja(text))}


def unit_test(
    models: ModelSet, kept: Sequence[str], joined: Sequence[MappingModel], mappings: Mappings
) -> dict[str, Any]:
    """The test's entry in the YAML. Raises if no rows can be made up for this spec."""
    features = models.encoding.options.features.values()
    if models.windowed or (
        not models.encoding.frozen and any(f.missing == "mode" for f in features)
    ):
        raise SqlcatError("the model learns from its own input, by a window or `missing: mode`.")
    if any(f.sql and "error" in (f.missing, f.unseen) for f in features):
        raise SqlcatError("a feature with `sql` refuses missing or unseen labels.")
    sample = _Sample(models, kept)
    with ExitStack() as cleanup:
        duck = DuckDB.embedded(cleanup)
        fixtures = {model.name: _fixture(models, model, sample, duck) for model in joined}
        expected = _expected(models, sample, mappings, fixtures, duck)
    if not expected:
        raise SqlcatError("dbt cannot compare any of its columns.")
    rows = "\nUNION ALL\n".join(render_part(row, models.dialect) for row in sample.selects())
    given = [_given(models.scored.input, rows)]
    for model in joined:
        as_query = inline_rows if model.query else mappings.stamped
        query = as_query(fixtures[model.name])
        given.append(_given(Input(model.name), render_part(query, models.dialect, pretty=True)))
    incremental = {"overrides": {"macros": {"is_incremental": False}}}
    return {
        "name": f"{models.name}_encodes_seen_null_and_unseen_labels",
        "model": models.name,
        **(incremental if models.materialized == "incremental" else {}),
        "given": given,
        "expect": {"rows": expected},
    }
