"""Reading a project's settings, and its data through its own connection."""

import duckdb
import pyarrow as pa
import pytest
from click.testing import CliRunner

from sqlcat import Fit, Spec, SqlcatError
from sqlcat.cli import main
from sqlcat.dbt import Project, connection
from tests import reference
from tests.cases import AWKWARD, SCORE, TRAIN
from tests.dbt.harness import ADAPTERS, DbtProject, project_on

SPEC = {
    "target": "price",
    "key": "id",
    "features": {
        "awkward": ["count", "target"],
        "num": "ordinal",
        "flag": "count",
        "day": "count",
        "amount": "standardize",
    },
}


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_a_fit_through_the_project_is_exact(adapter, tmp_path, request, monkeypatch):
    doubles = [0.1 + 0.2, 5e-324, -1.2345678901234567e99, 2.0**53, 1 / 3]
    labels = ["", "null", " 007", "true", "2024-01-01"]
    project = project_on(adapter, tmp_path, request)
    project.load(train=TRAIN)
    project.load("ephemeral", score=SCORE, exact=pa.table({"label": labels, "x": doubles}))
    project.write(
        "models/nested.sql",
        "{{ config(materialized='ephemeral') }} select * from {{ ref('score') }}",
    )
    project.dbt("run")
    db = Project(tmp_path)

    fit = Spec.from_dict(SPEC).fit("train", db=db)
    mapping = fit.mapping("awkward")
    assert set(mapping["category"][mapping["kind"] == "label"]) == set(AWKWARD)
    types = [fit.learned.column_types[name] for name in (*SPEC["features"], "stamp")]
    assert types == ["text", "integer", "boolean", "date", "float", "timestamp"]
    for source, rows in (("train", TRAIN), ("nested", SCORE)):
        encoded = fit.transform(source, db=db).sort_values("id")
        reference.assert_matches(encoded, SPEC, TRAIN, rows, rows is TRAIN)
    kept = Spec.from_dict({"keep": "all", "features": {"label": "hash"}})
    for cursorless in ({"spark"}, set()):  # Spark stands in for the adapters that have no cursor
        monkeypatch.setattr(connection, "_CURSORLESS", cursorless)
        frame = kept.fit_transform("source:raw.exact", db=db).set_index("label")
        assert frame["x"].to_dict() == dict(zip(labels, doubles, strict=True))


def test_the_command_line_uses_a_project_elsewhere_and_releases_it(tmp_path, monkeypatch):
    project = DbtProject(tmp_path / "project")
    project.write("rows.csv", "c\na\na\nb\n")
    project.write("models/rows.sql", "select * from 'rows.csv'")
    output = {"type": "duckdb", "path": "warehouse.duckdb"}
    project.write("profiles.yml", {"shop": {"target": "dev", "outputs": {"dev": output}}})
    project.dbt("run")
    monkeypatch.chdir(tmp_path)
    Spec.from_dict({"features": {"c": "count"}}).save("spec.yml")

    def run(*arguments):
        return CliRunner().invoke(main, [*arguments, "--project-dir", "project"])

    assert run("fit", "spec.yml", "rows", "-o", "c.fit.json").exit_code == 0
    assert Fit.load("c.fit.json").mapping("c")["count"].tolist() == [2, 1, 0]
    assert 'Did you mean "rows"?' in run("fit", "spec.yml", "rws", "-o", "c.fit.json").stderr
    assert "sqlcat dbt" in run("run", "spec.yml", "rows", "--into", "t").stderr
    profiled = run("profile", "rows", "--json")
    assert profiled.exit_code == 0, profiled.stderr
    assert '"c"' in profiled.stdout
    # A read-only connection is refused while another in this process can write.
    duckdb.connect(project.database, read_only=True).close()

    project.write("models/broken.sql", "select {{ ref('nothing') }}")
    result = run("fit", "spec.yml", "rows", "-o", "c.fit.json")
    assert result.exit_code == 2
    assert "dbt cannot parse" in result.stderr


def test_the_dialect_is_that_of_the_target(tmp_path, monkeypatch):
    project = DbtProject(tmp_path)
    outputs = {"dev": {"type": "duckdb"}, "prod": {"type": "snowflake"}, "odd": {"type": "oracle"}}
    target = "{{ env_var('STAGE', 'dev') }}"
    project.write("profiles.yml", {"shop": {"target": target, "outputs": outputs}})
    assert Project(tmp_path).dialect.name == "duckdb"
    assert Project(tmp_path, target="prod").dialect.name == "snowflake"
    monkeypatch.setenv("STAGE", "prod")
    assert Project(tmp_path).dialect.name == "snowflake"
    for target, message in (("prd", 'Did you mean "prod"'), ("odd", 'dialect "oracle"')):
        monkeypatch.setenv("DBT_TARGET", target)
        with pytest.raises(SqlcatError, match=message):
            _ = Project(tmp_path).dialect


def test_a_broken_profile_is_refused_without_quoting_it(tmp_path):
    DbtProject(tmp_path).write("profiles.yml", "shop:\n  password: [hunter2\n")
    with pytest.raises(SqlcatError, match="--dialect") as refusal:
        _ = Project(tmp_path).dialect
    assert "hunter2" not in str(refusal.value)
    with pytest.raises(SqlcatError, match="has no dbt_project"):
        Project(tmp_path / "models")
