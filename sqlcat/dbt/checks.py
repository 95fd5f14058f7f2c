"""The models that measure the others, so that dbt's built-in tests are all that is needed."""

from collections.abc import Sequence

from sqlcat.dbt import incremental
from sqlcat.dbt.mappings import Mappings
from sqlcat.dbt.model_set import ModelFile, ModelSet
from sqlcat.dbt.properties import not_null, unique_column
from sqlcat.sql import Node, cast, column, literal, render, render_part


def row_counts(
    models: ModelSet, mappings: Mappings, joined: Sequence[str], training: bool
) -> ModelFile:
    """The rows that an encoding model and its mappings have, beside those that it should have."""

    def count(table: str) -> str:
        return f"SELECT COUNT(*) FROM {table}"

    model = models.model_name("train") if training else models.name
    given = models.slot((models.learned_from if training else models.scored).input)
    own = models.slot(model)
    if models.settings.grows and not training:  # which keeps the rows that have left its input
        own = (
            f"(SELECT * FROM {own}) AS done WHERE EXISTS (SELECT 1 FROM (SELECT * FROM {given}) "
            f"AS arrived WHERE {incremental.same_key(models, 'done', 'arrived')})"
        )
    counts = {model: (count(given), count(own))}
    for name in joined:
        mapping = mappings.tables[name]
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
        "SELECT\n  *,\n  CASE WHEN actual_rows = expected_rows THEN 1 END AS agrees\nFROM counted"
    )
    columns = [
        {"name": "model_name", "description": "The model that was counted."},
        {"name": "expected_rows", "description": "Its input's rows, or a mapping's distinct keys."},
        {"name": "actual_rows", "description": "Its own rows."},
        {
            "name": "agrees",
            "description": "1, or NULL if the two differ.",
            "data_tests": [not_null(f"{model}_keeps_its_rows")],
        },
    ]
    properties = {
        "description": f"Tests that {model} neither loses nor repeats rows.",
        "config": {"materialized": "ephemeral"},
        "columns": columns,
    }
    name = models.model_name("train_counts" if training else "row_counts")
    return ModelFile(name, models.template(text), properties)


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
        "SELECT\n  SUM(sqlcat_side) AS extra_rows,\n  NULLIF(1, 1) AS agrees",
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
    agrees = {
        "name": "agrees",
        "description": "NULL, as any row is a failure.",
        "data_tests": [not_null(f"{train}_is_up_to_date")],
    }
    properties = {
        "description": f"A row for each difference between {train} and what its query gives now.",
        "config": {"materialized": "ephemeral"},
        "columns": [agrees],
    }
    return ModelFile(
        models.model_name("train_check"), models.template("\n".join(lines)), properties
    )
