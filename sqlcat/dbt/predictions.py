"""The model that gives a predictor's predictions for the scoring model's rows, and its test."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from sqlcat.dbt.inputs import Input
from sqlcat.dbt.model_set import ModelFile, ModelSet
from sqlcat.dbt.unit_test import given_rows, typed_cell
from sqlcat.errors import SqlcatError, quoted
from sqlcat.sql import (
    SOURCE,
    Ctes,
    Node,
    cast,
    column,
    consumed,
    kept_columns,
    literal,
    named,
    render_part,
    select,
    sql,
    table,
    verbatim,
)

if TYPE_CHECKING:
    from sqlcat.predict import Predictor

# dbt compares values exactly, so under this variable the model gives whole numbers of a small step.
_IN_TEST = "sqlcat_unit_test"


def predictions(models: ModelSet, predictor: "Predictor") -> ModelFile:
    """The kept columns and the predictions, from the scoring model."""
    from sqlcat.predict.query import prediction_query, query_text  # which loads pandas

    # The columns that the scoring model passes through have its input's types and spelling.
    encoded = replace(models.relation(models.scored), table=verbatim(models.slot(models.name)))
    kept, dialect, hold = _kept(models, predictor), models.dialect, models.slots.hold
    ctes = Ctes(encoded.mentions)
    generated = {output.name: column(output.name, SOURCE) for output in models.plan.outputs}
    features = ctes.finish(select(generated, table(encoded.imported(ctes), SOURCE)))
    query = prediction_query(predictor.model, models.learned, features, encoded, dialect, kept)

    def rounded_in_test(value: Node) -> Node:
        steps = cast(sql("FLOOR((:x) / :step + 0.5)", x=value, step=_step(predictor)), "integer")
        in_test = hold(f"{{% if var('{_IN_TEST}', false) %}}") + render_part(steps, dialect)
        otherwise = hold("{% else %}") + render_part(value, dialect)
        return verbatim(in_test + otherwise + hold("{% endif %}"))

    passed, predicted = query.expressions[: len(kept)], query.expressions[len(kept) :]
    values = {node.alias_or_name: rounded_in_test(node.unalias()) for node in predicted}
    query.set("expressions", [*passed, *named(values)])
    config: dict[str, Any] = {"materialized": "table"}
    if dialect.name == "postgres":  # compiling the trees takes longer than running them
        config["pre_hook"] = ["SET LOCAL jit = off"]
    about = "A class's probability." if predictor.model.classes else "The predicted value."
    properties = {
        "description": f"What the trained model predicts for each row of {models.name}.",
        "config": config,
        "columns": [{"name": name, "description": about} for name in predictor.columns],
    }
    text = models.template(query_text(query, dialect))
    return ModelFile(models.model_name("predictions"), text, properties)


def _kept(models: ModelSet, predictor: "Predictor") -> list[str]:
    source = models.relation(models.scored)
    kept, passed = predictor.kept(source), kept_columns(models.plan, source)
    dropped = {name.casefold() for name in consumed(models.plan, source)}
    for name in kept:
        unlisted = passed is not None and name.casefold() not in map(str.casefold, passed)
        if unlisted or name.casefold() in dropped:
            raise SqlcatError(
                f"the predictions go beside {quoted(name)}, which {models.name} does not keep. "
                "Add it to the spec's `keep`, or give the predictor another `keep`."
            )
    return kept


def _step(predictor: "Predictor") -> float:
    """A power of ten so far above the tolerance that few values are near a rounding boundary."""
    return float(f"1e{round(math.log10(predictor.examples.tolerance)) + 2}")


def prediction_test(models: ModelSet, predictor: "Predictor") -> dict[str, Any]:
    """The unit test's entry in the YAML. Raises if no example is clear of a rounding boundary."""
    examples, step = predictor.examples, _step(predictor)
    source, rows, expected = models.relation(models.scored), [], []
    for inputs, predicted in zip(examples.inputs, examples.predictions, strict=True):
        lowest, highest = (
            [math.floor((value + error) / step + 0.5) for value in predicted]
            for error in (-examples.tolerance, examples.tolerance)
        )
        if lowest == highest:
            cells = dict(zip(predictor.model.inputs, inputs, strict=True))
            read = set(map(str.casefold, cells))
            cells |= {name: None for name in predictor.kept(source) if name.casefold() not in read}
            rows.append(render_part(_row(models, cells), models.dialect, pretty=True))
            expected.append(dict(zip(predictor.columns, lowest, strict=True)))
    if not rows:
        raise SqlcatError("each of the predictor's examples lies on a rounding boundary.")
    return {
        "name": f"{models.name}_predicts_as_its_library_does",
        "description": f"The library's own predictions for made-up rows, in steps of {step}.",
        "model": models.model_name("predictions"),
        "overrides": {"vars": {_IN_TEST: True}},
        "given": [given_rows(Input(models.name), "\nUNION ALL\n".join(rows))],
        "expect": {"rows": sorted(expected, key=repr)},
    }


def _row(models: ModelSet, cells: dict[str, Any]) -> Node:
    """A row of the scoring model. Generated columns that the model does not read are NULL."""
    generated = {x.name: cast(literal(cells.get(x.name)), x.type) for x in models.plan.outputs}
    passed: list[Node] = [
        exp.Alias(
            this=typed_cell(value, models.column_type(models.scored, name, "the model")),
            alias=models.identifiers(models.scored, [name])[0],
        )
        for name, value in cells.items()
        if name not in generated
    ]
    return select([*passed, *named(generated)])
