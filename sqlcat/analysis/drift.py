"""`check`: how new data differs from the rows that a fit was learned from."""

import heapq
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from sqlcat import limits, progress
from sqlcat.analysis import scans, wording
from sqlcat.analysis.summary import Table
from sqlcat.encoders import OneHot
from sqlcat.encoders.base import Labels
from sqlcat.encoders.formula import ROWS
from sqlcat.errors import SqlcatError, quoted
from sqlcat.fit import plan
from sqlcat.fit.fitted import Fit
from sqlcat.io.read_options import ReadOptions
from sqlcat.io.sources import Source, open_source
from sqlcat.sql import statistics
from sqlcat.sql.query import passed, select
from sqlcat.sql.reader import Reader
from sqlcat.sql.training import Training
from sqlcat.sql.trees import column, sql
from sqlcat.sql.units import Unit

if TYPE_CHECKING:
    from sqlcat.sql.learned import Mapping as Learned

Problem: TypeAlias = Literal["unseen", "vanished", "null_shift", "psi", "refused"]
Counts: TypeAlias = dict[Labels, float]

_BATCH = 16
_EXAMPLES = 5
_EXPECTED_ROWS = 10  # a label that should have fewer may well be absent by chance
_BUCKET_SHARE = 0.01


@dataclass(frozen=True)
class Thresholds:
    """The most that passes."""

    unseen: float = 0.05
    vanished: float = 0.05
    null_shift: float = 0.1
    psi: float = 0.25

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            most = math.inf if name == "psi" else 1
            if not (isinstance(value, int | float) and 0 <= value <= most and value < math.inf):
                wanted = "a number from 0 up" if name == "psi" else "a share from 0 to 1"
                raise SqlcatError(f"max_{name} should be {wanted}, not {quoted(value)}.")


@dataclass(frozen=True)
class FeatureDrift:
    feature: str
    unseen_rows: float
    unseen_share: float
    unseen_examples: tuple[Any, ...]
    read_as_dropped: float  # unseen rows whose flags are those of a dropped label
    vanished_labels: int
    vanished_share: float  # of training rows, in the vanished labels that were to be expected
    vanished_examples: tuple[Any, ...]
    null_share_before: float | None  # None where the fit does not record it
    null_share: float | None
    psi: float
    problems: tuple[Problem, ...] = ()


@dataclass(frozen=True, repr=False)
class Check:
    """What `check` found. It is true when no feature passes a threshold."""

    source: Table
    thresholds: Thresholds
    features: tuple[FeatureDrift, ...]
    unchecked: tuple[str, ...]  # features that learn no labels

    @property
    def ok(self) -> bool:
        return not any(feature.problems for feature in self.features)

    def __bool__(self) -> bool:
        return self.ok

    def __getitem__(self, name: str) -> FeatureDrift:
        for feature in self.features:
            if feature.feature == name:
                return feature
        raise SqlcatError(f"the check has no feature {quoted(name)}.")

    def to_dict(self) -> dict[str, Any]:
        return {"ok": self.ok, **asdict(self)}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def __repr__(self) -> str:
        return wording.check_text(self)

    def _repr_html_(self) -> str:
        from sqlcat.analysis.notebook import check_html

        return check_html(self)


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
) -> Check:
    """Compare the labels of new rows with those that the fit learned."""
    if not isinstance(fit, Fit):
        raise SqlcatError("check takes a fit: make one with `spec.fit` or `Fit.load`.")
    thresholds = Thresholds(max_unseen, max_vanished, max_null_shift, max_psi)
    spec, learned, features = fit.spec, fit.encoding.learned, fit.encoding.units
    family = [unit for feature in features.values() for unit in feature.family]
    units = [unit for unit in family if unit.has_mapping and unit.width]
    wanted = plan.columns_read(spec)
    with open_source(source, db, dialect, read, learned=learned.columns, wanted=wanted) as opened:
        opened = plan.typed(spec, opened, learned)
        relation = opened.relation
        for unit in family:
            for name in unit.reads(spec.dialect):
                relation.resolve(name, unit.role)
        weight = spec.weight if spec.weight and relation.names.find(spec.weight) else None
        options = spec.model_copy(update={"where": None, "weight": weight})
        reader = Reader(options, relation, learned)
        # Numbers are only counted, which refuses whatever encoding them would refuse.
        numbers = {f"x_{i}": reader.number(u) for i, u in enumerate(family) if u.feature.numeric}
        measures = {f"n_{x}": sql("COUNT(:x)", x=column(x)) for x in numbers}
        rows = scans.totals(opened, numbers, {"n": sql("COUNT(*)"), **measures})["n"]
        table = Table(relation.name, int(rows))
        if not table.rows:
            raise SqlcatError(f"{relation.name} has no rows to check.")
        counts = _count(opened, reader, units)
    drifts = []
    for unit in units:
        mapping = learned.mappings[unit.name]
        drift = _compare(unit, mapping, counts[unit.name], table.rows, _trained_rows(fit))
        drifts.append(_judged(drift, unit, thresholds, counts[unit.name], mapping))
    unchecked = [name for name, unit in features.items() if not set(unit.family) & set(units)]
    return Check(table, thresholds, tuple(drifts), tuple(unchecked))


def _trained_rows(fit: Fit) -> int | None:
    """What the training counts add up to, when that is known."""
    return None if fit.spec.weight else fit.encoding.learned.rows


def _count(source: Source, reader: Reader, units: Sequence[Unit]) -> dict[str, Counts]:
    """The rows of each category, with its labels as text."""
    alike: dict[tuple[Any, ...], list[Unit]] = {}
    for unit in units:
        if unit.feature.missing == "error":  # to be reported, not raised
            unit = replace(unit, feature=unit.feature.model_copy(update={"missing": "category"}))
        types = tuple(label.type for label in reader.labels(unit))
        alike.setdefault((types, unit.split), []).append(unit)
    counts: dict[str, Counts] = {unit.name: {} for unit in units}
    for batch in (batch for group in alike.values() for batch in scans.batches(group, _BATCH)):
        progress.report(f"Checking {batch[0].role}", source.engine.progress)
        training = Training.alone(reader)
        counted = statistics.count(training, batch, [ROWS], (), first_seen=False, unseen_row=False)
        most = limits.MAPPING_LABELS * len(batch)
        names = [*counted.scope, *counted.labels, ROWS.name]
        rows = source.engine.run(
            training.ctes.finish(select(passed(names), counted.name, limit=most + 1))
        )
        if rows.num_rows > most:
            raise SqlcatError(
                f"{source.relation.name} has over {most:,} labels to check. Check a part of it."
            )
        *labels, sizes = (values.to_pylist() for values in rows.columns)
        owners = labels.pop(0) if counted.scope else [0] * len(sizes)
        for owner, category, size in zip(owners, _as_text(labels), sizes, strict=True):
            counts[batch[owner].name][category] = float(size)
    return counts


def _as_text(columns: Sequence[Sequence[Any]]) -> list[Labels]:
    texts = ([None if label is None else str(label) for label in labels] for labels in columns)
    return list(zip(*texts, strict=True))


def _trained(mapping: "Learned") -> Counts:
    rows = mapping.labelled
    categories = _as_text([rows[name].to_pylist() for name in mapping.label_columns])
    counts = dict(zip(categories, rows["count"].to_pylist(), strict=True))
    return counts | (
        {(None,): mapping.special["null"]["count"]} if "null" in mapping.special else {}
    )


def _largest(counts: Mapping[Labels, float]) -> tuple[Any, ...]:
    first = heapq.nsmallest(_EXAMPLES, counts, key=lambda c: (-counts[c], repr(c)))
    return tuple(category if len(category) > 1 else category[0] for category in first)


def _compare(
    unit: Unit, mapping: "Learned", now: Counts, rows: int, trained_rows: int | None
) -> FeatureDrift:
    before, gap = _trained(mapping), (None,) * unit.width
    pooled = mapping.special["rare"]["count"] if "rare" in mapping.special else 0
    skips, size = unit.feature.missing == "skip", sum(now.values())
    if skips and not pooled:
        # The mapping has no row for skipped NULLs, but they are what its counts leave over.
        if trained_rows is not None and not unit.split:
            before[gap] = trained_rows - sum(before.values())
        else:
            now = {category: n for category, n in now.items() if category != gap}
    then, total = sum(before.values()) + pooled, sum(now.values())
    knows_nulls = then > 0  # a fit from scikit-learn has labels but no counts
    rare_share = pooled / then if then else float("rare" in mapping.special)
    then, total = then or 1, total or 1
    unknown = {category: n for category, n in now.items() if category not in before}
    # A fit does not keep its rare labels, so only rows beyond their share can be called unseen.
    unseen = max(0.0, sum(unknown.values()) - round(total * rare_share))
    vanished = {category: n for category, n in before.items() if n and category not in now}
    expected = sum(n for n in vanished.values() if n / then * rows >= _EXPECTED_ROWS)
    knows_nulls &= not (pooled and (unit.width > 1 or gap not in before))
    knows_nulls &= not skips or gap in before
    drops = any(isinstance(e, OneHot) and _drops(e, mapping) for e in unit.feature.encode)
    fills = unit.feature.missing not in ("category", "skip", "error") or unit.split
    flagless = unseen + (now.get(gap, 0) if skips and gap in before else 0)
    return FeatureDrift(
        _title(unit),
        unseen,
        unseen / total,
        _largest(unknown) if unseen else (),
        flagless if drops and not rare_share and unit.feature.unseen == "neutral" else 0.0,
        len(vanished),
        expected / then,
        _largest(vanished),
        _nulls(before) / then if knows_nulls and not fills else None,
        None if fills or not size else _nulls(now) / total,
        _stability(before, then, now, total, rows),
    )


def _title(unit: Unit) -> str:
    """The feature's name; a parent also has its column's."""
    if unit.split or unit.name == unit.owner:
        return unit.owner
    return f"{unit.owner} (parent {unit.feature.sql or ', '.join(unit.columns)})"


def _nulls(counts: Counts) -> float:
    return sum(n for category, n in counts.items() if None in category)


def _drops(encoder: OneHot, mapping: "Learned") -> bool:
    flags = len(encoder.categories or ()) or min(mapping.size, encoder.top or mapping.size)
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


def _judged(
    drift: FeatureDrift, unit: Unit, most: Thresholds, now: Counts, mapping: "Learned"
) -> FeatureDrift:
    feature, before, after = unit.feature, drift.null_share_before, drift.null_share
    shift = 0 if before is None or after is None else abs(after - before)
    strict = feature.unseen == "error" and "rare" not in mapping.special
    skipped = feature.missing == "skip" and _nulls(now)
    exceeded: dict[Problem, object] = {
        "unseen": drift.unseen_share > most.unseen,
        "vanished": drift.vanished_share > most.vanished,
        "null_shift": shift > most.null_shift,
        "psi": drift.psi > most.psi,
        "refused": (strict and (drift.unseen_rows or skipped))
        or (feature.missing == "error" and _nulls(now)),
    }
    return replace(drift, problems=tuple(name for name, holds in exceeded.items() if holds))
