import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

import sqlcat
from sqlcat import Fit, SqlcatError
from tests.cases import CASES, SCORE, TRAIN
from tests.reference import assert_matches

STORED = Path(__file__).parent / "format_1"


def from_pairs(mapping):
    return dict(mapping.get("$pairs", mapping))


@pytest.mark.parametrize("path", sorted(STORED.glob("*.fit.json")), ids=lambda path: path.name)
def test_format_version_1_opens_whole(path, tmp_path):
    """These files and their inputs are never regenerated: every later release must read them."""
    fit, stored = Fit.load(path), json.loads(path.read_text(), object_hook=from_pairs)
    assert stored["format_version"] == 1
    assert fit.columns == [output["name"] for output in stored["outputs"]]
    train, score = (
        pd.read_parquet(STORED / f"{name}.parquet", dtype_backend="pyarrow")
        for name in ("train", "score")
    )
    fit.save(tmp_path / "again.json")
    for twin in (fit, Fit.load(tmp_path / "again.json")):
        for data, training in ((score, False), (train, True)):
            for asked in (training, None):
                encoded = twin.transform(data, training=asked)
                assert_matches(encoded, stored["spec"], train, data, training)


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    path = tmp_path_factory.mktemp("fit") / "fit.json"
    features = {"colour": ["one_hot", "target"]}
    sqlcat.Spec(target="y", key="id", features=features).fit(TRAIN).save(path)
    return path.read_text()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[: len(text) // 2], "not a whole fit file"),
        (lambda text: "[]", "not a fit file"),
        (
            lambda text: text.replace('"format_version": 2', '"format_version": 3'),
            "version 3.*Upgrade",
        ),
        (lambda text: text.replace('"blue"', '"red"'), "a label twice"),
        (lambda text: text.replace('"blue", ', '"blue", "1); DROP TABLE t", '), "wrong length"),
        (lambda text: re.sub('"blue", [0-9]+', '"blue", "1; DROP TABLE t"', text), "wrong value"),
        (lambda text: text.replace('"colour_red"', '"x; DROP TABLE t"'), "outputs"),
        (lambda text: text.replace('["unseen"', '["label"'), "rare or unseen"),
        (lambda text: "\n".join(line for line in text.split("\n") if '"gold"' not in line), "gaps"),
        (lambda text: text.replace('"one_hot"', '"ordinal"'), "wrong columns"),
        (lambda text: text.replace('"marks": "', '"marks": "AAAA'), "fingerprint"),
    ],
)
def test_a_damaged_file_is_refused_by_name(tmp_path, text, damage, cause):
    assert damage(text) != text
    (tmp_path / "broken.json").write_text(damage(text))
    with pytest.raises(SqlcatError, match=rf"broken\.json.*{cause}"):
        Fit.load(tmp_path / "broken.json")


@pytest.mark.parametrize("case", ["numeric_target", "weights_and_where", "options"])
def test_a_refit_of_shuffled_rows_is_the_same_file(tmp_path, case):
    spec = sqlcat.Spec.from_dict(CASES[case])
    spec.fit(TRAIN).save(tmp_path / "a.json")
    spec.fit(TRAIN.take(list(range(59, -1, -1)))).save(tmp_path / "b.json")
    Fit.load(tmp_path / "a.json").save(tmp_path / "c.json")
    assert len({path.read_text() for path in tmp_path.iterdir()}) == 1


def test_a_file_whose_keys_a_tool_has_sorted(tmp_path):
    fit = sqlcat.Spec.from_dict(CASES["ordinals"]).fit(TRAIN)
    fit.save(path := tmp_path / "fit.json")
    path.write_text(json.dumps(json.loads(path.read_text()), sort_keys=True, indent=4))
    pd.testing.assert_frame_equal(Fit.load(path).transform(SCORE), fit.transform(SCORE))


def test_a_fit_knows_its_training_file_after_the_project_moves(tmp_path):
    (tmp_path / "old").mkdir()
    TRAIN.select(["colour", "y"]).to_pandas().to_csv(tmp_path / "old/train.csv", index=False)
    spec = sqlcat.Spec(target="y", features={"colour": "target"})
    spec.fit(tmp_path / "old/train.csv").save(tmp_path / "old/fit.json")
    assert str(tmp_path) not in (tmp_path / "old/fit.json").read_text()
    shutil.move(tmp_path / "old", tmp_path / "new")
    fit, train = Fit.load(tmp_path / "new/fit.json"), tmp_path / "new/train.csv"
    pd.testing.assert_frame_equal(fit.transform(train), spec.fit_transform(train))
    assert not fit.transform(train).equals(fit.transform(train, training=False))

    train.write_text(train.read_text() + "red,1\n")
    with pytest.raises(SqlcatError, match=r"training=False"):
        fit.transform(train)
    SCORE.select(["id", "colour"]).to_pandas().to_csv(train, index=False)
    pd.testing.assert_frame_equal(fit.transform(train), fit.transform(train, training=False))
