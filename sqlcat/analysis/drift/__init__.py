"""`check`: how new data differs from the rows that a fit was learned from."""

import heapq
import math
from typing import Any

from sqlcat.analysis.drift.counts import Counts, FeatureCounts, count_features
from sqlcat.analysis.drift.result import Check, FeatureDrift, Problem, Thresholds
from sqlcat.analysis.drift.target import target_drift
from sqlcat.analysis.report import SourceSize
from sqlcat.encoders import OneHot
from sqlcat.errors import SqlcatError
from sqlcat.fit.api import Fit
from sqlcat.io.read_options import ReadOptions
from sqlcat.io.sources import open_source

_EXAMPLES = 5
_EXPECTED_ROWS = 10  # a label that should have fewer may well be absent by chance
_BUCKET_SHARE = 0.01


def check(
    fit: Fit,
    source: object,
    db: object = None,
    *,
    dialect: str | None = None,
    read: ReadOptions | None = None,
    max_unseen: float = Thresholds.unseen,
    max_vanished: float = Thresholds.vanished,
    max_null_shift: float = Thresholds.null_shift,
    max_psi: float = Thresholds.psi,
    max_target_shift: float = Thresholds.target_shift,
) -> Check:
    """Compare the labels of new rows with those that the fit learned.

    Args:
        fit: The fit that is to score the rows.
        source, db, dialect, read: The new rows and how to read them, as for `Fit.transform`.
        max_unseen: The share of rows that may have a label which training did not.
        max_vanished: The share of training rows whose label may now be absent.
        max_null_shift: How far the share of NULLs may move.
        max_psi: The highest population stability index that passes.
        max_target_shift: How far the mean target may move, as a share of its mean in training.

    Example:
        >>> import pandas as pd, sqlcat
        >>> old = pd.DataFrame({"city": ["ely"] * 4})
        >>> fit = sqlcat.Spec(features={"city": "count"}).fit(old)
        >>> result = check(fit, pd.DataFrame({"city": ["ely"] * 4 + ["rye"]}), max_unseen=0.1)
        >>> result.ok, result["city"].problems
        (False, ('unseen',))
    """
    if not isinstance(fit, Fit):
        raise SqlcatError("check takes a fit: make one with `spec.fit` or `Fit.load`.")
    thresholds = Thresholds(max_unseen, max_vanished, max_null_shift, max_psi, max_target_shift)
    types, wanted = fit.learned.column_types, fit.spec.columns_read()
    with open_source(source, db, dialect, read, learned=types, wanted=wanted) as opened:
        rows, counted = count_features(fit.learned, opened)
        targets = tuple(target_drift(fit.learned, opened, max_target_shift))
    checked = {counts.owner for counts in counted}
    return Check(
        SourceSize(opened.relation.name, rows),
        thresholds,
        tuple(_compare(counts, rows, thresholds) for counts in counted),
        tuple(name for name in fit.spec.features if name not in checked),
        targets,
    )


def _compare(counts: FeatureCounts, rows: int, most: Thresholds) -> FeatureDrift:
    feature, before, now, pooled = counts.feature, counts.before, counts.now, counts.pooled or 0
    skips, gap = feature.missing == "skip", (None,) * counts.width
    if skips and not pooled:
        # The mapping has no row for skipped NULLs, but they are what its counts leave over.
        if counts.trained_rows is not None:
            before = before | {gap: counts.trained_rows - sum(before.values())}
        else:
            now = {category: n for category, n in now.items() if category != gap}
    then, total = sum(before.values()) + pooled, sum(now.values())
    knows_nulls = then > 0  # a fit from scikit-learn has labels but no counts
    rare_share = pooled / then if then else float(counts.pooled is not None)
    then, total = then or 1, total or 1
    unknown = {category: n for category, n in now.items() if category not in before}
    # A fit does not keep its rare labels, so only rows beyond their share can be called unseen.
    unseen = max(0.0, sum(unknown.values()) - round(total * rare_share))
    vanished = {category: n for category, n in before.items() if n and category not in now}
    expected = sum(n for n in vanished.values() if n / then * rows >= _EXPECTED_ROWS)
    knows_nulls &= not (pooled and (counts.width > 1 or gap not in before))
    knows_nulls &= not skips or gap in before
    fills = feature.missing not in ("category", "skip", "error") or counts.by_item
    nulls_then = _nulls(before) / then if knows_nulls and not fills else None
    nulls_now = _nulls(now) / total if any(counts.now.values()) and not fills else None
    shift = 0 if nulls_then is None or nulls_now is None else abs(nulls_now - nulls_then)
    psi = _stability(before, then, now, total, rows)
    strict = feature.unseen == "error" and counts.pooled is None
    refuses_nulls = feature.missing == "error" or (strict and skips)
    exceeded: dict[Problem, object] = {
        "unseen": unseen / total > most.unseen,
        "vanished": expected / then > most.vanished,
        "null_shift": shift > most.null_shift,
        "psi": psi > most.psi,
        "refused": (strict and unseen) or (refuses_nulls and _nulls(counts.now)),
    }
    drops = any(isinstance(e, OneHot) and _drops(e, counts.categories) for e in feature.encode)
    flagless = unseen + (now.get(gap, 0) if skips and gap in before else 0)
    return FeatureDrift(
        counts.title,
        unseen_rows=unseen,
        unseen_share=unseen / total,
        unseen_examples=_largest(unknown) if unseen else (),
        read_as_dropped=flagless
        if drops and not rare_share and feature.unseen == "neutral"
        else 0.0,
        vanished_labels=len(vanished),
        vanished_share=expected / then,
        vanished_examples=_largest(vanished),
        null_share_before=nulls_then,
        null_share=nulls_now,
        psi=psi,
        problems=tuple(name for name, holds in exceeded.items() if holds),
    )


def _largest(counts: Counts) -> tuple[Any, ...]:
    first = heapq.nsmallest(_EXAMPLES, counts, key=lambda c: (-counts[c], repr(c)))
    return tuple(category if len(category) > 1 else category[0] for category in first)


def _nulls(counts: Counts) -> float:
    return sum(n for category, n in counts.items() if None in category)


def _drops(encoder: OneHot, categories: int) -> bool:
    flags = len(encoder.categories or ()) or min(categories, encoder.top or categories)
    return flags == 2 if encoder.drop == "if_binary" else encoder.drop is not None


def _stability(before: Counts, then: float, now: Counts, total: float, rows: int) -> float:
    """The population stability index over the frequent training labels, and the rest as one.

    Small labels would add only noise. An empty bucket counts as half a row.
    """
    least = max(_BUCKET_SHARE, _EXPECTED_ROWS / rows)
    buckets = [(n / then, now.get(c, 0) / total) for c, n in before.items() if n / then >= least]
    buckets.append((1 - sum(a for a, _ in buckets), 1 - sum(b for _, b in buckets)))
    floored = ((max(a, 0.5 / rows), max(b, 0.5 / rows)) for a, b in buckets)
    return sum((b - a) * math.log(b / a) for a, b in floored)
