"""A sample of the training rows, chosen by the hash of the key so that it can be found again."""

import json
import math
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from sqlcat.fit.sample import SIZE, Sample, is_sampled, training_labels
from sqlcat.io.sources import Source
from sqlcat.plan import Learned
from sqlcat.plan.learned import plain_label
from sqlcat.sql.measures import sample_query
from sqlcat.sql.reader import Reader

_MOST_FETCHED = 50 * SIZE
_UNLIKELY = math.log(1e-3)
_SIGMAS = 5


class Mark(NamedTuple):
    """One row, as short hashes. `target` is 0 for NULL."""

    key: int  # 20 bits
    labels: int  # 16 bits
    target: int  # 4 bits

    def packed(self) -> bytes:
        return (self.key << 20 | self.labels << 4 | self.target).to_bytes(5)

    @classmethod
    def unpacked(cls, data: bytes) -> "Mark":
        bits = int.from_bytes(data)
        return cls(bits >> 20, bits >> 4 & 0xFFFF, bits & 0xF)


@dataclass(frozen=True)
class Fingerprint:
    """The marks of all training rows whose key's hash is `below` a bound, or of all of them."""

    with_target: int  # training rows
    below: int | None = None
    marks: tuple[Mark, ...] = ()


@dataclass(frozen=True)
class Found:
    """What became of a sample when it was looked for among some rows."""

    rows: int = 0  # that fall in the sample
    same_rows: int = 0  # by key and labels
    all_training: bool = False
    overlap: float = 0  # the rows that are training rows, if that is beyond chance
    relabelled: float = 0  # the share of `rows` that seem to be, though many have other labels


def take_fingerprint(
    learned: Learned, source: Source, with_target: int, sample: Sample | None = None
) -> Fingerprint:
    """It takes a query, unless the sums have brought enough rows in `sample`."""
    reader = Reader(learned, source.relation)
    if not is_sampled(reader):
        return Fingerprint(with_target)
    rows = sample.lowest(reader) if sample else None
    hashes, marks = _marks(_fetch(reader, source, None, SIZE + 1) if rows is None else rows)
    below = hashes[-1] if len(marks) > SIZE else None
    kept = [m for own, m in zip(hashes, marks, strict=True) if below is None or own < below]
    return Fingerprint(with_target, below, tuple(sorted(kept)))


def sample_of(fingerprint: Fingerprint, reader: Reader, source: Source) -> list[Mark]:
    """The marks of the source's rows that would be in the sample if they were training rows."""
    return _marks(_fetch(reader, source, fingerprint.below, _MOST_FETCHED))[1]


def _fetch(reader: Reader, source: Source, below: int | None, most: int) -> pa.Table:
    return source.engine.run(sample_query(reader, training_labels(reader.plan), below, most))


def _marks(rows: pa.Table) -> tuple[list[int], list[Mark]]:
    """The whole hash of each row's key, and the row's mark."""
    hashes, targets, *labels = (column.to_pylist() for column in rows.columns)
    texts = [[x if x is None else str(plain_label(x)) for x in column] for column in labels]
    marks = [
        Mark(int(key) & 0xFFFFF, _hash(own) & 0xFFFF, _target_hash(y))
        for key, y, *own in zip(hashes, targets, *texts, strict=True)
    ]
    return list(map(int, hashes)), marks


def _hash(value: object) -> int:
    return zlib.crc32(json.dumps(value).encode())


def _target_hash(y: float | None) -> int:
    # Four digits outlast a trip through CSV. The factor moves round numbers off the boundaries.
    return 0 if y is None else 1 + _hash(f"{y * 0.7390851332 + 0.0:.3e}") % 15


def look_for(stored: Sequence[Mark], sample: Sequence[Mark]) -> Found:
    """Compare the marks of some rows, which all have a target or all lack one, with the stored."""
    if not sample:
        return Found()
    has_target = bool(sample[0].target)
    bare = [mark._replace(target=0) for mark in stored]
    same_rows = _common(bare, [mark._replace(target=0) for mark in sample])
    known = list(stored) if has_target else bare
    equal = _common(known, sample)
    # A new row matches where keys collide and its content happens to, or where rows repeat.
    collides = _agreement([m[1:] for m in known], [m[1:] for m in sample])
    repeats = sum(n for n in Counter(known).values() if n > 1) / len(known)
    keys = {mark.key for mark in known}
    same_keys = sum(mark.key in keys for mark in sample)
    trials, chance = same_keys, max(collides, repeats)
    if has_target and same_rows:  # the same customers with new outcomes are new rows
        trials, chance = same_rows, max(_same_outcome(known, sample), repeats)
    slips = 0.05 * (1 - chance) * len(sample) if has_target else 0
    surprising = len(sample) * math.log(max(collides, repeats, 1e-9)) < _UNLIKELY
    whole_set = len(stored) <= SIZE and repeats < 0.5
    all_training = same_rows == len(sample) and equal >= len(sample) - slips
    excess = equal - trials * chance
    beyond_chance = excess > _SIGMAS * math.sqrt(trials * chance * (1 - chance)) + 2
    # Two halves of a sorted table, each numbered from 0, match more often than chance, not always.
    keys_hold = same_rows >= 0.8 * len(keys & {mark.key for mark in sample})
    overlap = excess / (1 - chance) if beyond_chance and keys_hold else 0
    # A reader may change labels, as pandas does 02301, but then the other rows keep their targets.
    targets_hold = has_target and beyond_chance and equal >= 0.98 * same_rows
    relabelled = same_keys / len(sample) if targets_hold and not keys_hold else 0
    all_training = all_training and (surprising or whole_set)
    return Found(len(sample), same_rows, all_training, overlap, relabelled)


def _common(a: Sequence[Mark], b: Sequence[Mark]) -> int:
    return (Counter(a) & Counter(b)).total()


def _agreement(a: Sequence[object], b: Sequence[object]) -> float:
    """The chance that an item of each is the same."""
    counts = Counter(a)
    return sum(counts[item] for item in b) / (len(a) * len(b))


def _same_outcome(known: Sequence[Mark], sample: Sequence[Mark]) -> float:
    """The chance that two different rows have the same target, given the same labels if any do."""
    by_labels, by_both = Counter(m.labels for m in known), Counter(m[1:] for m in known)
    pairs = sum(n * (n - 1) for n in by_labels.values())
    agreeing = sum(n * (n - 1) for n in by_both.values())
    anywhere = _agreement([mark.target for mark in known], [mark.target for mark in sample])
    return max(anywhere, agreeing / pairs) if pairs >= 100 else anywhere
