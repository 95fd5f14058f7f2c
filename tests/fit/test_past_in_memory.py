"""Running sums in memory give the values that SQL does."""

import numpy as np
import pandas as pd
import pytest

import sqlcat
from sqlcat.fit.arrays import stable_order
from sqlcat.fit.memory.lookup import plain_features
from tests.fit import test_time
from tests.fit.test_time import of

SERIAL = np.random.default_rng(0).permutation(len(test_time.TRAIN))
TRAIN = test_time.TRAIN.append_column("serial", [SERIAL])
TIMES = {
    "plain": "seen_at",
    "late": {"column": "seen_at", "known_at": "known", "gap": "3 hours"},
    "number": {"column": "tick", "gap": 1.5},
    "no ties": "serial",
}


@pytest.mark.parametrize("more", [{"target": "y"}, {"target": "price", "weight": "w"}])
@pytest.mark.parametrize("time", TIMES)
def test_memory_equals_sql(time, more):
    window = {"window": 12 if time in ("number", "no ties") else "12 hours"}
    half_life = {"half_life": 5 if time in ("number", "no ties") else "5 hours"}
    brief = {"half_life": 0.02 if time in ("number", "no ties") else "1 minute"}
    features = {
        "recent": of("c", "recency", {"count": half_life}, {"target": {"smooth": 0, **brief}}),
        "both": of("d", {"target": {"smooth": 2, **half_life, **window}}, "recency", top=2),
        "c": of("c", "count", "frequency", "target", "one_hot", {"count": window}),
        "pooled": of("c", {"target": {"smooth": "james_stein"}}, "count", top=2),
        "pair": of(["c", "d"], {"target": {"smooth": 5, **window}}, {"frequency": window}),
    }
    spec = sqlcat.Spec(time=TIMES[time], features=features, **more)
    assert list(plain_features(spec.fit(TRAIN).learned, training=True)) == list(features)
    columns = spec.fit(TRAIN).columns
    in_memory, by_sql = (spec.fit_transform(TRAIN, style=x)[columns] for x in ("auto", "join"))
    pd.testing.assert_frame_equal(in_memory, by_sql, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("span", [3, 2**16 + 1, 2**50, 2**62])
def test_stable_order_by_each_way(span):
    random = np.random.default_rng(span)
    values = random.choice([-1, span - 1, *random.integers(span, size=50)], 1000)
    assert stable_order(values).tolist() == sorted(range(1000), key=values.__getitem__)
