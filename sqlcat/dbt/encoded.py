"""The models that encode rows: one for scoring, and one for training."""

from dataclasses import replace

from sqlcat.dbt import at_build, incremental
from sqlcat.dbt.mappings import Mappings
from sqlcat.dbt.model_set import ModelFile, ModelSet
from sqlcat.dbt.properties import FIT_COLUMN, encoded_properties, values_held
from sqlcat.errors import SqlcatError, quoted
from sqlcat.sql import (
    Node,
    Query,
    Relation,
    Request,
    cast,
    check_clashes,
    consumed,
    kept_columns,
    literal,
    named,
)


def scoring_request(models: ModelSet, source: Relation) -> Request:
    # Even when it is the same relation, it may gain labels once the mappings are built.
    learns_apart = not (models.learned.frozen or models.windowed)
    training_source = models.relation(models.learned_from) if learns_apart else None
    return Request(source, models.dialect, style=models.forms, learn_from=training_source)


def _kept(query: Node) -> list[str]:
    aliases = (node.args.get("alias") for node in query.expressions)
    return [alias.name for alias in aliases if alias and alias.args.get("quoted")]


def _check_clashes(models: ModelSet, source: Relation, own: list[str]) -> None:
    """With `*` in the query, only the training data's columns can show a clash."""
    columns = source.columns or models.learned.column_types
    if columns and not isinstance(models.plan.spec.keep, tuple):
        kept = kept_columns(models.plan, replace(source, columns=columns))
        check_clashes(kept or (), [*(output.name for output in models.plan.outputs), *own], source)


def _check_key_is_kept(models: ModelSet, source: Relation) -> None:
    options = models.plan.spec
    dropped = {name.casefold() for name in consumed(models.plan, source)}
    listed = {name.casefold() for name in options.keep} if isinstance(options.keep, tuple) else None
    for name in models.unique_key:
        if name.casefold() in dropped or (listed is not None and name.casefold() not in listed):
            raise SqlcatError(
                f"an incremental model finds its rows again by {quoted(name)}, which the spec does "
                "not keep. Add it to `keep`."
            )


def scoring(models: ModelSet, mappings: Mappings) -> tuple[ModelFile, list[str]]:
    """The scoring model, and the columns that it passes through by name."""
    source = models.relation(models.scored)
    grows = models.materialized == "incremental"
    _check_clashes(models, source, [FIT_COLUMN] if grows else [])
    if grows:
        _check_key_is_kept(models, source)
        source = replace(source, table=incremental.new_rows(models))
    query = mappings.tree(Query(models.learned, scoring_request(models, source)), models.windowed)
    optional = at_build.add_optional_columns(models, query)
    kept = _kept(query)
    if grows:
        query.append("expressions", *named({FIT_COLUMN: cast(literal(models.fingerprint), "text")}))
    text = at_build.model_text(models, models.scored.input, query, optional)
    if grows:
        text = incremental.guard(models) + text
    template = models.template(text, values_held(models, training=False))
    properties = encoded_properties(models, models.name, kept, training=False)
    return ModelFile(models.name, template, properties), kept


def training(models: ModelSet, mappings: Mappings) -> tuple[ModelFile, Node]:
    """The training model, and its query."""
    name, source = models.model_name("train"), models.relation(models.learned_from)
    # Unless CASE was asked for, the values by fold of a small mapping are a join, which is shorter.
    style = models.style if models.style == "case" else models.forms
    request = Request(source, models.dialect, training=True, style=style)
    try:
        query = mappings.tree(Query(models.learned, request), "window" in models.forms.values())
    except SqlcatError as error:
        raise SqlcatError(
            f"{name}: {error} To do without this model, give --no-training."
        ) from None
    text = at_build.model_text(models, models.learned_from.input, query)
    template = models.template(text, values_held(models, training=True))
    return ModelFile(name, template, encoded_properties(models, name, _kept(query), True)), query
