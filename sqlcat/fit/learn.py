"""Running the mapping queries, and keeping their rows."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlcat import limits, progress
from sqlcat.encoders.base import Labels
from sqlcat.encoders.formula import Term, Value, parts
from sqlcat.errors import SqlcatError
from sqlcat.fit.survey import Survey
from sqlcat.io.sources import Source
from sqlcat.spec.options import Options
from sqlcat.sql import learned as tables
from sqlcat.sql.learned import ARROW_TYPES, Fold, Learned, in_fold, integer_scalar, text_scalar
from sqlcat.sql.lookups import LookupTable, inline_rows
from sqlcat.sql.mapping import mapping_query
from sqlcat.sql.names import value_column
from sqlcat.sql.query import passed, select
from sqlcat.sql.reader import Reader
from sqlcat.sql.schemes import Folds, Whole
from sqlcat.sql.statistics import FEATURE, KEPT_BEFORE, previous
from sqlcat.sql.training import Training
from sqlcat.sql.trees import Node, column, sql
from sqlcat.sql.units import Unit, orders

# Units that differ only in their labels share a query, as planning costs more than a small scan.
_BATCH = 16


@dataclass(frozen=True)
class Learner:
    options: Options
    source: Source
    survey: Survey
    by_fold: bool = False
    earlier: Learned | None = None  # a fit whose categories keep their positions

    def learn(self, units: Iterable[Unit]) -> Learned:
        units = list(units)
        learned = self.survey.learned
        modes = {u.name: self._modes(u) for u in units if u.feature.missing == "mode"}
        learned = replace(learned, modes=modes)
        reader = Reader(self.options, self.source.relation, learned)
        batches: dict[Hashable, list[Unit]] = {}
        for unit in units:
            types = tuple(label.type for label in reader.labels(unit)) if unit.width else ()
            if unit.has_mapping:
                batches.setdefault(self._likeness(unit, types), []).append(unit)
        mappings: dict[str, tables.Mapping] = {}
        for alike in batches.values():
            for start in range(0, len(alike), _BATCH):
                batch = alike[start : start + _BATCH]
                progress.report(f"Learning {batch[0].role}", self.source.engine.progress)
                mappings |= self._mappings(reader, batch)
        ordered = {unit.name: mappings[unit.name] for unit in units if unit.has_mapping}
        return replace(learned, mappings=ordered, folds=self.survey.folds if self.by_fold else ())

    @property
    def _small(self) -> bool:
        """Whether starting a scan costs more than running it."""
        return self.survey.learned.rows < 50_000

    def _likeness(self, unit: Unit, types: tuple[str, ...]) -> Hashable:
        feature = unit.feature
        pooling = (feature.top, feature.min_count, feature.min_share, feature.missing == "skip")
        values = tuple(unit.values(self.survey.shortcuts))
        return unit.name if self.earlier else (types, pooling, values, unit.split)

    def _modes(self, unit: Unit) -> Labels:
        modes = []
        for part in range(unit.width):
            training = Training.alone(
                Reader(self.options, self.source.relation, self.survey.learned)
            )
            found = self.source.engine.run(training.ctes.finish(training.mode_query(unit, part)))
            if not found.num_rows:
                raise SqlcatError(f"{unit.role} is NULL in every training row, so it has no mode.")
            mode = found.column(0)[0].as_py()
            modes.append(mode if isinstance(mode, str) else int(mode))
        return tuple(modes)

    def _mappings(self, reader: Reader, units: Sequence[Unit]) -> dict[str, tables.Mapping]:
        values = units[0].values(self.survey.shortcuts)
        held_out = self.by_fold and any(value.learns == "target" for value in values)
        stored = _stored_values(values, self.survey.folds if held_out else ())
        keys = _key_types(reader, units)
        query = self._query(reader, units, keys, [node for _, node in stored], held_out)
        types = keys | {value.name: ARROW_TYPES[value.type] for value, _ in stored}
        found = zip(types.items(), self.source.engine.run(query).columns, strict=True)
        rows = pa.table({name: _as(cells, arrow) for (name, arrow), cells in found})
        noisy = [value.name for value, _ in stored if units[0].width and self._noisy(value)]
        mappings = {}
        for index, unit in enumerate(units):
            own = rows
            if FEATURE in keys:
                own = rows.filter(pc.equal(rows[FEATURE], integer_scalar(index)))
                own = own.drop_columns(FEATURE)
            _check(unit, own)
            mappings[unit.name] = tables.Mapping(_steadied(own, noisy), unit.width)
        return mappings

    def _query(
        self,
        reader: Reader,
        units: Sequence[Unit],
        keys: Mapping[str, pa.DataType],
        stored: Sequence[Node],
        held_out: bool,
    ) -> Node:
        setting, training = self.survey.shortcuts, Training.alone(reader)
        if self.source.engine.in_process and (held_out or self._small):
            training.one_scan = "stacked" if self._small else "grouping sets"
        values = units[0].values(setting)
        scheme = Folds(setting, and_whole=True) if held_out else Whole()
        mapping = mapping_query(training, units, values, scheme, self._seed(units[0], values, keys))
        query = select(
            passed(keys) | {f"value_{index}": node for index, node in enumerate(stored)},
            training.ctes.add("mapping_rows", mapping),
            group=[column(key) for key in keys] if held_out else [],
            limit=(limits.MAPPING_LABELS + 1) * len(units),
        )
        return training.ctes.finish(query)

    def _noisy(self, value: Value) -> bool:
        """Whether the value rests on sums of fractions, whose last bits vary from run to run."""
        totals = [p for p in parts(value.formula) if isinstance(p, Term) and p.role == "total"]
        return value.type == "double" and (
            self.survey.shortcuts.weighted
            or any(not total.linear for total in totals)
            or (value.learns == "target" and not self.survey.whole_target)
        )

    def _seed(
        self, unit: Unit, values: list[Value], types: Mapping[str, pa.DataType]
    ) -> Node | None:
        if self.earlier is None or not unit.width:
            return None
        rows = self.earlier.mappings[unit.name].table
        rows = rows.filter(pc.not_equal(rows["kind"], text_scalar("unseen")))
        if any(rows[name].type != types[name] for name in unit.label_columns):
            raise SqlcatError(
                f"{unit.role} was text and is now integers, or the reverse. "
                "Cast it in `sql`, or fit anew."
            )
        if not rows.num_rows:
            return None
        columns = {name: rows[name] for name in ("kind", *unit.label_columns)}
        columns[KEPT_BEFORE] = pa.repeat(1, rows.num_rows)
        columns |= {previous(order): rows[f"position_{order}"] for order in orders(values)}
        seed = pa.table(columns)
        stored = self.source.engine.lookup_table(LookupTable("earlier", unit, (), rows=seed))
        return select([exp.Star()], stored) if stored else inline_rows(seed)


def _check(unit: Unit, rows: pa.Table) -> None:
    if rows.num_rows > limits.MAPPING_LABELS:
        raise SqlcatError(
            f"{unit.role} has more than {limits.MAPPING_LABELS:,} labels. Pool the rare ones with "
            "`top` or `min_count`, or use `hash`."
        )
    moments = rows.drop_columns("kind").to_pylist()[0] if unit.feature.numeric else {}
    if not all(math.isfinite(value or 0) for value in moments.values()):
        raise SqlcatError(f"{unit.role} has infinite values. Leave them out with `where`.")


def _key_types(reader: Reader, units: Sequence[Unit]) -> dict[str, pa.DataType]:
    """The columns that tell a batch's rows apart."""
    first = units[0]
    keys = {FEATURE: pa.int64()} if len(units) > 1 else {}
    keys["kind"] = pa.string()
    for name, label in zip(
        first.label_columns, reader.labels(first) if first.width else (), strict=True
    ):
        keys[name] = pa.int64() if label.type == "integer" and not first.split else pa.string()
    return keys


def _stored_values(values: Sequence[Value], folds: Sequence[Fold]) -> list[tuple[Value, Node]]:
    """The columns to keep: each value, and a held-out one again for each fold."""
    stored = []
    for value in values:
        x = column(value_column(value.name))
        stored.append((value, sql("MAX(CASE WHEN fold IS NULL THEN :x END)", x=x) if folds else x))
        for index, fold in enumerate(folds if value.learns == "target" else ()):
            held_out = sql("MAX(CASE WHEN fold = :fold THEN :x END)", fold=fold, x=x)
            stored.append((replace(value, name=in_fold(value.name, index)), held_out))
    return stored


def _as(values: pa.ChunkedArray, arrow: pa.DataType) -> pa.ChunkedArray:
    try:
        return values.cast(arrow)
    except pa.ArrowInvalid:
        raise SqlcatError("an integer label is beyond 64 bits. Cast it to text in `sql`.") from None


def _steadied(rows: pa.Table, names: Sequence[str]) -> pa.Table:
    """Round to 12 digits of each column's spread, so that a refit of the same data is no diff."""
    for name in names:
        # Through buffers, because Arrow's own conversions import pandas.
        array = pa.concat_arrays(rows[name].chunks)
        validity, data = array.buffers()
        values = np.frombuffer(data, np.float64, len(array))
        low, high = pc.min_max(array).as_py().values()
        if low is None:
            continue
        with np.errstate(all="ignore"):
            digits = 12 - np.floor(np.log10(np.minimum(np.abs(values), high - low or np.inf)))
            scale = 10.0**digits
            exact = (np.abs(digits) <= 22) & (np.abs(values) * scale < 2**53)
            rounded = np.where(exact, np.round(values * scale) / scale, values)
        array = pa.Array.from_buffers(array.type, len(array), [validity, pa.py_buffer(rounded)])
        rows = rows.set_column(rows.column_names.index(name), name, array)
    return rows
