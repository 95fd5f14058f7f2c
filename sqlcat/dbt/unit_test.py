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

from sqlcat.dbt.encoded import scoring_request
from sqlcat.dbt.inputs import Input
from sqlcat.dbt.mappings import Mappings, column_names, with_stored_tables
from sqlcat.dbt.model_set import ModelSet
from sqlcat.dbt.text import escape_jinja
from sqlcat.encoders.formula import ValueType
from sqlcat.encoders.row import LabelPart
from sqlcat.engines.duck import DuckDB
from sqlcat.errors import SqlcatError
from sqlcat.plan import ARROW_TYPES, Columns, ColumnType, FeaturePlan, value_column
from sqlcat.sql import (
    LookupTable,
    Node,
    Query,
    Reader,
    Relation,
    Request,
    cast,
    inline_rows,
    literal,
    render_part,
    select,
    sql,
    subquery,
    union_all,
)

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
        self._learned, self.relation = models.learned, models.relation(models.scored)
        known = self.relation.columns or models.learned.column_types
        names = Columns(known)
        self._types: dict[str, ColumnType] = {}
        self._values: dict[str, list[Any]] = {}
        spellings: dict[str, str] = {}

        def add(name: str, kind: ColumnType, values: list[Any]) -> None:
            name = names.find(name) or spellings.setdefault(name.casefold(), name)
            self._types.setdefault(name, known.get(name, kind))
            self._values.setdefault(name, values)

        features, dialect = models.plan.features.values(), models.plan.spec.dialect
        # No label can be traced back through `sql`, and a made-up value might break it.
        for name in (n for f in features if f.options.sql for n in f.written.reads(dialect)):
            if known.get(names.find(name) or "", "other") in ("other", "nested", "unknown"):
                raise SqlcatError("the type of a column that `sql` reads is not known.")
            add(name, "text", [None] * 3)
        for feature in sorted(features, key=lambda f: (not _strict(f), _reduced(f))):
            for name, seen in zip(feature.written.columns, self._seen(feature), strict=False):
                kind: ColumnType = "float" if feature.options.numeric else "text"
                add(name, kind, [seen] * 3 if _strict(feature) else [seen, None, ...])
        for name in (x.column for x in models.plan.scoring_inputs if x.column):
            add(name, "float", [1, None, 2])
        for name in (*kept, *models.settings.unique_key):
            add(name, "text", [None] * 3)

    def _seen(self, feature: FeaturePlan) -> Sequence[Any]:
        """Cells that give one of the feature's labels: a listed one, or the most frequent."""
        levels = [level for encoder in feature.encoders for level in encoder.listed() or ()]
        companions = [self._learned.plan.features[n] for n in feature.written.companions.values()]
        for member in (feature, *companions):
            table = self._learned.tables.get(member.mapping)
            if table and member.written.columns == feature.written.columns:
                order = [("count", "descending"), *((n, "ascending") for n in table.label_columns)]
                levels += map(table.level, table.labelled.sort_by(order)[:20].to_pylist())
        labels = next((level.labels for level in levels if None not in level.labels), ())
        members: dict[Any, Any] = {group: one for one, group in feature.options.map.items()}
        return [members.get(label, label) for label in labels] or [1] * 16

    def selects(self) -> list[Node]:
        return [
            select(
                [
                    exp.Alias(
                        this=typed_cell(v[row], self._types[n]), alias=self.relation.identifier(n)
                    )
                    for n, v in self._values.items()
                ]
            )
            for row in range(3)
        ]

    def on_duckdb(self, rows: int = 3) -> Relation:
        return replace(self.relation, table=subquery(union_all(self.selects()[:rows]), "sample"))


def _strict(feature: FeaturePlan) -> bool:
    return "error" in (feature.options.missing, feature.options.unseen)


def _reduced(feature: FeaturePlan) -> bool:
    """Whether the feature's labels say less about a cell than another's might."""
    options = feature.options
    return bool(options.prefix or options.map or options.numeric or feature.written.columns[1:])


def typed_cell(value: Any, kind: ColumnType) -> Node:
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


def _fixture(models: ModelSet, table: LookupTable, sample: _Sample, duck: DuckDB) -> pa.Table:
    """The few rows of a mapping that the sample meets."""
    mapping, frozen = table.mapping, table.rows
    names, met = mapping.label_columns, []
    relation = sample.on_duckdb(1 if frozen is None else 3)
    if names and not any(wanted.sql for wanted in mapping.key.labels):
        labels = {name: (LabelPart(mapping.name, part), True) for part, name in enumerate(names)}
        query = Query(models.learned, Request(relation, duck.dialect), labels)
        met = duck.run(query.tree()).to_pylist()
    if frozen is not None:
        rows = frozen
        for name in names:
            among = pa.array([row[name] for row in met]).cast(rows[name].type)
            rows = rows.filter(pc.is_in(rows[name], among, skip_nulls=False))
        return (rows if rows.num_rows else frozen).sort_by([(n, "ascending") for n in names])[:9]
    # A live mapping is another model's work, so any values show that the join picks the right row.
    kinds = ["label", "rare" if mapping.key.pooling else "unseen"] if names else ["label"]
    columns, reader = {"kind": pa.array(kinds)}, Reader(models.learned, relation)
    for name, wanted in zip(names, mapping.key.labels, strict=True):
        seen = met[0][name] if met else None
        seen = 1 if seen is None else seen
        whole = reader.label(wanted).type == "integer"
        columns[name] = pa.array([int(seen) if whole else str(seen), None])
    for value in mapping.values:
        if (name := value_column(value.name)) in column_names(table):
            columns[name] = pa.array(_MADE_UP[value.type][: len(kinds)], ARROW_TYPES[value.type])
    return pa.table(columns)


def _expected(
    models: ModelSet,
    sample: _Sample,
    mappings: Mappings,
    fixtures: Mapping[str, pa.Table],
    duck: DuckDB,
) -> list[dict[str, Any]]:
    # `sql` may be written for the warehouse alone, and DuckDB is no judge of it.
    with_sql = {f.written.owner for f in models.plan.features.values() if f.options.sql}
    learned = models.learned.only(set(models.plan.spec.features) - with_sql)
    if not learned.plan.outputs:
        return []
    request = scoring_request(models, sample.on_duckdb())
    query = Query(learned, replace(request, dialect=duck.dialect, keep="none"))
    tree = with_stored_tables(query, lambda table: duck.stage(fixtures[mappings.model_of(table)]))
    found = duck.run(tree).to_pydict()
    # Doubles go as text, which every warehouse reads back exactly.
    values = {
        name: [repr(x) if isinstance(x, float) else x for x in cells]
        for name, cells in found.items()
        if all(_QUOTABLE.fullmatch(x) for x in cells if isinstance(x, str))
    }
    rows = [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)]
    return sorted(rows, key=repr)


def given_rows(wanted: Input, text: str) -> dict[str, str]:
    # dbt renders a fixture twice: as YAML, and then as a model.
    return {"input": wanted.call, "format": "sql", "rows": escape_jinja(escape_jinja(text))}


def unit_test(
    models: ModelSet, kept: Sequence[str], joined: Sequence[str], mappings: Mappings
) -> dict[str, Any]:
    """The test's entry in the YAML. Raises if no rows can be made up for this spec."""
    features = models.plan.spec.features.values()
    if models.as_of:
        raise SqlcatError("its values come from the history, which has no rows to make up.")
    if models.windowed or (
        not models.learned.frozen and any(f.missing == "mode" for f in features)
    ):
        raise SqlcatError("the model learns from its own input, by a window or `missing: mode`.")
    if any(f.sql and "error" in (f.missing, f.unseen) for f in features):
        raise SqlcatError("a feature with `sql` refuses missing or unseen labels.")
    sample = _Sample(models, kept)
    with ExitStack() as cleanup:
        duck = DuckDB.embedded(cleanup)
        fixtures = {name: _fixture(models, mappings.tables[name], sample, duck) for name in joined}
        expected = _expected(models, sample, mappings, fixtures, duck)
    if not expected:
        raise SqlcatError("dbt cannot compare any of its columns.")
    rows = [render_part(row, models.dialect, pretty=True) for row in sample.selects()]
    given = [given_rows(models.scored.input, "\nUNION ALL\n".join(rows))]
    for name, fixture in fixtures.items():
        query = inline_rows(fixture) if mappings.tables[name].query else mappings.stamped(fixture)
        given.append(given_rows(Input(name), render_part(query, models.dialect, pretty=True)))
    incremental = {
        # dbt 2 reads the columns from the model's table, which a first build does not have.
        "config": {"enabled": "{{ dbt_version.startswith('1.') }}"},
        "overrides": {"macros": {"is_incremental": False}},
    }
    return {
        "name": f"{models.name}_encodes_seen_null_and_unseen_labels",
        "model": models.name,
        **(incremental if models.settings.grows else {}),
        "given": given,
        "expect": {"rows": expected},
    }
