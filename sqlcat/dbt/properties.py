"""What the YAML says of each model: descriptions, configuration, contracts and data tests."""

import inspect
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from sqlcat.dbt import incremental
from sqlcat.dbt.model_set import FIT_COLUMN, InputSchema, ModelSet
from sqlcat.dbt.text import escape_jinja
from sqlcat.encoders.formula import ValueType, parts
from sqlcat.encoders.row import Level, Lookup
from sqlcat.errors import SqlcatError, quoted
from sqlcat.model import plain
from sqlcat.plan import FeaturePlan, Output
from sqlcat.spec.options import OrderedFolds
from sqlcat.sql import LookupTable, column, render_part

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


def not_null(name: str, **config: str) -> dict[str, Any]:
    """A column's test. It takes no arguments, which dbt's versions spell in different ways."""
    return {"not_null": {"name": name} | ({"config": config} if config else {})}


def _never_null(models: ModelSet, model: str, generated: Output, training: bool) -> list[Any]:
    # The first rows in time have no past to learn from.
    past_only = models.plan.time and (training or models.as_of)
    encoder = generated.encoder
    if generated.nullable or (past_only and (encoder.supervised or encoder.kind == "frequency")):
        return []
    if generated.type == "flag":  # which is a condition's 1 or 0
        return []
    name = f"{model}_has_no_null_{generated.name}"
    if models.settings.on_refit == "keep" and not training:  # older rows lack newer columns
        return [not_null(name, where=f"{FIT_COLUMN} = '{models.fingerprint}'")]
    return [not_null(name)]


def _moment(models: ModelSet, time: float) -> str:
    assert models.plan.time is not None
    if models.learned.column_type(models.plan.time.text) not in ("integer", "float"):
        with suppress(OverflowError):
            return str(datetime(1970, 1, 1) + timedelta(microseconds=time)).removesuffix(
                " 00:00:00"
            )
    return str(time)


def _learned(models: ModelSet) -> str:
    """Which rows the mappings come from."""
    learned, where = models.learned, models.plan.spec.where
    text = f"learned from {shown(str(models.learned_from.input))}"
    if learned.frozen:
        text = f"frozen in a fit of {learned.rows:,} rows"
    if where:
        text += f" where {shown(where)}"
    if models.plan.time and learned.frozen and learned.last_time is not None:
        first = "" if learned.first_time is None else f" from {_moment(models, learned.first_time)}"
        text += (
            f", with {shown(models.plan.time.text)}{first} to {_moment(models, learned.last_time)}"
        )
    return text


def _scheme(models: ModelSet, generated: Output, training: bool) -> str:
    """What a column is learned from, if that differs between training and scoring."""
    spec, encoder = models.plan.spec, generated.encoder
    about = ""
    if encoder.supervised and spec.target:
        positive = "" if spec.target.positive is None else f" = {shown(spec.target.positive)}"
        about = f"\nThe target is {shown(spec.target.column)}{positive}."
    lookups = (leaf for leaf in parts(generated.formula) if isinstance(leaf, Lookup))
    if not any(models.plan.mappings[x.mapping].value(x.value).held_out for x in lookups):
        return about
    if spec.time and (training or models.as_of):
        return f"{about}\nLearned from what was known before the row's {shown(spec.time.column)}."
    if not training:
        return f"{about}\nLearned from all the training rows."
    if spec.scheme == "leave_one_out":
        return f"{about}\nLearned from all the training rows but this one."
    count = models.plan.fold and models.plan.fold.count
    folds = "earlier" if isinstance(spec.folds, OrderedFolds) else "other"
    return f"{about}\nLearned from the {folds} folds" + (f", of {count}." if count else ".")


def values_held(models: ModelSet, training: bool) -> str:
    """Whether a model has training or scoring values, for its header and its description."""
    if training:
        return "Training values: no row's values rest on its own target."
    if models.as_of:
        history = shown(str(models.learned_from.input))
        return f"Scoring values: what {history} knew at each row's own time."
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
    grows = models.settings.grows and not training

    def entry(name: str, kind: ValueType, description: str) -> dict[str, Any]:
        typed = {"data_type": _data_type(models, kind)} if contract else {}
        # dbt writes a contract's names into SQL as they are, and these could be keywords.
        bare = render_part(column(name), models.dialect) == name
        if not bare and models.dialect.folds_names == "upper":
            name = name.upper()
        quote = {} if bare else {"quote": True}
        return {"name": name, **quote, **typed, "description": escape_jinja(description)}

    columns = [_kept(name, schema) for name in kept] if contract else []
    for generated in plan.outputs:
        about = _description(generated, plan.features[generated.feature])
        columns.append(
            entry(generated.name, generated.type, about + _scheme(models, generated, training))
        )
        if tests := _never_null(models, name, generated, training):
            columns[-1]["data_tests"] = tests
    config: dict[str, Any] = {"materialized": "table" if training else models.settings.materialized}
    if grows:
        columns.append(entry(FIT_COLUMN, "text", "A digest of the fit that encoded the row."))
        config |= incremental.config(models)
    if contract:
        config["contract"] = {"enforced": True}
    description = f"{shown(str(schema.input))} encoded, with mappings {_learned(models)}.\n"
    description += values_held(models, training)
    return {
        "description": escape_jinja(description),
        "config": config,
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


def _table_config(models: ModelSet) -> dict[str, Any]:
    config: dict[str, Any] = {"materialized": "table"}
    if models.dialect.name == "postgres":  # or its readers would be planned with no statistics
        config["post_hook"] = ["ANALYZE {{ this }}"]
    return config


def sums_properties(models: ModelSet, names: Sequence[str], keys: Sequence[str]) -> dict[str, Any]:
    """The first of the `names` tells the groups apart, and all but the `keys` are sums."""
    about = dict.fromkeys(names, "A statistic of the rows, which the mappings' formulas read.")
    about |= dict.fromkeys(keys, "A cleaned label or the fold, if the row is grouped by it.")
    about[names[0]] = "The first feature whose labels the row is grouped by."
    description = f"The sums by label that the mappings are made of, {_learned(models)}."
    return {
        "description": escape_jinja(description),
        "config": _table_config(models),
        "columns": [{"name": name, "description": text} for name, text in about.items()],
    }


def mapping_properties(
    models: ModelSet, table: LookupTable, names: Sequence[str], stamp: str | None
) -> dict[str, Any]:
    config = _table_config(models)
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
