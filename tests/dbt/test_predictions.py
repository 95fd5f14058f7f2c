"""A predictor's dbt model gives what its library does, and its unit test can tell."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner
from ruamel.yaml import YAML
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from sqlcat import Predictor, Spec, SqlcatError
from sqlcat.cli import main
from sqlcat.dbt import sync, write_models
from tests.dbt.harness import DbtProject

SPEC = {"target": "y", "key": "id", "features": {"c": ["target", "count"], "d": "one_hot"}}
ENTRY = {"predictor": "p.predictor.json", "ref": "fresh", "learn_from": "past"}


def rows(first, count, labels):
    random = np.random.default_rng(first)
    return pd.DataFrame(
        {
            "id": range(first, first + count),
            "c": random.choice([*labels, None], count),
            "d": random.choice(["u", "v"], count),
            "Net Spend": random.normal(size=count),
            "member": random.random(count) < 0.5,
            "y": random.integers(0, 2, count),
        }
    )


PAST, FRESH = rows(0, 300, "abcde"), rows(1000, 40, "abcz").drop(columns="y")


def trained(model, labels=PAST.y, **spec):
    fit = Spec(**SPEC | spec).fit(PAST)
    return Predictor(fit, model.fit(fit.transform(PAST)[fit.inputs], labels)), model


@pytest.fixture(scope="module")
def trees():
    return trained(RandomForestClassifier(10, max_depth=4, random_state=0))


@pytest.mark.xdist_group("dbt-duckdb")
def test_dbt_builds_the_predictions_of_the_library(tmp_path, trees):
    pytest.importorskip("dbt.adapters.duckdb")
    project = DbtProject(tmp_path)
    project.load(past=pa.Table.from_pandas(PAST), fresh=pa.Table.from_pandas(FRESH))
    trees[0].save(tmp_path / "p.predictor.json")
    project.write("sqlcat.yml", {"encodings": {"trees": ENTRY}})
    sync(tmp_path)
    classes = trained(LogisticRegression(max_iter=1000), PAST.id % 3)
    classes[0].save(path := tmp_path / "classes.predictor.json")
    options = ["--ref", "fresh", "--no-training", "--project-dir", str(tmp_path)]
    result = CliRunner().invoke(main, ["dbt", str(path), "--name", "classes", *options])
    assert result.exit_code == 0, result.output
    wrong = Predictor.load(tmp_path / "p.predictor.json")
    [score] = wrong.model.scores
    wrong.model = replace(wrong.model, scores=(replace(score, intercept=score.intercept + 1e-4),))
    write_models(wrong, tmp_path, ref="fresh", name="wrong", training=False)

    results = project.dbt("build", "--select", "+tag:sqlcat__scoring", check=False)

    for name, status in {"trees": "pass", "classes": "pass", "wrong": "fail"}.items():
        assert results[f"{name}_predicts_as_its_library_does"].status == status, project.errors
    for name, (predictor, model) in {"trees": trees, "classes": classes}.items():
        built = project.table(f"{name}__predictions", order_by="id")
        assert list(built) == ["id", *predictor.columns]
        assert list(built.id) == list(FRESH.id)
        expected = model.predict_proba(predictor.fit.transform(FRESH)[predictor.fit.inputs])
        found = built[predictor.columns].to_numpy(float)
        assert np.abs(found - expected[:, -len(predictor.columns) :]).max() < 1e-9


def test_sync_follows_the_model_and_refuses_a_refit(tmp_path, trees):
    DbtProject(tmp_path).write("sqlcat.yml", {"encodings": {"m": ENTRY}})
    trees[0].save(tmp_path / "p.predictor.json")
    sync(tmp_path)
    assert not sync(tmp_path, check=True)[0].changes
    with pytest.raises(SqlcatError, match=r"m: cannot refit p\.predictor\.json"):
        sync(tmp_path, refit=True)
    trained(RandomForestClassifier(2, max_depth=4, random_state=0))[0].save(
        tmp_path / "p.predictor.json"
    )
    assert "m__predictions.sql" in sync(tmp_path, check=True)[0].changes.changed


def test_what_would_give_wrong_rows_is_refused(tmp_path, trees):
    DbtProject(tmp_path)
    names = {"ref": "fresh", "name": "m"}
    with pytest.raises(SqlcatError, match="an older fit encoded"):
        write_models(trees[0], tmp_path, materialized="incremental", on_refit="keep", **names)
    keyless, _ = trained(RandomForestClassifier(2, max_depth=4, random_state=0), keep=["member"])
    with pytest.raises(SqlcatError, match='beside "id", which m does not keep'):
        write_models(keyless, tmp_path, **names)


def test_postgres_builds_it_without_jit(tmp_path, trees):
    DbtProject(tmp_path)
    write_models(trees[0], tmp_path, ref="fresh", name="m", dialect="postgres", connect=False)
    models = {model["name"]: model for model in YAML().load(tmp_path / "models/m/m.yml")["models"]}
    assert models["m__predictions"]["config"]["pre_hook"] == ["SET LOCAL jit = off"]
