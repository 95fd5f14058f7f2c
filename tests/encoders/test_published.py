"""Figures from published tutorials, on their public data sets."""

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import sqlcat
from tests.fit.helpers import fit, learned, score

pytestmark = pytest.mark.slow


def cardinalities(fitted, features):
    return [len(learned(fitted, feature)) for feature in features]


def test_titanic_cardinality(shared_data):
    features = dict.fromkeys(["Name", "Sex", "Ticket", "Cabin", "Embarked"], "count")
    features["deck"] = {"from": "Cabin", "prefix": 1, "encode": "count"}
    fitted = fit(features, shared_data / "titanic.csv")
    assert cardinalities(fitted, features) == [891, 2, 681, 148, 4, 9]


def test_titanic_labels_on_one_side_of_the_split(shared_data):
    rows = pd.read_csv(shared_data / "titanic.csv").merge(
        pd.read_csv(shared_data / "titanic_split.csv")
    )
    features = {"Cabin": "count", "deck": {"from": "Cabin", "prefix": 1, "encode": "count"}}
    train, test = (fit(features, rows, where=f"split = '{side}'") for side in ("train", "test"))
    for feature, only in {"Cabin": (99, 27), "deck": (1, 0)}.items():
        left, right = set(learned(train, feature)), set(learned(test, feature))
        assert (len(left - right), len(right - left)) == only
    assert len(learned(train, "Cabin")) == 121
    assert (score(train, rows[rows["split"] == "test"])["cabin_count"] == 0).sum() == 30


def test_titanic_flags(shared_data):
    feature = {"missing": "skip", "encode": {"one_hot": {"drop": "first"}}}
    fitted = fit({"Sex": feature, "Embarked": feature}, shared_data / "titanic.csv")
    assert list(fitted.columns) == ["sex_male", "embarked_q", "embarked_s"]


def test_titanic_deck(shared_data):
    encoders = [{name: {"smooth": 0}} for name in ("target", "target_rank", "probability_ratio")]
    deck = {"from": "Cabin", "prefix": 1, "encode": encoders}
    fitted = fit({"deck": deck}, shared_data / "titanic.csv", target="Survived")
    means = {
        "T": 0,
        None: 0.29985443959243085,
        "A": 0.4666666666666667,
        "G": 0.5,
        "C": 0.5932203389830508,
        "F": 0.6153846153846154,
        "B": 0.7446808510638298,
        "E": 0.75,
        "D": 0.7575757575757576,
    }
    ratios = dict(
        zip(means, [0, 0.428274, 0.875, 1, 1.458333, 1.6, 2.916667, 3, 3.125], strict=True)
    )
    assert learned(fitted, "deck", "target") == pytest.approx(means, rel=1e-12)
    assert learned(fitted, "deck", "target_rank") == {deck: i for i, deck in enumerate(means)}
    assert learned(fitted, "deck", "probability_ratio") == pytest.approx(ratios, abs=5e-7)


def test_titanic_ticket_does_not_leak(shared_data):
    path = shared_data / "titanic.csv"
    fitted = fit({"Ticket": "target"}, path, target="Survived", key="PassengerId")
    train = fitted.transform(path)
    assert 0.55 < roc_auc_score(train["Survived"], train["ticket_target"]) < 0.75
    assert roc_auc_score(train["Survived"], score(fitted, path)["ticket_target"]) > 0.95


def test_mercedes(shared_data):
    path, columns = shared_data / "mercedes.csv", [f"X{i}" for i in range(7)]
    counted = fit(dict.fromkeys(columns, "count"), path)
    assert cardinalities(counted, columns) == [47, 27, 44, 7, 4, 29, 12]
    flags = score(fit({column: {"one_hot": {"top": 10}} for column in columns}, path), path)
    assert flags.shape == (4209, 61)
    x1 = flags.filter(regex="^x1_").sum()
    assert list(x1.index) == [f"x1_{label}" for label in ["aa", *"sblvriaco"]]
    assert list(x1) == [833, 598, 592, 590, 408, 251, 203, 143, 121, 82]


def test_adult(shared_data):
    path, read = shared_data / "adult.data", sqlcat.ReadOptions(header=False)
    features = {f"column{i}": "count" for i in (1, 3, 5, 6, 7, 8, 9, 13)}
    fitted = sqlcat.Spec.from_dict({"features": features}).fit(path, read=read)
    assert cardinalities(fitted, features) == [9, 16, 7, 15, 6, 5, 2, 42]
    first = fitted.transform(path, read=read)[fitted.columns].iloc[0]
    assert list(first) == [1298, 5355, 10683, 3770, 8305, 27816, 21790, 29170]


def test_house_prices(shared_data):
    path = shared_data / "house_prices.csv"
    features = {
        "MSSubClass": "ordinal",
        "GarageType": {"top": 5, "encode": "count"},
        "MSZoning": "frequency",
        "LotFrontage": "fill",
        "Electrical": {"missing_values": ["NA"], "missing": "mode", "encode": "category"},
    }
    fitted = fit(features, path)
    assert len(learned(fitted, "MSSubClass")) == 15
    assert learned(fitted, "MSSubClass", "ordinal")[190] == 14
    garages = {"Attchd": 870, "Detchd": 387, "BuiltIn": 88, "NA": 81, "Basment": 19}
    assert learned(fitted, "GarageType") == garages
    assert fitted.mapping("GarageType").query("kind == 'rare'")["count"].tolist() == [15]
    share = learned(fitted, "MSZoning", "frequency")["RL"]
    assert share == pytest.approx(0.7883561643835616, rel=1e-12)
    gaps, encoded = pd.read_csv(path).isna(), score(fitted, path)
    filled = encoded["lotfrontage_fill"][gaps["LotFrontage"]].tolist()
    assert filled == pytest.approx([70.04995836802665] * 259, rel=1e-12)
    assert encoded["electrical_category"][gaps["Electrical"]].tolist() == ["SBrkr"]


def test_house_prices_takes_target_on_every_text_column(shared_data):
    path = shared_data / "house_prices.csv"
    columns = pd.read_csv(path).select_dtypes(exclude="number")
    spec = {"target": "SalePrice", "key": "Id", "features": dict.fromkeys(columns, "target")}
    encoded = sqlcat.Spec.from_dict(spec).fit_transform(path).filter(regex="_target$")
    assert encoded.shape == (1460, 43)
    assert ((encoded >= 34_900) & (encoded <= 755_000)).all(axis=None)


def test_house_prices_flags_learned_together_fit_both_halves(shared_data):
    rows = pd.read_csv(shared_data / "house_prices.csv")
    fitted = fit({"Condition2": "one_hot", "RoofMatl": "one_hot"}, rows)
    halves = [score(fitted, half) for half in (rows[:730], rows[730:])]
    assert list(halves[0]) == list(halves[1])
    assert halves[0].shape[1] == 16
    assert all((half.sum(axis=1) == 2).all() for half in halves)


def test_financial_inclusion(shared_data):
    features = {
        "work": {"from": ["education_level", "job_type"], "encode": ["count", "target"]},
        "home": {"from": ["relationship_with_head", "marital_status"], "encode": "count"},
        "cellphone_access": "one_hot",
    }
    path = shared_data / "financial_inclusion.csv"
    fitted = fit(features, path, target="bank_account", key=["uniqueid", "country"])
    assert cardinalities(fitted, ["work", "home"]) == [58, 27]
    new = score(fitted, shared_data / "financial_inclusion_new.csv")
    assert len(new) == 10_086
    assert new["work_target"].between(0, 1).all()
    assert (new.filter(like="cellphone_access").sum(axis=1) == 1).all()


def test_five_rows():
    rows = {"Color": ["Red", *["Blue"] * 4], "Mixed": ["A", 0, 1.0, True, float("nan")]}
    binary = {"binary": {"order": "appearance"}}
    encoded = score(fit({"Color": ["ordinal", "count", binary], "Mixed": binary}, rows), rows)

    def bits(stem):
        return ["".join(map(str, row)) for row in encoded.filter(like=stem).to_numpy()]

    assert encoded["color_ordinal"].tolist() == [1, 0, 0, 0, 0]
    assert encoded["color_count"].tolist() == [1, 4, 4, 4, 4]
    assert bits("color_binary") == ["01", "10", "10", "10", "10"]
    assert bits("mixed_binary") == ["001", "010", "011", "100", "101"]


def test_weekdays():
    rows = {"day": pd.to_datetime(["2021-04-03", "2021-04-02", "2021-03-29"])}
    names = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
    order = {name: number for number, name in enumerate(names, 1)}
    fitted = fit(
        {"weekday": {"sql": "dayname(day)", "encode": {"ordinal": {"order": order}}}}, rows
    )
    assert score(fitted, rows)["weekday_ordinal"].tolist() == [6, 5, 1]
