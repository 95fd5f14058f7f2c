"""What a model asks of its input's columns when dbt builds it."""

import re
from collections.abc import Sequence

from sqlcat.dbt.inputs import Input
from sqlcat.dbt.model_set import ModelSet
from sqlcat.dbt.text import jinja_string
from sqlcat.sql import keep
from sqlcat.sql.expressions import verbatim
from sqlcat.sql.reader import Reader
from sqlcat.sql.render import render, render_part
from sqlcat.sql.trees import Node
from sqlcat.sql.units import family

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
    options, source = models.encoding.options, models.relation(models.scored)
    if source.columns is not None or not isinstance(options.keep, tuple):
        return []
    reader = Reader(options, source, models.encoding.learned)
    names = [reader.spelling(name) for name in options.keep]
    generated = query.expressions[len(query.expressions) - len(models.encoding.columns) :]
    query.set("expressions", [*keep.passed_through(names, source, "typed"), *generated])
    optional = {name.casefold() for name in keep.training_only(options)}
    return [i for i, name in enumerate(names) if name.casefold() in optional]


def _zero_padded(models: ModelSet) -> list[str]:
    """The columns that have a label such as 02301 in the mappings, which no number would match."""
    mappings, names = models.encoding.learned.mappings, set()
    for unit in family(models.encoding.units):
        feature = unit.feature
        if feature.sql or unit.name not in mappings:
            continue
        fill = feature.missing.values() if isinstance(feature.missing, dict) else ()
        from_the_spec = {*feature.map.values(), *fill}
        for name, label_column in zip(unit.columns, unit.label_columns, strict=False):
            labels = set(mappings[unit.name].table[label_column].to_pylist()) - from_the_spec
            if any(re.fullmatch("0[0-9]+", str(label)) for label in labels):
                names.add(name.lower())
    return sorted(names)


def model_text(models: ModelSet, reads: Input, query: Node, optional: Sequence[int] = ()) -> str:
    """The query's text, after the Jinja that checks its input. `optional` are column positions."""
    hold, padded = models.slots.hold, _zero_padded(models)
    jinja = _COLUMNS.format(input=reads.call) if padded or optional else ""
    if padded:
        jinja += _STILL_TEXT.format(names=f"[{', '.join(map(jinja_string, padded))}]")
    if optional:
        jinja += _NAMES
    end, columns = hold("{% endif %}"), list(query.expressions)
    for i in optional:
        name = jinja_string(columns[i].alias.lower())
        start = hold(f"{{% if {name} in input_names or not input_names %}}")
        columns[i] = verbatim(start + render_part(columns[i], models.dialect) + end)
    query.set("expressions", columns)
    text = render(query, models.dialect).replace(f"{end},", f",{end}")
    return hold(f"{jinja}\n") + text if jinja else text
