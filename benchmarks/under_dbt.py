"""The generated count model beside the window-function form, by dbt's own timing of each model."""

from statistics import median

import pyarrow.parquet as pq

import sqlcat
from benchmarks import workload
from benchmarks.peers.with_window_sql import COUNT
from benchmarks.report import Comparison
from benchmarks.shapes import scratch
from sqlcat.dbt import write_models
from tests.dbt.harness import DbtProject
from tests.servers import postgres

SPEC = sqlcat.Spec(keep=["id", "y"], features=dict.fromkeys(workload.FEATURES, "count"))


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
