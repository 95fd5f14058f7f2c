"""Which values a fit gives to the rows of a source: training values, the full mapping, or none."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

from sqlcat.fit.recognition import refusals
from sqlcat.fit.recognition.fingerprint import Fingerprint, Found, look_for, sample_of
from sqlcat.fit.recognition.overlap import NONE, Overlap, Tally, telling_mappings
from sqlcat.fit.recognition.relearn import agree, learn_again
from sqlcat.fit.training_data import Measured, measure
from sqlcat.io.sources import Source
from sqlcat.plan import Learned
from sqlcat.plan.inputs import Input
from sqlcat.sql.reader import Reader

# An overlap is large from this share of the source's rows, or from this share of the fit's.
_LARGE_SHARE, _LARGE_SHARE_OF_FIT = 0.05, 0.25


def is_serving(learned: Learned, source: Source, rows: int | None) -> bool:
    """Whether so few rows, with no target and no time, get the full mapping with no more asked."""
    names, columns = source.relation.names, learned.plan.spec.training_columns
    has_either = any(names.find(columns[x]) for x in ("target", "time") if x in columns)
    return not has_either and rows is not None and rows < learned.rows / 2


def as_training_rows(
    learned: Learned, fingerprint: Fingerprint | None, source: Source, training: bool | None
) -> Learned | None:
    """The fit as it applies to the source's training rows, or None if they get the full mapping."""
    if training is False or not learned.plan.differs_in_training:
        return None
    if not learned.rows:  # imported from another library, which keeps nothing of its rows
        return learned if training else None
    if training is None and is_serving(learned, source, source.relation.rows):
        return None
    with source.engine.snapshot():
        return _Decision(learned, fingerprint, source, asked=bool(training)).decide()


class _Decision:
    """Looks at a source no more than it must. Training values may have been `asked` for."""

    def __init__(
        self, learned: Learned, fingerprint: Fingerprint | None, source: Source, asked: bool
    ) -> None:
        self._learned, self._fingerprint, self._source = learned, fingerprint, source
        self._asked, self._name, plan = asked, source.relation.name, learned.plan
        self._key = [Input(name) for name in plan.spec.key]
        # Values by fold are in the fit. The others are worked out from all the training rows.
        self._held_out = [mapping for mapping in plan.training_mappings if mapping.held_out]
        self._numbers = [mapping.key.number for mapping in self._held_out]
        self._in_the_fit = bool(learned.folds) or not self._held_out
        needed = [plan.where, plan.fold, *(self._key if plan.fold and plan.fold.count else ())]
        if not self._in_the_fit:
            needed += [
                plan.time,
                plan.known_at,
                plan.weight,
                *plan.targets.values(),
                *self._numbers,
            ]
        self._lacks = self._absent(*needed)
        optional = ("where", "weight", "time", "known_at")
        absent: dict[str, Any] = {x: None for x in optional if self._absent(getattr(plan, x))}
        absent |= {"known_at": None} if "time" in absent else {}
        absent |= {"targets": {}} if self._absent(*plan.targets.values()) else {}
        absent |= {"fold": None} if self._lacks or not learned.folds else {}
        self._reader = Reader(replace(learned, plan=replace(plan, **absent)), source.relation)
        self._summed = [m for m in self._held_out if not self._absent(m.key.number)]
        self._measured = measure(self._reader, source, self._summed)
        found = self._measured.found
        self._hidden = [x.text for x in plan.second_targets if x in found and not found[x]["count"]]
        if not self._in_the_fit:
            self._lacks += self._hidden

    def _absent(self, *inputs: Input | None) -> list[str]:
        read = (n for one in inputs if one for n in one.reads(self._learned.plan.spec.dialect))
        return [name for name in dict.fromkeys(read) if not self._source.relation.names.find(name)]

    def decide(self) -> Learned | None:
        learned, measured = self._learned, self._measured
        if self._asked:
            self._check_columns()
        if self._reader.plan.time and (end := learned.last_time) is not None:
            first, last = self._times()
            if first is not None and first < max(end, learned.last_known or end):
                return self._with_the_past()
            if last is not None and last > end and not self._asked:
                return None
        if not measured.rows:
            return learned if self._asked else None
        if not (self._asked or measured.with_target or measured.rows >= learned.rows / 2):
            return None
        return self._with_values_in_the_fit() if self._in_the_fit else self._from_all_the_rows()

    def _with_values_in_the_fit(self) -> Learned | None:
        """Any training row can be given its values, as long as it is in the fold that it was in."""
        learned, measured, found = self._learned, self._measured, self._found
        if found.all_training and (measured.with_target or measured.rows) <= learned.rows:
            return self._training()
        overlap = self._overlap()
        if overlap.kind == "partial" and not self._asked:
            raise refusals.mixed_rows(self._name, learned, overlap.rows, measured.rows)
        if overlap.kind == "none":
            return learned if self._asked else None
        same_targets, same_folds = None, self._tally.folds_agree()
        if overlap.kind == "equal" and self._has_every_target:
            mapping = self._tally.mapping
            again = learn_again(learned, self._source, [mapping], measured)
            if same_targets := again is not None:
                fitted = learned.tables[mapping.name]
                by_fold = [name for name in fitted.rows.column_names if "_fold_" in name]
                same_folds = agree(fitted, again.tables[mapping.name], by_fold)
            elif self._tally.targets() != "own":
                return learned if self._asked else None
        if same_folds is None:
            other_keys = overlap.kind != "partial" and found.same_rows < found.rows / 2
            same_folds = not (self._lacks or (other_keys and learned.folds))
        if same_folds:
            return self._training()
        if overlap.certain or same_targets:
            self._check_columns()
            raise refusals.other_folds(self._name, learned, overlap.rows)
        return learned if self._asked else None

    def _from_all_the_rows(self) -> Learned | None:
        """Leave-one-out, the past and folds by position need every training row, and no other."""
        learned, measured = self._learned, self._measured
        if self._has_every_target and (measured.rows == learned.rows or self._has_new_rows):
            trains_on: Literal["all", "with a target"]
            trains_on = "all" if measured.rows == learned.rows else "with a target"
            if again := self._learned_again(trains_on)[0]:
                return again
        overlap = Overlap("subset") if self._found.all_training else self._overlap()
        if overlap.kind == "equal" and measured.with_target and self._tally.targets() != "own":
            overlap = overlap if self._lacks and overlap.certain else NONE
        if overlap.kind == "none" and not self._asked:
            return None
        if overlap.kind == "partial" and not self._asked:
            raise refusals.mixed_rows(self._name, learned, overlap.rows, measured.rows)
        self._check_columns()
        raise refusals.other_rows(self._name, learned)

    def _with_the_past(self) -> Learned:
        """Rows from before the end of training must come with all the training rows."""
        learned, measured = self._learned, self._measured
        again, until_the_end = (
            (None, measured) if self._lacks else self._learned_again("until the end")
        )
        if again is None or until_the_end.rows != learned.rows:
            raise refusals.earlier_rows(self._name, learned.plan.spec.training_columns["time"])
        if self._asked or measured.rows == learned.rows:
            return learned
        if until_the_end.with_target < measured.with_target or not learned.plan.targets:
            raise refusals.mixed_rows(self._name, learned, learned.rows, measured.rows)
        return again

    def _times(self) -> tuple[float | None, float | None]:
        """The first and the last time of the rows, those outside `where` too."""
        reader, measured = self._reader, self._measured
        if reader.plan.where:
            everything = replace(reader.learned, plan=replace(reader.plan, where=None))
            measured = measure(replace(reader, learned=everything), self._source)
        return measured.found["time"]["low"], measured.found["time"]["high"]

    def _learned_again(
        self, trains_on: Literal["all", "with a target", "until the end"]
    ) -> tuple[Learned | None, Measured]:
        learned = replace(self._learned, plan=replace(self._learned.plan, trains_on=trains_on))
        measured = self._measured
        if trains_on != "all":
            measured = measure(Reader(learned, self._source.relation), self._source, self._summed)
        if not measured.rows:
            return None, measured
        return learn_again(learned, self._source, self._held_out, measured), measured

    def _check_columns(self) -> None:
        if self._lacks:
            raise refusals.absent_columns(self._name, self._lacks)

    def _training(self) -> Learned:
        self._check_columns()
        if self._asked or not self._has_new_rows:
            return self._learned
        return replace(self._learned, plan=replace(self._learned.plan, trains_on="with a target"))

    def _overlap(self) -> Overlap:
        """By the fingerprint where that finds a mixture, and else by the counts."""
        found, marks = self._found, len(self._fingerprint.marks) if self._fingerprint else 0
        if found.overlap > min(_LARGE_SHARE * found.rows, _LARGE_SHARE_OF_FIT * marks):
            return Overlap("partial", found.overlap / marks * self._learned.rows)
        same_keys = found.same_rows > found.rows / 2
        overlap = self._tally.overlap(self._has_new_rows, same_keys)
        for mapping in telling_mappings(self._learned)[1:] if overlap.kind == "none" else ():
            tally = Tally(self._reader, self._source, self._measured, mapping)
            if (other := tally.overlap(self._has_new_rows, same_keys)).rows and other.certain:
                self._tally = tally
                return other
        if overlap.kind == "none" and found.relabelled > _LARGE_SHARE:
            return Overlap("partial", found.relabelled * self._measured.with_target)
        return overlap

    @cached_property
    def _tally(self) -> Tally:
        return Tally(self._reader, self._source, self._measured, telling_mappings(self._learned)[0])

    @cached_property
    def _samples(self) -> tuple[Found, Found]:
        """What the fingerprint finds among the rows with a target, and among those without."""
        stored = self._fingerprint
        if not (stored and stored.marks) or self._absent(*self._key):
            return Found(), Found()
        sample = sample_of(stored, self._reader, self._source)
        with_target = [mark for mark in sample if mark.target]
        without = [mark for mark in sample if not mark.target]
        return look_for(stored.marks, with_target), look_for(stored.marks, without)

    @property
    def _found(self) -> Found:
        return self._samples[0 if self._measured.with_target else 1]

    @property
    def _has_every_target(self) -> bool:
        """Whether the rows have all that it takes to learn the fit again, as far as is known."""
        plan, with_target = self._learned.plan, self._measured.with_target
        if (
            self._lacks
            or self._hidden
            or self._absent(plan.weight, *self._numbers)
            or (plan.targets and not with_target)
        ):
            return False
        return self._fingerprint is None or self._fingerprint.with_target == with_target

    @cached_property
    def _has_new_rows(self) -> bool:
        """Whether there are rows with a target, beside others that are no training rows."""
        measured, learned = self._measured, self._learned
        most = self._fingerprint.with_target if self._fingerprint else learned.rows
        if not 0 < measured.with_target < measured.rows or measured.with_target > most:
            return False
        if measured.rows > learned.rows:
            return True
        if (without := self._samples[1]).rows:
            return without.same_rows < without.rows
        counts = self._tally.overlap(only_with_target=False, same_keys=False).kind
        if self._fingerprint is None or counts == "equal":
            return counts not in ("equal", "subset")
        return measured.rows - measured.with_target > learned.rows - self._fingerprint.with_target
