"""Generated models, built by dbt on each adapter, against the reference."""

import json
import re
import shlex

import pyarrow as pa
import pytest
from click.testing import CliRunner

from sqlcat import Spec
from sqlcat.cli import main
from sqlcat.dbt import Project, write_models
from tests import reference
from tests.cases import CASES, SCORE, TRAIN, expected
from tests.dbt.harness import ADAPTERS, project_on

INPUTS = {"ref": "score", "learn_from": "train"}
# Spark takes seconds for each model, so it builds one case of each kind.
ON_SPARK = {"frozen": ["binary_target"], "live": ["multiclass"]}
UNSUPERVISED = {"flags", "ordinals", "positions", "options"}
LEARNS_A_MODE = {"counts_and_text", "options", "weights_and_where"}


def unit_test(model):
    return f"{model}_encodes_seen_null_and_unseen_labels"


@pytest.mark.parametrize("kind", ["frozen", "live"])
@pytest.mark.parametrize("adapter", ADAPTERS)
def test_every_encoder_and_scheme(adapter, kind, tmp_path, request):
    project = project_on(adapter, tmp_path, request)
    project.load(train=TRAIN, score=SCORE)
    cases = ON_SPARK[kind] if adapter == "spark" else list(CASES)
    project.dbt("run")
    for case in cases:
        spec = Spec.from_dict(CASES[case])
        if kind == "frozen":
            write_models(spec.fit(TRAIN), tmp_path, name=case, **INPUTS)
        else:  # a contract makes dbt check every column's name and type as well
            write_models(spec, tmp_path, name=case, contract=True, **INPUTS)
        # Out of the way, so that connecting for the next case does not parse this one.
        (tmp_path / "models" / case).rename(tmp_path / case)
    for case in cases:
        (tmp_path / case).rename(tmp_path / "models" / case)
    # Each test takes dbt time. The row counts show a key twice too, and NULLs are looked for below.
    slow = ["config.severity:warn", "test_name:unique", "*_has_no_null_*"]
    results = project.dbt("build", "--exclude", *slow)
    for node in json.loads((tmp_path / "target/manifest.json").read_text())["nodes"].values():
        if "_has_no_null_" in node["name"] and adapter != "spark":
            model, column = node["name"].split("_has_no_null_")
            assert project.table(model)[column].notna().all()
    for case in cases:
        reference.assert_equal(project.table(case, "id"), expected(case, False))
        assert (f"{case}__train" in results) == (case not in UNSUPERVISED)
        if case not in UNSUPERVISED:
            reference.assert_equal(project.table(f"{case}__train", "id"), expected(case, True))
        assert (unit_test(case) in results) == (kind == "frozen" or case not in LEARNS_A_MODE)


AWKWARD_NAMES = [
    "order",
    "Month",
    "a b",
    'a"b',
    "{{ 1+1 }}",
    "{% x",
    "{# y",
    "two\r\nlines",
    "label",
]
AWKWARD_SPEC = {
    "target": "y",
    "key": "id",
    "features": {
        "awkward": ["one_hot", "target", "category"],
        **dict.fromkeys(AWKWARD_NAMES[::2], "count"),
        "pair": {"from": AWKWARD_NAMES[3:6:2], "encode": "target"},
        "jinja": {"sql": "coalesce(colour, '{{ x }}')", "encode": "category"},
    },
}


def with_awkward_names(table):
    names = [name for name in ("id", "y", "awkward", "colour") if name in table.column_names]
    return pa.table({n: table[n] for n in names} | dict.fromkeys(AWKWARD_NAMES, table["awkward"]))


@pytest.mark.parametrize("adapter", ADAPTERS[:2])
def test_awkward_text_ephemeral_inputs_sources_and_empty_runs(adapter, tmp_path, request):
    train, score = with_awkward_names(TRAIN), with_awkward_names(SCORE)
    project = project_on(adapter, tmp_path, request)
    project.load("ephemeral", train=train, score=score)
    spec = Spec.from_dict(AWKWARD_SPEC)
    sources = {"ref": "source:raw.score", "learn_from": "source:raw.train"}
    write_models(spec.fit(train), tmp_path, name="frozen", materialized="view", **INPUTS)
    write_models(spec, tmp_path, name="live", **INPUTS)
    write_models(spec.fit(train), tmp_path, name="cases", style="case", connect=True, **sources)
    models = ["frozen", "live", "cases"]

    project.dbt("build", "--empty")
    empty = {name: project.table(name) for model in models for name in (model, f"{model}__train")}
    results = project.dbt("build")

    wanted = [reference.encode(AWKWARD_SPEC, train, rows, rows is train) for rows in (score, train)]
    for model in models:
        assert results[unit_test(model)].status == "pass"
        for name, rows, columns in zip(
            (model, f"{model}__train"), (score, train), wanted, strict=True
        ):
            built = project.table(name, "id")
            reference.assert_equal(built, columns)
            assert built["two\r\nlines"].tolist() == rows["awkward"].to_pylist()
            assert empty[name].empty
            assert list(empty[name]) == list(built)
    nodes = json.loads((tmp_path / "target/manifest.json").read_text())["nodes"]
    described = [column["description"] for column in nodes["model.shop.live"]["columns"].values()]
    for label in ("{{ 1+1 }}", "{% x", "{# y", "two\r\nlines", "O'Brien"):
        assert any(f"1 for `{json.dumps(label)}`" in text for text in described)


@pytest.mark.parametrize("adapter", ADAPTERS[:2])
def test_models_written_and_compiled_before_any_table_exists(adapter, tmp_path, request):
    project = project_on(adapter, tmp_path, request)
    for name in ("train", "score"):
        project.write(f"models/{name}.sql", "select * from absent")
    blind = {**CASES["binary_target"], "features": {"colour": ["count", "frequency", "target"]}}
    spec = Spec.from_dict(blind)
    changes = write_models(spec, tmp_path, name="live", **INPUTS)
    assert "dbt build --select +score" in changes.notes[0]
    write_models(spec, tmp_path, name="windows", ref="train", style="window", connect=False)
    write_models(spec.fit(TRAIN), tmp_path, name="grows", materialized="incremental", **INPUTS)
    project.dbt("compile")

    project.load(train=TRAIN, score=SCORE)
    project.dbt("build")
    for model, rows in (("live", SCORE), ("grows", SCORE), ("windows", TRAIN)):
        built = project.table(model, "id").drop(columns="sqlcat_fit", errors="ignore")
        reference.assert_matches(built, blind, TRAIN, rows, False)
        reference.assert_matches(project.table(f"{model}__train", "id"), blind, TRAIN, TRAIN, True)
    assert " OVER " in (tmp_path / "models/windows/windows.sql").read_text()


def labelled(labels, first=0):
    return pa.table({"id": range(first, first + len(labels)), "c": list(labels)})


def advised(message):
    """The arguments of the dbt command in a message."""
    return shlex.split(re.search("`dbt (.*?)`", message)[1])


COUNTS = Spec.from_dict({"key": "id", "features": {"c": "count"}})


@pytest.mark.parametrize("adapter", ADAPTERS[:2])
def test_an_incremental_model_never_mixes_two_fits(adapter, tmp_path, request):
    project = project_on(adapter, tmp_path, request)

    def write(labels):
        fit = COUNTS.fit(labelled([*labels, *map(str, range(1_000))]))  # a mapping that is a table
        options = {
            "materialized": "incremental",
            "style": "join",
            "max_unseen": 1,
            "connect": False,
        }
        write_models(fit, tmp_path, name="m", ref="fed", **options)

    def counts():
        return project.table("m", "id")["c_count"].tolist()

    write("aab")
    # Each gains a row at each run: one is upstream, and the other is in the encoding's folder.
    for path in ("history", "m/neighbour"):
        project.write(
            f"models/{path}.sql", "{{ config(materialized='incremental') }} select 1 as n"
        )
    project.write("models/fed.sql", "-- {{ ref('history') }}\nselect * from {{ ref('score') }}")
    project.load(score=labelled("ab"))
    project.dbt("build")
    project.load(score=labelled("bza", first=1))  # row 0 has left, and rows 2 and 3 have come
    project.dbt("build")
    assert counts() == [2, 1, 0, 2]

    write("aaabbz")
    project.load(score=labelled("bzab", first=1))
    project.dbt("compile")
    alone = ["--select", "score", "fed", "path:models/m/m.sql"]
    project.dbt("run", *alone, check=False)
    assert "another fit encoded" in project.errors
    refresh = advised(project.errors)
    assert counts() == [2, 1, 0, 2]
    project.dbt("run", *alone, "--full-refresh", check=False)
    assert "fit_" in project.errors  # the mapping's table is still that of the old fit
    project.dbt(*refresh)
    assert counts() == [2, 1, 3, 2]
    assert len(project.table("history")) == len(project.table("neighbour")) == 2


@pytest.mark.parametrize("adapter", ADAPTERS[:2])
def test_the_printed_command_builds_all_and_stale_training_fails(adapter, tmp_path, request):
    project = project_on(adapter, tmp_path, request)
    rows = labelled("ab" * 10).append_column("y", [[0, 1, 1, 1, 0] * 4])
    project.load(train=rows)

    def write(name, encoder, learned):
        features = {"c": ["target", {"ordinal": {"order": encoder}}]}
        spec = Spec.from_dict({"target": "y", "key": "id", "features": features})
        spec.fit(learned).save(tmp_path / "a.fit.json")
        options = ["--ref", "train", "--name", name, "--folder", f"models/m l/{name}"]
        options += ["--project-dir", str(tmp_path), "--no-connect"]
        result = CliRunner().invoke(main, ["dbt", str(tmp_path / "a.fit.json"), *options])
        assert f"{name}: Scoring values" in result.stderr
        return advised(result.stderr)

    write("codes", ["a", "b"], rows)
    write("means", ["a", "b"], rows)
    project.dbt("run")
    command = write("codes", ["b", "a"], rows)
    write("means", ["a", "b"], rows.slice(1))

    def failing():
        results = project.dbt("test", "--select", "test_name:not_null", check=False)
        return {name for name, result in results.items() if result.status != "pass"}

    assert failing() == {"codes__train_is_up_to_date", "means__train_is_up_to_date"}
    assert project.dbt(*command)["codes__train_is_up_to_date"].status == "pass"
    for model in ("codes", "codes__train"):
        assert project.table(model, "id")["c_ordinal"].tolist() == [1, 0] * 10


@pytest.mark.parametrize("adapter", ADAPTERS[:2])
def test_a_listed_target_or_weight_is_kept_if_the_input_has_it(adapter, tmp_path, request):
    project = project_on(adapter, tmp_path, request)
    rows = pa.table({"id": [1, 2], "Y": [0, 1], "w": [1, 2], "c": ["a", "b"]})
    project.load(known=rows, unknown=rows.select(["id", "c"]))
    options = {"target": "Y", "weight": "w", "keep": ["Y", "id", "w"], "features": {"c": "count"}}
    spec = Spec.from_dict(options)
    columns = {"known": ["Y", "id", "w", "c_count"], "unknown": ["id", "c_count"]}
    for ref in columns:
        write_models(spec.fit(rows), tmp_path, name=f"{ref}_frozen", ref=ref)
        write_models(spec, tmp_path, name=f"{ref}_live", ref=ref, learn_from="known", connect=False)
    project.dbt("run", "--select", *columns)
    for ref in columns:
        write_models(spec.fit(rows), tmp_path, name=f"{ref}_contract", ref=ref, contract=True)
    project.dbt("build", "--exclude", "test_type:data")
    for ref, wanted in columns.items():
        for kind in ("frozen", "live", "contract"):
            assert list(project.table(f"{ref}_{kind}")) == wanted


@pytest.mark.parametrize("adapter", ADAPTERS[:2])
def test_a_new_month_leaves_the_old_training_rows_as_they_were(adapter, tmp_path, request):
    def months(*labels):
        rows = [(month, label) for month, own in enumerate(labels) for label in own]
        return pa.Table.from_pylist(
            [{"id": i, "month": m, "c": c, "y": int(i % 3 == 0)} for i, (m, c) in enumerate(rows)]
        )

    # b is rare in the fit, and would not be with the new month.
    before, after = months("aabc", "aabd", "aabc"), months("aabc", "aabd", "aabc", "bbbbac")
    encode = ["count", {"target": {"smooth": 1}}]
    features = {"c": {"min_count": 4, "encode": encode}}
    features["all_rare"] = {"from": "c", "min_count": 99, "encode": encode}
    spec = Spec(target="y", key="id", time="month", features=features)
    project = project_on(adapter, tmp_path, request)
    write_models(spec.fit(before), tmp_path, name="m", ref="train", max_unseen=1, connect=False)
    built = []
    for rows in (before, after):
        project.load(train=rows)
        project.dbt("build")
        built.append(project.table("m__train", "id"))
    assert built[1][: len(before)].equals(built[0])
    assert built[1]["c_count"].tolist() == [0] * 4 + [2] * 4 + [4] * 4 + [6] * 6


def test_a_seed_that_loses_its_leading_zeros_is_refused(tmp_path, request):
    seeds = {"shop": {"typed": {"+column_types": {"c": "varchar"}}}}
    project = project_on("duckdb", tmp_path, request, seeds=seeds)
    for seed in ("typed", "untyped"):
        file = project.write(f"seeds/{seed}.csv", "id,c\n1,02301\n2,02301\n3,90210\n")
        write_models(COUNTS.fit(file), tmp_path, name=f"of_{seed}", ref=seed)
    results = project.dbt("build", check=False)
    assert project.table("of_typed", "id")["c_count"].tolist() == [2, 2, 1]
    assert "leading zeros" in results["of_untyped"].message


def test_the_generated_tests_fail_when_they_should(tmp_path, request):
    project = project_on("duckdb", tmp_path, request)
    rows = pa.table({"id": range(10), "c": list("aaaaaaaabz"), "d": list("xxxxxxxxxy")})
    features = {"c": "count", "d": "count", "cd": {"from": ["c", "d"], "encode": "count"}}
    features["pooled"] = {"from": "c", "top": 1, "encode": "count"}
    fit = Spec.from_dict({"features": features}).fit(rows.slice(7, 2))
    project.load(score=rows)
    write_models(fit, tmp_path, name="m", ref="score", style="join", max_unseen=0.15, max_psi=9)
    write_models(fit, tmp_path, name="wary", ref="score", max_unseen=0.05, max_psi=9)

    def failing():
        project.dbt("run")
        return {n for n, r in project.dbt("test", check=False).items() if r.status != "pass"}

    warnings = {f"wary_has_few_unseen_{feature}" for feature in ("c", "d", "cd")}
    assert failing() == warnings
    assert project.table("wary__monitor", "feature")["unseen_share"][0] == pytest.approx(0.1)

    def edit(model, old, new):
        file = tmp_path / f"models/{model.split('__')[0]}/{model}.sql"
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    edit("m__c_mapping", "('b', 1)", "('a', 1)")
    edit("wary", "ELSE 0", "ELSE NULL")
    assert failing() - warnings == {
        "unique_m__c_mapping_label",
        "m_keeps_its_rows",
        "wary_has_no_null_c_count",
        "wary_has_no_null_d_count",
        "wary_has_no_null_cd_count",
        unit_test("wary"),
    }


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_a_mapping_of_many_labels_builds(adapter, tmp_path, request):
    size = 20_001 if adapter == "spark" else 200_000  # which Spark takes in two statements
    labels = [f"it's {number}" for number in range(size)]
    project = project_on(adapter, tmp_path, request)
    project.load(score=labelled([labels[0], labels[7], max(labels), "new"]))
    write_models(COUNTS.fit(labelled([*labels, labels[7]])), tmp_path, name="m", ref="score")
    results = project.dbt("build" if adapter != "spark" else "run", "--select", "+m")
    assert ("m__c_mapping_part_002" in results) == (adapter == "spark")
    assert project.table("m", "id")["c_count"].tolist() == [1, 2, 1, 0]
    assert project.query(f"select count(*) from {project.schema}.m__c_mapping").iat[0, 0] == size


@pytest.mark.xdist_group("trino")
def test_models_build_through_dbt_trino(tmp_path, request):
    project = project_on("trino", tmp_path, request)
    project.load("ephemeral", train=TRAIN, score=SCORE)
    written = {"target": "y", "key": "id", "features": {"awkward": "target", "size": "one_hot"}}
    spec = Spec.from_dict(written)
    fit = spec.fit("train", db=Project(tmp_path))
    growing = {"materialized": "incremental", "period": "day", "every": "week"}
    write_models(fit, tmp_path, name="frozen", **growing, **INPUTS)
    write_models(spec, tmp_path, name="live", training=False, **INPUTS)
    results = project.dbt("build", "--exclude", "config.severity:warn")
    assert results[unit_test("frozen")].status == "pass"
    project.dbt("run", "--select", "frozen,tag:sqlcat__scoring")
    for model, rows in (("frozen", SCORE), ("frozen__train", TRAIN), ("live", SCORE)):
        built = project.table(model, "id").drop(columns="sqlcat_fit", errors="ignore")
        reference.assert_matches(built, written, TRAIN, rows, rows is TRAIN)
    monitor = project.table("frozen__monitor")
    assert monitor["scored_rows"].sum() == 2 * len(SCORE)
    assert {day.weekday() for day in monitor["period_start"].dropna()} == {0}
