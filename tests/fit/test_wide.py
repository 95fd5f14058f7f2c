"""Hundreds of features, which no engine plans well as one chain of joins."""

import numpy as np
import pandas as pd
import pytest

import sqlcat
from tests.fit.helpers import run

pytestmark = pytest.mark.slow


def wide(rows, features):
    random = np.random.default_rng(3)
    labels = {f"f{i}": random.integers(0, 12 + i % 5, rows) for i in range(features)}
    return pd.DataFrame({"id": range(rows), "y": random.integers(0, 2, rows), **labels})


def counts(frame):
    return {
        f"{name}_count": frame.groupby(name)[name].transform("size").tolist()
        for name in frame.columns[2:]
    }


def test_a_wide_file_keeps_its_rows_aligned_and_in_order(tmp_path):
    frame = wide(130_000, 50)
    frame.to_parquet(tmp_path / "in.parquet", row_group_size=9_000)
    features = dict.fromkeys(frame.columns[2:], "count") | {"f49": ["count", "target"]}
    spec = sqlcat.Spec(target="y", key="id", features=features)
    spec.fit_write(tmp_path / "in.parquet", tmp_path / "out.parquet")
    written = pd.read_parquet(tmp_path / "out.parquet")
    alone = sqlcat.Spec(target="y", key="id", features={"f49": "target"}).fit_transform(frame)
    assert written.pop("f49_target").equals(alone["f49_target"])
    assert written.to_dict("list") == frame[["id", "y"]].to_dict("list") | counts(frame)


def test_frozen_sql_for_500_features_runs(duck):
    frame = wide(200, 500)
    duck.from_df(frame).create("wide")
    fit = sqlcat.Spec(keep=["id"], features=dict.fromkeys(frame.columns[2:], "count")).fit(frame)
    assert run(duck, fit.sql("wide")).drop(columns="id").to_dict("list") == counts(frame)
