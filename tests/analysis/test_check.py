import json
import math

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import sqlcat
from sqlcat import Spec, SqlcatError
from sqlcat.cli import main


def rows(**counts):
    labels = [None if name == "null" else name for name, n in counts.items() for _ in range(n)]
    return pd.DataFrame({"x": pd.Series(labels, dtype="str")})


def checked(feature, before, after, **thresholds):
    fit = Spec.from_dict({"features": {"x": feature}}).fit(before)
    return sqlcat.check(fit, after, **thresholds)


def test_every_measure():
    found = checked("count", rows(a=50, b=20, c=19, d=1, null=10), rows(a=30, b=20, z=20, null=30))
    x = found["x"]
    assert (x.unseen_rows, x.unseen_share, x.unseen_examples) == (20, 0.2, ("z",))
    assert (x.vanished_labels, x.vanished_share, x.vanished_examples) == (2, 0.19, ("c", "d"))
    assert (x.null_share_before, x.null_share) == (0.1, 0.3)
    buckets = [(0.5, 0.3), (0.2, 0.2), (0.19, 0.005), (0.1, 0.3), (0.01, 0.2)]
    assert x.psi == pytest.approx(sum((b - a) * math.log(b / a) for a, b in buckets))
    assert x.problems == ("unseen", "vanished", "null_shift", "psi")
    assert not found


def test_a_share_at_its_threshold_passes():
    before, after = rows(a=100), rows(a=95, z=5)
    assert checked("count", before, after).ok
    assert checked("count", before, after, max_unseen=0.04)["x"].problems == ("unseen",)


def test_an_unseen_label_after_drop_first_is_counted():
    before, after = rows(a=40, b=30, c=30), rows(a=40, b=30, c=27, z=3)
    found = checked({"one_hot": {"drop": "first"}}, before, after)
    assert (found["x"].unseen_rows, found["x"].read_as_dropped) == (3, 3)
    assert "3 unseen rows will look like the dropped label" in str(found)
    assert checked({"one_hot": {"drop": "if_binary"}}, before, after)["x"].read_as_dropped == 0


@pytest.mark.parametrize("size", [1, 30, 300, 3000])
def test_more_of_the_same_passes(size):
    random, shares = np.random.default_rng(size), 1 / np.arange(1, 201)
    draw = lambda n: pd.DataFrame({"x": random.choice(200, n, p=shares / shares.sum())})  # noqa: E731
    assert checked("frequency", draw(20_000), draw(size)).ok


def test_training_rows_show_no_drift_under_any_option():
    data = pd.DataFrame({"x": ["a", "A ", "b", None, "c,d"] * 9, "n": [1, 2, None] * 15, "y": 1})
    features = {
        f"{name}_{index}": {"from": columns, "encode": "count", **options}
        for name, columns in {"one": "x", "cross": ["x", "n"]}.items()
        for index, options in enumerate(
            [
                {"trim": True, "lower": True},
                {"missing": "skip"},
                {"missing": "mode"},
                {"missing": "skip", "top": 1},
                {"top": 2},
            ]
        )
    }
    features |= {
        "items": {"from": "x", "encode": "multi_hot"},
        "odd": {"sql": "n % 2", "encode": {"target": {"parent": "x"}}},
        "n": "fill",
        "x": "hash",
    }
    found = sqlcat.check(Spec.from_dict({"target": "y", "features": features}).fit(data), data)
    for drift in found.features:
        assert (drift.unseen_rows, drift.vanished_labels, round(drift.psi, 12)) == (0, 0, 0), drift
        assert drift.null_share_before in (None, drift.null_share), drift
    assert found["one_1"].null_share_before == 0.2
    assert (len(found.features), found.unchecked) == (13, ("n", "x"))


def test_rows_beyond_the_rare_share_are_unseen():
    feature = {"top": 1, "encode": "one_hot"}
    assert checked(feature, rows(a=90, b=10), rows(a=70, b=10, z=20))["x"].unseen_rows == 20


@pytest.mark.parametrize("strict", [{"unseen": "error"}, {"missing": "error"}], ids=str)
def test_one_row_that_the_fit_would_refuse_fails(strict):
    found = checked({"encode": "count", **strict}, rows(a=99), rows(a=99, null=1))
    assert found["x"].problems == ("refused",)


def test_where_and_weights_belong_to_training():
    data = rows(a=50, b=50).assign(w=2.5, year=2020)
    spec = Spec.from_dict({"where": "year < 2021", "weight": "w", "features": {"x": "count"}})
    assert sqlcat.check(spec.fit(data), data[["x"]])["x"].psi == 0


def test_a_label_is_the_same_in_another_type():
    before, after = pd.DataFrame({"x": [20, 30]}), pd.DataFrame({"x": ["20.0", "30"]})
    assert checked("count", before, after)["x"].unseen_rows == 0


@pytest.mark.parametrize(
    ("after", "options", "message"),
    [
        (rows(), {}, "no rows to check"),
        (pd.DataFrame({"z": [1]}), {}, 'reads column "x"'),
        (rows(a=1), {"max_unseen": 5}, "a share from 0 to 1"),
        (rows(a=1), {"max_psi": math.nan}, "a number from 0 up"),
    ],
)
def test_refusals(after, options, message):
    with pytest.raises(SqlcatError, match=message):
        checked("count", rows(a=1), after, **options)


def test_the_command_says_it_by_its_exit_status(tmp_path):
    fit, new = str(tmp_path / "fit.json"), str(tmp_path / "new.csv")
    Spec.from_dict({"features": {"x": "count"}}).fit(rows(a=9)).save(fit)
    rows(a=8, z=1).to_csv(new, index=False)
    run = lambda *options: CliRunner().invoke(main, ["check", *options])  # noqa: E731
    failed, passed = run(fit, new), run(fit, new, "--max-unseen", "0.2", "--json")
    assert (failed.exit_code, passed.exit_code, run(new, new).exit_code) == (1, 0, 2)
    assert "11.1% of rows are unseen, above 5.0%. Most frequent: z." in failed.stdout
    assert json.loads(passed.stdout)["features"][0]["unseen_rows"] == 1


def test_text_among_numbers_is_refused_as_it_is_in_scoring():
    fit = sqlcat.Spec(features={"x": "standardize"}).fit(pd.DataFrame({"x": [1.0, 2.0]}))
    with pytest.raises(sqlcat.SqlcatError, match="needs numbers"):
        sqlcat.check(fit, pd.DataFrame({"x": ["abc"]}))


def test_a_fraction_among_whole_labels_is_named():
    fit = sqlcat.Spec(features={"n": "count"}).fit(pd.DataFrame({"n": [1.0, 2.0]}))
    found = sqlcat.check(fit, pd.DataFrame({"n": [1.0, 2.0, 2.5]}))["n"]
    assert (found.unseen_rows, found.unseen_examples, found.vanished_labels) == (1, ("2.5",), 0)


def test_a_label_whose_weights_are_all_null_counts_for_nothing():
    rows = pd.DataFrame({"c": ["a", "b"], "w": [0.5, 1.5]})
    fit = sqlcat.Spec(weight="w", features={"c": "count"}).fit(rows)
    found = sqlcat.check(fit, pd.DataFrame({"c": list("abcd"), "w": [0.5, 1.5, None, 0.25]}))["c"]
    assert found.unseen_rows == 0.25


def test_a_shift_in_the_target_rate_is_reported_unless_it_may_be_chance():
    def churn(ones, size):
        return rows(a=size).assign(y=[1] * ones + [0] * (size - ones))

    fit = Spec(target="y", features={"x": "target"}).fit(churn(100, 1000))
    found = sqlcat.check(fit, churn(200, 1000))
    assert (found.targets[0].rate_before, found.targets[0].rate) == pytest.approx((0.1, 0.2))
    assert not found.ok and not found["x"].problems
    assert "the target shifted" in str(found) and "from 0.1 to 0.2" in str(found)
    assert sqlcat.check(fit, churn(200, 1000), max_target_shift=1.5).ok
    assert sqlcat.check(fit, churn(0, 40)).ok
    assert not sqlcat.check(fit, churn(0, 400)).ok
    for unknown in (rows(a=50), rows(a=50).assign(y=np.nan)):
        assert sqlcat.check(fit, unknown).targets == ()
