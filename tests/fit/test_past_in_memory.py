"""Running sums in memory give the values that SQL does."""

import pandas as pd
import pytest

import sqlcat
from sqlcat.fit.memory.lookup import plain_features
from tests.fit.test_time import TRAIN, of

TIMES = {
    "plain": "seen_at",
    "late": {"column": "seen_at", "known_at": "known", "gap": "3 hours"},
    "number": {"column": "tick", "gap": 1.5},
}


@pytest.mark.parametrize("more", [{"target": "y"}, {"target": "price", "weight": "w"}])
@pytest.mark.parametrize("time", TIMES)
def test_memory_equals_sql(time, more):
    window = {"window": 12 if time == "number" else "12 hours"}
    features = {
        "c": of("c", "count", "frequency", "target", "one_hot", {"count": window}),
        "pooled": of("c", {"target": {"smooth": "james_stein"}}, "count", top=2),
        "pair": of(["c", "d"], {"target": {"smooth": 5, **window}}, {"frequency": window}),
    }
    spec = sqlcat.Spec(time=TIMES[time], features=features, **more)
    assert list(plain_features(spec.fit(TRAIN).learned, training=True)) == list(features)
    columns = spec.fit(TRAIN).columns
    in_memory, by_sql = (spec.fit_transform(TRAIN, style=x)[columns] for x in ("auto", "join"))
    pd.testing.assert_frame_equal(in_memory, by_sql, rtol=1e-9, atol=1e-12)
