"""A fitted scikit-learn encoder, imported, gives the very numbers that it gives itself."""

import datetime

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler, TargetEncoder

import sqlcat
from sqlcat import Fit, SqlcatError
from sqlcat.sklearn import from_sklearn

pytestmark = pytest.mark.filterwarnings("ignore:Found unknown categories")


def drawn(random, labels):
    weights = 1 / np.arange(1, len(labels) + 1) ** 2
    return [
        *labels,
        *(labels[i] for i in random.choice(len(labels), 300, p=weights / weights.sum())),
    ]


RANDOM = np.random.default_rng(3)
WORDS = [
    "O'Brien",
    np.nan,
    "us",
    "US",
    "infrequent",
    "unknown",
    "a\\b",
    "",
    "{{ x }}",
    "東京",
    "z",
    "y",
]
TRAIN = pd.DataFrame(
    {
        'a "word"': pd.Series(drawn(RANDOM, WORDS), dtype=object),
        "code": drawn(RANDOM, [30, -1, 2, 100, 0, 7, 8, 9, 10, 11, 12, np.nan]),
        "flag": drawn(RANDOM, [True, False] * 6),
        "day": drawn(RANDOM, [datetime.date(2024, 1, 1 + i % 3) for i in range(12)]),
    }
)
KNOWN = TRAIN.head(12)
NEW = pd.concat(
    [KNOWN, KNOWN.head(1).assign(**{'a "word"': "new", "code": 555.0})], ignore_index=True
)
Y = RANDOM.normal(1e6, 1, len(TRAIN))


def assert_same(encoder, rows, tmp_path):
    expected = encoder.transform(rows)
    expected = expected.toarray() if hasattr(expected, "toarray") else np.asarray(expected)
    from_sklearn(encoder).save(tmp_path / "fit.json")
    found = Fit.load(tmp_path / "fit.json").transform(rows)
    np.testing.assert_array_equal(found.to_numpy(dtype=float, na_value=np.nan), expected)


@pytest.mark.parametrize("unknown", ["error", "ignore", "infrequent_if_exist"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"drop": "first"},
        {"drop": "if_binary", "min_frequency": 8},
        {"drop": "first", "max_categories": 1},
        {"drop": ["us", 2, True, datetime.date(2024, 1, 2)], "min_frequency": 0.03},
    ],
    ids=str,
)
def test_one_hot(options, unknown, tmp_path):
    encoder = OneHotEncoder(handle_unknown=unknown, **options).fit(TRAIN)
    if options.get("max_categories") == 1:  # every column is dropped
        assert from_sklearn(encoder).columns == []
    else:
        assert_same(encoder, KNOWN if unknown == "error" else NEW, tmp_path)


def test_the_infrequent_column_can_be_the_dropped_one(tmp_path):
    rows = pd.DataFrame({"x": list("abbbbcccc")})
    for unknown in ("ignore", "infrequent_if_exist"):
        encoder = OneHotEncoder(drop="first", min_frequency=2, handle_unknown=unknown).fit(rows)
        assert_same(encoder, pd.DataFrame({"x": list("abcz")}), tmp_path)


@pytest.mark.parametrize("pooling", [{}, {"min_frequency": 8}], ids=str)
@pytest.mark.parametrize("missing", [np.nan, -2])
@pytest.mark.parametrize("unknown", [None, np.nan, -1, 99])
def test_ordinal(unknown, missing, pooling, tmp_path):
    handling = {"handle_unknown": "use_encoded_value", "unknown_value": unknown} if unknown else {}
    encoder = OrdinalEncoder(encoded_missing_value=missing, **handling, **pooling).fit(TRAIN)
    assert_same(encoder, NEW if unknown else KNOWN, tmp_path)


def test_an_order_of_the_users_own_and_none_as_a_category(tmp_path):
    rows = pd.DataFrame({"size": pd.Series(["small", None, "large"], dtype=object)})
    encoder = OrdinalEncoder(categories=[["small", None, "medium", "large"]]).fit(rows)
    assert_same(encoder, rows, tmp_path)


@pytest.mark.parametrize("smooth", ["auto", 3.5])
@pytest.mark.parametrize(
    "y",
    [Y, (Y > 1e6).astype(int), np.where(Y > 1e6, "hi", "lo"), np.digitize(Y - 1e6, [-1, 0, 1])],
    ids=["continuous", "binary", "labels", "multiclass"],
)
def test_target_to_the_last_bit(y, smooth, tmp_path):
    assert_same(TargetEncoder(smooth=smooth).fit(TRAIN, y), NEW, tmp_path)


def test_its_sql_carries_every_digit(duck):
    encoder = TargetEncoder().fit(TRAIN[["code"]].to_numpy(), Y)
    fit = from_sklearn(encoder, ["code"], keep=["id"])
    duck.register("new_rows", NEW[["code"]].assign(id=range(len(NEW))))
    found = duck.sql(fit.sql("new_rows")).df().sort_values("id")
    expected = encoder.transform(NEW[["code"]].to_numpy())
    np.testing.assert_array_equal(found[["code_target"]], expected)


@pytest.mark.parametrize("encoder", [OneHotEncoder(drop="first"), OrdinalEncoder()], ids=str)
def test_an_unknown_label_is_still_an_error(encoder):
    fit = from_sklearn(encoder.fit(pd.DataFrame({"x": ["a", "b"]})))
    with pytest.raises(SqlcatError, match="has not seen"):
        fit.transform(pd.DataFrame({"x": ["c"]}))


def test_check_counts_unseen_labels_without_training_counts():
    fit = from_sklearn(OneHotEncoder(handle_unknown="ignore").fit(TRAIN[["code"]]))
    found = sqlcat.check(fit, NEW)["code"]
    assert (found.unseen_rows, found.null_share_before, found.psi) == (1, None, 0)


@pytest.mark.parametrize(
    ("encoder", "columns", "message"),
    [
        (StandardScaler(), None, "a StandardScaler is no OneHotEncoder"),
        (OneHotEncoder(), None, "has not been fitted"),
        (OneHotEncoder().fit([["a", "b"]]), ["one"], "has 2 inputs"),
        (OneHotEncoder().fit([[b"x"]]), None, "cannot be labels"),
        (OneHotEncoder().fit(np.array([[None], [np.nan]], dtype=object)), None, "None and NaN"),
    ],
)
def test_refusals(encoder, columns, message):
    with pytest.raises(SqlcatError, match=message):
        from_sklearn(encoder, columns)


def test_an_unknown_label_spelled_infrequent_stays_unknown():
    encoder = OneHotEncoder(min_frequency=2, handle_unknown="ignore", sparse_output=False)
    encoder.fit(pd.DataFrame({"c": ["a", "a", "b", "c"]}))
    new = pd.DataFrame({"c": ["infrequent", "infrequent_", "b"]})
    assert from_sklearn(encoder).transform(new).values.tolist() == encoder.transform(new).tolist()


def test_an_ordinal_that_keeps_nan_still_refuses_an_unknown_label(tmp_path):
    encoder = OrdinalEncoder().fit(TRAIN)
    assert_same(encoder, KNOWN, tmp_path)
    with pytest.raises(SqlcatError, match="has not seen"):
        from_sklearn(encoder).transform(NEW.assign(code=30))


@pytest.mark.parametrize(
    "encoder",
    [
        OneHotEncoder(handle_unknown="ignore", sparse_output=False),
        OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=5, sparse_output=False),
        OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
        TargetEncoder(target_type="continuous"),
    ],
)
def test_categories_may_be_fractions(encoder, tmp_path):
    encoder.fit(pd.DataFrame({"c": [0.1, 2.0, 10.5, np.nan] * 5 + [-0.25]}), np.arange(21.0))
    new = pd.DataFrame({"c": [10.5, 0.1, 2.0, -0.25, 0.3, 7.0, np.nan]})
    from_sklearn(encoder).save(tmp_path / "fit.json")
    encoded = Fit.load(tmp_path / "fit.json").transform(new)
    np.testing.assert_allclose(encoded.to_numpy(float, na_value=np.nan), encoder.transform(new))


def test_training_values_of_an_imported_fit_come_from_the_given_rows():
    rows = pd.DataFrame({"c": list("aabbc") * 8, "target": np.arange(40.0) % 7})
    fit = from_sklearn(TargetEncoder(target_type="continuous").fit(rows[["c"]], rows["target"]))
    other = rows.assign(target=rows["target"] ** 2)
    assert fit.learned.rows == 0
    pd.testing.assert_frame_equal(
        fit.transform(other, training=True), fit.spec.fit_transform(other)
    )
