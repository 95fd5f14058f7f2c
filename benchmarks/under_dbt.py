"""Generated models and the macro package, by dbt's own timing of each model."""

from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import sqlcat
from benchmarks import workload
from benchmarks.agreement import check_frames
from benchmarks.peers.with_sqlcat import spec_for
from benchmarks.peers.with_window_sql import COUNT
from benchmarks.report import Comparison
from benchmarks.shapes import scratch
from benchmarks.warehouses import LINEAR
from sqlcat.dbt import write_models
from tests.dbt.harness import DbtProject
from tests.servers import postgres

SPEC = sqlcat.Spec(keep=["id", "y"], features=dict.fromkeys(workload.FEATURES, "count"))
FOLD_ROWS, PAST_ROWS = 166_000, 5_000
BY_FOLD = spec_for("out-of-fold") | {"keep": ["id"]}
TIMES = {"a number": "t", "a timestamp with a gap": {"column": "at", "gap": "1 hour"}}


def compare(adapter, server, rows, repeats):
    with scratch() as folder:
        project = DbtProject(folder, adapter, server)
        project.load(materialized="table", events=pq.read_table(workload.table(rows)))
        project.dbt("run")
        if server:
            with server.connect() as connection:
                connection.execute("ANALYZE")
        columns = ", ".join(COUNT.format(name=name) for name in workload.FEATURES)
        table = "{{ config(materialized='table') }}"
        project.write(
            "models/windows.sql", f"{table} select id, y, {columns} from {{{{ ref('events') }}}}"
        )
        write_models(SPEC, folder, ref="events", name="counts")
        ours, checked, theirs = [], [], []
        for _ in range(repeats):
            built = project.dbt("run", "--exclude", "events")
            seconds = {name: result.execution_time for name, result in built.items()}
            theirs.append(seconds.pop("windows"))
            checked.append(sum(seconds.values()))
            ours.append(checked[-1] - seconds["counts__monitor"])
        sums = ", ".join(f"sum({name}_count * (id % 7))" for name in workload.FEATURES)
        totals = [
            project.query(f"select {sums} from {project.schema}.{m}") for m in ("counts", "windows")
        ]
        if totals[0].values.tolist() != totals[1].values.tolist():
            raise SystemExit(f"the models differ on {adapter}")
    cases = {"the model and its mappings": (ours, 3), "with its tests' models": (checked, None)}
    for case, (times, goal) in cases.items():
        yield Comparison(f"{adapter}, {case}", "window-sql", median(times), median(theirs), goal)


def dbt(options):
    yield from compare("duckdb", None, options.rows, options.repeats)
    if reason := postgres.available():
        print(f"PostgreSQL is left out: {reason}")
        return
    with postgres.start() as server:
        yield from compare("postgres", server, options.rows, 1)


def with_macros(folder, server, **tables):
    project = DbtProject(folder, "postgres", server, models={"+materialized": "table"})
    project.load(materialized="table", **tables)
    project.install_macros()
    project.dbt("run")
    with server.connect() as connection:
        connection.execute("ANALYZE")
    return project


def write_macro(project, name, ref, spec):
    arguments = ", ".join(f"{option}={value!r}" for option, value in spec.items())
    project.write(f"models/{name}.sql", f"{{{{ sqlcat.encode(ref('{ref}'), {arguments}) }}}}")


def build(project, model, spec, rows):
    """The seconds that a model takes, whose values must be those of the Python package."""
    seconds = project.dbt("run", "--select", model)[model].execution_time
    expected = sqlcat.Spec.from_dict(spec).fit_transform(rows)
    check_frames(model, expected, project.table(model, "id")[expected.columns].astype(float))
    return seconds


def macro_by_fold(server, repeats):
    rows = pq.read_table(workload.table(FOLD_ROWS))
    with scratch() as folder:
        project = with_macros(folder, server, events=rows)
        fit = sqlcat.Spec.from_dict(BY_FOLD).fit(rows)
        write_models(fit, folder, ref="events", name="frozen", materialized="table")
        project.dbt("run", "--select", "+frozen__train", "--exclude", "events frozen__train")
        write_macro(project, "by_fold", "events", BY_FOLD)
        ours, frozen = [], []
        for _ in range(repeats):
            ours.append(build(project, "by_fold", BY_FOLD, rows))
            frozen.append(build(project, "frozen__train", BY_FOLD, rows))
    seconds = median(ours), median(frozen)
    yield Comparison(f"folds, {FOLD_ROWS:,} rows", "the frozen model", *seconds, 4 / 15)


def macro_by_time(server):
    """Each row has a time of its own, in no order."""
    rows, tables = pq.read_table(workload.table(FOLD_ROWS)), {}
    for size in (10 * PAST_ROWS, PAST_ROWS):
        minutes = np.random.default_rng(3).permutation(size)
        at = pa.array(minutes * 60_000_000, pa.timestamp("us"))
        tables[f"events_{size}"] = rows[:size].append_column("t", [minutes]).append_column("at", at)
    with scratch() as folder:
        project = with_macros(folder, server, **tables)
        for case, time in TIMES.items():
            spec = {"target": "y", "time": time, "keep": ["id"], "features": BY_FOLD["features"]}
            seconds = []
            for name, events in tables.items():
                write_macro(project, "by_time", name, spec)
                seconds.append(build(project, "by_time", spec, events))
            ours, tenth = seconds
            case = f"time as {case}, {10 * PAST_ROWS:,} rows"
            yield Comparison(case, "10 x a tenth of them", ours, 10 * tenth, LINEAR)


def macros(options):
    """`sqlcat.encode` on PostgreSQL, with `target` for the workload's seven columns."""
    if reason := postgres.available():
        print(f"PostgreSQL is left out: {reason}")
        return
    with postgres.start() as server:
        yield from macro_by_fold(server, options.repeats)
        yield from macro_by_time(server)
