"""What a model asks of its input's columns when dbt builds it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sqlcat.dbt.inputs import Input
from sqlcat.dbt.model_set import ModelSet
from sqlcat.dbt.text import constant
from sqlcat.sql import Node, Reader, cast, literal, passed_through, render, render_part, verbatim

# The list is empty for an ephemeral input, a unit test's rows, and a table that is not built yet.
_COLUMNS = """\
{{% set stored = execute and not {input}.is_cte and load_relation({input}) -%}}
{{% set input_columns = adapter.get_columns_in_relation(stored) if stored else [] -%}}
"""
_NAMES = "{% set input_names = input_columns | map(attribute='name') | map('lower') | list -%}\n"
_STILL_TEXT = """\
{{% for column in input_columns if column.name | lower in {names} and column.is_number() -%}}
  {{{{ exceptions.raise_compiler_error(
    column.name ~ " is a number in " ~ stored ~ ", but was learned as text with leading zeros."
    ~ " Load it as text. For a seed, set `column_types`."
  ) }}}}
{{% endfor -%}}
"""


def add_optional_columns(models: ModelSet, query: Node) -> list[int]:
    """Have the scoring query select all that `keep` lists. Returns where the optional ones are.

    Those are the columns that only training needs, which are kept if the input has them.
    """
    options, source = models.plan.spec, models.relation(models.scored)
    if source.columns is not None or not isinstance(options.keep, tuple):
        return []
    reader = Reader(models.learned, source)
    names = [reader.spelling(name) for name in options.keep]
    generated = query.expressions[len(query.expressions) - len(models.plan.outputs) :]
    query.set("expressions", [*passed_through(names, source, "typed"), *generated])
    optional = {name.casefold() for name in options.training_columns.values()}
    return [i for i, name in enumerate(names) if name.casefold() in optional]


def target_if_present(models: ModelSet, reader: Reader) -> tuple[Node, bool]:
    """The target, or NULL if the input lacks it. And whether that is left for dbt to find out."""
    plan, relation, null = models.plan, reader.relation, cast(literal(None), "double")
    if len(plan.targets) != 1:
        return null, False
    [wanted] = plan.targets.values()
    reader = replace(reader, learned=replace(reader.learned, plan=replace(plan, known_at=None)))
    if relation.columns is not None:
        return reader.target(wanted) if relation.names.find(wanted.text) else null, False
    hold, dialect = models.slots.hold, models.dialect
    start = hold(f"{{% if {constant(wanted.text.lower())} in input_names %}}")
    own, other = render_part(reader.target(wanted), dialect, True), render_part(null, dialect)
    return verbatim(start + own + hold("{% else %}") + other + hold("{% endif %}")), True


def monitor_text(models: ModelSet, query: Node, needs_names: bool) -> str:
    jinja = _COLUMNS.format(input=models.scored.input.call) + _NAMES + "\n"
    return (models.slots.hold(jinja) if needs_names else "") + render(query, models.dialect)


def _zero_padded(models: ModelSet) -> list[str]:
    """The columns that have a label such as 02301 in the mappings, which no number would match."""
    names = set()
    for mapping_name, table in models.learned.tables.items():
        mapping = models.plan.mappings[mapping_name]
        for wanted, label_column in zip(mapping.key.labels, mapping.label_columns, strict=True):
            from_the_spec = {*dict(wanted.groups).values(), wanted.fill}
            labels = set(table.rows[label_column].to_pylist()) - from_the_spec
            if wanted.column and any(re.fullmatch("0[0-9]+", str(label)) for label in labels):
                names.add(wanted.column.lower())
    return sorted(names)


def model_text(models: ModelSet, reads: Input, query: Node, optional: Sequence[int] = ()) -> str:
    """The query's text, after the Jinja that checks its input. `optional` are column positions."""
    hold, padded = models.slots.hold, _zero_padded(models)
    jinja = _COLUMNS.format(input=reads.call) if padded or optional else ""
    if padded:
        jinja += _STILL_TEXT.format(names=constant(padded))
    if optional:
        jinja += _NAMES
    end, columns = hold("{% endif %}"), list(query.expressions)
    for i in optional:
        name = constant(columns[i].alias.lower())
        start = hold(f"{{% if {name} in input_names or not input_names %}}")
        columns[i] = verbatim(start + render_part(columns[i], models.dialect) + end)
    query.set("expressions", columns)
    text = render(query, models.dialect).replace(f"{end},", f",{end}")
    return hold(f"{jinja}\n") + text if jinja else text
