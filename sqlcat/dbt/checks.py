"""The models that measure the others, so that dbt's built-in tests are all that is needed."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow.compute as pc

from sqlcat.dbt import incremental
from sqlcat.dbt.encoded import pruned, scoring_request
from sqlcat.dbt.mappings import MappingModel, Mappings
from sqlcat.dbt.plan import Model, Plan
from sqlcat.dbt.properties import shown, unique_column
from sqlcat.dbt.text import escape_jinja
from sqlcat.sql.apply import Builder
from sqlcat.sql.lookups import among
from sqlcat.sql.names import LONGEST, with_digest
from sqlcat.sql.render import render_part
from sqlcat.sql.trees import Node, all_of, any_of, cast, column, literal, sql
from sqlcat.sql.units import Unit


def _is_zero(name: str, **config: str) -> list[dict[str, Any]]:
    test = {"name": name, "arguments": {"values": [0], "quote": False}}
    return [{"accepted_values": test | ({"config": config} if config else {})}]


def row_counts(plan: Plan, mappings: Sequence[MappingModel]) -> Model:
    """The rows that each model has, beside those that it should have."""

    def count(table: str) -> str:
        return f"SELECT COUNT(*) FROM {table}"

    scored, own = plan.slot(plan.scored.input), plan.slot(plan.name)
    if plan.materialized == "incremental":  # which keeps the rows that have left its input
        own = (
            f"(SELECT * FROM {own}) AS done WHERE EXISTS (SELECT 1 FROM (SELECT * FROM {scored}) "
            f"AS arrived WHERE {incremental.same_key(plan, 'done', 'arrived')})"
        )
    counts = {plan.name: (count(scored), count(own))}
    if plan.trains:
        name = plan.model_name("train")
        counts[name] = count(plan.slot(plan.learned_from.input)), count(plan.slot(name))
    for mapping in mappings:
        if unique_column(mapping.keys) is None:
            table = plan.slot(mapping.name)
            keys = ", ".join(render_part(column(key), plan.dialect) for key in mapping.keys)
            distinct = f"(SELECT DISTINCT {keys} FROM {table}) AS distinct_keys"
            counts[mapping.name] = count(distinct), count(table)
    selects = "\n  UNION ALL\n".join(
        f"  SELECT\n    {render_part(cast(literal(name), 'text'), plan.dialect)} AS model_name,\n"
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
            "data_tests": _is_zero(f"{plan.name}_keeps_its_rows"),
        },
    ]
    properties = {
        "description": f"Tests that {plan.name} neither loses nor repeats rows.",
        "config": {"materialized": "view"},
        "columns": columns,
    }
    return Model(plan.model_name("row_counts"), plan.template(text), properties)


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
        conditions += [condition] * (condition not in conditions)
    return conditions


def _rare_share(plan: Plan, unit: Unit) -> float:
    """The share of training rows in the rare category, whose labels a fit does not keep."""
    mapping = plan.encoding.learned.mappings.get(unit.name)
    if mapping is None or "rare" not in mapping.special:
        return 0
    return float(mapping.fallback["count"] / pc.sum(mapping.table["count"]).as_py())


def unseen(plan: Plan, mappings: Mappings) -> Iterator[Model]:
    """The share of scored rows with a label that training did not have, for each feature."""
    request = scoring_request(plan, plan.relation(plan.scored), mappings.joined)
    builder, shares, columns = Builder(plan.encoding, request), {}, []
    for unit in plan.encoding.units.values():
        if not (familiar := _familiar(builder, unit)):
            continue
        name = f"unseen_{unit.stem}"
        name = name if len(name) <= LONGEST else with_digest(name, name)
        shares[name] = sql("AVG(_double(CASE WHEN :ok THEN 0 ELSE 1 END))", ok=all_of(familiar))
        rare = round(_rare_share(plan, unit), 4)
        about = f"The share of rows whose label for {shown(unit.name)} is not in the mapping."
        about += f" Rare labels count too, and were {rare:.1%} of the training rows." * bool(rare)
        above = f"{render_part(column(name), plan.dialect)} > {plan.max_unseen + rare:.6g}"
        test = _is_zero(f"{plan.name}_has_few_{name}", severity="warn", where=above)
        columns.append({"name": name, "description": escape_jinja(about), "data_tests": test})
    if shares:
        properties = {
            "description": f"How much of the input of {plan.name} is new to its mappings.",
            "config": {"materialized": "table"},
            "columns": columns,
        }
        yield Model(
            plan.model_name("unseen"), plan.template(pruned(builder.finish(shares))), properties
        )
