"""sqlcat.yml: what it adds to the generated files, and what it refuses."""

import json
import subprocess
import sys

import pyarrow as pa
import pytest
from click.testing import CliRunner
from ruamel.yaml import YAML

from sqlcat import Spec
from sqlcat.cli import main
from tests.dbt.harness import DbtProject

ROWS = pa.table({"id": range(24), "c": [*"abcdefghijkl"] * 2, "t": range(24), "y": [0, 1, 1] * 8})
SPEC = {"target": "y", "key": "id", "features": {"c": "target"}}
ENTRY = {"spec": "spec.yml", "fit": "a.fit.json", "ref": "rows", "connect": False}


@pytest.fixture
def sync(tmp_path):
    project = DbtProject(tmp_path)

    def run(entry, *options, spec=SPEC):
        project.write("spec.yml", spec)
        Spec(**spec).fit(ROWS).save(tmp_path / "a.fit.json")
        project.write(
            "sqlcat.yml", entry if isinstance(entry, str) else {"encodings": {"m": entry}}
        )
        return CliRunner().invoke(main, ["sync", "--project-dir", str(tmp_path), *options])

    return run


def entries(folder):
    return {model["name"]: model for model in YAML().load(folder / "models/m/m.yml")["models"]}


def test_config_and_yaml_are_merged_and_check_follows_them(sync, tmp_path):
    own = {
        "description": "{{ doc('mine') }}",
        "columns": [
            {"name": "id", "data_tests": ["unique"]},
            {"name": "c_target", "tests": ["unique"]},
        ],
        "models": [{"name": "m__train", "config": {"post-hook": "vacuum"}}],
    }
    entry = ENTRY | {"config": {"tags": "ml", "schema": "features"}, "yaml": own}
    assert sync(ENTRY).exit_code == 0
    assert sync(entry, "--check").exit_code == 1
    assert sync(entry).stdout.split() == ["changed", "m.sqlcat.json", "changed", "m.yml"]
    assert sync(entry, "--check").exit_code == 0
    models = entries(tmp_path)
    assert {model["config"]["schema"] for model in models.values()} == {"features"}
    jobs = ["sqlcat__scoring", "sqlcat__training"]
    assert models["m__c_mapping"]["config"]["tags"] == ["sqlcat_m", *jobs, "ml"]
    assert models["m__monitor"]["config"]["tags"] == ["sqlcat_m", "sqlcat__monitoring", "ml"]
    assert models["m"]["description"] == own["description"]
    tests = {column["name"]: column["data_tests"] for column in models["m"]["columns"]}
    ours = {"not_null": {"name": "m_has_no_null_c_target"}}
    assert tests == {"c_target": [ours, "unique"], "id": ["unique"]}
    assert models["m__train"]["config"]["post_hook"] == "vacuum"
    assert sync(ENTRY).exit_code == 0


def test_descriptions_name_the_target_the_scheme_and_the_period(sync, tmp_path):
    sync(ENTRY)
    scoring, training = (
        entries(tmp_path)[m]["columns"][0]["description"] for m in ("m", "m__train")
    )
    assert scoring.endswith("The target is `y`.\nLearned from all the training rows.")
    assert training.endswith("The target is `y`.\nLearned from the other folds, of 5.")
    sync(ENTRY, spec=SPEC | {"time": "t"})
    assert "a fit of 24 rows, with `t` from 0 to 23" in entries(tmp_path)["m"]["description"]


def test_review_tools_fold_the_mappings_and_a_linter_passes_every_file(sync, tmp_path):
    sync(
        ENTRY
        | {"materialized": "incremental", "lookback": 2, "lookback_column": "t", "on_refit": "keep"}
    )

    def run(*command):
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    run("git", "init")
    marks = run(
        "git", "check-attr", "linguist-generated", "models/m/m__c_mapping.sql", "models/m/m.sql"
    )
    assert [line.split()[-1] for line in marks.stdout.splitlines()] == ["set", "unspecified"]
    (tmp_path / "models/mine.sql").write_text("select  1\n")
    linted = run(
        sys.executable, "-m", "sqlfluff", "lint", "--dialect", "duckdb", "-f", "json", "models"
    )
    assert [f["filepath"] for f in json.loads(linted.stdout) if f["violations"]] == [
        "models/mine.sql"
    ]


@pytest.mark.parametrize(
    ("entry", "options", "message"),
    [
        ("encodings: [", [], "not valid YAML"),
        ("encoding: {m: {}}", [], "should have `encodings:`"),
        ("encodings: {m: 1}", [], "encodings.m: should be a mapping"),
        (ENTRY | {"on_refitt": "keep"}, [], 'Did you mean "on_refit"'),
        (ENTRY | {"on_refit": "kep"}, [], 'encodings.m.on_refit: "kep" is not a choice'),
        (ENTRY | {"source": "raw.rows"}, [], "either `ref` or `source`"),
        ({"ref": "rows"}, [], "give `spec`, `fit` or both"),
        ({"ref": "rows", "fit": "absent.json"}, [], "cannot read"),
        (ENTRY | {"fit": "spec.yml"}, ["--refit"], "not a fit file"),
        (ENTRY, ["n"], 'no encoding "n"'),
        (ENTRY, ["--refit", "--check"], "cannot go with --refit"),
        (ENTRY, ["--target", "prod"], 'no target "prod"'),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(sync, tmp_path, entry, options, message):
    result = sync(entry, *options)
    assert (result.exit_code, message in " ".join(result.stderr.split())) == (2, True), (
        result.stderr
    )
    assert not (tmp_path / "models").exists()


def test_every_command_with_a_project_takes_its_target_and_profiles():
    for command in main.commands.values():
        options = {name: option.name for option in command.params for name in option.opts}
        if "--project-dir" in options:
            assert {"--profiles-dir", "--target", "--dbt-target"} <= set(options)
