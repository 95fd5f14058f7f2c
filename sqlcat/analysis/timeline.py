"""A source's time: where it starts and ends, and which columns only mark a period of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlcat.analysis import queries, samples
from sqlcat.analysis.learning import RowOptions
from sqlcat.analysis.summary import ColumnProfile
from sqlcat.encoders.spans import in_units
from sqlcat.fit.training_data import check_training_data
from sqlcat.io.sources import Source
from sqlcat.plan import make_plan
from sqlcat.spec.options import TargetColumn, TimeColumn
from sqlcat.sql import (
    Ctes,
    Node,
    Reader,
    descending,
    limited,
    literal,
    select,
    sql,
    subquery,
    union_all,
)

_BATCH = 20
_LONGEST_PERIOD = 0.95  # of the whole time


@dataclass(frozen=True)
class Timeline:
    """Times as numbers, which for dates are microseconds."""

    option: TimeColumn
    dated: bool
    time: Node
    known: Node | None  # when the target was known, if that is not the row's time
    span: float

    @classmethod
    def of(
        cls, source: Source, time: str | Mapping[str, Any] | TimeColumn, target: TargetColumn | None
    ) -> "Timeline":
        """Read and check a `time` that is written as in a spec."""
        written: Any = dict(time) if isinstance(time, Mapping) else time
        given = RowOptions(time=written).time
        assert given is not None
        names = {"column": source.relation.resolve(given.column, "`time`")}
        if given.known_at:
            names["known_at"] = source.relation.resolve(given.known_at, "`known_at`")
        option = given.model_copy(update=names)
        plan = make_plan(RowOptions(time=option, target=target))
        data = check_training_data(plan, source, summed=False)
        reader, ends = Reader(data.learned, source.relation), data.measured.found["time"]
        known = reader.time(plan.known_at) if plan.known_at else None
        span = float(ends["high"]) - float(ends["low"])
        return cls(option, reader.time_kind() == "date", reader.time(), known, span)

    @property
    def gap(self) -> float:
        return in_units(self.option.gap)

    def latest(self, source: Source, rows: int, where: Node | None = None) -> Source:
        """The last so many rows that meet a condition, and any that tie with the earliest."""
        order = [descending(sql("moment"))]
        last = limited(
            samples.over_rows(source.relation, {"moment": self.time}, where, order), rows
        )
        start = select({"start_at": sql("MIN(moment)")}, subquery(last, "last_rows"))
        (found,) = queries.fetch(source, Ctes(source.relation.mentions), start)
        return samples.only(source, sql(":t >= :start", t=self.time, start=found["start_at"]))

    def periods(self, source: Source, columns: Sequence[ColumnProfile]) -> list[str]:
        """The columns whose labels will not recur, as each has a stretch of time to itself.

        Such stretches add up to less than the whole time, which those of recurring labels exceed.
        """
        found = []
        for batch in queries.batches(columns, _BATCH):
            ctes, totals = Ctes(source.relation.mentions), []
            cells = {
                f"x{i}": queries.label_of(source.relation, column.name, column.type).node
                for i, column in enumerate(batch)
            }
            rows = queries.reading(ctes, source.relation, cells | {"moment": self.time})
            for i, name in enumerate(cells):
                stretch = {"stretch": sql("_double(MAX(moment) - MIN(moment))")}
                labels = ctes.add("stretches", queries.sums_by_category(rows, [name], stretch))
                sums = {"total": sql("SUM(stretch)"), "longest": sql("MAX(stretch)")}
                totals.append(select({"item": literal(i)} | sums, labels))
            every = ctes.add("totals", union_all(totals))
            names = {name: sql(name) for name in ("item", "total", "longest")}
            for row in queries.fetch(source, ctes, select(names, every)):
                if row["total"] < self.span and row["longest"] < _LONGEST_PERIOD * self.span:
                    found.append(batch[int(row["item"])].name)
        return found
