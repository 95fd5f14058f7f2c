"""The models that encode rows: one for scoring, and one for training."""

from dataclasses import dataclass, replace

from sqlglot import exp

from sqlcat.dbt import incremental
from sqlcat.dbt.mappings import MappingModel, Mappings
from sqlcat.dbt.plan import Model, Plan
from sqlcat.dbt.properties import FIT_COLUMN, encoded_properties
from sqlcat.errors import SqlcatError, quoted
from sqlcat.sql import keep
from sqlcat.sql.apply import Builder
from sqlcat.sql.encoding import Request
from sqlcat.sql.lookups import LookupTable, Tables
from sqlcat.sql.query import named
from sqlcat.sql.relation import Relation
from sqlcat.sql.render import render
from sqlcat.sql.trees import Node, cast, literal


@dataclass(frozen=True)
class Scoring:
    model: Model
    kept: list[str]  # the columns that it passes through by name
    joined: list[MappingModel]


def scoring_request(plan: Plan, source: Relation, tables: Tables) -> Request:
    if plan.windowed:
        # Windows read the rows as they are now, so a mapping beside them must do the same.
        return Request(source, plan.dialect, style=plan.forms)
    # Even when it is the same relation, it may gain labels once the mappings are built.
    teacher = None if plan.encoding.frozen else plan.relation(plan.learned_from)
    return Request(source, plan.dialect, style=plan.forms, learn_from=teacher, tables=tables)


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


def _check_clashes(plan: Plan, source: Relation, own: list[str]) -> None:
    """With `*` in the query, only the training data's columns can show a clash."""
    encoding = plan.encoding
    columns = source.columns or encoding.learned.columns
    if columns and not isinstance(encoding.options.keep, tuple):
        kept = keep.kept_columns(encoding.options, encoding.units, replace(source, columns=columns))
        keep.check_clashes(kept or (), [*(c.name for c in encoding.columns), *own], source)


def _check_key_is_kept(plan: Plan, source: Relation) -> None:
    options = plan.encoding.options
    dropped = {name.casefold() for name in keep.consumed(options, plan.encoding.units, source)}
    listed = {name.casefold() for name in options.keep} if isinstance(options.keep, tuple) else None
    for name in plan.unique_key:
        if name.casefold() in dropped or (listed is not None and name.casefold() not in listed):
            raise SqlcatError(
                f"an incremental model finds its rows again by {quoted(name)}, which the spec does "
                "not keep. Add it to `keep`."
            )


def scoring(plan: Plan, mappings: Mappings) -> Scoring:
    source, joined = plan.relation(plan.scored), {}
    grows = plan.materialized == "incremental"
    _check_clashes(plan, source, [FIT_COLUMN] * grows)
    if grows:
        _check_key_is_kept(plan, source)
        source = replace(source, table=incremental.new_rows(plan))

    def tables(lookup: LookupTable) -> Node:
        model = mappings.find(lookup)
        joined[model.name] = model
        return mappings.table(model)

    query = pruned(Builder(plan.encoding, scoring_request(plan, source, tables)).query())
    kept = _kept(query)
    if grows:
        query.append("expressions", *named({FIT_COLUMN: cast(literal(plan.fingerprint), "text")}))
    text = (incremental.guard(plan) if grows else "") + render(query, plan.dialect)
    properties = encoded_properties(plan, plan.name, kept, training=False)
    return Scoring(Model(plan.name, plan.template(text), properties), kept, list(joined.values()))


def training(plan: Plan, mappings: Mappings) -> Model:
    name, source = plan.model_name("train"), plan.relation(plan.learned_from)
    tables = None if "window" in plan.forms.values() else mappings.joined
    request = Request(source, plan.dialect, training=True, style=plan.forms, tables=tables)
    try:
        query = pruned(Builder(plan.encoding, request).query())
    except SqlcatError as error:
        raise SqlcatError(
            f"{name}: {error} To do without this model, give --no-training."
        ) from None
    return Model(name, plan.template(query), encoded_properties(plan, name, _kept(query), True))
