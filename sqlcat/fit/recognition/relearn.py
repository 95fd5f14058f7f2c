"""Learning a fit's mappings again from some rows, to see whether they are its training rows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from sqlcat.fit.arrays import to_numpy
from sqlcat.fit.sums import sum_by_label
from sqlcat.fit.tables import tables_from_sums
from sqlcat.fit.training_data import Measured
from sqlcat.io.sources import Source
from sqlcat.plan import Learned, MappingPlan, MappingTable
from sqlcat.sql.reader import Reader


def learn_again(
    learned: Learned, source: Source, mappings: Sequence[MappingPlan], measured: Measured
) -> Learned | None:
    """The fit with the values by fold that these rows give, or None if they give other values.

    The vocabulary and the pooling stay the fit's.
    """
    fold, folds = learned.plan.fold, learned.folds
    if fold and fold.count and source.relation.position:
        folds = tuple(range(fold.count))
    reader = Reader(learned, source.relation)
    summed = list(sum_by_label(reader, source, mappings, measured, bool(folds)))
    fitted = {m.name: learned.tables[m.name].meeting(sums.keys) for m, sums in summed}
    tables = tables_from_sums(summed, folds, fitted, pools_as_before=True)
    for mapping in mappings:
        # Rows with no target were counted, and are left out where new ones are among them.
        counts = ["count"] if learned.plan.trains_on != "with a target" else []
        names = [*counts, *(value.name for value in mapping.held_out)]
        if not agree(fitted[mapping.name], tables[mapping.name], names):
            return None
    return replace(learned, tables={**learned.tables, **tables}, folds=folds)


def agree(fitted: MappingTable, again: MappingTable, names: Iterable[str]) -> bool:
    """Whether two tables have the same values, but for what a trip through a file may round."""
    if fitted.rows.num_rows != again.rows.num_rows:
        return False
    fitted = fitted.meeting({name: again.rows[name] for name in again.label_columns})
    for name in names:
        a, b = (to_numpy(table.rows[name].cast(pa.float64())) for table in (fitted, again))
        slack = 0 if name == "count" else 1e-5 * np.ptp(a) + 1e-12
        if not np.allclose(a, b, rtol=1e-7, atol=slack):
            return False
    return True
