"""Sums over many ranges of one sequence of rows, plain or with weights that decay."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from sqlcat.fit.arrays import Array
from sqlcat.sql.exact_sums import Limbs

Parts: TypeAlias = list[Array | None]  # what each row adds to each limb, where None stands for 1


@dataclass(frozen=True)
class Ranges:
    """For each of some askers, the rows from `start` up to `end`, out of `size`."""

    size: int
    start: Array | None  # None for the first row
    end: Array | None  # None where the askers are the rows, and each stops before itself

    @property
    def bounds(self) -> tuple[Array, Array]:
        end = np.arange(self.size) if self.end is None else self.end
        return np.zeros_like(end) if self.start is None else self.start, end

    def added(self, values: Array | None) -> Array:
        """The difference of two running sums, which is exact for whole numbers."""
        running = np.arange(self.size + 1.0) if values is None else np.zeros(self.size + 1)
        if values is not None:
            np.cumsum(values, out=running[1:])
        up_to_end = running[:-1] if self.end is None else running.take(self.end)
        return up_to_end if self.start is None else up_to_end - running.take(self.start)

    def sums(self, limbs: Limbs, parts: Parts) -> Array:
        return limbs.joined([self.added(part) for part in parts])

    def since_last(self, counts_from: Array, asked_at: Array) -> tuple[Array, Array]:
        """The time from each range's last row to its asker, and which ranges are empty."""
        start, end = self.bounds
        last = counts_from.take(end - 1, mode="clip") if self.size else asked_at
        return np.where(start < end, asked_at - last, 0), start == end


@dataclass(frozen=True)
class DecayingRanges(Ranges):
    """Ranges in which a row's weight halves with each `half_life` before its asker's time."""

    counts_from: Array
    asked_at: Array
    half_life: float

    def sums(self, limbs: Limbs, parts: Parts) -> Array:
        """A range is taken from its end in blocks of 1, 2, 4... rows, by the bits of its length.

        So nothing is subtracted, and no weight is over 1.
        """
        start, end = self.bounds
        lengths, last, totals = end - start, end - 1, np.zeros(len(end))
        weight = np.exp2(-self.since_last(self.counts_from, self.asked_at)[0] / self.half_life)
        # The sum of the `span` rows that end at each row, and the weight of the row before them.
        blocks = limbs.joined([np.ones(self.size) if part is None else part for part in parts])
        steps = np.diff(self.counts_from, prepend=self.counts_from[:1]).clip(0)
        decay, span = np.exp2(-steps / self.half_life), 1
        while span <= lengths.max(initial=0):
            takers = np.flatnonzero(lengths & span)
            rows, own = last.take(takers), weight.take(takers)
            totals[takers] += own * blocks.take(rows)
            weight[takers], last[takers] = own * decay.take(rows), rows - span
            blocks[span:] += blocks[:-span] * decay[span:]
            decay[span:] *= decay[:-span]
            span *= 2
        return totals
