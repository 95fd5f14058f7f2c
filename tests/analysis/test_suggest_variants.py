"""What `suggest` proposes beyond one encoder for each column, and what it leaves out."""

import numpy as np
import pandas as pd
import pytest

import sqlcat
from sqlcat import SqlcatError
from tests.analysis.test_suggest import crosses, encoders, inputs, labels


def kinds(spec):
    return {kind for own in encoders(spec).values() for kind in own}


def phrases(separator, rows=800):
    """Three of 40 words in each row, and the sum of their effects."""
    random = np.random.default_rng(0)
    words = random.integers(40, size=(rows, 3))
    text = [separator.join(f"w{n}" for n in own) for own in words]
    return pd.DataFrame({"text": text, "y": random.normal(size=40)[words].sum(axis=1)})


def test_words_only_on_evidence():
    rows = phrases(" ")
    spec = sqlcat.suggest(rows, "y")
    assert "text" not in spec.advice.left_out
    assert inputs(spec, rows).filter(like="word_target_mean").iloc[:, 0].corr(rows["y"]) > 0.9
    noise = rows.assign(y=rows["y"].to_numpy()[::-1], flag=["a", "b"] * 400)
    assert kinds(sqlcat.suggest(noise, "y")) == {"one_hot"}


def test_items_of_a_list():
    rows = phrases("|")
    spec = sqlcat.suggest(rows, "y")
    assert {e.kind for e in spec.encoders if getattr(e, "delimiter", "") == "|"} == {
        "multi_hot",
        "word_target",
    }
    assert kinds(sqlcat.suggest(rows[["text"]])) == {"multi_hot"}


def test_bins_for_a_curve_and_a_linear_model():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(1000, 3)), columns=["curved", "straight", "y"])
    rows["y"] += rows["curved"].abs() * 2 + rows["straight"]
    spec = sqlcat.suggest(rows, "y", model="linear")
    assert [feature.from_ for feature in spec.features.values() if feature.bins] == [("curved",)]
    assert inputs(spec, rows).notna().all(axis=None)


def test_an_aggregate_where_it_adds():
    rows, codes, random = labels(2000, shop=400)
    level = random.normal(size=400)[codes["shop"]]
    rows = rows.assign(
        sales=level + random.normal(size=2000),
        other=random.normal(size=2000),
        y=level + random.normal(0, 2, 2000),
    )
    spec = sqlcat.suggest(rows, "y")
    assert [e.of for e in spec.encoders if e.kind == "aggregate"] == [("sales",)]
    assert "by_shop_sales_mean" in inputs(spec, rows)


def test_a_near_copy_is_left_out_and_repeats_no_cross():
    rows, codes, random = labels(3000, a=6, b=6)
    rows["again"] = rows["a"].where(random.random(3000) > 0.01, "typo")
    rows["y"] = random.normal(size=(6, 6))[codes["a"], codes["b"]] + random.normal(size=3000)
    spec = sqlcat.suggest(rows, "y")
    assert len({"a", "again"} & set(spec.features)) == 1
    assert len(crosses(spec)) == 1


def test_duplicate_rows_and_unicode_forms_are_mentioned():
    rows = pd.DataFrame(
        {"city": ["Z\u00fcrich", "Zu\u0308rich", "Bern", "Bern"], "n": [1, 2, 3, 3]}
    )
    duplicates, forms = sqlcat.suggest(rows).advice.notes
    assert duplicates.startswith("Duplicate rows: 1.")
    assert '"city" differ only in Unicode form' in forms
    assert not sqlcat.suggest(rows.iloc[1:3]).advice.notes


def test_a_separate_y_goes_by_position():
    rows = phrases(" ", 200)
    y = rows["y"].set_axis(rows.index[::-1])
    assert sqlcat.suggest(rows[["text"]], y=y) == sqlcat.suggest(rows, "y")
    for source, values, message in [
        (rows, y, 'has a column "y" already'),
        (rows[["text"]], y[1:], "each of the 200 rows"),
        ("rows.csv", y, "goes with a data frame"),
    ]:
        with pytest.raises(SqlcatError, match=message):
            sqlcat.suggest(source, y=values)


def test_ordered_folds_are_for_trees_with_target_values():
    rows, codes, random = labels(1000, shop=80, plan=3)
    rows["y"] = codes["shop"] % 2 + random.normal(size=1000)
    spec = sqlcat.suggest(rows, "y")
    assert "cannot read the target back.\nfolds: {ordered: 10}" in spec.to_yaml()
    assert inputs(spec, rows).notna().all(axis=None)
    assert sqlcat.suggest(rows, "y", model="linear").folds == 5
    assert sqlcat.suggest(rows[:100], "y").folds == 5
    assert sqlcat.suggest(rows[["plan", "y"]], "y").folds == 5


def test_a_cross_is_kept_for_its_count_alone():
    """Rare pairs have a higher target. Most have one row, so their mean target says nothing."""
    rows, codes, random = labels(20_000, a=300, b=300, c=5, d=5)
    rows["y"] = random.normal(size=(5, 5))[codes["c"], codes["d"]] + random.normal(size=20_000)
    rows["y"] -= 0.2 * np.log(rows.groupby(["a", "b"])["a"].transform("size"))
    assert crosses(sqlcat.suggest(rows, "y")) >= {("a", "b"), ("c", "d")}
