import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.ensemble import AdaBoostClassifier, GradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import sqlcat
from sqlcat import Spec, SqlcatError
from sqlcat.cli import main


def spec(features, **options):
    return Spec.from_dict({"target": "y", "features": features, **options})


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    shop = random.integers(8, size=600)
    amount = random.normal(0, 1, 8)[shop] + random.normal(0, 0.7, 600)
    return pd.DataFrame(
        {
            "id": range(600),
            "shop": [f"s{n}" for n in shop],
            "noise": [f"n{n}" for n in random.integers(300, size=600)],
            "amount": amount,
            "y": (amount > 0).astype(int),
        }
    )


SHOP = spec({"shop": "one_hot"}, keep=[])
NOISE = spec({"noise": "target"}, keep=[])


@pytest.fixture(scope="module")
def cabin_against_deck(shared_data):
    passengers = pd.read_csv(shared_data / "titanic.csv")
    passengers = passengers.merge(pd.read_csv(shared_data / "titanic_split.csv"))
    code = {"from": "Cabin", "unseen": "as_null", "encode": {"ordinal": {"order": "appearance"}}}
    sex = {"ordinal": {"order": ["male", "female"]}}
    specs = {
        name: spec({name: code | reduction, "Sex": sex}, target="Survived", keep=[])
        for name, reduction in {"cabin": {}, "deck": {"prefix": 1}}.items()
    }
    models = {
        "forest": RandomForestClassifier(200, random_state=39),
        "logistic": LogisticRegression(),
        "boosting": GradientBoostingClassifier(n_estimators=300, random_state=44),
        "adaboost": AdaBoostClassifier(n_estimators=200, random_state=44),
    }
    unseen_as_0 = SimpleImputer(strategy="constant", fill_value=0)
    return sqlcat.evaluate(
        specs,
        passengers.sort_values("position"),
        holdout="split = 'test'",
        models={name: make_pipeline(unseen_as_0, model) for name, model in models.items()},
    )


@pytest.mark.parametrize(
    ("model", "published"),
    [
        ("forest", [0.8617, 0.8079, 0.8200, 0.8332]),
        ("logistic", [0.8095, 0.7591, 0.7673, 0.7958]),
        ("boosting", [0.8732, 0.8168, 0.8205, 0.8332]),
        ("adaboost", [0.8206, 0.8176, 0.8195, 0.8343]),
    ],
)
def test_the_deck_overfits_less_than_the_cabin(cabin_against_deck, model, published):
    cabin, deck = (cabin_against_deck.score(name, model, "roc_auc") for name in ("cabin", "deck"))
    assert [cabin.train, cabin.test, deck.train, deck.test] == pytest.approx(published, abs=5e-5)
    assert deck.overfit < cabin.overfit


def test_financial_inclusion_differences_are_noise(shared_data):
    labels = ["country", "year", "location_type", "cellphone_access", "gender_of_respondent"]
    pairs = [["education_level", "job_type"], ["relationship_with_head", "marital_status"]]

    def crossing(pair):
        singles = [*labels, *(name for other in pairs if other != pair for name in other)]
        features = dict.fromkeys(singles, "one_hot")
        features |= {"cross": {"from": pair, "encode": "one_hot"}} if pair else {}
        numbers = ["household_size", "age_of_respondent"]
        return spec(features, target="bank_account", keep=numbers)

    found = sqlcat.evaluate(
        [crossing(pair) for pair in [None, *pairs]],
        shared_data / "financial_inclusion.csv",
        models="linear",
        holdout=0.1,
        seed=42,
    )
    plain, *crossed = [round(s.test, 4) for s in found.scores if s.metric == "accuracy"]
    assert plain in (0.8874, 0.8870)  # the tutorial's and a recomputation's, one row apart
    assert crossed == [0.8882, 0.8865]
    assert [c.within_noise for c in found.comparisons] == [True] * 4
    assert "within noise" in str(found)


def test_scores_equal_scikit_learns_cross_validation(rows):
    flags = pd.get_dummies(rows["shop"]).astype(float)
    model, folds = LogisticRegression(), StratifiedKFold(5, shuffle=True, random_state=0)
    found = sqlcat.evaluate(SHOP, rows, models=model)
    for metric in ("roc_auc", "accuracy"):
        expected = cross_val_score(model, flags, rows["y"], cv=folds, scoring=metric)
        assert found.score(metric=metric).test_by_split == pytest.approx(expected)
    found = sqlcat.evaluate(SHOP, rows, target="amount", models=LinearRegression())
    folds = KFold(5, shuffle=True, random_state=0)
    expected = cross_val_score(LinearRegression(), flags, rows["amount"], cv=folds)
    assert found.score(metric="r2").test_by_split == pytest.approx(expected)


def test_weights_reach_the_model_and_the_metrics(rows):
    rows = rows.assign(w=np.exp(rows["amount"]))
    weighted = spec({"shop": "one_hot"}, target="amount", weight="w", keep=["w"])
    found = sqlcat.evaluate(weighted, rows, holdout="id >= 400", models=LinearRegression())
    flags, train = pd.get_dummies(rows["shop"]).astype(float), rows["id"] < 400
    model = LinearRegression().fit(flags[train], rows["amount"][train], rows["w"][train])
    tested = rows["amount"][~train], model.predict(flags[~train])
    for name, metric in {"rmse": root_mean_squared_error, "r2": r2_score}.items():
        expected = metric(*tested, sample_weight=rows["w"][~train])
        assert found.score(metric=name).test == pytest.approx(expected)


def test_multiclass_is_one_against_the_rest(rows):
    rows = rows.assign(y=pd.cut(rows["amount"], [-9, -0.5, 0.5, 9], labels=["a", "b", "c"]))
    found = sqlcat.evaluate(
        SHOP, rows, target="y", holdout="id >= 400", models=LogisticRegression()
    )
    flags, train = pd.get_dummies(rows["shop"]).astype(float), rows["id"] < 400
    chances = LogisticRegression().fit(flags[train], rows["y"][train]).predict_proba(flags[~train])
    assert found.task == "multiclass"
    expected = roc_auc_score(rows["y"][~train], chances, multi_class="ovr")
    assert found.score().test == pytest.approx(expected)


@pytest.mark.parametrize("holdout", [None, 0.3])
def test_a_real_difference_is_not_noise_and_noise_does_not_leak(rows, holdout):
    found = sqlcat.evaluate({"shop": SHOP, "noise": NOISE}, rows, models="linear", holdout=holdout)
    assert {(c.spec, c.best, c.within_noise) for c in found.comparisons} == {
        ("noise", "shop", False)
    }
    noise = found.score("noise")
    assert max(noise.train, noise.test) < 0.6


def test_rows_with_one_key_stay_on_one_side(rows):
    repeated = pd.concat([rows.assign(label=rows["id"])] * 3)
    memorise = {"features": {"label": "ordinal"}, "keep": []}
    tree = DecisionTreeClassifier(random_state=0)
    grouped = sqlcat.evaluate(spec(**memorise, key="id"), repeated, models=tree)
    assert 'grouped by "id"' in grouped.split
    assert grouped.score().test < 0.6
    assert sqlcat.evaluate(spec(**memorise), repeated, models=tree).score().test > 0.9


def test_with_time_a_model_never_trains_on_the_future(rows):
    # The shops' effects flip halfway, which only a model that saw the future could know.
    rows = rows.assign(
        y=np.where(rows["id"] < 300, rows["y"], 1 - rows["y"]),
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(rows["id"], unit="D"),
    ).sample(frac=1, random_state=0)
    timed = spec({"shop": "one_hot"}, keep=[], time={"column": "day", "gap": "7 days"})
    assert sqlcat.evaluate(timed, rows, holdout=0.5, models="linear").score().test < 0.35


def test_only_rows_to_learn_from_are_used(rows):
    rows = rows.assign(y=rows["y"].where(rows["id"] >= 100))
    early = spec({"shop": "target"}, where="id < 500", keep=[])
    assert sqlcat.evaluate(early, rows, models=LinearSVC(), folds=2).rows == 400


def test_encoders_for_one_column(rows):
    base = spec({"noise": "count"}, keep=["shop"])
    encoders = ["one_hot", "category", {"target": {"smooth": 3}}]
    found = sqlcat.evaluate(base, rows, column="shop", encoders=encoders, folds=2)
    assert found.widths == {"one_hot": 9, "category": 2, "target(smooth=3)": 2}
    assert min(score.test for score in found.scores if score.metric == "roc_auc") > 0.65


def test_a_table_is_sampled_alike_in_any_order(rows, duck):
    found = []
    for order in ("id", "noise"):
        duck.register("rows", rows)
        duck.execute(f"CREATE OR REPLACE TABLE shops AS FROM rows ORDER BY {order}")
        found.append(sqlcat.evaluate(NOISE, "shops", duck, sample=300, folds=2, models="linear"))
    assert found[0] == found[1]
    assert 250 < found[0].rows < 350
    assert found[0].notes == ("The rows are a sample of 600.",)


def test_a_frame_and_its_file_give_the_same_sample(rows, tmp_path):
    rows.to_parquet(path := tmp_path / "rows.parquet")
    options = {"sample": 300, "holdout": 0.5, "models": "linear"}
    found = sqlcat.evaluate(SHOP, rows, **options)
    assert found == sqlcat.evaluate(SHOP, path, **options)
    assert 250 < found.rows < 350


def test_the_positive_label_is_named(rows):
    rows = rows.assign(risk=np.where(rows["amount"] > 1, "bad", "good"))
    found = sqlcat.evaluate(SHOP, rows, target="risk", models="linear", holdout=0.5)
    assert str(found).startswith('"risk" ("bad" is positive), 600 rows')


def test_names_stay_text(rows):
    found = sqlcat.evaluate({"<script>\x1b[2J": SHOP}, rows, models="linear", holdout=0.5)
    assert "&lt;script&gt;" in found._repr_html_()
    assert "\x1b" not in str(found)


@pytest.mark.parametrize(
    ("specs", "options", "message"),
    [
        (Spec.from_dict({"features": {"shop": "count"}}), {}, "has no target"),
        ([SHOP, spec({"shop": "count"}, target="amount")], {}, "differ in `target`"),
        (spec({"shpo": "count"}), {}, 'Did you mean "shop"'),
        (SHOP, {"models": "liner"}, 'Did you mean "linear"'),
        (SHOP, {"models": LinearRegression()}, "needs a classifier"),
        (SHOP, {"holdout": 10}, "between 0 and 1"),
        (SHOP, {"holdout": "id < 0"}, "no rows to test on"),
        (SHOP, {"holdout": "y = 1"}, "only one value of the target"),
        (SHOP, {"folds": 1}, "`folds` is a whole number from 2"),
        (SHOP, {"folds": 1000}, "600 rows cannot give"),
        (None, {}, "give specs"),
        (None, {"column": "shop"}, "needs a target"),
        ("spec.yml", {}, "give a Spec"),
    ],
)
def test_refusals(rows, specs, options, message):
    with pytest.raises(SqlcatError, match=message):
        sqlcat.evaluate(specs, rows, **options)


def test_the_command(rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows.drop(columns="amount").to_csv("rows.csv", index=False)
    SHOP.save("shop.yml")
    spec({"noise": "count"}, key="id").fit("rows.csv").save("noise.fit.json")
    models = ["--model", "forest", "--model", "adaboost", "--holdout", "0.3"]
    shown = CliRunner().invoke(
        main, ["evaluate", "shop.yml", "noise.fit.json", "rows.csv", *models]
    )
    assert shown.exit_code == 0, shown.output
    assert shown.stdout.count("worse") == 4
    assert 'not numbers were left out: "shop"' in shown.stdout
    command = "evaluate rows.csv --target y --column shop --model linear --folds 2 --json"
    widths = json.loads(CliRunner().invoke(main, command).stdout)["widths"]
    assert widths == {"one_hot": 8, "ordinal": 1, "count": 1, "target": 1}
