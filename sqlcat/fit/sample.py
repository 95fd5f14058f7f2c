"""The rows of a fingerprint, which a warehouse picks out in the same scan as the sums.

A GROUP BY cannot keep the rows whose keys hash lowest, but it can keep those below a bound. Hashes
are even, so the number of rows says which bound should take enough.
"""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from sqlcat.encoders.formula import ROWS
from sqlcat.fit.arrays import to_arrow, to_numpy
from sqlcat.plan import LabelInput, Plan
from sqlcat.plan.inputs import Input
from sqlcat.sql.exact_sums import KEY_HASH, Sums
from sqlcat.sql.folds import PRIME
from sqlcat.sql.reader import Reader

SIZE = 1_000
_MOST_LABELS = 32
_MARGIN = 3  # rows that share a key come all or none, so their number varies widely


def training_labels(plan: Plan) -> list[LabelInput]:
    """The labels of the features whose training values differ from their scoring values."""
    labels = (label for mapping in plan.training_mappings for label in mapping.key.labels)
    return list(dict.fromkeys(labels))[:_MOST_LABELS]


def is_sampled(reader: Reader) -> bool:
    """Whether a fit of these rows keeps a sample of them."""
    plan, key = reader.plan, reader.plan.spec.key
    hashable = all(reader.cell(Input(name)).type not in ("float", "nested") for name in key)
    return bool(key and plan.differs_in_training and (hashable or plan.fold))


@dataclass
class Sample:
    """Asks for the rows whose keys hash `below` a bound, and holds them once they are fetched."""

    labels: list[LabelInput]
    below: int
    _fetched: tuple[Reader, Sums] | None = None

    @classmethod
    def planned(cls, plan: Plan, rows: int, zeros: int) -> "Sample | None":
        """None if too many rows would come. The keys NULL and 0, the `zeros`, hash lowest."""
        if zeros > SIZE:
            return None
        return cls(training_labels(plan), min(PRIME * _MARGIN * SIZE // rows + 1, PRIME))

    @property
    def width(self) -> int:
        """Its columns: the hash, the target and the labels."""
        return 2 + len(self.labels)

    def fill(self, reader: Reader, counted: Sums) -> None:
        self._fetched = replace(reader, strict=False), counted

    def lowest(self, reader: Reader) -> pa.Table | None:
        """The `SIZE` + 1 rows whose keys hash lowest, in order. None if it may lack some."""
        if self._fetched is None:
            return None
        read_by, counted = self._fetched
        # What was learned since may change which labels count, or how a Boolean is spelled.
        wanted = [reader.label(x).node for x in training_labels(reader.plan)]
        if wanted != [read_by.label(x).node for x in self.labels]:
            return None
        hashes = to_numpy(counted.keys[KEY_HASH], null=PRIME)
        order = np.argsort(hashes)[: np.count_nonzero(hashes < PRIME)]
        repeats = np.minimum(counted.sums[ROWS.name][order], SIZE + 1).astype(np.int64)
        places = np.repeat(order, repeats)[: SIZE + 1]
        if len(places) <= SIZE and self.below < PRIME:
            return None
        return pa.table(counted.keys).take(to_arrow(places))
