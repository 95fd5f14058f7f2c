"""Exact sums by code, which equal an engine's to the last bit."""

from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from sqlcat.encoders.formula import Position
from sqlcat.fit.arrays import Array, to_arrow
from sqlcat.fit.memory.codes import Coded
from sqlcat.fit.memory.rows import MemoryRows
from sqlcat.fit.training_data import Measured
from sqlcat.plan import MappingPlan, Plan
from sqlcat.sql.exact_sums import Addend, Limbs, Sums, addend_of
from sqlcat.sql.reader import Reader

_MOST_GROUPS = 50_000_000


def can_sum(plan: Plan, mapping: MappingPlan, rows: int, by_fold: bool) -> bool:
    """Whether a mapping takes no more than sums by its labels and by numbered folds."""
    key, folds = mapping.key, plan.fold.count if plan.fold and by_fold and mapping.held_out else 1
    regrouped = key.split or key.missing == "mode" or (key.missing == "skip" and mapping.width > 1)
    ordered = mapping.quantiles or Position("appearance") in mapping.leaves
    plain = mapping.width and not (key.number or regrouped or ordered or plan.filters_rows)
    return bool(plain and folds and (folds <= 10 or folds * rows <= _MOST_GROUPS))


def sum_in_memory(
    reader: Reader,
    rows: MemoryRows,
    mappings: Sequence[MappingPlan],
    measured: Measured,
    by_fold: bool,
) -> Iterator[tuple[MappingPlan, Sums]]:
    """The mappings with the most labels come first, since their formulas take longest."""
    plan = reader.plan
    addends = {
        statistic: addend_of(statistic, mapping, plan, measured.extents, measured.rows)
        for mapping in mappings
        for statistic in mapping.sums
    }
    limbs = {addend: limbs_of(addend, plan, rows) for addend in set(addends.values())}
    count = (plan.fold and plan.fold.count) or 1
    folds = rows.folds() if by_fold and any(mapping.held_out for mapping in mappings) else None

    def summed(name: str, coded: Coded) -> tuple[MappingPlan, Sums]:
        mapping = by_name[name]
        splits = count if folds is not None and mapping.held_out else 1
        size, own = len(coded) * splits, {addends[statistic] for statistic in mapping.sums}
        sizes = np.zeros(size)
        parts = {a: [sizes if x is None else np.zeros(size) for x in limbs[a]] for a in own}
        for block, groups in coded.groups(folds if splits > 1 else None, splits, least=2 * size):
            sizes += np.bincount(groups, minlength=size)
            for addend in own:
                for part, x in zip(parts[addend], limbs[addend], strict=True):
                    if x is not None:
                        part += np.bincount(groups, x[block], size)
        present = np.flatnonzero(sizes)
        label, fold = map(to_arrow, np.divmod(present, splits))
        keys = {
            n: own.take(label) for n, own in zip(mapping.label_columns, coded.labels, strict=True)
        }
        totals = {a: a.limbs.joined([part[present] for part in parts[a]]) for a in own}
        sums = {statistic.name: totals[addends[statistic]] for statistic in mapping.sums}
        return mapping, Sums(keys | ({"fold": fold} if splits > 1 else {}), sums, orders[name])

    orders = {m.name: tuple(reader.label(x).order for x in m.key.labels) for m in mappings}
    by_name = {mapping.name: mapping for mapping in mappings}
    return rows.with_labels(summed, by_name)


def limbs_of(addend: Addend, plan: Plan, rows: MemoryRows) -> list[Array | None]:
    """What each row adds to each limb of a sum. None stands for 1."""

    def numbers(name: str) -> Array:
        wanted = plan.weight if name in ("weight", "counted") else plan.targets[name]
        assert wanted is not None
        return np.sign(rows.numbers(wanted)) if name == "counted" else rows.numbers(wanted)

    factors = [
        numbers(name) - centre if centre else numbers(name) for name, centre in addend.factors
    ]
    if not factors and addend.present is None:
        return [None]
    product = reduce(np.multiply, factors or [np.ones(rows.size)])
    absent = np.isnan(product if addend.present is None else product + numbers(addend.present))
    return list(_cut(np.where(absent, 0, product) if absent.any() else product, addend.limbs))


def _cut(values: Array, limbs: Limbs) -> list[Array]:
    floors = [np.floor(values * scale) for scale in limbs.scales] or [values]
    rests = zip(floors[1:], floors, strict=False)
    return [floors[0], *(fine - coarse * 2.0**limbs.bits for fine, coarse in rests)]
