"""`transform_one` gives exactly what `transform` does."""

import datetime
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import sqlcat
from tests.cases import CASES, SCORE, TRAIN
from tests.fit.helpers import fit
from tests.fit.test_cases import fit_of

CLEANED = {"messy": {"trim": True, "lower": True, "encode": "count"}, "amount": "standardize"}


def by_transform(fitted, row):
    encoded = fitted.transform(pd.DataFrame([row]), training=False, output="arrow")
    return encoded.select(fitted.columns).to_pylist()[0]


def generated(fitted, row):
    encoded = fitted.transform_one(row)
    return {name: encoded[name] for name in fitted.columns}


@pytest.mark.parametrize("case", CASES)
def test_every_case(case):
    fitted = fit_of(case)
    for rows in (SCORE, TRAIN[:20]):
        expected = fitted.transform(rows, training=False, output="arrow").to_pylist()
        assert repr(list(map(fitted.transform_one, rows.to_pylist()))) == repr(expected)


@pytest.mark.parametrize("column", ["num", "flag", "colour", "amount", "day"])
def test_a_value_of_any_type_means_what_it_does_in_a_frame(column):
    fitted = fit({column: ["count", "binary"], "plain": {"from": column, "encode": "count"}}, TRAIN)
    day = datetime.datetime(2024, 2, 29)
    values = [10, 10.0, 10.5, "10", " 10", "red", "true", True, None, float("nan"), float("inf")]
    values += [np.int32(10), np.float32(10), np.str_("red"), np.True_, Decimal(10), pd.NA, 2**70]
    values += [
        day,
        day.date(),
        pd.Timestamp(day),
        "2024-02-29",
        "it's\0\\",
        TRAIN["amount"][0].as_py(),
    ]
    values += [day.replace(tzinfo=ZoneInfo("Asia/Tokyo"))]
    for value in values:
        try:
            expected = by_transform(fitted, {column: value})
        except sqlcat.SqlcatError:
            with pytest.raises(sqlcat.SqlcatError):
                fitted.transform_one({column: value})
        else:
            assert generated(fitted, {column: value}) == expected, value


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"town": "ely"}, 'reads column "colour", which the row does not have'),
        ({"colour": "mauve"}, "has not seen.*mauve"),
        ({"colour": None}, "missing label"),
        ({"colour": "\ud800"}, "not Unicode"),
        ({"colour": "red", 1: 2}, "column names"),
        ({"colour": "red", "colour_count": 2}, "name of a generated column"),
        (["red"], "takes a dict"),
    ],
)
def test_bad_rows_are_refused(row, message):
    strict = {"unseen": "error", "missing": "error", "encode": "count"}
    fitted = fit({"colour": strict}, {"colour": ["red"]})
    with pytest.raises(sqlcat.SqlcatError, match=message):
        fitted.transform_one(row)
    assert fitted.transform_one({"Colour": "red"}) == {"colour_count": 1}


def test_threads_forks_and_pickles_agree():
    fitted, rows = fit(CLEANED, TRAIN), SCORE.to_pylist() * 8
    expected = fitted.transform(SCORE, output="arrow").to_pylist() * 8
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(fitted.transform_one, rows)) == expected
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(list(map(fitted.transform_one, rows))))
    child.start()
    assert results.get(timeout=60) == expected
    child.join()
    assert pickle.loads(pickle.dumps(fitted)).transform_one(rows[0]) == expected[0]
