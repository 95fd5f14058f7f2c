"""The product, and the reference too, agree with scikit-learn and category_encoders."""

import category_encoders as ce
import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing as sk
from sklearn.model_selection import PredefinedSplit

from tests import reference
from tests.fit import helpers


def _train():
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat(list("abcdefg"), [40, 25, 20, 15, 10, 8, 2]))
    effect = pd.Series(labels).map(dict(zip("abcdefg", rng.random(7), strict=True)))
    return pd.DataFrame(
        {
            "id": range(120),
            "x": labels,
            "tags": rng.choice(["p", "p,q", "q, r", "r,p,s", "s"], 120),
            "hit": (rng.random(120) < effect).astype(int),
            "price": 10 * effect + rng.normal(size=120),
            "grade": rng.choice(["low", "mid", "top"], 120),
        }
    )


TRAIN = _train()
NEW = pd.DataFrame({"x": [*"gfedcba", "unseen"]})
TARGETS = {
    "binary": "hit",
    "continuous": "price",
    "multiclass": {"column": "grade", "classes": "all"},
}


@pytest.fixture(params=[reference.encode, helpers.encode], ids=["reference", "sqlcat"])
def ours(request):
    def encode(encoder, data=NEW, train=TRAIN, training=False, feature=None, **options):
        spec = {"features": {"x": {"encode": encoder, **(feature or {})}}, **options}
        return request.param(spec, train, data, training).to_numpy(float)

    return encode


def assert_close(actual, peer):
    peer = np.asarray(peer, float)
    assert actual.shape == peer.shape
    np.testing.assert_allclose(actual, peer, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("kind", TARGETS)
@pytest.mark.parametrize(("smooth", "theirs"), [("sklearn", "auto"), (0, 0.0), (7.5, 7.5)])
def test_sklearn_target(ours, kind, smooth, theirs):
    target = TARGETS[kind]
    folds = PredefinedSplit([reference.fold_of(key, 5) for key in TRAIN["id"]])
    peer = sk.TargetEncoder(target_type=kind, smooth=theirs, cv=folds)
    y = TRAIN[target if isinstance(target, str) else target["column"]]
    encoder = {"target": {"smooth": smooth}}
    out_of_fold = ours(encoder, TRAIN, training=True, target=target, key="id")
    assert_close(out_of_fold, peer.fit_transform(TRAIN[["x"]], y))
    assert_close(ours(encoder, target=target, key="id"), peer.transform(NEW))


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize(
    ("options", "feature", "theirs"),
    [
        ({}, {}, {}),
        ({"drop": "first"}, {}, {"drop": "first"}),
        ({"drop": "if_binary"}, {}, {"drop": "if_binary"}),
        ({}, {"min_count": 15}, {"min_frequency": 15}),
        ({}, {"min_share": 0.1}, {"min_frequency": 0.1}),
        ({}, {"top": 3}, {"max_categories": 4}),
    ],
)
def test_sklearn_one_hot(ours, options, feature, theirs):
    peer = sk.OneHotEncoder(handle_unknown="infrequent_if_exist", sparse_output=False, **theirs)
    actual = ours({"one_hot": options}, feature=feature)
    assert_close(actual, peer.fit(TRAIN[["x"]]).transform(NEW))


def test_sklearn_ordinal(ours):
    peer = sk.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    assert_close(ours("ordinal"), peer.fit(TRAIN[["x"]]).transform(NEW))


def test_sklearn_scaler(ours):
    actual = ours("standardize", TRAIN, feature={"from": "price"})
    assert_close(actual, sk.StandardScaler().fit_transform(TRAIN[["price"]]))


@pytest.mark.parametrize(
    ("encoder", "peer", "target"),
    [
        ("woe", ce.WOEEncoder(), "hit"),
        ({"woe": {"regularization": 0.3}}, ce.WOEEncoder(regularization=0.3), "hit"),
        ({"target": {"smooth": "james_stein"}}, ce.JamesSteinEncoder(), "price"),
        ({"target": {"smooth": "sigmoid"}}, ce.TargetEncoder(), "price"),
        (
            {"target": {"smooth": {"midpoint": 5, "width": 2}}},
            ce.TargetEncoder(min_samples_leaf=5, smoothing=2),
            "hit",
        ),
        ({"target": {"smooth": 3}}, ce.MEstimateEncoder(m=3), "price"),
        ("median", ce.QuantileEncoder(), "price"),
        ({"quantile": {"q": 0.2, "smooth": 4}}, ce.QuantileEncoder(quantile=0.2, m=4), "price"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_supervised(ours, encoder, peer, target):
    assert_close(ours(encoder, target=target), peer.fit(TRAIN[["x"]], TRAIN[target]).transform(NEW))


def test_leave_one_out(ours):
    actual = ours(
        {"target": {"smooth": 0}}, TRAIN, training=True, target="price", folds="leave_one_out"
    )
    assert_close(actual, ce.LeaveOneOutEncoder().fit_transform(TRAIN[["x"]], TRAIN["price"]))


APPEARANCE = {"order": "appearance"}


@pytest.mark.parametrize(
    ("encoder", "peer"),
    [
        ({"hash": {"flags": True}}, ce.HashingEncoder(max_process=1)),
        ({"hash": {"flags": True, "buckets": 32}}, ce.HashingEncoder(1, n_components=32)),
        ({"base_n": {"base": 3, **APPEARANCE}}, ce.BaseNEncoder(base=3)),
        ({"binary": APPEARANCE}, ce.BinaryEncoder()),
        ("gray", ce.GrayEncoder()),
        ("thermometer", ce.RankHotEncoder()),
        ({"sum": APPEARANCE}, ce.SumEncoder()),
        ({"helmert": APPEARANCE}, ce.HelmertEncoder()),
        ({"backward_difference": APPEARANCE}, ce.BackwardDifferenceEncoder()),
        ({"polynomial": APPEARANCE}, ce.PolynomialEncoder()),
        ("count", ce.CountEncoder()),
        ("frequency", ce.CountEncoder(normalize=True)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_unsupervised(ours, encoder, peer):
    assert_close(ours(encoder), peer.fit(TRAIN[["x"]]).transform(NEW))


def test_multi_hot(ours):
    new = pd.DataFrame({"tags": ["p", "s, q", "r,r", "new,p", "new"]})
    peer = ce.MultiHotEncoder(delimiter=",", use_cat_names=True).fit(TRAIN[["tags"]])
    actual = ours("multi_hot", new, feature={"from": "tags"})
    assert_close(actual, peer.transform(new).sort_index(axis=1))


def test_woe_keeps_the_evidence_of_a_singleton_unlike_category_encoders(ours):
    train = pd.DataFrame({"x": list("aaab"), "y": [0, 0, 1, 1]})
    new = pd.DataFrame({"x": ["b"]})
    assert ce.WOEEncoder().fit(train[["x"]], train["y"]).transform(new)["x"][0] == 0
    assert_close(ours("woe", new, train, target="y"), [[np.log(2)]])


def test_a_whole_weight_is_that_many_rows(ours):
    weights = TRAIN["id"] % 3 + 1
    rules = ["auto", "sklearn", "james_stein", "sigmoid"]
    encoders = [{"target": {"smooth": rule, "name": rule}} for rule in rules]
    encoders += ["count", "frequency", "target_rank", {"quantile": {"q": 0.3}}]
    repeated = TRAIN.loc[TRAIN.index.repeat(weights)].reset_index(drop=True)
    assert_close(
        ours(encoders, train=TRAIN.assign(w=weights), target="price", weight="w"),
        ours(encoders, train=repeated, target="price"),
    )
