"""A folder gives each of its rows once, and no file is written over by mistake."""

import pandas as pd
import pytest

import sqlcat
from sqlcat import SqlcatError
from sqlcat.io.disk import replacing, write_text
from sqlcat.io.paths import save_document

SPEC = sqlcat.Spec(keep="all", features={"c": "count"})


def part(path, *labels):
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame({"c": labels}).to_parquet(path)


def labels(source):
    return SPEC.fit_transform(source)["c"].tolist()


@pytest.mark.parametrize("source", ["t", "t/data", "t/**/*.parquet"])
@pytest.mark.parametrize(
    ("log", "table"),
    [
        ("_delta_log/0.json", "Delta Lake"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("_spark_metadata/0", "Spark streaming"),
    ],
)
def test_a_table_with_a_log_is_refused(tmp_path, source, log, table):
    part(tmp_path / "t/data/1.parquet", "a")
    (tmp_path / "t" / log).parent.mkdir()
    (tmp_path / "t" / log).write_text("{}")
    with pytest.raises(SqlcatError, match=table):
        labels(tmp_path / source)
    assert labels(tmp_path / "t/data/1.parquet") == ["a"]


def test_every_part_of_a_folder_is_read_once(tmp_path):
    part(tmp_path / "t/000000_0", "a")
    part(tmp_path / "t/1.parquet", "b")
    part(tmp_path / "elsewhere/2.parq", "c")
    (tmp_path / "t/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "t/latest.parquet").symlink_to("1.parquet")
    (tmp_path / "t/README").write_text("notes")
    assert labels(tmp_path / "t") == ["a", "b", "c"]
    assert labels(tmp_path / "t/0*") == labels(tmp_path / "t/000000_0") == ["a"]
    (tmp_path / "t/000001_0").write_text("c\nd\n")
    with pytest.raises(SqlcatError, match="000001_0 differ in format"):
        labels(tmp_path / "t")


def test_parts_that_hold_a_column_as_numbers_and_as_text(tmp_path):
    part(tmp_path / "1.parquet", 1.0, 1.5, 10.0)
    part(tmp_path / "2.parquet", "1", "x", "2.0")
    assert labels(tmp_path) == ["1", "1.5", "10", "1", "x", "2.0"]


def test_a_later_part_may_add_a_column_or_widen_one(tmp_path):
    part(tmp_path / "1.parquet", 1)
    pd.DataFrame({"d": ["x"], "c": [1.5]}).to_parquet(tmp_path / "2.parquet")
    rows = sqlcat.Spec(keep="all", features={"d": "count"}).fit_transform(tmp_path)
    assert rows["c"].tolist() == [1, 1.5]
    assert rows["d"].isna().tolist() == [True, False]


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("g/*.csv", "g/out.csv"),
        ("g/*.csv", "g/sub/../out.csv"),
        ("*/*.csv", "other/out.csv"),
        ("g/**/*.csv", "g/sub/out.csv"),
        ("g", "g/sub/out.parquet"),
        ("from 'g/*.csv'", "g/out.csv"),
    ],
)
def test_an_output_that_the_source_would_match_is_refused(tmp_path, monkeypatch, source, output):
    monkeypatch.chdir(tmp_path)
    part(tmp_path / "g/sub/1.parquet", "a")
    (tmp_path / "g/1.csv").write_text("c\na\n")
    (tmp_path / "other").mkdir()
    with pytest.raises(SqlcatError, match="would be read as part of"):
        SPEC.fit_write(source, output)
    assert not (tmp_path / output).exists()
    SPEC.fit_write(source, "g/out.tsv")


def test_a_document_replaces_only_its_own_kind(tmp_path):
    rows = pd.DataFrame({"c": ["a", "b"]})
    SPEC.fit(rows).save(tmp_path / "first.json")
    texts = {
        "fit": (tmp_path / "first.json").read_text(),
        "spec": SPEC.to_yaml(),
        "report": sqlcat.profile(rows).to_html(),
    }
    others = ['{"features": [1, 2]}\n', "c,features\na,b\n", "name: project\n", "\0DUCK"]
    path = tmp_path / "file.json"
    for kind, text in texts.items():
        for old in ["", *texts.values(), *others]:
            path.write_text(old)
            if old in ("", text):
                save_document(path, text + "\n", kind)
                assert path.read_text() == text + "\n"
            else:
                with pytest.raises(SqlcatError, match=f"is not a {kind}"):
                    save_document(path, text, kind)
                assert path.read_text() == old
        for name in ("train.csv", "train.CSV.gz", "train.parquet", "train.jsonl"):
            with pytest.raises(SqlcatError, match="for data files"):
                save_document(tmp_path / name, text, kind)


def test_a_write_spares_the_draft_of_another_in_the_same_process(tmp_path):
    with replacing(tmp_path / "a.txt") as draft:
        draft.write_text("a")
        write_text(tmp_path / "b.txt", "b")
    assert {file.read_text() for file in tmp_path.iterdir()} == {"a", "b"}
