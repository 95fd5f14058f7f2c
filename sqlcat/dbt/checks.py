"""The models that measure the others, so that dbt's built-in tests are all that is needed."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow.compute as pc

from sqlcat.dbt import incremental
from sqlcat.dbt.encoded import pruned, scoring_request
from sqlcat.dbt.mappings import MappingModel, Mappings
from sqlcat.dbt.model_set import ModelFile, ModelSet
from sqlcat.dbt.properties import shown, unique_column
from sqlcat.dbt.text import escape_jinja
from sqlcat.sql.apply import Builder
from sqlcat.sql.lookups import among
from sqlcat.plan.names import LONGEST, with_digest
from sqlcat.sql.render import render, render_part
from sqlcat.sql.trees import Node, all_of, any_of, cast, column, literal, sql
from sqlcat.sql.units import Unit


def _is_zero(name: str, **config: str) -> list[dict[str, Any]]:
    test = {"name": name, "arguments": {"values": [0], "quote": False}}
    return [{"accepted_values": test | ({"config": config} if config else {})}]


def row_counts(models: ModelSet, mappings: Sequence[MappingModel]) -> ModelFile:
    """The rows that each model has, beside those that it should have."""

    def count(table: str) -> str:
        return f"SELECT COUNT(*) FROM {table}"

    scored, own = models.slot(models.scored.input), models.slot(models.name)
    if models.materialized == "incremental":  # which keeps the rows that have left its input
        own = (
            f"(SELECT * FROM {own}) AS done WHERE EXISTS (SELECT 1 FROM (SELECT * FROM {scored}) "
            f"AS arrived WHERE {incremental.same_key(models, 'done', 'arrived')})"
        )
    counts = {models.name: (count(scored), count(own))}
    if models.trains:
        name = models.model_name("train")
        counts[name] = count(models.slot(models.learned_from.input)), count(models.slot(name))
    for mapping in mappings:
        if unique_column(mapping.keys) is None:
            table = models.slot(mapping.name)
            keys = ", ".join(render_part(column(key), models.dialect) for key in mapping.keys)
            distinct = f"(SELECT DISTINCT {keys} FROM {table}) AS distinct_keys"
            counts[mapping.name] = count(distinct), count(table)
    selects = "\n  UNION ALL\n".join(
        f"  SELECT\n    {render_part(cast(literal(name), 'text'), models.dialect)} AS model_name,\n"
        f"    ({expected}) AS expected_rows,\n    ({actual}) AS actual_rows"
        for name, (expected, actual) in counts.items()
    )
    text = (
        f"WITH counted AS (\n{selects}\n)\n\n"
        "SELECT\n  *,\n  actual_rows - expected_rows AS extra_rows\nFROM counted"
    )
    columns = [
        {"name": "model_name", "description": "The model that was counted."},
        {"name": "expected_rows", "description": "Its input's rows, or a mapping's distinct keys."},
        {"name": "actual_rows", "description": "Its own rows."},
        {
            "name": "extra_rows",
            "description": "The rows that it has too many, or below 0 too few.",
            "data_tests": _is_zero(f"{models.name}_keeps_its_rows"),
        },
    ]
    properties = {
        "description": f"Tests that {models.name} neither loses nor repeats rows.",
        "config": {"materialized": "view"},
        "columns": columns,
    }
    return ModelFile(models.model_name("row_counts"), models.template(text), properties)


def stale_training(models: ModelSet, query: Node) -> ModelFile:
    """The training table against its present query. An ephemeral model cannot be stale too."""
    dialect, options, train = models.dialect, models.encoding.options, models.model_name("train")
    key = options.key
    if isinstance(options.keep, tuple):
        key = tuple(name for name in key if name.casefold() in map(str.casefold, options.keep))
    exact = [render_part(name, dialect) for name in models.identifiers(models.learned_from, key)]
    doubles: list[str] = []
    for generated in models.encoding.columns:
        group = doubles if generated.type == "double" else exact
        group.append(render_part(column(generated.name), dialect))
    # A sum of doubles varies in its last digits from run to run.
    differences = [f"ABS(SUM(sqlcat_side * {x})) > 1e-7 * SUM(ABS({x})) + 1e-9" for x in doubles]
    columns = ",\n    ".join([*exact, *doubles])
    lines = [
        "SELECT SUM(sqlcat_side) AS extra_rows",
        "FROM (",
        f"  SELECT\n    1 AS sqlcat_side,\n    {columns}",
        f"  FROM (SELECT * FROM {models.slot(train)}) AS built",
        "  UNION ALL",
        f"  SELECT\n    -1 AS sqlcat_side,\n    {columns}",
        f"  FROM (\n{render(query, dialect)}\n  ) AS expected",
        ") AS compared",
        *(["GROUP BY\n  " + ",\n  ".join(exact)] if exact else []),
        "HAVING " + "\n  OR ".join(["SUM(sqlcat_side) <> 0", *differences]),
    ]
    # Any row is a failure, so the tested value is NULL in all of them.
    test = {"name": f"{train}_is_up_to_date", "arguments": {"column_name": "NULLIF(1, 1)"}}
    properties = {
        "description": f"A row for each difference between {train} and what its query gives now.",
        "config": {"materialized": "ephemeral"},
        "data_tests": [{"not_null": test}],
    }
    return ModelFile(
        models.model_name("train_check"), models.template("\n".join(lines)), properties
    )


def _familiar(builder: Builder, unit: Unit) -> list[Node]:
    """For each vocabulary that the unit's encoders use, whether it has the row's labels."""
    encoding, feature = builder.encoding, unit.feature
    conditions = []
    for encoder in feature.encode:
        frozen = encoding.frozen or encoder.needs_labels()
        if listed := encoder.listed():
            condition = among(builder.labels(unit, frozen), [c.labels for c in listed])
        elif encoder.stateless or not unit.width:
            continue
        elif frozen:
            condition = builder.lookup(unit, True).known()
        elif builder.request.learn_from:
            condition = builder.lookup(unit, False).seen()
        else:
            continue  # a window sees every label
        if feature.missing == "skip":  # where NULL is unseen on purpose
            nulls = [label.equals(None) for label in builder.labels(unit, frozen)]
            condition = any_of([condition, *nulls])
        if condition not in conditions:
            conditions.append(condition)
    return conditions


def _rare_share(models: ModelSet, unit: Unit) -> float:
    """The share of training rows in the rare category, whose labels a fit does not keep."""
    mapping = models.encoding.learned.mappings.get(unit.name)
    if mapping is None or "rare" not in mapping.special:
        return 0
    return float(mapping.fallback["count"] / pc.sum(mapping.table["count"]).as_py())


def unseen(models: ModelSet, mappings: Mappings) -> Iterator[ModelFile]:
    """The share of scored rows with a label that training did not have, for each feature."""
    request = scoring_request(models, models.relation(models.scored), mappings.joined)
    builder, shares, columns = Builder(models.encoding, request), {}, []
    for unit in models.encoding.units.values():
        if not (familiar := _familiar(builder, unit)):
            continue
        name = f"unseen_{unit.stem}"
        name = name if len(name) <= LONGEST else with_digest(name, name)
        shares[name] = sql("AVG(_double(CASE WHEN :ok THEN 0 ELSE 1 END))", ok=all_of(familiar))
        rare = round(_rare_share(models, unit), 4)
        about = f"The share of rows whose label for {shown(unit.name)} is not in the mapping."
        if rare:
            about += f" Rare labels count too, and were {rare:.1%} of the training rows."
        above = f"{render_part(column(name), models.dialect)} > {models.max_unseen + rare:.6g}"
        test = _is_zero(f"{models.name}_has_few_{name}", severity="warn", where=above)
        columns.append({"name": name, "description": escape_jinja(about), "data_tests": test})
    if shares:
        properties = {
            "description": f"How much of the input of {models.name} is new to its mappings.",
            "config": {"materialized": "table"},
            "columns": columns,
        }
        yield ModelFile(
            models.model_name("unseen"), models.template(pruned(builder.finish(shares))), properties
        )
