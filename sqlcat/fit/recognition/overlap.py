"""A mapping as its own fingerprint: what the counts and targets of some rows say of their origin.

If the rows are new, those of a label split between them and the training rows like coin tosses.
Training rows do not: they never exceed the mapping's counts, and their targets follow its values.
"""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlcat.encoders.formula import ROWS, Moments, Scheme, Value
from sqlcat.encoders.positions import position
from sqlcat.fit.arrays import Array, to_arrow, to_numpy
from sqlcat.fit.sums import sum_by_label
from sqlcat.fit.tables import tables_from_sums
from sqlcat.fit.training_data import Measured
from sqlcat.io.sources import Source
from sqlcat.plan import Learned, MappingPlan, MappingTable
from sqlcat.plan.names import in_fold
from sqlcat.sql.reader import Reader

_SURPRISE = -math.log(1e-6)
_SIGMAS = 6
_RARE = 200  # rows of a label, past which a row's own target barely moves its value
_LEAST_SHARE = 0.1


@dataclass(frozen=True)
class Overlap:
    """How some rows stand to the training rows, and about how many of them are training rows."""

    kind: Literal["none", "equal", "subset", "partial"]
    rows: float = 0
    certain: bool = True  # equal counts of a few labels may be a coincidence


NONE = Overlap("none")


def telling_mappings(learned: Learned) -> list[MappingPlan]:
    """The mapping that tells most, and two more with rare labels in case its column changed."""
    tables, mappings = learned.tables, learned.plan.training_mappings
    first, *others = sorted(mappings, key=lambda m: _evidence(m, tables[m.name]), reverse=True)
    return [first, *(m for m in others[:2] if tables[m.name].size > max(learned.rows / _RARE, 50))]


class Tally:
    """The counts and targets of some rows, beside the rows of one of the fit's mappings."""

    def __init__(
        self, reader: Reader, source: Source, measured: Measured, mapping: MappingPlan
    ) -> None:
        learned, plan, self.mapping = reader.learned, reader.plan, mapping
        self._table = learned.tables[self.mapping.name]
        self._folds = learned.folds if plan.fold else ()
        self._value = _target_value(self.mapping)
        self._has_weights = bool(plan.weight) == bool(plan.spec.weight)
        values = [position("sorted"), Value("n", ROWS, scheme=Scheme("other folds"))]
        key, name = self.mapping.key, next(iter(plan.targets), None)
        if key.number and self._value and source.relation.names.find(key.number.text):
            name = "x"
        elif key.number:
            key, self._value = replace(key, number=None), None
        if name:
            y = Moments.of(name, name, binary=False)
            values += [Value("n_y", y.n), Value("sum", y.deviations), Value("scatter", y.scatter)]
        counted = replace(self.mapping, key=key, values=tuple(values))
        summed = list(sum_by_label(reader, source, [counted], measured, bool(self._folds)))
        # Positions that are row numbers put the new counts in the order of the fit's rows.
        numbered = self._table.rows.select(["kind", *counted.label_columns]).append_column(
            "position_sorted", to_arrow(np.arange(self._table.rows.num_rows))
        )
        earlier = MappingTable(numbered, counted.width).meeting(summed[0][1].keys)
        table = tables_from_sums(summed, self._folds, {counted.name: earlier}, True)[counted.name]
        own = table.rows.slice(0, table.size)
        self._now = own.take(pc.sort_indices(own["position_sorted"]))
        self._before = self._padded(self._table.rows["count"])
        # The weight of a typical row.
        total = self._table.special["null"]["count"] if key.of_words else self._before.sum()
        self._unit = (total / learned.rows if plan.spec.weight else 0) or 1
        # The categories that a typical row counts in.
        self._repeats = self._before.sum() / total if total else 1

    def _padded(self, values: pa.ChunkedArray) -> Array:
        """A column of the fit's table, with 0 for each label that the fit does not have."""
        known = to_numpy(values.slice(0, self._table.size).cast(pa.float64()))
        return np.pad(known, (0, self._now.num_rows - len(known)))

    def overlap(self, only_with_target: bool, same_keys: bool) -> Overlap:
        """With `same_keys`, the rows are of the same things, perhaps at a later time."""
        found = self._overlap(only_with_target, same_keys)
        return replace(found, rows=found.rows / self._repeats)

    def _overlap(self, only_with_target: bool, same_keys: bool) -> Overlap:
        weights = to_numpy(self._now["n_y" if only_with_target else "n"])
        before = self._before / self._unit
        now = weights / self._unit if self._has_weights else weights
        slack = 1e-6 * before if self._has_weights else np.where(before > 0, np.inf, 0)
        more, fewer = (now > before + slack).any(), (now < before - slack).any()
        size, trained = now.sum(), before.sum()
        if not size:
            return NONE
        totals, share = np.ceil(now + before - 1e-6).astype(np.int64), size / (size + trained)
        # Pooling keeps the labels that were frequent in training, which is no coin toss.
        least = int(np.min(before[before > 0])) if "rare" in self._table.special else 0
        if not (more or fewer) and self._has_weights:
            return Overlap("equal", size, certain=_surprise(totals, share) > _SURPRISE)
        nearly = self._has_weights and _nearly_equal(now, before)
        if not more and (nearly or _surprise(totals, share, least) > _SURPRISE):
            new = self.targets(size / trained) in ("unrelated", "as new")
            return NONE if new else Overlap("subset", size)
        fair = totals * (1 - share) - 2 * np.sqrt(totals * share * (1 - share)) >= least
        fair = fair if least > 1 else totals > 0
        common, error = _in_common(now[fair], before[fair])
        error *= math.sqrt(max(self._repeats - 1, 1))  # the words of a row come together
        covers = nearly or (not fewer and _surprise(totals, 1 - share) > _SURPRISE)
        common = trained if covers else common
        if common <= (0 if covers else max(_SIGMAS * error, _LEAST_SHARE * min(size, trained))):
            return NONE
        targets = self.targets(min(common / max(size, trained), 1))
        # Counts also agree where a design gives each label its share, as in shops by day.
        if common - 3 * error > min(size, trained) and targets != "own":
            return NONE
        known = before[before > 0]
        designed = same_keys or known.var() < 0.6 * known.mean()
        new = targets == "unrelated" or (targets == "as new" and designed)
        return NONE if new else Overlap("partial", common)

    def targets(self, expected: float = 1) -> Literal["own", "as new", "unrelated"] | None:
        """Whether the fit's values explain some of these rows' noise, as only their `own` can.

        None if there are too few labels to see that they explain the `expected` share of it.
        """
        if self._value is None or "n_y" not in self._now.column_names:
            return None
        n, total, scatter = (to_numpy(self._now[name]) for name in ("n_y", "sum", "scatter"))
        shared = (n > 0) & (self._before > 0)
        values, weight = self._padded(self._table.rows[self._value])[shared], n[shared]
        # Among labels of one size, a value rises with the label's mean target.
        _, group = np.unique(np.round(self._before[shared] / self._unit), return_inverse=True)
        freedom = np.maximum(np.bincount(group) - 2, 0).sum()
        if not freedom or not np.ptp(values) or expected < 4 * math.sqrt(2 / freedom):
            return None

        def centred(x: Array) -> Array:
            return x - (np.bincount(group, weight * x) / np.bincount(group, weight))[group]

        x, y = centred(values), centred(total[shared] / weight)
        spread, together = np.bincount(group, weight * x * x), np.bincount(group, weight * x * y)
        slope = together / np.where(spread > 0, spread, np.inf)
        unexplained = (weight * (y - slope[group] * x) ** 2).sum() / freedom
        within = n.sum() / self._unit - (n > 0).sum()
        # With one row a label, noise cannot be told from signal unless none of either is left.
        repeated = within > 20
        noise = scatter.sum() / within if repeated else 0.1 * (weight * y * y).sum() / freedom
        if not (noise and spread.any()):
            return None
        margin = 3 * math.sqrt(2 / freedom + 2 / within) if repeated else 0
        if unexplained < noise * (1 - margin):
            return "own"
        related = abs(together.sum()) > 3 * math.sqrt(spread.sum() * unexplained)
        if not related:
            return "unrelated"
        return "as new" if repeated else None

    def folds_agree(self) -> bool | None:
        """Whether a label whose rows are all in one fold was in that fold in training.

        Without that fold it had no rows, and so the value of an unseen label. None if none tells.
        """
        if self._value is None or not self._folds or "rare" in self._table.special:
            return None
        complete = np.isclose(to_numpy(self._now["n"]), self._before) & (self._before > 0)
        agree = disagree = 0
        for index in range(len(self._folds)):
            alone = complete & (to_numpy(self._now[in_fold("n", index)]) == 0)
            name = in_fold(self._value, index)
            values, unseen = self._padded(self._table.rows[name]), self._table.fallback[name] or 0
            if np.ptp(values[self._before > 0]):
                agree += int((values[alone] == unseen).sum())
                disagree += int((values[alone] != unseen).sum())
        return None if agree + disagree < 3 else bool(disagree <= 0.02 * agree)


def _target_value(mapping: MappingPlan) -> str | None:
    return next((value.name for value in mapping.values if value.learns == "target"), None)


def _evidence(mapping: MappingPlan, table: MappingTable) -> tuple[bool, int]:
    """Many labels tell the most, unless all have one value, which can give no target away."""
    value = _target_value(mapping)
    return bool(value and np.ptp(to_numpy(table.rows[value].cast(pa.float64())))), table.size


def _surprise(totals: Array, share: float, least: int = 0) -> float:
    """Minus the log of the chance that a side with this share has most rows of no label.

    The other side is known to have at `least` so many rows of each.
    """
    labels = np.bincount(totals[totals <= _RARE])
    chances = ((int(n), _no_majority(total, share, least)) for total, n in enumerate(labels) if n)
    return -sum(n * math.log(chance or 1e-300) for n, chance in chances)


@cache
def _ways(total: int) -> Array:
    return np.array([math.comb(total, own) for own in range(total + 1)], dtype=float)


def _no_majority(total: int, share: float, least: int) -> float:
    own = np.arange(total + 1)
    chances = _ways(total) * share**own * (1 - share) ** (total - own)
    chances = chances[: max(total - least, 0) + 1]
    return float(chances[: total // 2 + 1].sum() / chances.sum()) if chances.any() else 1


def _nearly_equal(now: Array, before: Array) -> bool:
    """Whether most labels have just their training counts, with a chance under one in 1,000."""
    equal = np.isclose(now, before)[now + before > 0]
    if equal.mean() < 0.75:
        return False
    # A label's 2n rows split evenly about once in sqrt(pi (n + 1/4)) times.
    surprise = np.log(math.pi * (before[now + before > 0][equal] + 0.25)).sum() / 2
    choices = math.lgamma(len(equal) + 1) - sum(math.lgamma(x.sum() + 1) for x in (equal, ~equal))
    return bool(surprise - choices > math.log(1000))


def _in_common(now: Array, before: Array) -> tuple[float, float]:
    """The rows in common, from how much closer the counts are than by chance, and its error."""
    if not (now.any() and before.any()):
        return 0, 0
    total = now + before
    both, share = total.sum(), now.sum() / total.sum()
    variance, freedom = share * (1 - share), max(len(total) - 1, 1)
    chi_squared = ((now - total * share) ** 2 / (total * variance)).sum()
    spread = np.maximum(2 + (1 - 6 * variance) / (np.maximum(total, 1) * variance), 0).sum()
    return (1 - chi_squared / freedom) * both / 2, (math.sqrt(spread) + 1) / freedom * both / 2
