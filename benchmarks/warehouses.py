"""What sqlcat costs a warehouse: scans, and growth with rows, features and listed labels."""

import itertools
from functools import partial
from pathlib import Path
from unittest.mock import patch

import duckdb
import numpy as np
import pyarrow as pa

import sqlcat
from benchmarks.report import Comparison, medians
from benchmarks.shapes import scratch, uniform
from sqlcat.dbt import write_models
from sqlcat.engines.spark import Spark
from tests.dbt.harness import DbtProject
from tests.servers import postgres as postgres_server
from tests.servers import spark as spark_server

LINEAR = 10 / 12  # ten times the input may take twelve times as long
SCANNED_ROWS = 60_000  # enough for the plans of large tables
LISTED = 5_000


def table(rows, cardinalities):
    return pa.Table.from_pandas(uniform(rows, cardinalities), preserve_index=False)


def targets(features):
    written = {f"f{index}": "target" for index in range(features)}
    return sqlcat.Spec(target="y", key="id", keep=["id"], features=written)


def tenfold(case, run, small, large):
    """Compare the time for the `large` input with ten times that for the `small`."""
    run(small)  # to warm the engine up
    ours, tenth = medians(1, partial(run, large), partial(run, small))
    return Comparison(case, "10 x a tenth of them", ours, 10 * tenth, LINEAR)


def tenfold_past(engine, db, load, rows):
    """Past-only values and a window, with one label that holds half the rows."""
    random, serial = np.random.default_rng(5), itertools.count()
    for size in (rows, 10 * rows):
        labels = random.integers(1, size // 100, size) * random.integers(0, 2, size)
        columns = {"t": random.permutation(size), "c": labels, "y": random.integers(0, 2, size)}
        load(f"events_{size}", pa.table(columns))

    def run(encoder, size):
        spec = sqlcat.Spec(target="y", time="t", features={"c": encoder})
        spec.fit_write(f"events_{size}", into=f"encoded_{next(serial)}", db=db)

    for case, encoder in {"past-only": "target", "a window": {"count": {"window": 1000}}}.items():
        case = f"{engine}, {case}, {10 * rows:,} rows"
        yield tenfold(case, partial(run, encoder), rows, 10 * rows)


def scans(engine, count):
    """`count` gives the number of scans that a fit takes."""
    for case, spec in {"count": counts(7), "target with a key": targets(7)}.items():
        yield Comparison(
            f"{engine}, fit of 7 x {case}", "the goal", count(spec), 2, 1, unit="scans"
        )


def counts(features):
    return sqlcat.Spec(features={f"f{index}": "count" for index in range(features)})


def postgres(options):
    if reason := postgres_server.available():
        print(f"PostgreSQL is left out: {reason}")
        return
    with postgres_server.start() as server, server.connect() as db:
        load = partial(postgres_server.load, server)
        load("long", table(SCANNED_ROWS, [50] * 7))
        load("wide", table(2_000, [50] * 50))

        def scanned():
            query = "SELECT seq_scan FROM pg_stat_xact_user_tables WHERE relname = 'long'"
            return db.execute(query).fetchone()[0]

        def count(spec):
            with db.transaction():
                db.execute("SET LOCAL max_parallel_workers_per_gather = 0")  # each would count
                before = scanned()
                spec.fit("long", db)
                return scanned() - before

        yield from scans("PostgreSQL", count)
        live = {n: targets(n).sql("wide", db=db) for n in (5, 50)}
        frozen = {n: targets(n).fit("wide", db).sql("wide", db=db, training=True) for n in (5, 50)}
        for form, queries in (("live", live), ("frozen", frozen)):
            case = f"PostgreSQL, {form} SQL, 50 features"
            yield tenfold(case, lambda query: db.execute(query).fetchall(), *queries.values())
        yield from tenfold_past("PostgreSQL", server.url, load, 10_000)


def spark(options):
    if reason := spark_server.available():
        print(f"Spark is left out: {reason}")
        return
    with spark_server.start({"spark.sql.shuffle.partitions": "2"}) as session:
        load = partial(spark_server.load, session)
        load("long", table(SCANNED_ROWS, [50] * 7))

        def count(spec):
            with patch.object(Spark, "fetch", autospec=True, side_effect=Spark.fetch) as fetch:
                spec.fit("long", session)
            queries = [call.args[1] for call in fetch.call_args_list]
            plans = [session.sql(f"EXPLAIN {query}").first()[0] for query in queries]
            return sum(plan.count("FileScan") for plan in plans)

        yield from scans("Spark", count)
        yield from tenfold_past("Spark", session, load, 20_000)


def listed(options):
    """Thousands of labels listed in a spec, beside the same feature without the list."""
    rows, labels = table(options.rows // 5, [LISTED]), [f"v{index}" for index in range(LISTED)]
    features = {
        "`map`": {"map": {label: f"g{i}" for i, label in enumerate(labels)}, "encode": "ordinal"},
        "a listed `order`": {"ordinal": {"order": labels}},
    }
    with duckdb.connect() as db:
        db.from_arrow(rows).create("t")
        for place, source in {"a frame": (rows,), "a DuckDB table": ("t", db)}.items():

            def run(feature, source=source):
                return partial(sqlcat.Spec(features={"f0": feature}).fit_transform, *source)

            (without,) = medians(3, run("ordinal"))
            for case, feature in features.items():
                (ours,) = medians(3, run(feature))
                yield Comparison(f"{case}, {place}", "no list", ours, without, 1 / 2)


def models(options):
    """Writing live dbt models, and how often they name their source."""

    def write(features):
        with scratch() as folder:
            DbtProject(folder)
            write_models(targets(features), folder, ref="events", name="encoded", connect=False)
            written = Path(folder, "models").rglob("*.sql")
            return sum(path.read_text().count("ref('events')") for path in written)

    yield Comparison("live models, 11 features", "the goal", write(11), 4, 1, unit="references")
    yield tenfold("writing models, 200 features", write, 20, 200)
