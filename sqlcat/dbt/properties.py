"""What the YAML says of each model: descriptions, configuration, contracts and data tests."""

import inspect
import json
import re
from collections.abc import Sequence
from typing import Any

from sqlcat.dbt.model_set import InputSchema, ModelSet
from sqlcat.dbt.text import escape_jinja
from sqlcat.encoders.formula import ValueType
from sqlcat.encoders.row import Level
from sqlcat.errors import SqlcatError, quoted
from sqlcat.model import plain
from sqlcat.plan import FeaturePlan, Output
from sqlcat.sql import LookupTable, column, render_part

FIT_COLUMN = "sqlcat_fit"

_MAPPING_COLUMNS = {
    "kind": "label, null, rare or unseen. The rare or unseen row stands for every other label.",
    "fold": "The fold that was left out. NULL if none was.",
    "moment": "The time before which the values were learned.",
    "weight": "The weight of the row that was left out.",
}


def shown(value: object) -> str:
    """A name or an option as Markdown code, in quotes if it needs them."""
    bare = isinstance(value, str) and re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.:]*", value)
    return f"`{value}`" if bare else _as_json(value)


def _as_json(value: object) -> str:
    """Markdown code on one line, in which nothing is markup."""
    text = json.dumps(value, ensure_ascii=False)
    visible = (c if c.isprintable() and c != "`" else json.dumps(c)[1:-1] for c in text)
    return "`" + "".join(visible).replace("`", "\\u0060") + "`"


def _category(level: Level) -> str:
    if level.kind == "rare":
        return "the rare category"
    return _as_json(level.labels[0] if len(level.labels) == 1 else level.labels)


def _description(generated: Output, planned: FeaturePlan) -> str:
    encoder, feature = generated.encoder, planned.options
    read = " crossed with ".join(map(shown, planned.written.columns or [feature.sql]))
    options = {k: v for k, v in feature.options().items() if k not in ("from", "sql", "encode")}
    options |= {k: v for k, v in encoder.options().items() if k not in ("name", "categories")}
    brief = (f"{name} {shown(value)}" for name, value in _short(options).items())
    lead = f"{encoder.kind} of {read}" + (f" ({', '.join(brief)})" if options else "")
    if generated.level and not encoder.supervised:
        return f"{lead}: 1 for {_category(generated.level)}, else 0."
    if generated.level:
        lead += f", for the class {_category(generated.level)}"
    elif generated.suffix is not None:
        lead += f", column {generated.suffix}"
    summary = (inspect.getdoc(encoder) or "").partition("\n")[0]
    return f"{lead}. {summary}"


def _short(options: dict[str, Any]) -> dict[str, Any]:
    """Options as plain data, with long lists of labels left to the spec."""
    return {
        name: f"{len(value)} labels"
        if isinstance(value, list | dict) and len(value) > 12
        else value
        for name, value in plain(options).items()
    }


def _data_type(models: ModelSet, kind: ValueType) -> str:
    cast = models.dialect.primitives[f"_{kind}"] or ""
    return cast.removeprefix("CAST({0} AS ").removesuffix(")")


def _kept(name: str, schema: InputSchema) -> dict[str, Any]:
    assert schema.data_types is not None
    if re.search(r'["`\\]', name):
        raise SqlcatError(
            f"dbt cannot write the column {quoted(name)} in a contract. Leave it out with `keep`."
        )
    data_type = escape_jinja(schema.data_types.get(name, ""))
    if not data_type:
        raise SqlcatError(f"dbt gives no type for the column {quoted(name)} of {schema.input}.")
    return {"name": escape_jinja(name), "quote": True, "data_type": data_type}


def _never_null(models: ModelSet, name: str, training: bool) -> list[dict[str, Any]]:
    """One test for all the features, as a test for each would scan the table for each."""
    # The first rows in time have no past to learn from.
    past_only = training and models.plan.spec.scheme == "time"
    present = [
        render_part(column(generated.name), models.dialect)
        for generated in models.plan.outputs
        if not generated.nullable
        and not (
            past_only and (generated.encoder.supervised or generated.encoder.kind == "frequency")
        )
    ]
    if not present:
        return []
    conditions = "\n  AND ".join(f"{name} IS NOT NULL" for name in present)
    complete = f"CASE WHEN {conditions}\nTHEN 1 END"
    test = {"name": f"{name}_has_no_null_features", "arguments": {"column_name": complete}}
    return [{"not_null": test}]


def _learned(models: ModelSet) -> str:
    if models.learned.frozen:
        return "frozen in a fit"
    return f"learned from {shown(str(models.learned_from.input))}"


def values_held(models: ModelSet, training: bool) -> str:
    """Whether a model has training or scoring values, for its header and its description."""
    if training:
        return "Training values: no row's values rest on its own target."
    if not models.plan.differs_in_training:
        return "Scoring values, which for this spec are the training values too."
    advice = f"Train on {models.model_name('train')}, not" if models.trains else "Do not train"
    return f"Scoring values: the full mappings. {advice} on this."


def encoded_properties(
    models: ModelSet, name: str, kept: Sequence[str], training: bool
) -> dict[str, Any]:
    """The entry of the scoring model, or of the training model."""
    plan, schema = models.plan, models.learned_from if training else models.scored
    contract = schema.data_types is not None
    incremental = models.materialized == "incremental" and not training

    def entry(name: str, kind: ValueType, description: str) -> dict[str, Any]:
        typed = {"data_type": _data_type(models, kind)} if contract else {}
        # dbt writes a contract's names into SQL as they are, and these could be keywords.
        bare = render_part(column(name), models.dialect) == name
        if not bare and models.dialect.folds_names == "upper":
            name = name.upper()
        quote = {} if bare else {"quote": True}
        return {"name": name, **quote, **typed, "description": escape_jinja(description)}

    columns = [_kept(name, schema) for name in kept] if contract else []
    columns += [
        entry(c.name, c.type, _description(c, plan.features[c.feature])) for c in plan.outputs
    ]
    config: dict[str, Any] = {"materialized": "table" if training else models.materialized}
    if incremental:
        columns.append(entry(FIT_COLUMN, "text", "A digest of the fit that encoded the row."))
        config["on_schema_change"] = "fail"
    if contract:
        config["contract"] = {"enforced": True}
    description = f"{shown(str(schema.input))} encoded, with mappings {_learned(models)}. "
    description += values_held(models, training)
    tests = _never_null(models, name, training)
    return {
        "description": escape_jinja(description),
        "config": config,
        **({"data_tests": tests} if tests else {}),
        "columns": columns,
    }


def _mapping_column(name: str) -> str:
    if name.startswith("label"):
        return "The label, after cleaning."
    if name in _MAPPING_COLUMNS:
        return _MAPPING_COLUMNS[name]
    if not name.endswith("_value"):
        return "The target of the row that was left out."
    if fold := re.fullmatch(r"(.*)_fold_([0-9]+)_value", name):
        return f"The label's {fold[1]}, learned without fold {fold[2]}."
    return f"The label's {name.removesuffix('_value')}."


def unique_column(keys: Sequence[str]) -> str | None:
    """The column that is a mapping's key by itself, if there is one."""
    own = [key for key in keys if key != "kind"] or ["kind"]
    return own[0] if len(own) == 1 else None


def mapping_properties(
    models: ModelSet, table: LookupTable, names: Sequence[str], stamp: str | None
) -> dict[str, Any]:
    config: dict[str, Any] = {"materialized": "table"}
    if models.dialect.name == "postgres":  # or the join would be planned before it has statistics
        config["post_hook"] = "ANALYZE {{ this }}"
    columns: list[dict[str, Any]] = [
        {"name": name, "description": _mapping_column(name)}
        | ({"data_tests": ["unique"]} if name == unique_column(table.keys) else {})
        for name in names
    ]
    if stamp:
        about = "Named for the fit, so that a model of a newer fit fails rather than read this one."
        columns.append({"name": stamp, "description": about})
    sharing = [f.name for f in models.plan.features.values() if f.mapping == table.mapping.name]
    features = " and ".join(f"the feature {shown(name)}" for name in sharing)
    held = "categories kept apart" if stamp and "kind" in table.keys else "values"
    description = f"The {held} for {features}, {_learned(models)}."
    return {"description": escape_jinja(description), "config": config, "columns": columns}
