"""Which values a fit gives to the rows of a source: training values, the full mapping, or none."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa

from sqlcat.errors import SqlcatError, listing, quoted
from sqlcat.fit.arrays import to_numpy
from sqlcat.fit.recognition.fingerprint import Fingerprint, Found, look_for, sample_of
from sqlcat.fit.recognition.overlap import Overlap, Tally
from sqlcat.fit.sums import sum_by_label
from sqlcat.fit.tables import tables_from_sums
from sqlcat.fit.training_data import measure
from sqlcat.io.sources import Source
from sqlcat.plan import Learned, MappingPlan, MappingTable
from sqlcat.plan.inputs import Input
from sqlcat.sql.reader import Reader

_LARGE_SHARE, _LARGE_SHARE_OF_FIT = 0.05, 0.25
_FULL_MAPPING = "For the full mapping all the same, pass training=False (--no-training)."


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
    def __init__(
        self, learned: Learned, fingerprint: Fingerprint | None, source: Source, asked: bool
    ) -> None:
        self._learned, self._fingerprint, self._source = learned, fingerprint, source
        self._asked, self._name, plan = asked, source.relation.name, learned.plan
        by_key = plan.fold and plan.fold.count
        # Values by fold are in the fit. The others are worked out from all the training rows.
        self._stored = bool(learned.folds) or not any(m.held_out for m in plan.mappings.values())
        needed = [plan.where, plan.fold, *(map(Input, plan.spec.key) if by_key else ())]
        if not self._stored:
            needed += [plan.time, plan.weight, *plan.targets.values()]
        self._lacks = self._absent(*needed)
        optional = ("where", "weight", "time", "fold")
        absent: dict[str, Any] = {x: None for x in optional if self._absent(getattr(plan, x))}
        if self._absent(*plan.targets.values()):
            absent["targets"] = {}
        if self._lacks or not learned.folds:
            absent["fold"] = None
        self._reader = Reader(replace(learned, plan=replace(plan, **absent)), source.relation)
        self._measured = measure(self._reader, source)

    def _absent(self, *inputs: Input | None) -> list[str]:
        read = (n for one in inputs if one for n in one.reads(self._learned.plan.spec.dialect))
        return [name for name in dict.fromkeys(read) if not self._source.relation.names.find(name)]

    def decide(self) -> Learned | None:
        learned, measured = self._learned, self._measured
        if self._asked and self._lacks:
            self._refuse_for_columns()
        if self._reader.plan.time and learned.last_time is not None:
            if (by_time := self._by_time()) is not None:
                return by_time or None
        if not measured.rows:
            return learned if self._asked else None
        if not (self._asked or measured.with_target or measured.rows >= learned.rows / 2):
            return None
        return self._with_stored_values() if self._stored else self._from_the_rows()

    @cached_property
    def _tally(self) -> Tally:
        return Tally(self._reader, self._source, self._measured)

    @cached_property
    def _found(self) -> tuple[Found, Found]:
        """What the fingerprint finds among the rows with a target, and among those without."""
        stored = self._fingerprint
        if not (stored and stored.marks) or self._absent(*map(Input, self._learned.plan.spec.key)):
            return Found(), Found()
        sample = sample_of(stored, self._reader, self._source)
        with_target = [mark for mark in sample if mark.target]
        without = [mark for mark in sample if not mark.target]
        return look_for(stored.marks, with_target), look_for(stored.marks, without)

    @cached_property
    def _has_new_rows(self) -> bool:
        """Whether there are rows with a target, beside others that are surely no training rows."""
        measured, learned, without = self._measured, self._learned, self._found[1]
        if not 0 < measured.with_target < measured.rows:
            return False
        if measured.rows > learned.rows or without.rows:
            return measured.rows > learned.rows or without.same_rows < without.rows
        if self._fingerprint is None:
            return self._tally.overlap(only_with_target=False).kind not in ("equal", "subset")
        untargeted = measured.rows - measured.with_target
        counted = untargeted > learned.rows - self._fingerprint.with_target
        return counted and self._tally.overlap(only_with_target=False).kind != "equal"

    def _training(self) -> Learned:
        plan = self._learned.plan
        if self._lacks:
            self._refuse_for_columns()
        if self._has_new_rows and not self._asked:
            plan = replace(plan, trains_on="with a target")
        return replace(self._learned, plan=plan)

    def _with_stored_values(self) -> Learned | None:
        measured = self._measured
        found = self._found[0 if measured.with_target else 1]
        if found.all_training and (measured.with_target or measured.rows) <= self._learned.rows:
            return self._training()
        if not self._asked:
            self._refuse_found_overlap(found)
        overlap = self._overlap()
        if overlap.kind in ("equal", "subset"):
            other_keys = found.same_rows < found.rows / 2
            same = self._reproduces() if overlap.kind == "equal" else None
            if same is False and not self._tally.targets_follow():
                return self._learned if self._asked else None
            agree = self._folds_reproduce() if same else self._tally.folds_agree()
            if agree or (agree is None and not (other_keys and self._learned.folds)):
                return self._training()
            if overlap.certain or same:
                self._refuse_other_folds(overlap)
        elif overlap.kind == "partial" and (not self._asked or self._tally.folds_agree() is False):
            if self._asked:
                self._refuse_other_folds(overlap)
            self._refuse_overlap(overlap.rows)
        return self._learned if self._asked else None

    def _from_the_rows(self) -> Learned | None:
        """Leave-one-out, the past and folds by position need every training row, and no other."""
        learned, measured = self._learned, self._measured
        stored = self._fingerprint
        may_be_all = measured.rows >= learned.rows and not self._lacks
        if may_be_all and (stored is None or stored.with_target == measured.with_target):
            training = self._training()
            if measured.rows > learned.rows:
                training = replace(learned, plan=replace(learned.plan, trains_on="with a target"))
            if (measured.rows == learned.rows or self._has_new_rows) and (
                again := self._learned_again(training)
            ):
                return again
        found = self._found[0 if measured.with_target else 1]
        overlap = Overlap("subset", measured.rows) if found.all_training else Overlap("none")
        if not found.all_training:
            self._refuse_found_overlap(found)
            overlap = self._overlap()
        if overlap.kind == "equal" and measured.with_target and not self._lacks:
            overlap = overlap if self._tally.targets_follow() else Overlap("none")
        if overlap.kind == "none" and not self._asked:
            return None
        if overlap.kind == "partial" and not self._asked:
            self._refuse_overlap(overlap.rows)
        if self._lacks:
            self._refuse_for_columns()
        self._refuse_other_rows()

    def _by_time(self) -> Learned | bool | None:
        """The training rows, or False for rows from the end of training on. None if in doubt."""
        learned, end = self._learned, self._learned.last_time
        everything = replace(self._reader.plan, where=None)
        reader = replace(self._reader, learned=replace(learned, plan=everything))
        times = (measure(reader, self._source) if learned.plan.where else self._measured).found[
            "time"
        ]
        if not times["count"] or times["low"] >= end:
            return None if self._asked or times["high"] in (None, end) else False
        if self._lacks:
            self._refuse_the_past()
        until = replace(learned, plan=replace(learned.plan, trains_on="until the end"))
        inside = measure(Reader(until, self._source.relation), self._source)
        if inside.rows != learned.rows or not self._learned_again(until):
            self._refuse_the_past()
        if self._asked or inside.rows == self._measured.rows:
            return learned
        if inside.with_target < self._measured.with_target or not learned.plan.targets:
            self._refuse_overlap(learned.rows)
        return until

    def _overlap(self) -> Overlap:
        return self._tally.overlap(only_with_target=self._has_new_rows)

    def _relearn(self, learned: Learned, mappings: list[MappingPlan]) -> dict[str, MappingTable]:
        """Some mappings as these rows give them, with the fit's vocabulary and pooling."""
        reader, fold = Reader(learned, self._source.relation), learned.plan.fold
        by_fold = fold and (learned.folds or self._source.relation.position)
        folds = (learned.folds or range(fold.count or 0)) if fold and by_fold else ()
        measured = measure(reader, self._source) if learned.plan.filters_rows else self._measured
        summed = list(sum_by_label(reader, self._source, mappings, measured, bool(folds)))
        earlier = {m.name: learned.tables[m.name].meeting(sums.keys) for m, sums in summed}
        return tables_from_sums(summed, folds, earlier, pools_as_before=True)

    def _learned_again(self, learned: Learned) -> Learned | None:
        """The fit with any values by fold, if these rows give the values that it has."""
        mappings = [mapping for mapping in learned.plan.mappings.values() if mapping.held_out]
        tables = self._relearn(learned, mappings)
        for mapping in mappings:
            names = [value.name for value in mapping.held_out]
            names += ["count"] if learned.plan.trains_on != "with a target" else []
            if not _agree(learned.tables[mapping.name], tables[mapping.name], names):
                return None
        fold = learned.plan.fold
        if not (fold and fold.count and self._source.relation.position):
            return learned
        return replace(learned, tables={**learned.tables, **tables}, folds=tuple(range(fold.count)))

    @cached_property
    def _relearned(self) -> MappingTable:
        mapping = self._tally.mapping
        return self._relearn(self._training(), [mapping])[mapping.name]

    def _reproduces(self) -> bool | None:
        """Whether the targets give the fit's values. None if there are none to go by."""
        mapping, plan = self._tally.mapping, self._learned.plan
        complete = self._fingerprint is None or (
            self._fingerprint.with_target == self._measured.with_target
        )
        if (
            self._lacks
            or self._absent(plan.weight)
            or not (self._measured.with_target and complete)
        ):
            return None
        names = [value.name for value in mapping.held_out]
        return _agree(self._learned.tables[mapping.name], self._relearned, names)

    def _folds_reproduce(self) -> bool:
        table = self._learned.tables[self._tally.mapping.name]
        by_fold = [name for name in table.rows.column_names if "_fold_" in name]
        return _agree(table, self._relearned, by_fold)

    def _refuse_found_overlap(self, found: Found) -> None:
        stored = len(self._fingerprint.marks) if self._fingerprint else 0
        large = min(_LARGE_SHARE * found.rows, _LARGE_SHARE_OF_FIT * stored)
        if found.overlap > large:
            self._refuse_overlap(found.overlap / stored * self._learned.rows)

    def _refuse_overlap(self, rows: float) -> NoReturn:
        total = self._measured.rows
        rows = min(rows, total, self._learned.rows)
        raise SqlcatError(
            f"{self._name} mixes training rows with others: about {rows:,.0f} of its {total:,} rows "
            f"({rows / total:.0%}) are among the {self._learned.rows:,} that the fit learned from. "
            "Encode the two parts apart, or fit again with a `where` that picks the training rows. "
            "Or say which values all its rows get, with training=True or training=False "
            "(--training, --no-training)."
        )

    def _refuse_other_folds(self, overlap: Overlap) -> NoReturn:
        plan = self._learned.plan
        deciding = [plan.fold.column] if plan.fold and plan.fold.column else plan.spec.key
        raise SqlcatError(
            f"{self._name} has about {overlap.rows:,.0f} training rows, but their key or fold "
            f"({listing(deciding)}) is not what it was in training, so their training values cannot "
            f"be recovered. Restore it, or fit again. {_FULL_MAPPING}"
        )

    def _refuse_for_columns(self) -> NoReturn:
        raise SqlcatError(
            f"the training values of {self._name} cannot be recovered without the column "
            f"{listing(self._lacks)}, and it seems to hold training rows. Add that. {_FULL_MAPPING}"
        )

    def _refuse_other_rows(self) -> NoReturn:
        spec = self._learned.plan.spec
        scheme = "With no `key`" if spec.scheme == "folds" else f"Under `{spec.scheme}`"
        raise SqlcatError(
            f"{self._name} is not the {self._learned.rows:,} rows that the fit learned from: it is "
            f"a part of them, or they have changed since the fit. {scheme}, training values come "
            "from all those rows and no others. Encode them all and filter afterwards, or fit "
            f"with a `key` and folds. {_FULL_MAPPING}"
        )

    def _refuse_the_past(self) -> NoReturn:
        time = self._learned.plan.time
        assert time is not None
        raise SqlcatError(
            f"{self._name} has rows whose {quoted(time.text)} is before the end of training, and "
            "is not the whole history that the fit learned from. The fit's mapping would show them "
            f"their future. Encode them together with all the training rows. {_FULL_MAPPING}"
        )


def _agree(fitted: MappingTable, again: MappingTable, names: list[str]) -> bool:
    """Whether two tables have the same values, but for what a trip through a file may round."""
    if fitted.rows.num_rows != again.rows.num_rows:
        return False
    fitted = fitted.meeting({name: again.rows[name] for name in again.label_columns})
    for name in names:
        a, b = (to_numpy(table.rows[name].cast(pa.float64())) for table in (fitted, again))
        if not np.allclose(a, b, rtol=1e-9, atol=1e-5 * (np.ptp(a) or min(abs(a[0]), 1))):
            return False
    return True
