"""The models that encode rows: one for scoring, and one for training."""

from dataclasses import replace

from sqlcat.dbt import at_build, incremental
from sqlcat.dbt.mappings import Mappings
from sqlcat.dbt.model_set import FIT_COLUMN, ModelFile, ModelSet
from sqlcat.dbt.properties import encoded_properties, values_held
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


def scoring_request(models: ModelSet, source: Relation, as_of: bool = False) -> Request:
    # Even when it is the same relation, it may gain labels once the mappings are built.
    learns_apart = as_of or not (models.learned.frozen or models.windowed)
    history = models.relation(models.learned_from) if learns_apart else None
    if history and as_of and models.settings.grows:
        history = replace(history, table=incremental.recent_history(models) or history.table)
    return Request(source, models.dialect, style=models.forms, learn_from=history, as_of=as_of)


def _kept(query: Node) -> list[str]:
    aliases = (node.args.get("alias") for node in query.expressions)
    return [alias.name for alias in aliases if alias and alias.args.get("quoted")]


def _check_clashes(models: ModelSet, source: Relation, own: list[str]) -> None:
    """With `*` in the query, only the training data's columns can show a clash."""
    columns = source.columns or models.learned.column_types
    if columns and not isinstance(models.plan.spec.keep, tuple):
        kept = kept_columns(models.plan, replace(source, columns=columns))
        check_clashes(kept or (), [*(output.name for output in models.plan.outputs), *own], source)


def _check_finds_its_rows(models: ModelSet, source: Relation, kept: list[str]) -> None:
    """`kept` is empty if the query has a `*`."""
    dropped = {name.casefold() for name in consumed(models.plan, source)}
    by_name = kept or isinstance(models.plan.spec.keep, tuple)
    for name in filter(None, [*models.settings.unique_key, incremental.lookback_column(models)]):
        if name.casefold() in dropped or (
            by_name and name.casefold() not in map(str.casefold, kept)
        ):
            raise SqlcatError(
                f"an incremental model finds its rows again by {quoted(name)}, which the spec does "
                "not keep. Add it to `keep`."
            )


def scoring(models: ModelSet, mappings: Mappings) -> tuple[ModelFile, list[str]]:
    """The scoring model, and the columns that it passes through by name."""
    source = models.relation(models.scored)
    grows = models.settings.grows
    _check_clashes(models, source, [FIT_COLUMN] if grows else [])
    if grows:
        source = replace(source, table=incremental.pending_rows(models))
    request = scoring_request(models, source, models.as_of)
    query = mappings.tree(Query(models.learned, request), models.windowed)
    optional = at_build.add_optional_columns(models, query)
    kept = _kept(query)
    if grows:
        _check_finds_its_rows(models, source, kept)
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
