"""Months in the life of a project: increments, a broken day, a refit, and two versions."""

import random
import re
import shlex
from datetime import date, timedelta

import pyarrow as pa
import pytest
from click.testing import CliRunner

import sqlcat
from sqlcat.cli import main
from sqlcat.dbt import write_models
from tests import reference
from tests.dbt.harness import ADAPTERS, project_on
from tests.fit.test_time import HISTORY, SPECS, TRAIN, of
from tests.reference.past import as_of

CITIES = [f"city {number}" for number in range(12)]
SPEC = {
    "target": "y",
    "key": "id",
    "keep": ["id", "Day"],
    "features": {"city": "target", "plan": "ordinal"},
}
FEATURES_LATER = {"city": "target", "tier": {"from": "plan", "encode": "count"}, "plan": "ordinal"}
GROWING = {"fails": "fail", "keeps": "keep", "rebuilds": "rebuild"}
SCORING = ["--select", "tag:sqlcat__scoring"]


def days(first, last, plans="bc"):
    rng, rows = random.Random(first), []
    for day in range(first, last):
        for number in range(30):
            cells = {"city": rng.choice(CITIES), "plan": rng.choice(plans), "y": rng.randint(0, 1)}
            rows.append(
                {"id": day * 100 + number, "Day": date(2025, 1, 1) + timedelta(day)} | cells
            )
    return rows


def encodings():
    common = {"ref": "fed", "learn_from": "train", "spec": "spec.yml", "fit": "fits/new.fit.json"}
    common |= {"materialized": "incremental", "lookback": "1 day", "lookback_column": "Day"}
    common |= {"period": "Day", "training": False, "max_psi": 1}
    entries = {name: common | {"on_refit": choice} for name, choice in GROWING.items()}
    entries["keeps"] |= {"training": True, "on_drift": "error", "config": {"tags": ["ml"]}}
    entries["v1"] = {"ref": "fed", "learn_from": "train", "spec": "v1.yml", "fit": "v1.fit.json"}
    entries["v1"] |= {"training": False, "period": "Day", "every": "month"}
    for name in ("keeps", "v1"):  # a table, in which their monitors can look for the target
        entries[name] |= {"ref": None, "source": "raw.orders"}
    return {"encodings": entries}


@pytest.mark.parametrize("adapter", ADAPTERS[:2])
def test_three_months(adapter, tmp_path, request):
    project = project_on(adapter, tmp_path, request)

    def sync(*options):
        return CliRunner().invoke(main, ["sync", "--project-dir", str(tmp_path), *options])

    def arrive(rows):
        project.load("ephemeral", orders=pa.Table.from_pylist(rows))

    def assert_holds(model, rows, spec, train, where=lambda built: built):
        wanted = reference.encode(spec, *map(pa.Table.from_pylist, (train, rows)), "train" in model)
        built = where(project.table(model, "id"))
        assert built["id"].tolist() == [row["id"] for row in rows]
        reference.assert_equal(built[list(wanted)], wanted)

    # January: the first build. `upstream` gains a row whenever it is run.
    january = days(0, 31)
    project.load("ephemeral", train=pa.Table.from_pylist(january))
    arrive(january)
    project.write("models/upstream.sql", "{{ config(materialized='incremental') }} select 1 as n")
    project.write(
        "models/fed.sql",
        "{{ config(materialized='ephemeral') }} -- {{ ref('upstream') }}\n"
        "select * from {{ ref('orders') }}",
    )
    project.write("spec.yml", SPEC)
    project.write("v1.yml", SPEC)
    project.write("sqlcat.yml", encodings())
    first = sync()
    assert first.exit_code == 0, first.stderr
    project.dbt("run")
    assert_holds("keeps__train", january, SPEC, january)
    tables = (
        f"select table_name from information_schema.tables where table_schema = '{project.schema}'"
    )
    own = {*GROWING, "v1"}
    monitors = {f"{name}__monitor" for name in own}
    assert set(project.query(tables)["table_name"]) == {*own, *monitors, "keeps__train", "upstream"}

    def daily(rows, *command):
        arrive(rows)
        return project.dbt(*command, check=command[0] == "run")

    # February: a day on which every city is new is 3% of all the rows, and is caught.
    broken = [row | {"city": row["city"].upper(), "plan": "b"} for row in days(33, 34)]
    rows = january + days(31, 33)
    assert set(daily(rows, "run", *SCORING)) == own
    results = daily(
        rows + broken,
        "build",
        *SCORING,
        "keeps__monitor",
        "v1__monitor",
        "--exclude",
        "test_type:unit",
        "tag:sqlcat_fails,test_type:data",
        "tag:sqlcat_rebuilds,test_type:data",
    )
    failed = {name for name, result in results.items() if result.status in ("fail", "error")}
    assert failed == {"keeps_has_few_unseen_city", "keeps_is_stable_plan"}
    assert re.search(r'keeps__monitor: city .* 100.0%, such as "CITY \d+, ', project.logged)
    monitor = project.table("keeps__monitor", "period_start, feature")
    assert (len(monitor), monitor["is_latest"].tolist()[-3:]) == (2 * 34, [0, 1, 1])
    fit = sqlcat.Fit.load(tmp_path / "v1.fit.json")
    by_month = project.table("v1__monitor", "period_start, feature")
    assert by_month["period_start"].tolist() == [date(2025, 1, 1)] * 2 + [date(2025, 2, 1)] * 2
    for table, period in ((monitor, broken), (by_month, days(31, 33) + broken)):
        checked = sqlcat.check(fit, pa.Table.from_pylist(period))
        for row in table.tail(2).itertuples():
            own_check = checked[row.feature]
            found = [row.unseen_share, row.null_share, row.stability_index, row.target_rate]
            wanted = [own_check.unseen_share, own_check.null_share, own_check.psi]
            assert found == pytest.approx([*wanted, checked.targets[0].rate])

    # The day is mended, and the look-back merges it. A change from before that is not seen.
    rows += days(33, 34) + days(34, 59, plans="abc")
    daily([rows[0] | {"city": "elsewhere"}, *rows[1:]], "run", *SCORING)
    for model in GROWING:
        assert_holds(model, rows, SPEC, january)

    # March: a refit with a new feature, on rows with a new plan that sorts first.
    learned = rows
    project.load("ephemeral", train=pa.Table.from_pylist(learned))
    project.write("spec.yml", SPEC | {"features": FEATURES_LATER})
    assert (sync("--check").exit_code, sync().exit_code) == (1, 2)
    assert sync("--refit", *GROWING).stdout.startswith("Columns were added.")
    assert sync("--check").exit_code == 0
    later = SPEC | {"features": FEATURES_LATER | {"plan": {"ordinal": {"order": list("bca")}}}}
    march = days(59, 62, plans="abc")
    present = learned[30:] + march  # the first day has left the input
    results = daily(present, "build", *SCORING, "keeps__train", "--exclude", "test_type:unit")
    assert {name for name, result in results.items() if result.status in ("fail", "error")} == {
        "fails"
    }
    assert_holds("fails", learned, SPEC, january)
    project.dbt(
        *shlex.split(re.search("`dbt (.*?)`", project.errors)[1]), "--exclude", "test_type:data"
    )
    assert_holds("keeps__train", learned, later, learned)
    more = days(62, 90, plans="abc")
    daily(present + more, "run", *SCORING)
    for model in ("fails", "rebuilds"):
        assert_holds(model, present + more, later, learned)
    assert_holds("keeps", learned, SPEC, january, lambda built: built[: len(learned)])
    assert_holds("keeps", march + more, later, learned, lambda built: built[len(learned) :])
    kept = project.table("keeps", "id")
    assert kept["tier_count"].isna().sum() == (kept["sqlcat_fit"] == kept["sqlcat_fit"][0]).sum()
    assert_holds("v1", present + more, SPEC, january)
    assert len(project.table("upstream")) == 1


@pytest.mark.parametrize("adapter", ADAPTERS[:2])
def test_increments_as_of_each_rows_time_equal_a_full_rebuild(adapter, tmp_path, request):
    windows = [{"count": {"window": "12 hours"}}, {"target": {"smooth": 5, "window": "1 day"}}]
    windowed = {**SPECS["packed"], "key": "id", "features": {"c": of("c", *windows)}}
    numeric = {"key": "id", "time": "tick", "features": {"c": of("c", {"count": {"window": 9}})}}
    specs = {"windowed": windowed, "numeric": numeric, "unbounded": SPECS["packed"] | {"key": "id"}}
    project = project_on(adapter, tmp_path, request)
    options = {"ref": "events", "training": False, "connect": False}
    for name, spec in specs.items():
        keeping = sqlcat.Spec.from_dict(spec | {"keep": ["id", "seen_at"]})
        lookback = None if name == "numeric" else "33 hours"
        growing = {"materialized": "incremental", "lookback": lookback}
        write_models(keeping.fit(TRAIN), tmp_path, name=name, **growing, **options)
    write_models(
        sqlcat.Spec.from_dict(windowed | {"keep": ["id"]}), tmp_path, name="live", **options
    )
    events = HISTORY.to_pylist()
    late = next(row for row in events if 60 < row["tick"] < 90)

    def run(tick, change=lambda row: row, names=specs):
        """The rows until then. An outcome is loaded only once its row is 30 hours old."""
        rows = [
            change(row if row["tick"] <= tick - 30 else row | {"y": None, "known": None})
            for row in events
            if row["tick"] <= tick and (row is not late or tick > 150)
        ]
        table = pa.Table.from_pylist(rows, HISTORY.schema)
        project.load("ephemeral", events=table)
        return table, project.dbt("run", "--select", *names, check=False)

    for tick, names in ((120, specs), (150, specs), (190, [*specs, "live", "*__monitor"])):
        table, results = run(tick, names=names)
        assert project.succeeded, project.errors
        for name, spec in (specs | {"live": windowed}).items():
            if name in results:
                built = project.table(name, "id").drop(columns="sqlcat_fit", errors="ignore")
                reference.assert_equal(built, as_of(spec, TRAIN, table, table))

    def known_too_early(row):  # which fails any query that reads the row
        return row | {"known": row["seen_at"] - timedelta(1)} if row["tick"] < 70 else row

    _, results = run(220, known_too_early)
    assert {name for name, result in results.items() if result.status == "error"} == {"unbounded"}
