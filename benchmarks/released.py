"""The goals that are set against the first release, which is taken from git and run beside us."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import workload
from benchmarks.agreement import difference
from benchmarks.report import Comparison
from benchmarks.shapes import scratch, uniform

FIRST_RELEASE = "47ed581"
CHECKOUT = Path(__file__).resolve().parent.parent

# What both versions can run. It is given a source and an output, and its imports are not timed.
SCRIPT = """
import sys, time, duckdb, pandas, pyarrow.parquet, sqlcat
from sqlcat import Spec, suggest
source, output = sys.argv[1:]
started = time.perf_counter()
{job}
print(time.perf_counter() - started)
"""
PAST_FEATURES = {name: {"target": {"smooth": workload.SMOOTH}} for name in workload.FEATURES}
PAST = f"""
spec = Spec(target="y", time="t", keep=["id", "y"], features={PAST_FEATURES})
spec.fit_write(source, output, style="join")
"""


def seconds(tree, job, source, output):
    words = [sys.executable, "-c", SCRIPT.format(job=job), source, output]
    environment = os.environ | {"PYTHONPATH": str(tree)}
    return float(subprocess.check_output(words, cwd=tree, env=environment))


def released(options):
    with scratch() as folder:
        archive = subprocess.check_output(["git", "archive", FIRST_RELEASE, "sqlcat"], cwd=CHECKOUT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        source, *outputs = (Path(folder, f"{name}.parquet") for name in ("rows", "ours", "theirs"))

        def both(case, job, goal):
            runs = zip((CHECKOUT, folder), outputs, strict=True)
            times = [seconds(tree, job, source, output) for tree, output in runs]
            return Comparison(case, "the first release", *times, goal)

        rows = uniform(20_000, (2, 3, 5, 8, 12, 20, 50, 200, 1_000, 5_000))
        rows.assign(y=rows.y | (rows.f3 + rows.f4 < "v2")).to_parquet(source)
        yield both("suggest, 20,000 x 10", "suggest(source, 'y')", 3)
        rows = pl.read_parquet(workload.table(options.rows), n_rows=options.rows * 2 // 5)
        rows.with_columns(t=np.random.default_rng(3).permutation(len(rows))).write_parquet(source)
        yield both("Past-only target, in SQL", PAST, 2.5)
        if found := difference(*outputs):
            raise SystemExit(f"past-only: {found}")
