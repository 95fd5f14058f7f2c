"""The rows that `evaluate` models, and their splits into train and test."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn import model_selection

from sqlcat.analysis import queries, samples
from sqlcat.analysis.evaluate.evaluation import Task
from sqlcat.analysis.learning import RowOptions
from sqlcat.analysis.target import target_kind
from sqlcat.analysis.timeline import Timeline
from sqlcat.errors import SqlcatError, quoted
from sqlcat.fit.training_data import check_training_data
from sqlcat.io.sources import Source
from sqlcat.plan import Input, make_plan
from sqlcat.spec.options import FoldColumn, Options
from sqlcat.sql import Reader, all_of, case, literal, sql

Array: TypeAlias = NDArray[Any]
Split: TypeAlias = tuple[Array, Array]


@dataclass(frozen=True)
class Rows:
    table: pa.Table  # the source's columns
    available: int  # before sampling
    task: Task
    y: Array  # a class's index, for a multiclass target
    weight: Array | None
    time: Array | None
    known: Array | None  # the moment from which a row's target counts
    held_out: Array | None


def read_rows(
    source: Source, spec: Options, timeline: Timeline | None, held_out: str | None, most: int
) -> Rows:
    """Fetch about `most` of the spec's training rows that have a target: the latest, by a time."""
    shared = {name: getattr(spec, name) for name in ("target", "where", "weight", "dialect")}
    plan = make_plan(RowOptions(**shared, time=timeline.option if timeline else None))
    data = check_training_data(plan, source)
    reader, kind = Reader(data.learned, source.relation), target_kind(data)
    targets = [reader.target(wanted) for wanted in reader.plan.targets.values()]
    task: Task = "regression" if kind == "numeric" else kind
    extras = {"y": targets[0]}
    if task == "multiclass":
        indexes = [(sql(":y = 1", y=y), literal(i)) for i, y in enumerate(targets)]
        extras["y"] = case(indexes, sql("CASE WHEN :y = 0 THEN -1 END", y=targets[0]))
    if plan.weight:
        extras["weight"] = reader.number(plan.weight)
    if timeline:
        extras["moment"] = timeline.time
        extras["known"] = sql(":t + :gap", t=timeline.known or timeline.time, gap=timeline.gap)
    if held_out is not None:
        condition = reader.cell(Input(sql=held_out, role="`holdout`")).node
        extras["held_out"] = sql("_flag_if(:x)", x=condition)
    usable = all_of([sql("NOT :y IS NULL", y=extras["y"]), *filter(None, [reader.condition()])])
    available = data.measured.with_target
    if timeline and available > most:
        source = timeline.latest(source, most, usable)
    relation = samples.sampled(source, (), 1 if timeline else most / available).relation
    names, order = list(queries.types_of(source)), [*filter(None, [relation.row_position()])]
    columns = {f"c{i}": relation.read(name).node for i, name in enumerate(names)} | extras
    fetched = source.engine.run(samples.over_rows(relation, columns, usable, order))
    arrays = dict(zip(extras, (c.to_numpy() for c in fetched.columns[len(names) :]), strict=True))
    y = arrays["y"].astype(float if task == "regression" else int)
    return Rows(
        pa.table(fetched.columns[: len(names)], names=names),
        available,
        task,
        y,
        arrays.get("weight"),
        arrays.get("moment"),
        arrays.get("known"),
        arrays["held_out"] == 1 if held_out is not None else None,
    )


def _groups(rows: Rows, specs: list[Options]) -> tuple[Array, str] | None:
    """Each row's group, if a spec says that rows belong together, and the columns that say so."""
    for spec in specs:
        names = [spec.folds.column] if isinstance(spec.folds, FoldColumn) else spec.key
        wanted = {name.casefold() for name in names}
        if columns := [name for name in rows.table.column_names if name.casefold() in wanted]:
            keys = rows.table.select(columns).to_pandas()
            groups = keys.groupby(columns, dropna=False, sort=False).ngroup().to_numpy()
            if groups.max() + 1 < len(groups):
                return groups, ", ".join(map(quoted, columns))
    return None


def _forward(time: Array, known: Array, starts: list[float]) -> list[Split]:
    """Test on each period, which starts at a share of the rows, and train on what was known."""
    moments = [np.sort(time)[int(start * len(time))] for start in starts]
    splits = []
    for start, end in zip(moments, [*moments[1:], None], strict=True):
        test = time >= start if end is None else (time >= start) & (time < end)
        if test.any():
            splits.append((np.flatnonzero(known < start), np.flatnonzero(test)))
    return splits


def _planned(
    rows: Rows, specs: list[Options], folds: int, holdout: float | str | None, seed: int
) -> tuple[list[Split], str]:
    if isinstance(holdout, str):
        assert rows.held_out is not None
        split = np.flatnonzero(~rows.held_out), np.flatnonzero(rows.held_out)
        return [split], f"holdout of {quoted(holdout)}"
    size = f"{folds}-fold cross-validation" if holdout is None else f"{holdout * 100:g}% holdout"
    if rows.time is not None and rows.known is not None:
        starts = [1 - holdout] if holdout else [(i + 1) / (folds + 1) for i in range(folds)]
        return _forward(rows.time, rows.known, starts), f"{size}, forward in time"
    seeded: dict[str, Any] = {"random_state": seed}
    seeded |= (
        {"n_splits": 1, "test_size": holdout} if holdout else {"n_splits": folds, "shuffle": True}
    )
    groups, stratified = None, rows.task != "regression"
    if grouping := _groups(rows, specs):
        groups, size = grouping[0], f"{size}, grouped by {grouping[1]}"
        splitter = model_selection.GroupShuffleSplit if holdout else model_selection.GroupKFold
    elif stratified:
        size = f"stratified {size}"
        splitter = (
            model_selection.StratifiedShuffleSplit if holdout else model_selection.StratifiedKFold
        )
    else:
        splitter = model_selection.ShuffleSplit if holdout else model_selection.KFold
    try:
        return list(splitter(**seeded).split(rows.y, rows.y, groups)), size
    except ValueError as error:
        raise SqlcatError(f"{len(rows.y):,} rows cannot give a {size}: {error}") from None


def split_rows(
    rows: Rows, specs: list[Options], folds: int, holdout: float | str | None, seed: int
) -> tuple[list[Split], str]:
    """The splits, and a description of them."""
    splits, description = _planned(rows, specs, folds, holdout, seed)
    for split in splits:
        for side, indexes in zip(("train", "test"), split, strict=True):
            if len(np.unique(rows.y[indexes])) < 2:
                problem = "only one value of the target" if len(indexes) else "no rows"
                raise SqlcatError(
                    f"the {description} leaves {problem} to {side} on. "
                    "Use fewer folds, another holdout or more rows."
                )
    return splits, description
