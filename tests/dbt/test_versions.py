"""The oldest dbt that the package claims, and dbt 2, each in an environment of its own."""

import json
import os
import re
import shutil
import subprocess

import duckdb
import pandas as pd
import pyarrow.csv as csv
import pyarrow.parquet as parquet
import pytest

from sqlcat import Spec
from sqlcat.dbt import write_models
from sqlcat.spec.yaml_text import parse_yaml
from tests import reference
from tests.cases import SCORE, TRAIN
from tests.dbt.harness import ROOT
from tests.dbt.macro_cases import SPECS, assert_case, case_model
from tests.servers._support import CACHE
from tests.servers.fixtures import require

GROWING = {"key": "customer_id", "features": {"city": "count"}}


class Example:
    """A copy of the example, and one version of dbt."""

    def __init__(self, version, folder):
        self.home, self.folder = CACHE / f"dbt-{version}", folder / "example_project"
        if not (self.home / "bin/dbt").exists():
            require(f"this dbt is not installed: run `make .cache/dbt-{version}`")
        built = shutil.ignore_patterns("target", "logs", "dbt_packages", "*.duckdb", "*-lock.yml")
        for name in ("example_project", "macros"):
            shutil.copytree(ROOT / name, folder / name, ignore=built)
        shutil.copy(ROOT / "dbt_project.yml", folder)
        self.dbt("deps")

    def dbt(self, *arguments):
        environment = os.environ | {
            "DO_NOT_TRACK": "1",
            "LD_LIBRARY_PATH": f"{self.home}/duckdb/lib",
        }
        command = [self.home / "bin/dbt", *arguments, "--no-version-check"]
        done = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    def table(self, model, order="customer_id"):
        with duckdb.connect(self.folder / "churn.duckdb", read_only=True) as connection:
            found = connection.execute(f"from {model} order by {order}")
            names = [column[0] for column in found.description]
            return pd.DataFrame(found.fetchall(), columns=names, dtype=object)

    def seed(self, name):
        options = csv.ConvertOptions(column_types={"postcode": "string"}, strings_can_be_null=True)
        return csv.read_csv(self.folder / f"seeds/{name}.csv", convert_options=options).sort_by(
            "customer_id"
        )


@pytest.mark.parametrize("version", ["oldest", "2"])
def test_the_example_builds_with_the_right_values(version, tmp_path):
    example = Example(version, tmp_path)
    train, score = example.seed("customers"), example.seed("new_customers")
    inputs = {"ref": "new_customers", "materialized": "incremental", "on_refit": "rebuild"}
    write_models(Spec(**GROWING).fit(score), example.folder, name="grows", **inputs)
    output = example.dbt("build")
    claimed = re.search(r'">=(\d+\.\d+)', (ROOT / "dbt_project.yml").read_text())[1]
    ran = json.loads((example.folder / "target/run_results.json").read_text())
    assert ran["metadata"]["dbt_version"].startswith("2." if version == "2" else f"{claimed}.")
    warned = [result["unique_id"] for result in ran["results"] if result["status"] == "warn"]
    assert sorted(re.search("unseen_[a-z]+", name)[0] for name in warned) == [
        "unseen_area",
        "unseen_city",
    ]
    assert "city has drifted in the latest period. Unseen: 14.0%" in output
    spec = parse_yaml((example.folder / "spec.yml").read_text())
    for rows, generated, macro in (
        (train, "churn_features__train", "macro_train"),
        (score, "churn_features", "macro_score"),
    ):
        wanted = reference.encode(spec, train, rows, rows is train)
        reference.assert_equal(example.table(generated), wanted)
        shared = [name for name in wanted if not name.startswith("device")]
        reference.assert_equal(example.table(macro)[shared], wanted[shared])
    if version == "2":  # which starts quickly enough to run again
        write_models(Spec(**GROWING).fit(train), example.folder, name="grows", **inputs)
        example.dbt("build", "--select", "tag:sqlcat_grows,tag:sqlcat__scoring")
        built = example.table("grows").drop(columns="sqlcat_fit")
        reference.assert_matches(built, GROWING, train, score, False)


def test_every_macro_case_on_dbt_2(tmp_path):
    example = Example("2", tmp_path)
    for name in ("models", "tests", "seeds"):
        shutil.rmtree(example.folder / name)
    models = {f"{case}_train": case_model(case, True) for case in SPECS}
    models |= {f"{case}_score": case_model(case, False) for case in SPECS}
    for name, rows in (("train", TRAIN), ("score", SCORE)):
        parquet.write_table(rows, example.folder / f"{name}.parquet")
        models[name] = f"select * from '{name}.parquet'"
    (example.folder / "models").mkdir()
    for name, text in models.items():
        (example.folder / f"models/{name}.sql").write_text(
            f"{{{{ config(materialized='table') }}}}\n{text}"
        )
    example.dbt("run")
    for case in SPECS:
        assert_case(example.table(f"{case}_train", "id"), case, True)
        assert_case(example.table(f"{case}_score", "id"), case, False)
