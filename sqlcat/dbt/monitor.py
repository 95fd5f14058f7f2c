"""The model that watches the scored rows: a row for each feature and period."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlcat.dbt import at_build
from sqlcat.dbt.encoded import scoring_request
from sqlcat.dbt.mappings import Mappings
from sqlcat.dbt.model_set import ModelFile, ModelSet
from sqlcat.dbt.properties import not_null
from sqlcat.encoders.formula import Formula, flag, inline
from sqlcat.encoders.row import Among, Known, LabelPart, Level, ListedCode, Number
from sqlcat.errors import SqlcatError, quoted
from sqlcat.plan import FeaturePlan
from sqlcat.plan.inputs import Input
from sqlcat.sql import (
    Ctes,
    Node,
    Query,
    Reader,
    all_of,
    cast,
    column,
    cross_join,
    inline_rows,
    literal,
    named,
    sql,
    table,
)

_BUCKET_SHARE = 0.01  # of the training rows, from which a label is a bucket of the index
_STARTS = {"day": "_date(:x)", "week": "_week_start(:x)", "month": "_month_start(:x)"}

# Over the CTEs `labelled`, `limits` and `trained`. An empty bucket counts as half a row.
_STEPS = {
    "by_label": """
        SELECT feature, period_start, bucket_number, unseen_label, _double(COUNT(*)) AS n,
          SUM(is_null) AS null_rows, SUM(y) AS target_sum, COUNT(y) AS target_rows,
          DENSE_RANK() OVER (PARTITION BY feature ORDER BY period_start DESC NULLS LAST) AS recency
        FROM labelled
        GROUP BY feature, period_start, bucket_number, unseen_label""",
    "ranked": """
        SELECT *, ROW_NUMBER() OVER (
            PARTITION BY feature, recency
            ORDER BY CASE WHEN unseen_label IS NULL THEN 1 ELSE 0 END, n DESC, unseen_label
          ) AS place
        FROM by_label""",
    "by_period": """
        SELECT feature, period_start, recency, SUM(n) AS scored_rows,
          SUM(CASE WHEN unseen_label IS NULL THEN 0 ELSE n END) / SUM(n) AS unseen_share,
          MAX(CASE WHEN place = 1 THEN unseen_label END)
            || COALESCE(', ' || MAX(CASE WHEN place = 2 THEN unseen_label END), '')
            || COALESCE(', ' || MAX(CASE WHEN place = 3 THEN unseen_label END), '')
            AS unseen_examples,
          SUM(null_rows) / SUM(n) AS null_share,
          SUM(target_sum) / NULLIF(SUM(target_rows), 0) AS target_rate
        FROM ranked
        GROUP BY feature, period_start, recency""",
    "by_bucket": """
        SELECT feature, recency, bucket_number, SUM(n) AS n
        FROM by_label
        GROUP BY feature, recency, bucket_number""",
    "buckets": """
        SELECT by_period.feature, by_period.recency,
          GREATEST(SUM(trained.share), 0.5 / by_period.scored_rows) AS old_share,
          GREATEST(SUM(COALESCE(by_bucket.n, 0)), 0.5) / by_period.scored_rows AS new_share
        FROM by_period
        INNER JOIN trained ON by_period.feature = trained.feature
        LEFT JOIN by_bucket ON by_period.feature = by_bucket.feature
          AND by_period.recency = by_bucket.recency
          AND trained.bucket_number = by_bucket.bucket_number
        GROUP BY by_period.feature, by_period.recency, by_period.scored_rows,
          CASE WHEN trained.share * by_period.scored_rows >= 10 THEN trained.bucket_number
            ELSE 0 END""",
    "stability": """
        SELECT feature, recency, SUM((new_share - old_share) * LN(new_share / old_share)) AS psi
        FROM buckets
        GROUP BY feature, recency""",
}
_RESULT = """
    SELECT by_period.feature, by_period.period_start,
      CASE WHEN by_period.recency = 1 THEN 1 ELSE 0 END AS is_latest,
      _integer(by_period.scored_rows) AS scored_rows, by_period.unseen_share,
      by_period.unseen_examples, by_period.null_share, stability.psi AS stability_index,
      by_period.target_rate,
      CASE WHEN by_period.unseen_share > limits.max_unseen THEN NULL ELSE 1 END AS has_few_unseen,
      CASE WHEN stability.psi > :max_psi THEN NULL ELSE 1 END AS is_stable
    FROM by_period
    INNER JOIN limits ON by_period.feature = limits.feature
    LEFT JOIN stability ON by_period.feature = stability.feature
      AND by_period.recency = stability.recency"""
_COLUMNS = {
    "feature": "The feature, as its columns' names start.",
    "period_start": "The period's first day, or the batch. NULL if all rows are one period.",
    "is_latest": "1 for the latest period, which the tests read.",
    "scored_rows": "The period's rows.",
    "unseen_share": "The share of rows whose label is not in the mapping, rare labels included.",
    "unseen_examples": "The three most frequent of those labels.",
    "null_share": "The share of rows whose label is NULL after cleaning.",
    "stability_index": "The population stability index against the fit. NULL for live models.",
    "target_rate": "The mean target of the rows that have one.",
    "has_few_unseen": "1, or NULL if the unseen share is above its limit.",
    "is_stable": "1, or NULL if the stability index is above its limit.",
}
# dbt says only how many rows fail a test, so the model prints them.
_REPORT = """\
{% if execute %}
{% set failing = run_query(
  "SELECT feature, unseen_share, unseen_examples, stability_index FROM " ~ this
  ~ " WHERE is_latest = 1 AND (has_few_unseen IS NULL OR is_stable IS NULL) ORDER BY feature"
) %}
{% for row in failing.rows %}
{% do log(
  this.identifier ~ ": " ~ row[0] ~ " has drifted in the latest period. Unseen: "
  ~ (row[1] | float * 100) | round(1) ~ "%" ~ (", such as " ~ tojson(row[2]) if row[1] else "")
  ~ ("" if row[3] is none else ". Stability index: " ~ row[3] | float | round(3)),
  info=true
) %}
{% endfor %}
{% endif %}"""


@dataclass(frozen=True)
class _Watched:
    """A feature, with what is asked of each row about it."""

    name: str
    known: list[tuple[Formula, bool]]  # for a `Query`
    parts: list[Formula]
    bucket: Formula
    shares: list[float]  # of the training rows, by bucket. Bucket 0 holds the rest.
    rare_share: float


def _familiar(models: ModelSet, feature: FeaturePlan) -> list[tuple[Formula, bool]]:
    """For each vocabulary that the feature uses, whether it has the row's labels."""
    mapping, conditions = models.plan.mappings[feature.mapping], []
    for encoder in feature.encoders:
        frozen = models.learned.frozen or encoder.needs_labels()
        condition: Formula
        # A stateless encoder's listed labels are items, which a whole label need not equal.
        if not encoder.stateless and (listed := encoder.listed()):
            condition = Among(mapping.name, tuple(listed))
        elif encoder.stateless or not mapping.width or (models.windowed and not frozen):
            continue  # there are no labels, or a window sees them all
        else:
            condition = Known(mapping.name, or_rare=not frozen)
        if mapping.key.missing == "skip":  # where NULL is unseen on purpose
            for part in range(mapping.width):
                condition = inline(":a OR :x IS NULL", a=condition, x=LabelPart(mapping.name, part))
        conditions.append((condition, frozen))
    return list(dict.fromkeys(conditions))


def _watched(models: ModelSet, feature: FeaturePlan) -> _Watched:
    learned, mapping = models.learned, models.plan.mappings[feature.mapping]
    parts: list[Formula] = [LabelPart(mapping.name, part) for part in range(mapping.width)]
    shares: dict[Level, float] = {}
    rows, rare = learned.tables.get(mapping.name) if parts else None, 0.0
    if rows and (total := pc.sum(rows.rows["count"]).as_py()):
        rare = rows.fallback["count"] / total if "rare" in rows.special else 0.0
        if mapping.key.missing == "skip" and mapping.width == 1 and not models.plan.weight:
            shares[Level.of(None)], total = 1 - total / learned.rows, learned.rows
        frequent = rows.known.filter(pc.greater_equal(rows.known["count"], _BUCKET_SHARE * total))
        shares |= {rows.level(row): row["count"] / total for row in frequent.to_pylist()}
    if not learned.frozen:
        shares = {}
    buckets = tuple((level, number) for number, level in enumerate(shares, 1))
    return _Watched(
        feature.stem,
        _familiar(models, feature),
        parts or [Number(mapping.name)],
        ListedCode(mapping.name, buckets, 0) if buckets else 0,
        [max(1 - sum(shares.values()), 0), *shares.values()] if shares else [],
        rare,
    )


def _period(models: ModelSet, reader: Reader) -> Node:
    settings, time = models.settings, models.plan.time
    name = settings.period
    if name is None and time and models.as_of and reader.time_kind() == "date":
        name = time.column
    if name is None:
        if settings.every:
            raise SqlcatError("--every goes with --period.")
        return cast(literal(None), "text")
    kind = models.column_type(models.scored, name, "--period")
    if settings.period and kind == "unknown" and not settings.every:
        raise SqlcatError(f"the type of column {quoted(name)} is not known. Give --every too.")
    is_date = kind in ("date", "timestamp") or not settings.period
    every = settings.every or ("day" if is_date else "batch")
    cell = reader.cell(Input(name, role="--period")).node
    if every == "batch":
        return cell
    if kind in ("integer", "float", "boolean"):
        raise SqlcatError(f"--every {every} needs dates, but {quoted(name)} is {kind}.")
    return sql(_STARTS[every], x=sql("_prefix(:x, 10)", x=cell) if kind == "text" else cell)


def _by_feature(values: Mapping[str, Node]) -> Node:
    """The value for the feature that a row of `limits` names."""
    ifs = [exp.If(this=literal(name), true=value) for name, value in values.items()]
    return exp.Case(this=column("feature", "limits"), ifs=ifs)


def _questions(watched: list[_Watched], frozen: bool) -> dict[str, tuple[Formula, bool]]:
    asked: dict[str, tuple[Formula, bool]] = {}
    for feature in watched:
        text, null = _shown(feature.parts[0]), inline(":x IS NULL", x=feature.parts[0])
        for part in feature.parts[1:]:
            text = inline(":a || ' x ' || :b", a=text, b=_shown(part))
            null = inline(":a OR :x IS NULL", a=null, x=part)
        own = {"text": text, "null": flag(null), "bucket": feature.bucket}
        asked |= {f"{feature.name}/{what}": (x, frozen) for what, x in own.items()}
        asked |= {f"{feature.name}/{i}": x for i, x in enumerate(feature.known)}
    return asked


def _shown(part: Formula) -> Formula:
    return inline("COALESCE(_text(:x), 'NULL')", x=part)


def _labelled(models: ModelSet, mappings: Mappings, watched: list[_Watched]) -> tuple[Node, bool]:
    """A row for each scored row and feature, and whether the model must look for the target."""
    source, asked = models.relation(models.scored), _questions(watched, models.learned.frozen)
    request = scoring_request(models, source, as_of=False)
    query = mappings.tree(Query(models.learned, request, asked), models.windowed)
    nodes = (x.this if isinstance(x, exp.Alias) else x for x in query.expressions)
    answers, unseen = dict(zip(asked, nodes, strict=True)), {}
    for feature in watched:
        known = [answers[f"{feature.name}/{i}"] for i in range(len(feature.known))]
        unseen[feature.name] = cast(literal(None), "text")
        if known:
            text = answers[f"{feature.name}/text"]
            unseen[feature.name] = sql(
                "CASE WHEN :ok THEN NULL ELSE :x END", ok=all_of(known), x=text
            )
    reader = Reader(models.learned, source)
    target, looks = at_build.target_if_present(models, reader)
    columns = {
        "feature": column("feature", "limits"),
        "period_start": _period(models, reader),
        "y": target,
        "unseen_label": _by_feature(unseen),
        "is_null": _by_feature({f.name: answers[f"{f.name}/null"] for f in watched}),
        "bucket_number": _by_feature({f.name: answers[f"{f.name}/bucket"] for f in watched}),
    }
    query.set("expressions", named(columns))
    query.append("joins", cross_join(table("limits")))
    return query, looks


def monitor(models: ModelSet, mappings: Mappings) -> ModelFile:
    settings, features = models.settings, models.plan.features.values()
    watched = [_watched(models, f) for f in features if not f.written.is_companion]
    labelled, looks = _labelled(models, mappings, watched)
    limits = {
        "feature": [feature.name for feature in watched],
        "max_unseen": [round(settings.max_unseen + feature.rare_share, 6) for feature in watched],
    }
    trained = [
        {"feature": feature.name, "bucket_number": number, "share": float(share)}
        for feature in watched
        for number, share in enumerate(feature.shares)
    ] or [{"feature": "", "bucket_number": 0, "share": 0.0}]
    ctes = Ctes()
    ctes.add("limits", inline_rows(pa.table(limits)))
    ctes.add("trained", inline_rows(pa.Table.from_pylist(trained)))
    for cte in labelled.args.pop("with_").expressions:
        ctes.add(cte.alias, cte.this)
        if (stored := cte.args.get("materialized")) is not None:
            (ctes.store if stored else ctes.inline)(cte.alias)
    ctes.add("labelled", labelled)
    for name, template in _STEPS.items():
        ctes.add(name, sql(template))
    query = ctes.finish(sql(_RESULT, max_psi=float(settings.max_psi)))
    text = at_build.monitor_text(models, query, looks)
    properties = {
        "description": f"How the input of {models.name} differs from its training rows.",
        "config": {"materialized": "table", "post_hook": [_REPORT]},
        "columns": _columns(models, watched),
    }
    return ModelFile(models.model_name("monitor"), models.template(text), properties)


def _columns(models: ModelSet, watched: list[_Watched]) -> list[dict[str, Any]]:
    tested = {
        "has_few_unseen": [feature.name for feature in watched if feature.known],
        "is_stable": [feature.name for feature in watched if feature.shares],
    }
    columns: list[dict[str, Any]] = []
    for name, description in _COLUMNS.items():
        tests = [
            not_null(
                f"{models.name}_{name}_{feature}",
                severity=models.settings.on_drift,
                where=f"is_latest = 1 AND feature = '{feature}'",
            )
            for feature in tested.get(name, ())
        ]
        columns.append({"name": name, "description": description})
        if tests:
            columns[-1]["data_tests"] = tests
    return columns
