"""An incremental scoring model: which rows a run encodes, and how much history it reads."""

import math
import textwrap
from dataclasses import replace
from typing import Any

from sqlglot import exp

from sqlcat.dbt.model_set import FIT_COLUMN, ModelSet, tag
from sqlcat.encoders.spans import in_units
from sqlcat.errors import SqlcatError, quoted
from sqlcat.plan.inputs import TimeInput
from sqlcat.sql import SOURCE, Node, Reader, all_of, any_of, identifier, render_part, sql, verbatim

_DAY = 86_400_000_000
_MERGES = ("bigquery", "databricks", "snowflake", "spark")  # the others delete and insert

# The commands that only compile must work between a refit and the full refresh.
_GUARD = """\
{{% if execute and is_incremental() and flags.WHICH not in ('compile', 'generate') %}}
  {{% set columns = adapter.get_columns_in_relation(this) | map(attribute='name') | map('lower') %}}
  {{% set other_fit = "SELECT 1 FROM " ~ this ~ " WHERE {column} <> '{fit}' LIMIT 1" %}}
  {{% if '{column}' not in columns or run_query(other_fit) | length %}}
    {{{{ exceptions.raise_compiler_error(
      "{name} holds rows that another fit encoded. To replace them with its input's present rows,"
      ~ " run `dbt build --select tag:{tag} --full-refresh`. To keep them, set `on_refit: keep`."
    ) }}}}
  {{% endif %}}
{{% endif %}}

"""


def guard(models: ModelSet) -> str:
    if models.settings.on_refit != "fail":
        return ""
    name = models.name
    return models.slots.hold(
        _GUARD.format(name=name, tag=tag(name), column=FIT_COLUMN, fit=models.fingerprint)
    )


def config(models: ModelSet) -> dict[str, Any]:
    settings, own = models.settings, dict[str, Any](on_schema_change="fail")
    if settings.on_refit != "fail":
        # dbt lets no column go from under a contract.
        follows = settings.on_refit == "rebuild" and not settings.contract
        own["on_schema_change"] = "sync_all_columns" if follows else "append_new_columns"
    if settings.on_refit == "rebuild":
        # Afterwards, so that a run which fails leaves the old rows.
        stale = f"{FIT_COLUMN} <> '{models.fingerprint}'"
        own["post_hook"] = [f"DELETE FROM {{{{ this }}}} WHERE {stale}"]
    if settings.on_refit == "rebuild" or settings.lookback or models.as_of:
        key = models.identifiers(models.scored, settings.unique_key)
        own["unique_key"] = [render_part(name, models.dialect) for name in key]
        own["incremental_strategy"] = "merge" if models.dialect.name in _MERGES else "delete+insert"
    return own


def same_key(models: ModelSet, a: str, b: str) -> str:
    """The condition that the rows of two aliases have one key."""
    pairs = [
        [exp.Column(this=key, table=identifier(alias)) for alias in (a, b)]
        for key in models.identifiers(models.scored, models.settings.unique_key)
    ]
    return render_part(all_of([sql(":x = :y", x=x, y=y) for x, y in pairs]), models.dialect)


def lookback_column(models: ModelSet) -> str | None:
    settings, time = models.settings, models.plan.time
    if not settings.lookback:
        return None
    if name := settings.lookback_column or (time and time.column):
        return name
    raise SqlcatError("--lookback needs a column of times. Give --lookback-column.")


def _lookback_time(models: ModelSet, name: str) -> Node:
    reader, span = Reader(models.learned, models.relation(models.scored)), models.settings.lookback
    time = TimeInput(name, role="--lookback", kind="date" if isinstance(span, str) else "number")
    kind = models.column_type(models.scored, name, time.role)
    if kind != "unknown" and (kind in ("integer", "float")) == isinstance(span, str):
        wanted = "a number" if isinstance(span, str) else "a duration such as `3 days`"
        raise SqlcatError(f"--lookback should be {wanted}, to suit column {quoted(name)}.")
    plan = replace(models.plan, time=time)
    return replace(reader, learned=replace(models.learned, plan=plan)).time()


def _when_incremental(models: ModelSet, rows: str, condition: str) -> Node:
    hold = models.slots.hold
    lines = [rows, hold("{% if is_incremental() -%}"), f"WHERE {condition}", hold("{%- endif %}")]
    return verbatim(textwrap.indent("\n".join(lines), "  ").lstrip())


def pending_rows(models: ModelSet) -> Node:
    """A FROM item of the input's rows, less those that the table has and is to keep."""
    settings, this = models.settings, models.slots.hold("{{ this }}")
    arrived = f"(SELECT * FROM {models.slot(models.scored.input)}) AS {SOURCE}"
    done = f"SELECT 1 FROM {this} AS done WHERE {same_key(models, 'done', SOURCE)}"
    again = []
    if name := lookback_column(models):
        time = render_part(_lookback_time(models, name), models.dialect)
        latest = f"SELECT MAX({time}) FROM {this} AS {SOURCE}"
        again.append(f"{time} >= ({latest}) - {in_units(settings.lookback)}")
    if models.as_of:  # a row that comes late is in the past of all the later ones
        reader = Reader(models.learned, models.relation(models.scored))
        time = render_part(reader.time(), models.dialect)
        earliest = f"SELECT MIN({time}) FROM {arrived}\n      WHERE NOT EXISTS ({done})"
        again.append(f"{time} > (\n      {earliest}\n    )")
    stays = [done]
    if settings.on_refit == "rebuild":
        stays.append(f"done.{FIT_COLUMN} = '{models.fingerprint}'")
    if again:
        condition = "\n    OR ".join(again)
        if settings.on_refit == "keep":
            condition = f"done.{FIT_COLUMN} = '{models.fingerprint}' AND ({condition})"
        stays.append(f"NOT COALESCE(\n    {condition},\n    FALSE\n  )")
    return _when_incremental(models, arrived, "NOT EXISTS (\n  " + "\n  AND ".join(stays) + "\n)")


def recent_history(models: ModelSet) -> Node | None:
    """A FROM item of the history that the pending rows can see, or None if that may be all."""
    plan, history = models.plan, models.learned_from
    if plan.reach is None or plan.time is None:
        return None
    clocks = [clock for clock in (plan.time, plan.known_at) if clock]
    own, past = (Reader(models.learned, models.relation(x)) for x in (models.scored, history))
    kinds = {models.column_type(history, clock.text, clock.role) for clock in clocks}
    kinds.add(models.column_type(models.scored, plan.time.text, plan.time.role))
    if kinds <= {"date", "timestamp"}:
        # Bare columns let an engine skip partitions. The further day covers any time zone.
        days = math.ceil(plan.reach / _DAY) + 1
        times, first = [past.cell(clock).node for clock in clocks], own.cell(plan.time).node
        start = sql(f"(SELECT MIN(:t) - INTERVAL '{days} DAY' FROM {SOURCE})", t=first)
    else:
        times = [past.time(clock) for clock in clocks]
        start = sql(f"(SELECT MIN(:t) - :reach FROM {SOURCE})", t=own.time(), reach=plan.reach)
    recent = any_of([sql(":t >= :start", t=time, start=start) for time in times])
    rows = f"(SELECT * FROM {models.slot(history.input)}) AS {SOURCE}"
    return _when_incremental(models, rows, render_part(recent, models.dialect, pretty=True))
