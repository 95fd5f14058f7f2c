"""The frames, files and names that a spec and a fit give."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import sqlcat
from sqlcat.engines.duck import DuckDB
from tests.cases import TRAIN

ROWS = pd.DataFrame(
    {"id": range(6), "age": [1.5, 2, 3, 4, 5, 6], "note": "x", "c": list("aabbbc"), "n": 7}
).assign(w=1.0, y=[0, 1, 0, 1, 1, 0])
SPEC = sqlcat.Spec(target="y", key="id", weight="w", features={"c": ["target", "one_hot"]})


@pytest.mark.parametrize("source", [ROWS, pl.from_pandas(ROWS), pa.table(ROWS), "file"], ids=type)
@pytest.mark.parametrize(("output", "kind"), [("polars", pl.DataFrame), ("arrow", pa.Table)])
def test_output(source, output, kind, tmp_path):
    if isinstance(source, str):
        ROWS.to_parquet(source := tmp_path / "rows.parquet")
    expected = SPEC.fit_transform(ROWS).to_dict("list")
    for frame in (
        SPEC.fit_transform(source, output=output),
        SPEC.fit(ROWS).transform(source, output=output),
    ):
        assert isinstance(frame, kind)
        assert pa.table(frame).to_pydict() == expected


def test_inputs_are_numbers_in_one_order():
    fit = SPEC.fit(ROWS)
    assert fit.inputs == ["age", "n", "c_target", "c_a", "c_b", "c_c"]
    row = pd.DataFrame([{"n": 7, "c": "a", "age": None}])
    assert all(map(pd.api.types.is_numeric_dtype, fit.transform(row)[fit.inputs].dtypes))


def test_no_key():
    assert sqlcat.Spec(key=None, features={"c": "count"}).key == ()
    assert sqlcat.Spec.from_yaml("key:\nfeatures: {c: count}").key == ()


@pytest.mark.parametrize("name", ["train.csv", "train.json", "notes.txt"])
def test_saving_replaces_no_other_kind_of_file(name, tmp_path):
    ROWS.to_json(path := tmp_path / name, orient="records")
    before = path.read_bytes()
    for document in (SPEC, SPEC.fit(ROWS)):
        with pytest.raises(sqlcat.SqlcatError, match=name):
            document.save(path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(("rows", "queries"), [(5, 1), (40, None)])
def test_a_small_batch_in_a_table_takes_one_query(duck, monkeypatch, rows, queries):
    """A larger one with no target is still known for training rows."""
    fitted = sqlcat.Spec(target="y", key="id", features={"colour": "target"}).fit(TRAIN)
    batch = TRAIN.select(["id", "colour"])[:rows]
    duck.from_arrow(batch).create("batch")
    expected = fitted.transform(batch, training=queries is None)
    ran, run = [], DuckDB.run
    monkeypatch.setattr(DuckDB, "run", lambda *x: ran.append(x) or run(*x))
    assert fitted.transform("batch", duck).sort_values("id", ignore_index=True).equals(expected)
    assert len(ran) == queries if queries else len(ran) > 1
