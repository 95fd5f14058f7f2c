"""Inputs of other shapes: small, long and wide."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import sqlcat
from benchmarks import workload
from benchmarks.jobs import Result, run_once
from benchmarks.report import Comparison, medians

COUNTS = sqlcat.Spec(features=dict.fromkeys(workload.FEATURES, "count"))


def scratch():
    workload.CACHE.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(dir=workload.CACHE)


def uniform(rows, cardinalities):
    random = np.random.default_rng(11)
    columns = {
        f"f{index}": pd.Series(random.integers(0, labels, rows)).astype(str).radd("v")
        for index, labels in enumerate(cardinalities)
    }
    return pd.DataFrame(columns | {"id": range(rows), "y": random.integers(0, 2, rows)})


def command(*words):
    return partial(subprocess.run, list(map(str, words)), check=True, capture_output=True)


def small(options):
    import category_encoders as ce

    frame = uniform(1_000, (2, 3, 5, 8, 12, 20, 30, 50, 100, 200))
    labels = frame.drop(columns=["id", "y"])
    peers = {"target": ce.TargetEncoder, "count": ce.CountEncoder}
    peers |= {"ordinal": ce.OrdinalEncoder, "one_hot": ce.OneHotEncoder}
    for kind, peer in peers.items():
        spec = sqlcat.Spec(target="y", features=dict.fromkeys(labels, kind))
        whole = medians(
            21, partial(spec.fit_transform, frame), partial(peer().fit_transform, labels, frame.y)
        )
        yield Comparison(f"1,000 x 10, {kind}", "category_encoders", *whole, 1)
        fitted = spec.fit(frame), peer().fit(labels, frame.y)
        one_row = medians(21, *(partial(fit.transform, labels[:1]) for fit in fitted))
        yield Comparison(f"one row, {kind}", "category_encoders", *one_row, 1)
    script = Path(sys.executable).with_name("sqlcat")
    start = medians(9, command(script, "--help"), command(sys.executable, "-c", "import duckdb"))
    yield Comparison("sqlcat --help", "import duckdb", *start, 1 / 1.5)


def long(options):
    """Ten times the rows, with DuckDB held to 700 MB so that the process stays under 1 GB."""
    with scratch() as folder, patch.dict(os.environ, SQLCAT_MEMORY_LIMIT="700MB"):
        for job in options.jobs:
            short, long = (Result(options.rows * times, job, "sqlcat") for times in (1, 10))
            for result in [short] * options.repeats + [long]:
                run_once(result, workload.table(result.rows), Path(folder, "out.parquet"), 600)
            case = f"{long.rows:,} rows, {job}"
            tenfold = 10 * short.median("seconds")
            yield Comparison(
                case, "10 x a tenth of the rows", long.median("seconds"), tenfold, 10 / 12
            )
            yield Comparison(case, "the memory limit", long.median("peak_gb"), 1, 1, unit="GB")


def wide(options):
    def whole_job(folder, name, frame):
        path, fit = Path(folder, f"{name}.parquet"), Path(folder, "fit.json")
        frame.to_parquet(path)
        features = dict.fromkeys(frame.columns[:-2], ("count", "target"))
        spec = sqlcat.Spec(target="y", key="id", features=features)

        def run():
            spec.fit(path).save(fit)
            loaded = sqlcat.Fit.load(fit)
            loaded.write(path, Path(folder, "out.parquet"))
            loaded.sql("t", dialect="postgres")

        return run

    def distinct(labels):
        return uniform(2 * labels, [2]).assign(f0=lambda f: (f.id // 2).astype(str).radd("v"))

    cases = {
        "500 features": (uniform(10_000, [50] * 500), uniform(10_000, [50] * 50)),
        "1,000,000 labels": (distinct(1_000_000), distinct(100_000)),
    }
    with scratch() as folder:
        for case, (large, tenth) in cases.items():
            ours, theirs = medians(
                1, whole_job(folder, "large", large), whole_job(folder, "tenth", tenth)
            )
            yield Comparison(case, "10 x a tenth of them", ours, 10 * theirs, 10 / 12)


def analysis(options):
    source = workload.table(options.rows)
    with scratch() as folder:
        count, profile, with_target, suggest = medians(
            options.repeats,
            partial(COUNTS.fit_write, source, Path(folder, "out.parquet")),
            partial(sqlcat.profile, source),
            partial(sqlcat.profile, source, target="y"),
            partial(sqlcat.suggest, source, target="y"),
        )
    yield Comparison("profile", "the count job", profile, count, 1 / 2)
    yield Comparison("profile with a target", "the count job", with_target, count, 1 / 2)
    yield Comparison("suggest", "the count job", suggest, count, 1 / 10)
