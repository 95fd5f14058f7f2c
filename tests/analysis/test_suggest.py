from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner
from sklearn.metrics import roc_auc_score

import sqlcat
from benchmarks import quality
from sqlcat import Spec, SqlcatError
from sqlcat.cli import main
from tests.servers import postgres


def labels(rows=2000, seed=0, **sizes):
    """Independent text columns with so many labels each, and their codes."""
    random = np.random.default_rng(seed)
    codes = pd.DataFrame({name: random.integers(size, size=rows) for name, size in sizes.items()})
    return codes.map("v{}".format), codes, random


def crosses(spec):
    return {feature.from_ for feature in spec.features.values() if len(feature.from_) > 1}


def encoders(spec):
    return {name: [e.kind for e in feature.encode] for name, feature in spec.features.items()}


def inputs(spec, source, **where):
    """What a model would get, from the spec as its YAML reads back."""
    reread = Spec.from_yaml(spec.to_yaml())
    assert reread == spec
    roles = [*spec.key, *([spec.target.column] if spec.target else [])]
    found = reread.fit_transform(source, **where).drop(columns=roles, errors="ignore")
    assert found.shape[1] == spec.advice.width
    return found


@pytest.fixture(scope="module")
def mixed():
    rows, codes, random = labels(600, flag=2, plan=4, city=80)
    effect = random.normal(size=80)[codes["city"]]
    return rows.assign(
        id=range(600),
        note=[f"{n:x}" for n in random.integers(2**60, size=600)],
        same="x",
        empty=None,
        plan_copy=codes["plan"].map("plan {}".format),
        spend=np.where(random.random(600) < 0.1, np.nan, random.normal(1000, 50, 600)),
        tags=[["a"]] * 600,
        y=(effect + random.normal(size=600) > 0).astype(int),
    )


def test_for_trees(mixed):
    spec = sqlcat.suggest(mixed, target="y")
    assert encoders(spec) == {"flag": ["one_hot"], "plan": ["one_hot"], "city": ["target", "count"]}
    assert (spec.key, spec.keep) == (("id",), ("id", "spend", "y"))
    assert set(spec.advice.left_out) == {"id", "note", "same", "empty", "plan_copy", "tags"}
    assert set(spec.advice.features) == set(spec.features)
    assert inputs(spec, mixed).shape[1] == 8
    assert len(spec.fit(mixed).transform(mixed.drop(columns="y").head(3))) == 3


@pytest.mark.parametrize("target", ["y", None])
def test_ready_for_a_linear_model(mixed, target):
    found = inputs(sqlcat.suggest(mixed, target, model="linear"), mixed)
    assert np.isfinite(found.to_numpy(dtype=float)).all()
    known = found["spend_standardize"][mixed["spend"].notna()]
    assert (known.mean(), known.std(ddof=0)) == pytest.approx((0, 1))


def test_with_no_target(mixed):
    spec = sqlcat.suggest(mixed, exclude="Y")
    assert encoders(spec)["city"] == ["ordinal", "count"]
    assert "y" not in inputs(spec, mixed)


@pytest.mark.parametrize(
    "target",
    [
        lambda random: random.random(2000) < 0.5,
        lambda random: random.random(2000) < 0.01,
        lambda random: random.lognormal(0, 3, 2000),
        lambda random: 1e9 + random.normal(size=2000),
    ],
    ids=["even", "rare", "heavy tails", "offset"],
)
def test_no_cross_or_prefix_on_pure_noise(target):
    rows, _, random = labels(seed=1, a=2, b=5, c=20, d=100, e=700)
    spec = sqlcat.suggest(rows.assign(y=target(random)), target="y")
    assert list(spec.features) == list("abcde")
    assert (spec.advice.search.pairs, spec.advice.search.triples) == (10, 10)


def test_no_cross_when_effects_only_add_up():
    rows, codes, random = labels(5000, a=3, b=8, c=30)
    y = sum(random.normal(size=30)[codes[name]] for name in codes) + random.normal(size=5000)
    assert not crosses(sqlcat.suggest(rows.assign(y=y), target="y"))


@pytest.mark.parametrize("hidden", [("b", "d"), ("a", "b", "c")])
def test_finds_a_cross_whose_columns_say_nothing_alone(hidden):
    rows, codes, random = labels(a=2, b=4, c=4, d=10, e=6)
    y = 1e9 + codes[list(hidden)].sum(axis=1) % 2 + random.normal(0, 1, len(rows))
    assert crosses(sqlcat.suggest(rows.assign(y=y), target="y")) == {hidden}


def test_a_cross_may_help_by_its_count_alone():
    random = np.random.default_rng(0)
    usual = random.integers(100, size=(500, 2)).repeat(3, axis=0)
    rows = pd.DataFrame([*usual, *random.integers(100, size=(1500, 2))], columns=["user", "door"])
    rows = rows.map("v{}".format).assign(y=(np.arange(3000) < 1500) + random.normal(0, 2, 3000))
    assert sqlcat.suggest(rows, "y").advice.features["user_x_door"].startswith("Its count adds")


def test_the_budget_and_the_sample_limit_the_search():
    rows, codes, random = labels(4000, a=4, b=4, c=4, d=4, e=4, f=4)
    rows["y"] = codes["e"] * codes["f"] + random.normal(size=4000)
    spec = sqlcat.suggest(rows, target="y", budget=5, sample=1000)
    search = spec.advice.search
    assert (search.pairs, search.triples, crosses(spec)) == (3, 1, {("e", "f")})
    assert 900 < search.rows < 1100
    assert "the budget is 5" in " ".join(spec.to_yaml().split())
    assert not crosses(sqlcat.suggest(rows, target="y", budget=0))


def test_a_given_key_and_a_label_too_rare_for_the_sample():
    rows, _, _ = labels(store=3, a=4, b=20)
    rows["y"] = ["fraud"] * 2 + ["fine"] * 1998
    spec = sqlcat.suggest(rows, target="y", key="store", sample=100)
    assert (spec.key, spec.target.positive, list(spec.features)) == (
        ("store",),
        "fraud",
        ["a", "b"],
    )
    common = sqlcat.suggest(rows, {"column": "y", "positive": "fine"}, key="store", sample=200)
    assert 150 < common.advice.search.rows < 250


def test_a_prefix_after_a_common_stem():
    _, codes, random = labels(family=4)
    skus = [f"SKU-{'ABCD'[family]}{n:05d}" for n, family in enumerate(codes["family"])]
    rows = pd.DataFrame({"sku": skus, "y": codes["family"] + random.normal(size=2000), "x": 0.5})
    spec = sqlcat.suggest(rows.assign(x=random.random(2000)), target="y")
    assert [(f.from_, f.prefix) for f in spec.features.values()] == [(("sku",), 5)]


def test_integers_that_act_as_labels_and_a_weekday():
    _, codes, random = labels(shelf=50, day=700)
    day = pd.Timestamp("2023-01-01") + pd.to_timedelta(codes["day"], unit="D")
    y = random.normal(size=50)[codes["shelf"]] + (day.dt.day_of_week == 6) * 2
    rows = pd.DataFrame({"shelf": codes["shelf"], "day": day, "y": y + random.normal(size=2000)})
    spec = sqlcat.suggest(rows, target="y", model="linear")
    assert set(spec.features) == {"shelf", "shelf_label", "day_days", "day_weekday"}
    assert (inputs(spec, rows)["day_weekday_6"] == (day.dt.day_of_week == 6)).all()


def test_multiclass():
    rows, codes, random = labels(a=3, b=3, city=60)
    shifted = (codes["a"] + codes["b"] + (random.random(2000) < 0.3)) % 3
    rows["y"] = np.array(["low", "mid", "top"])[shifted]
    spec = sqlcat.suggest(rows, target="y")
    assert (spec.target.classes, crosses(spec)) == ("all", {("a", "b")})
    assert "city_target_mid" in inputs(spec, rows)


def test_a_column_that_gives_the_target_away_is_left_out(mixed):
    rows = mixed.assign(y=np.where(mixed["y"], "gone", "here"), refund=mixed["y"] * 9.5)
    spec = sqlcat.suggest(rows, target="y")
    assert "gives the target away" in spec.advice.left_out["refund"]
    assert not inputs(spec, rows).columns.str.startswith("refund").any()


def test_a_strong_number_stays_in_with_a_doubt(mixed):
    rows = mixed.assign(y=mixed["spend"] + 20 * mixed["y"]).dropna(subset="y")
    spec = sqlcat.suggest(rows, target="y", budget=0)
    assert "spend" in spec.keep
    assert '# Check "spend"' in spec.to_yaml()


def test_an_infinite_number_is_a_gap_for_a_linear_model():
    rows = pd.DataFrame({"ratio": [0.5, 1.5, 2.5, np.inf, -np.inf]})
    found = inputs(sqlcat.suggest(rows, model="linear"), rows)
    assert found["ratio_standardize"].tolist() == pytest.approx([-(1.5**0.5), 0, 1.5**0.5, 0, 0])


def test_numbers_alone():
    rows = pd.DataFrame(np.random.default_rng(0).random((50, 3)), columns=["a", "b", "y"])
    assert list(inputs(sqlcat.suggest(rows, target="y"), rows)) == ["a_fill", "b_fill"]


def test_an_output_never_clashes_with_a_kept_column(mixed):
    rows = mixed.rename(columns={"spend": "City_Count"})
    assert "city_encoded_count" in inputs(sqlcat.suggest(rows, target="y", budget=0), rows)


def test_names_and_labels_stay_text():
    names = [
        "a\nkeep: all",
        "# b: {{ c }}",
        "null",
        "007",
        'q"\u2028x',
        "東京, [x]",
        "encode",
        "<<",
    ]
    rows, _, random = labels(200, **dict.fromkeys(names, 3))
    rows[names[0]] = rows[names[0]].replace({"v0": "x\ny: 1", "v1": "X\ny: 1 "})
    rows["gone\nwhere: 'false'"], rows["y\r: 1"] = "same", random.random(200)
    rows['on "day"'] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(200) // 2, unit="D")
    spec = sqlcat.suggest(rows, target="y\r: 1", budget=3)
    assert list(spec.features)[:-1] == names
    assert "differ only in case" in spec.advice.features[names[0]]
    assert all(line.isprintable() for line in spec.to_yaml().split("\n"))
    assert inputs(spec, rows).shape == (200, 25)


def check_a_table_without_a_key(load):
    rows, codes, random = labels(a=4, b=4, city=300)
    rows["visits"] = random.poisson(3, 2000)
    rows["day"] = [date(2024, 1, 1) + timedelta(n % 90) for n in range(2000)]
    rows["y"] = ((codes["a"] + codes["b"]) % 2 + random.normal(size=2000) > 0.5).astype(int)
    table, db = load(rows)
    spec = sqlcat.suggest(table, target="y", db=db, sample=1500)
    assert crosses(spec) == {("a", "b")}
    assert "no key" in spec.advice.options["key"]
    found = spec.fit_transform(table, db)
    assert found.shape[1] == spec.advice.width + 1
    assert "visits_fill" in found
    assert abs(roc_auc_score(found["y"], found["city_target"]) - 0.5) < 0.06
    return spec


def test_a_table_without_a_key_gets_folds_from_its_columns(duck):
    def load(rows):
        duck.from_df(rows).create("visits")
        return "visits", duck

    check_a_table_without_a_key(load)
    assert duck.sql("SHOW TABLES").fetchall() == [("visits",)]


@pytest.mark.xdist_group("postgres")
def test_on_postgres(postgres_server):
    def load(rows):
        postgres.load(postgres_server, "visits", pa.table(rows))
        return "visits", postgres_server.url

    spec = check_a_table_without_a_key(load)
    found = sqlcat.evaluate(spec, "visits", postgres_server.url, models="linear", holdout=0.3)
    assert found.score().test > 0.6


def test_a_table_whose_rows_are_alike_gets_no_supervised_encoder(duck):
    rows, codes, random = labels(a=2, city=20)
    duck.from_df(rows.assign(y=codes.sum(axis=1) % 2 + random.normal(size=2000))).create("alike")
    spec = sqlcat.suggest("alike", target="y", db=duck)
    assert not spec.supervised
    assert crosses(spec) == {("a", "city")}
    assert "Add a key" in spec.advice.options["key"]
    assert len(inputs(spec, "alike", db=duck)) == 2000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "yy"}, 'Did you mean "y"'),
        ({"target": "note"}, "more than 100 labels"),
        ({"target": "empty"}, "NULL in every"),
        ({"model": "trees"}, 'Did you mean "tree"'),
        ({"budget": -1}, "`budget` is a whole number from 0"),
        ({"exclude": "cty"}, 'Did you mean "city"'),
        ({"target": "y", "key": "y"}, "cannot be a key"),
        ({"exclude": ["flag", "plan", "plan_copy", "city", "spend", "y"]}, "no column to encode"),
    ],
)
def test_refusals(mixed, options, message):
    with pytest.raises(SqlcatError, match=message):
        sqlcat.suggest(mixed, **options)


def test_init_replaces_a_file_only_when_forced(mixed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mixed.drop(columns="tags").to_csv("rows.csv", index=False)
    written, init = tmp_path / "spec.yml", "init rows.csv --target y --budget 0"
    written.write_text("mine")
    refused = CliRunner().invoke(main, f"{init} -o spec.yml")
    assert (refused.exit_code, written.read_text()) == (2, "mine")
    assert "--force" in refused.stderr
    assert CliRunner().invoke(main, f"{init} -o rows.csv --force").exit_code == 2
    assert CliRunner().invoke(main, f"{init} -o spec.yml --force").exit_code == 0
    assert written.read_text() == CliRunner().invoke(main, init).stdout
    assert "  # 4 labels: few enough for a flag each.\n  plan: one_hot\n" in written.read_text()
    assert CliRunner().invoke(main, "run spec.yml rows.csv").exit_code == 0


def test_titanic_gets_its_deck(shared_data):
    spec = sqlcat.suggest(shared_data / "titanic.csv", target="Survived", budget=0)
    assert spec.key == ("PassengerId",)
    assert (("Cabin",), 1) in [(f.from_, f.prefix) for f in spec.features.values()]


def test_financial_inclusion_has_a_key_of_two_columns(shared_data):
    spec = sqlcat.suggest(shared_data / "financial_inclusion.csv", "bank_account", budget=0)
    assert set(spec.key) == {"uniqueid", "country"}
    assert "country" in spec.features
    assert "uniqueid" in spec.advice.left_out
    fit = spec.fit(shared_data / "financial_inclusion.csv")
    assert len(fit.transform(shared_data / "financial_inclusion_new.csv")) == 10_086


def test_amazon_access(shared_data):
    task = quality.from_file(shared_data, "amazon_access")
    specs = [(quality.suggested(task, train, "tree"), train, test) for train, test in task.splits]

    def auc(**changes):
        changed = [(Spec.from_dict(spec.to_dict() | changes), *split) for spec, *split in specs]
        return quality.scores(task, [quality.with_sqlcat(task, *x, "tree") for x in changed]).mean()

    assert auc(folds=5) >= 0.890
    # Ordered folds end a leak, at some cost. The order of the rows alone moves this by 0.002.
    assert auc() >= 0.886
    shuffled = [quality.shuffled_score(task, spec, train, "tree") for spec, train, _ in specs[:3]]
    assert np.mean(shuffled) < 0.53


def test_the_positive_label_is_named(mixed):
    rows = mixed[["city"]].assign(risk=["bad", "good", "good"] * 200)
    assert '33.3% positive ("bad")' in str(sqlcat.profile(rows, "risk"))
    written = sqlcat.suggest(rows, "risk").to_yaml()
    assert 'the one to predict: "bad".\ntarget: {column: risk, positive: bad}' in written


@pytest.mark.parametrize("key", [["M", "F"] * 1000, [*range(100), *[None] * 1900]])
def test_a_key_that_gives_no_folds_gets_no_supervised_encoder(key):
    rows, codes, random = labels(a=3, city=60)
    rows = rows.assign(k=key, y=codes["city"] + random.normal(size=2000))
    spec = sqlcat.suggest(rows, "y", key="k")
    assert (spec.key, spec.supervised) == (("k",), False)
    assert "Name a finer key" in spec.advice.options["key"]
    assert len(inputs(spec, rows)) == 2000


def test_no_supervised_feature_is_made_of_the_key(duck):
    rows, codes, random = labels(user=1500)
    rows = rows.assign(x=random.random(2000), y=codes["user"] % 7 + random.normal(size=2000))
    duck.from_df(rows).create("visits")
    spec = sqlcat.suggest("visits", "y", db=duck)
    assert (spec.key, encoders(spec)["user"]) == (("user",), ["ordinal", "count"])
