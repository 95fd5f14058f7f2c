"""The speed goals for files, frames, the past and single rows, each beside its best peer."""

from argparse import Namespace
from functools import partial
from itertools import cycle
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow.parquet as pq

import sqlcat
from benchmarks import workload
from benchmarks.agreement import check_frames, difference
from benchmarks.jobs import run_job
from benchmarks.peers import with_polars, with_sqlcat
from benchmarks.report import Comparison, medians
from benchmarks.shapes import scratch
from benchmarks.warehouses import tenfold_past
from benchmarks.workload import FEATURES, SMOOTH

FILE_GOALS = {"count": {"polars": 0.8}, "out-of-fold": {"polars": 1.2, "scikit-learn": 10}}
WINDOW = 100_000
CALLS = 200  # of `transform_one` in one timing


def files(options):
    """Parquet to Parquet, each tool in a process of its own. Then with small row groups."""
    for job, goals in FILE_GOALS.items():
        chosen = Namespace(**{**vars(options), "peers": ["sqlcat", *goals]})
        ours, *others = run_job(options.rows, job, chosen)
        if broken := [
            f"{r.peer} {r.status} {r.note}" for r in (ours, *others) if r.status != "done"
        ]:
            raise SystemExit(f"{job}: {broken[0]}")
        for other in others:
            seconds = ours.median("seconds"), other.median("seconds")
            yield Comparison(f"Parquet, {job}", other.peer, *seconds, goals[other.peer])
        peaks = ours.median("peak_gb"), others[0].median("peak_gb")
        yield Comparison(f"Parquet, {job}, peak memory", "polars", *peaks, None, unit="GB")
    with scratch() as folder:
        source, *outputs = (Path(folder, f"{name}.parquet") for name in ("rows", "ours", "theirs"))
        pq.write_table(pq.read_table(workload.table(options.rows)), source, row_group_size=100_000)
        for job, goals in FILE_GOALS.items():
            tools = zip((with_sqlcat, with_polars), outputs, strict=True)
            seconds = medians(1, *(partial(tool.JOBS[job], source, out) for tool, out in tools))
            if found := difference(*outputs):
                raise SystemExit(f"{job}: {found}")
            yield Comparison(
                f"Parquet, {job}, small row groups", "polars", *seconds, goals["polars"]
            )


def beside_polars(case, spec, frame, query, goal, repeats):
    results = {}

    def ours():
        results["ours"] = spec.fit_transform(frame, output="polars")

    def theirs():
        results["theirs"] = query(frame.lazy()).collect()

    seconds = medians(repeats, ours, theirs)
    check_frames(case, results["theirs"], results["ours"])
    return Comparison(case, "polars", *seconds, goal)


def frames(options):
    frame = pl.read_parquet(workload.table(options.rows))
    counts, folds = (sqlcat.Spec.from_dict(with_sqlcat.spec_for(job)) for job in FILE_GOALS)
    by_id = partial(with_polars.out_of_fold_values, key=pl.col("id"))
    yield beside_polars("Frame, count", counts, frame, with_polars.counts, 0.9, options.repeats)
    yield beside_polars("Frame, out-of-fold", folds, frame, by_id, 2, options.repeats)
    fractions = frame.with_columns(y=pl.col("y") + pl.col("id") % 977 / 7)
    yield beside_polars("Frame, out-of-fold, fractional target", folds, fractions, by_id, 2, 1)
    integers = frame.with_columns(pl.col(FEATURES).str.slice(4).cast(pl.Int64))
    yield beside_polars(
        "Frame, count, integer labels", counts, integers, with_polars.counts, 0.9, 1
    )
    yield beside_polars("Frame, out-of-fold, integer labels", folds, integers, by_id, 2, 1)
    # Text that spells an integer has its fold, which Polars can work out. It has no MD5.
    by_text = partial(with_polars.out_of_fold_values, key=pl.col("key").cast(pl.Int64))
    keyed = sqlcat.Spec.from_dict(folds.to_dict() | {"key": "key", "keep": ["id", "y"]})
    texts = frame.with_columns(key=pl.col("id").cast(pl.String))
    yield beside_polars("Frame, out-of-fold, text key", keyed, texts, by_text, 2, 1)


def past(options):
    """Two fifths of the rows, in no order of time, and each with a time of its own."""
    frame = pl.read_parquet(workload.table(options.rows), n_rows=options.rows * 2 // 5)
    frame = frame.with_columns(t=np.random.default_rng(3).permutation(len(frame)))

    def spec(encoder):
        features = dict.fromkeys(FEATURES, encoder)
        return sqlcat.Spec(target="y", time="t", keep=["id", "y"], features=features)

    targets, query = spec({"target": {"smooth": SMOOTH}}), with_polars.past_targets
    yield beside_polars("Past-only target", targets, frame, query, 3, options.repeats)
    counts, query = spec({"count": {"window": WINDOW}}), with_polars.window_counts
    yield beside_polars("Count in a window", counts, frame, partial(query, window=WINDOW), None, 1)
    with duckdb.connect() as db:
        yield from tenfold_past("DuckDB", db, lambda n, x: db.from_arrow(x).create(n), 100_000)


def one_row(options):
    """Rows of the workload, one at a time. The first row of each shape is not timed."""
    import category_encoders

    frame = pq.read_table(workload.table(options.rows))[:1_000_000].to_pandas()
    few = frame.assign(**{name: frame[name].str[:6] for name in FEATURES})[:100_000]
    target = {"encode": {"target": {"smooth": SMOOTH}}}
    features = {
        "": dict.fromkeys(FEATURES, target),
        ", cleaned": dict.fromkeys(FEATURES, target | {"trim": True, "lower": True}),
        ", `sql` features": {f"{x}_sql": target | {"sql": f"LOWER({x})"} for x in FEATURES},
    }
    for labels, train in (("200,000 labels", frame), ("100 labels", few)):
        peer = category_encoders.MEstimateEncoder(cols=FEATURES, m=SMOOTH)
        peer.fit(train[FEATURES], train["y"])
        some = train[FEATURES][:CALLS]
        (theirs,) = medians(9, partial(peer.transform, some[:1]))
        for case, written in features.items():
            fit = sqlcat.Spec(target="y", features=written).fit(train)
            rows = some.to_dict("records")
            encoded = pl.DataFrame(list(map(fit.transform_one, rows)))[fit.columns]
            check_frames(case, peer.transform(some).set_axis(fit.columns, axis=1), encoded)
            (ours,) = medians(CALLS * 5, lambda x=cycle(rows), f=fit: f.transform_one(next(x)))  # noqa: B008
            times, goal = (1000 * ours, 1000 * theirs), 10 if case else 100
            yield Comparison(f"{labels}{case}", "category_encoders", *times, goal, unit="ms")
