"""The models that encode rows: one for scoring, and one for training."""

from dataclasses import replace

from sqlglot import exp

from sqlcat.dbt import at_build, incremental
from sqlcat.dbt.mappings import Mappings
from sqlcat.dbt.model_set import ModelFile, ModelSet
from sqlcat.dbt.properties import FIT_COLUMN, encoded_properties, values_held
from sqlcat.errors import SqlcatError, quoted
from sqlcat.sql import keep
from sqlcat.sql.apply import Builder
from sqlcat.sql.encoding import Request
from sqlcat.sql.lookups import Tables
from sqlcat.sql.clauses import named
from sqlcat.sql.relation import Relation
from sqlcat.sql.trees import Node, cast, literal


def scoring_request(models: ModelSet, source: Relation, tables: Tables) -> Request:
    if models.windowed:
        # Windows read the rows as they are now, so a mapping beside them must do the same.
        return Request(source, models.dialect, style=models.forms)
    # Even when it is the same relation, it may gain labels once the mappings are built.
    training_source = None if models.encoding.frozen else models.relation(models.learned_from)
    return Request(
        source, models.dialect, style=models.forms, learn_from=training_source, tables=tables
    )


def pruned(query: Node) -> Node:
    """The query without the CTEs that only its mappings, now models of their own, would read."""
    ctes = query.args["with_"].expressions
    body = type(query)(**{**query.args, "with_": None})
    read, needed = {table.name for table in body.find_all(exp.Table)}, []
    for cte in reversed(ctes):
        if cte.alias in read:
            needed.append(cte)
            read |= {table.name for table in cte.this.find_all(exp.Table)}
    return type(query)(**{**query.args, "with_": exp.With(expressions=needed[::-1])})


def _kept(query: Node) -> list[str]:
    aliases = (node.args.get("alias") for node in query.expressions)
    return [alias.name for alias in aliases if alias and alias.args.get("quoted")]


def _check_clashes(models: ModelSet, source: Relation, own: list[str]) -> None:
    """With `*` in the query, only the training data's columns can show a clash."""
    encoding = models.encoding
    columns = source.columns or encoding.learned.columns
    if columns and not isinstance(encoding.options.keep, tuple):
        kept = keep.kept_columns(encoding.options, encoding.units, replace(source, columns=columns))
        keep.check_clashes(kept or (), [*(c.name for c in encoding.columns), *own], source)


def _check_key_is_kept(models: ModelSet, source: Relation) -> None:
    options = models.encoding.options
    dropped = {name.casefold() for name in keep.consumed(options, models.encoding.units, source)}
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
    query = pruned(
        Builder(models.encoding, scoring_request(models, source, mappings.joined)).query()
    )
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
    tables = None if "window" in models.forms.values() else mappings.joined
    request = Request(source, models.dialect, training=True, style=models.forms, tables=tables)
    try:
        query = pruned(Builder(models.encoding, request).query())
    except SqlcatError as error:
        raise SqlcatError(
            f"{name}: {error} To do without this model, give --no-training."
        ) from None
    text = at_build.model_text(models, models.learned_from.input, query)
    template = models.template(text, values_held(models, training=True))
    return ModelFile(name, template, encoded_properties(models, name, _kept(query), True)), query
