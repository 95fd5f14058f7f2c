"""The models that measure the others, so that dbt's built-in tests are all that is needed."""

from collections.abc import Iterator
from typing import Any

import pyarrow.compute as pc

from sqlcat.dbt import incremental
from sqlcat.dbt.encoded import scoring_request
from sqlcat.dbt.mappings import Mappings
from sqlcat.dbt.model_set import ModelFile, ModelSet
from sqlcat.dbt.properties import shown, unique_column
from sqlcat.dbt.text import escape_jinja
from sqlcat.encoders.formula import Formula, inline
from sqlcat.encoders.row import Among, Known, LabelPart
from sqlcat.plan import LONGEST, FeaturePlan, MappingTable, with_digest
from sqlcat.sql import Node, Query, all_of, cast, column, literal, named, render, render_part, sql


def _is_zero(name: str, **config: str) -> list[dict[str, Any]]:
    test = {"name": name, "arguments": {"values": [0], "quote": False}}
    return [{"accepted_values": test | ({"config": config} if config else {})}]


def row_counts(models: ModelSet, mappings: Mappings) -> ModelFile:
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
    for name, mapping in mappings.tables.items():
        if unique_column(mapping.keys) is None:
            table = models.slot(name)
            keys = ", ".join(render_part(column(key), models.dialect) for key in mapping.keys)
            distinct = f"(SELECT DISTINCT {keys} FROM {table}) AS distinct_keys"
            counts[name] = count(distinct), count(table)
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
    dialect, options, train = models.dialect, models.plan.spec, models.model_name("train")
    key = options.key
    if isinstance(options.keep, tuple):
        key = tuple(name for name in key if name.casefold() in map(str.casefold, options.keep))
    exact = [render_part(name, dialect) for name in models.identifiers(models.learned_from, key)]
    doubles: list[str] = []
    for generated in models.plan.outputs:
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


def _familiar(models: ModelSet, feature: FeaturePlan) -> list[tuple[Formula, bool]]:
    """For each vocabulary that the feature uses, whether it has the row's labels, for a `Query`."""
    mapping, conditions = models.plan.mappings[feature.mapping], []
    for encoder in feature.encoders:
        frozen = models.learned.frozen or encoder.needs_labels()
        condition: Formula
        if listed := encoder.listed():
            condition = Among(mapping.name, tuple(listed))
        elif encoder.stateless or not mapping.width or (models.windowed and not frozen):
            continue  # there are no labels, or a window sees them all
        else:
            condition = Known(mapping.name, or_rare=not frozen)
        if mapping.key.missing == "skip":  # where NULL is unseen on purpose
            for part in range(mapping.width):
                condition = inline(":a OR :x IS NULL", a=condition, x=LabelPart(mapping.name, part))
        conditions.append((condition, frozen))
    return list(dict.fromkeys(conditions))


def _rare_share(table: MappingTable | None) -> float:
    """The share of training rows in the rare category, whose labels a fit does not keep."""
    if table is None or "rare" not in table.special:
        return 0
    return float(table.fallback["count"] / pc.sum(table.rows["count"]).as_py())


def unseen(models: ModelSet, mappings: Mappings) -> Iterator[ModelFile]:
    """The share of scored rows with a label that training did not have, for each feature."""
    features = [f for f in models.plan.features.values() if not f.written.is_companion]
    familiar = {feature.name: _familiar(models, feature) for feature in features}
    asked = {f"{name}/{i}": x for name, own in familiar.items() for i, x in enumerate(own)}
    if not asked:
        return
    request = scoring_request(models, models.relation(models.scored))
    query = mappings.tree(Query(models.learned, request, asked), models.windowed)
    answers, shares, columns = iter(query.expressions), {}, []
    for feature in features:
        if not (known := [next(answers).this for _ in familiar[feature.name]]):
            continue
        name = f"unseen_{feature.stem}"
        name = name if len(name) <= LONGEST else with_digest(name, name)
        shares[name] = sql("AVG(_double(CASE WHEN :ok THEN 0 ELSE 1 END))", ok=all_of(known))
        rare = round(_rare_share(models.learned.tables.get(feature.mapping)), 4)
        about = f"The share of rows whose label for {shown(feature.name)} is not in the mapping."
        if rare:
            about += f" Rare labels count too, and were {rare:.1%} of the training rows."
        above = f"{render_part(column(name), models.dialect)} > {models.max_unseen + rare:.6g}"
        test = _is_zero(f"{models.name}_has_few_{name}", severity="warn", where=above)
        columns.append({"name": name, "description": escape_jinja(about), "data_tests": test})
    query.set("expressions", named(shares))
    properties = {
        "description": f"How much of the input of {models.name} is new to its mappings.",
        "config": {"materialized": "table"},
        "columns": columns,
    }
    yield ModelFile(models.model_name("unseen"), models.template(query), properties)
