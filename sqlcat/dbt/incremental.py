"""An incremental scoring model: it adds rows with new keys, and stops if the fit has changed."""

from sqlglot import exp

from sqlcat.dbt.model_set import ModelSet, tag
from sqlcat.dbt.properties import FIT_COLUMN
from sqlcat.sql import Node, all_of, identifier, render_part, sql, verbatim

# The commands that only compile must work between a refit and the full refresh.
_GUARD = """\
{{% if execute and is_incremental() and flags.WHICH not in ('compile', 'generate') %}}
  {{% set columns = adapter.get_columns_in_relation(this) | map(attribute='name') | map('lower') %}}
  {{% set other_fit = "SELECT 1 FROM " ~ this ~ " WHERE {column} <> '{fit}' LIMIT 1" %}}
  {{% if '{column}' not in columns or run_query(other_fit) | length %}}
    {{{{ exceptions.raise_compiler_error(
      "{name} holds rows that another fit encoded. To replace them with its input's present rows,"
      ~ " run `dbt build --select tag:{tag} --full-refresh`."
    ) }}}}
  {{% endif %}}
{{% endif %}}

"""


def guard(models: ModelSet) -> str:
    name = models.name
    return models.slots.hold(
        _GUARD.format(name=name, tag=tag(name), column=FIT_COLUMN, fit=models.fingerprint)
    )


def same_key(models: ModelSet, a: str, b: str) -> str:
    """The condition that the rows of two aliases have one key."""
    pairs = [
        [exp.Column(this=key, table=identifier(alias)) for alias in (a, b)]
        for key in models.identifiers(models.scored, models.unique_key)
    ]
    return render_part(all_of([sql(":x = :y", x=x, y=y) for x, y in pairs]), models.dialect)


def new_rows(models: ModelSet) -> Node:
    """A FROM item of the input's rows that the table does not have yet."""
    hold = models.slots.hold
    lines = [
        f"(SELECT * FROM {models.slot(models.scored.input)}) AS arrived",
        hold("{% if is_incremental() -%}"),
        f"WHERE NOT EXISTS (SELECT 1 FROM {hold('{{ this }}')} AS done "
        f"WHERE {same_key(models, 'done', 'arrived')})",
        hold("{%- endif %}"),
    ]
    return verbatim("\n  ".join(lines))
