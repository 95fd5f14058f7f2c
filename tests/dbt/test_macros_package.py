"""The macro package as a package: current, documented, installable, and clear about mistakes."""

import json
import re
import shutil
import subprocess

import pandas as pd
import pyarrow as pa
import pytest
from ruamel.yaml import YAML

from sqlcat.dbt.macros import generated_files
from sqlcat.dbt.macros.options import MACRO_ENCODERS
from sqlcat.encoders import ENCODERS, Count
from tests import reference
from tests.dbt.harness import ROOT, DbtProject
from tests.dbt.macro_cases import SPECS, call

pytestmark = pytest.mark.xdist_group("macro-package")
pytest.importorskip("dbt.adapters.duckdb")


def test_the_generated_files_are_current():
    committed = {
        path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
        for path in (ROOT / "macros" / "generated").iterdir()
    }
    assert committed == generated_files(), "Run `python -m sqlcat.dbt.macros`."


def test_every_public_macro_and_argument_is_documented():
    source = "".join(path.read_text() for path in (ROOT / "macros").rglob("*.sql"))
    public = {
        name if kind == "macro" else f"test_{name}": re.findall(r"(\w+)(?:=[^,]+)?", arguments)
        for kind, name, arguments in re.findall(r"{% (macro|test) ([a-z]\w*)\((.*)\) %}", source)
        if "__" not in name
    }
    documented = YAML().load(ROOT / "macros" / "macros.yml")["macros"]
    assert {m["name"]: [a["name"] for a in m.get("arguments", [])] for m in documented} == public
    guide = (ROOT / "docs" / "macros.md").read_text()
    assert [name for name in public if f"`{name.removeprefix('test_')}" not in guide] == []


def test_the_cases_use_every_encoder():
    features = [feature for spec in SPECS.values() for feature in spec["features"].values()]
    assert {name for f in features for name, _ in reference.encoders_of(f)} == set(MACRO_ENCODERS)


def test_a_new_encoder_or_option_changes_no_macro(monkeypatch):
    class Scaled(Count):
        factor: int = 2

    before = generated_files()
    monkeypatch.setitem(ENCODERS, "scaled", Scaled)
    monkeypatch.setitem(ENCODERS, "count", Scaled)
    assert generated_files() == before


def encode(features, table="rows", **arguments):
    return call("encode", f"ref('{table}')", features=features, **arguments)


def reading(sql, target="y"):
    return encode({"f": {"sql": sql, "encode": "count"}}, target=target)


NAMING_THE_TARGET = ["y", "1-Y", '"Y"', "sqlcat_source.y", "y.abs()", "c || '\\' || y || ''"]
NAMING_THE_TARGET += ["/* it's */ y || ''", "$$'$$ || y || ''"]
HIDING_THE_TARGET = ["hash(sqlcat_source)", "concat(*columns('^.$'))", "#3"]
# Each call, and what its error must say.
MISTAKES = {
    encode({"c": "target"}, key="id"): "needs `target`",
    encode({"c": "target"}, target="y"): "need `key`",
    encode({"y": "count"}, target="y"): "reads the target",
    encode({"c": "targte"}): "no encoder `targte`",
    encode({"c": "recency"}, time="id"): "generate models with `sqlcat dbt`",
    encode({"c": {"count": {"window": 3}}}, time="id"): "generate models with `sqlcat dbt`",
    encode({"c": {"count": {"half_life": 3}}}, time="id"): "generate models with `sqlcat dbt`",
    encode({"c": "count"}, time={"column": "id", "known_at": "id"}): "models with `sqlcat dbt`",
    encode({"c": {"woe": {"smooth": 1}}}): "no option `smooth`",
    encode({"c": {"target": {"smooth": -1}}}, target="y"): "`smooth` should be",
    encode({"c": {"target": {"smooth": "lots"}}}, target="y"): "`smooth` should be",
    encode({"c": {"encode": "count", "top": 0}}): "`top` should be",
    encode({"c": {"encode": "count", "missing": "drop"}}): "`missing` should be",
    encode({"c": {"encode": "fill", "top": 2}}): "`top` is for labels",
    encode({"c": "one_hot"}): "`categories`, `top` and `size`",
    encode({"c": "binary"}): "`size`",
    encode({"c": {"ordinal": {"order": "appearance"}}}): "`key`",
    encode({"c": ["count", "count"]}): "Give one a `name`",
    encode({"c": "median"}, target="y", time="id"): "needs folds",
    encode({"c": "count"}, folds=1): "`folds` should be",
    encode({"c": "count"}, time={"column": "id", "gap": "soon"}): "`gap` should be",
    encode({"c": "count"}, keep="rest"): "`keep` should be",
    encode({"c": "count"}, keep=["C_count"]): '`keep` has "C_count"',
    encode({"c": "count"}, learn_from=3): "`learn_from` should be",
    encode({"c": "count"}, smooth=3): "keyword argument 'smooth'",
    encode(["c"]): "`features` should be",
    call("encode", features={"c": "count"}): "`relation` should be",
    call("mapping", "ref('rows')", features={"c": "count"}, feature="d"): "`feature` should be",
    call("one_hot", column="c"): "`categories`",
    call("one_hot", column="c", categories="a"): "`categories` should be",
    call("one_hot", column="c", categories=[1, "1"]): '`categories` lists "1" twice',
    call("one_hot", column="c", categories=[1.5]): "`categories` should be",
    call("one_hot", column="lower(c)", categories=["a"]): "`name` should be",
    call("one_hot", column="c", categories=["a"], drop="last"): "`drop` should be",
    call("ordinal", column="c", order="sorted"): "`order` should be",
    call("prefix", column="c", length=0): "`length` should be",
    call("cross", columns=["c"]): "`columns` should be",
    encode({"c": "target"}, target="y", key="Y"): "`key` cannot be the target",
    encode({"c": "target"}, target="y", key=["id", "y"]): "`key` cannot be the target",
    encode({"c": "count"}, target="y", weight="Y"): "`weight` cannot be the target",
    encode({"c": "count"}, target="y", time={"column": "Y"}): "`time` cannot be the target",
    encode({"c": "count"}, target="y", folds={"column": "y"}): "`folds` cannot be the target",
    encode({"c": {"target": {"parent": "Y"}}}, target="y", key="id"): "reads the target",
    **{reading(sql): "`sql` reads the target" for sql in NAMING_THE_TARGET},
    **{reading(sql): "without naming them" for sql in HIDING_THE_TARGET},
    reading('"a ""b""" + 1', target='A "b"'): "`sql` reads the target",
    encode({"c": "target"}, target="y", key="C"): "decides the fold",
    encode({"c": "woe"}, target="y", key="id", folds={"column": "c"}): "decides the fold",
    encode({"f": {"from": ["c", "id"], "encode": "woe"}}, target="y", key="c"): "decides the fold",
    encode({"f": {"sql": '"c"', "encode": "woe"}}, target="y", key="c"): "decides the fold",
    encode({"id": {"target": {"parent": "c"}}}, target="y", key="c"): "decides the fold",
    encode({"c": "minhash"}): "generate models",
    encode({"c": {"count": {"window": "3 hours"}}}): "generate models",
    encode({"c": {"encode": "count", "bins": 3}}): "generate models",
    encode({"c": "count"}, time={"column": "id", "known_at": "id"}): "generate models",
    call("count"): "`column` should be",
    call("fold"): "`key` should be",
}
# These only the data can show.
FAILURES = {
    encode({"c": {"binary": {"size": 1}}}): "needs at most that many categories. Found: 2",
    encode({"c": {"sum": {"size": 3}}}): "needs exactly that many categories. Found: 2",
    encode({"c": "woe"}, target="id", key="y"): "need a target from 0 to 1",
    encode({"c": "target"}, "many", target={"column": "y", "positive": 2}, training=False): (
        "never the `positive` label"
    ),
    encode({"c": "target"}, "many", target="y", folds={"column": "constant"}): "in one fold",
    **{
        encode({"c": "target"}, "many", target="y", key=key): "`key` has too few values"
        for key in ("sex", "third", "mostly_null")
    },
    encode({"c": "count"}, weight="gappy"): "a weight is NULL or negative",
    encode({"c": "count"}, time="gappy"): "has no `time`",
    encode({"gappy": {"encode": "count", "missing": "error"}}): "has a missing label",
    encode({"c": {"encode": "count", "unseen": "error"}}, where="id = 1"): "Found: b",
    encode({"c": {"count": {"name": "gappy"}}}): 'Ambiguous reference to column name "gappy"',
}
ROWS = pa.table({"id": [1, 2, 3], "c": ["a", "b", "b"], "y": [1, 0, 1], "gappy": [1, None, 2]})
MANY = pa.Table.from_pylist(
    [
        {"id": i, "c": f"c{i % 7}", "y": i % 2, "constant": 1, "sex": "FM"[i % 2], "third": i % 3}
        | {"mostly_null": i if i < 10 else None}
        for i in range(60)
    ]
)
# These come close to a mistake, and are none.
SOUND = {
    "target_as_text": reading("c || 'y' /* y */ || (id * 2)"),
    "part_of_a_key": encode({"c": "target"}, "many", target="y", key=["c", "id"]),
    "start_of_a_key": encode({"id": {"prefix": 1, "encode": "woe"}}, "many", target="y", key="id"),
    "key_in_time": encode({"c": "target"}, "many", target="y", key="c", time="id"),
}
INCREMENTAL = {
    "grows_learned": encode({"c": "count"}),
    "grows_by_window": f"select {call('count', column='c')} as n from {{{{ ref('rows') }}}}",
    "grows_allowed": encode({"c": "count"}, incremental=True),
    "grows_listed": encode({"c": {"ordinal": {"order": ["b"]}}}),
}
UNIT_TEST = {
    "name": "smoothing",
    "model": "smoothed",
    "given": [{"input": "ref('rows')", "rows": [{"c": "a", "y": 1}, {"c": "b", "y": 0}]}],
    "expect": {"rows": [{"c": "a", "c_target": 0.75}, {"c": "b", "c_target": 0.25}]},
}


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A project outside the checkout, with the whole repository installed from a git URL."""
    origin = tmp_path_factory.mktemp("origin") / "sqlcat.git"
    for name in ("macros", "tests", "docs", "example_project"):
        ignored = shutil.ignore_patterns("__pycache__", "dbt_packages", "target", "*.duckdb")
        shutil.copytree(ROOT / name, origin / name, ignore=ignored)
    shutil.copy(ROOT / "dbt_project.yml", origin)
    for command in (["init"], ["add", "."], ["commit", "-m", "Release"], ["tag", "v1"]):
        git(origin, *command)

    dispatch = [{"macro_namespace": "sqlcat", "search_order": ["shop", "sqlcat"]}]
    project = DbtProject(tmp_path_factory.mktemp("shop"), dispatch=dispatch)
    project.write("packages.yml", {"packages": [{"git": origin.as_uri(), "revision": "v1"}]})
    project.load(rows=ROWS, many=MANY)
    for name, text in SOUND.items():
        project.write(f"models/{name}.sql", "{{ config(materialized='table') }}" + text)
    project.write("macros/own.sql", "{% macro duckdb__hash(column, buckets) %}42{% endmacro %}")
    project.write("models/overridden.sql", f"select {call('hash', column='c')} as x")
    smoothed = encode({"c": {"target": {"smooth": 1}}}, target="y", training=False)
    project.write("models/smoothed.sql", smoothed)
    for name, text in INCREMENTAL.items():
        project.write(f"models/{name}.sql", "{{ config(materialized='incremental') }}" + text)
    project.write("models/unit_tests.yml", {"unit_tests": [UNIT_TEST]})
    # A mistake stops dbt as soon as it parses, so each waits for its own model to run.
    for index, text in enumerate([*MISTAKES, *FAILURES]):
        project.write(
            f"models/wrong_{index}.sql",
            "{{ config(materialized='table') }} -- {{ ref('rows') }} {{ ref('many') }}\n"
            f"{{% if execute %}}{text}{{% endif %}}",
        )
    project.dbt("deps")
    project.results = project.dbt("build", check=False)
    return project


def test_a_project_builds_with_the_package_from_git(installed):
    actual = installed.table("smoothed", "id").c_target
    assert list(actual) == pytest.approx([5 / 6, 5 / 9, 5 / 9])


def test_the_package_brings_macros_and_nothing_else(installed):
    manifest = json.loads((installed.folder / "target" / "manifest.json").read_text())
    parts = ("nodes", "sources", "docs", "macros", "unit_tests")
    brought = {p for p in parts for n in manifest[p].values() if n["package_name"] == "sqlcat"}
    assert brought == {"macros"}


def test_a_project_can_override_a_macro(installed):
    assert list(installed.table("overridden").x) == [42]


def test_a_model_with_macros_can_be_unit_tested(installed):
    assert installed.results["smoothing"].status == "pass"


def test_an_incremental_model_learns_only_if_asked(installed):
    for name in ("grows_learned", "grows_by_window"):
        assert "would mix encodings" in installed.results[name].message
    assert list(installed.table("grows_allowed", "id").c_count) == [1, 2, 2]
    assert list(installed.table("grows_listed", "id").c_ordinal) == [-1, 0, 0]


def test_mistakes_are_named(installed, subtests):
    for index, (text, words) in enumerate((MISTAKES | FAILURES).items()):
        with subtests.test(text):
            message = installed.results[f"wrong_{index}"].message
            assert words in message
            assert ("Compilation Error" in message) == (text in MISTAKES)


def test_what_only_resembles_a_mistake_builds(installed):
    assert [name for name in SOUND if installed.results[name].status != "success"] == []


def test_a_query_says_which_values_it_holds(installed):
    assert "/* Training values" in installed.results["part_of_a_key"].node.compiled_code
    assert "/* Scoring values" in installed.results["smoothed"].node.compiled_code


def test_the_example_installs_from_the_folder_above_and_builds(tmp_path):
    shutil.copytree(ROOT / "macros", tmp_path / "macros")
    shutil.copy(ROOT / "dbt_project.yml", tmp_path)
    project = DbtProject(tmp_path / "example_project")
    ignored = shutil.ignore_patterns("dbt_packages", "target", "*.duckdb", "package-lock.yml")
    shutil.copytree(ROOT / "example_project", project.folder, ignore=ignored, dirs_exist_ok=True)
    project.database, project.schema = project.folder / "churn.duckdb", "main"
    project.dbt("deps")
    results = project.dbt("build", "--select", "+path:models/macros")
    assert sum(name.startswith("few_") for name in results) == 2

    train, new = (
        pd.read_csv(project.folder / "seeds" / f"{name}.csv", dtype={"postcode": str})
        for name in ("customers", "new_customers")
    )
    spec = {
        "target": "churned",
        "key": "customer_id",
        "features": {
            "area": {"from": "postcode", "prefix": 2, "min_count": 20, "encode": "target"}
        },
    }
    for model, rows in (("macro_train", train), ("macro_score", new)):
        actual = project.table(model, "customer_id")[["area_target"]]
        reference.assert_matches(actual, spec, train, rows, rows is train)
    assert list(project.table("macro_train"))[2:] == list(project.table("macro_score"))[1:]
