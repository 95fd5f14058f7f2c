"""The mean of the target in new rows, beside that of the training rows."""

import math
from collections.abc import Iterator
from dataclasses import replace

from sqlcat.analysis.drift.result import TargetDrift
from sqlcat.io.sources import Source
from sqlcat.plan import Learned
from sqlcat.sql import SOURCE, Ctes, Reader, select, sql, table

_FEWEST_ROWS = 30
_STANDARD_ERRORS = 3
_SUMS = {
    "known": "_double(COUNT(y))",
    "total": "SUM(CASE WHEN NOT y IS NULL THEN w END)",
    "moved": "SUM(w * (y - :before))",
    "squares": "SUM(w * (y - :before) * (y - :before))",
}


def target_drift(learned: Learned, source: Source, most: float) -> Iterator[TargetDrift]:
    """One for the target, or for each of its classes, if the fit and the rows both have it."""
    plan, relation = learned.plan, source.relation
    reader = Reader(replace(learned, plan=replace(plan, known_at=None)), relation)
    weight = plan.weight if plan.weight and relation.names.find(plan.weight.text) else None
    rates = learned.named_target_rates.items()
    for wanted, (title, before) in zip(plan.targets.values(), rates, strict=False):
        if not relation.names.find(wanted.text):
            return
        ctes = Ctes(relation.mentions)
        columns = {"y": reader.target(wanted), "w": reader.number(weight) if weight else sql("1")}
        rows = ctes.add("targets", select(columns, table(relation.imported(ctes), SOURCE)))
        sums = {name: sql(template, before=before) for name, template in _SUMS.items()}
        found = source.engine.run(ctes.finish(select(sums, rows)))
        known, total, moved, squares = (float(own[0].as_py() or 0) for own in found.columns)
        if not (total and math.isfinite(squares)):
            return
        shift = moved / total
        # New rows that are all 0 have no variance of their own, so a rate's is the least.
        variance = max(squares / total - shift**2, before * (1 - before))
        beyond_chance = shift**2 * known > _STANDARD_ERRORS**2 * variance and known >= _FEWEST_ROWS
        shifted = beyond_chance and abs(shift) > most * abs(before)
        yield TargetDrift(title, int(known), before, before + shift, shifted)
