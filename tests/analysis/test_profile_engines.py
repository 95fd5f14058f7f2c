"""A warehouse gives the profile and the check that a frame gives."""

import numpy as np
import pyarrow as pa
import pytest

import sqlcat
from sqlcat.analysis import queries, samples
from sqlcat.io.sources import open_source
from sqlcat.sql import sql
from tests.engines.conftest import SERVERS, Site


def drawn(seed, n):
    random = np.random.default_rng(seed)
    city = random.zipf(1.5, n) % 30 + seed
    words = ["US", "us", " US", "O'Brien", "", None, "東京"]
    x = random.normal(size=n)
    return pa.table(
        {
            "city_code": city,
            "region": [f"r{c % 3}" for c in city],
            "word": random.choice(words, n).tolist(),
            "x": pa.array(x, mask=random.random(n) < 0.1),
            "y": city % 3 + x,
        }
    )


HERE, THERE = drawn(0, 120), drawn(2, 40)
# The others take half a minute each.
QUICK = ("duckdb", "postgres", "clickhouse")
ENGINES = [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in QUICK]


def leaves(data, path=()):
    if not isinstance(data, dict | tuple):
        return {path: data}
    items = data.items() if isinstance(data, dict) else enumerate(data)
    return {at: leaf for key, item in items for at, leaf in leaves(item, (*path, key)).items()}


def assert_same(found, expected):
    found, expected = (
        {at: leaf for at, leaf in leaves(result.to_dict()).items() if at[1:] != ("name",)}
        for result in (found, expected)
    )
    assert found == {
        at: pytest.approx(leaf, rel=1e-9, abs=1e-9) if isinstance(leaf, float) else leaf
        for at, leaf in expected.items()
    }


@pytest.mark.parametrize("name", ENGINES)
def test_the_same_results(name, request):
    site = Site(name, SERVERS[name], request.getfixturevalue(f"{name}_server"))
    site.load("profiled", HERE)
    site.load("compared", THERE)
    assert_same(
        sqlcat.profile("profiled", "y", against="compared", **site.at),
        sqlcat.profile(HERE, "y", against=THERE),
    )
    features = {"word": "one_hot", "both": {"from": ["city_code", "word"], "encode": "count"}}
    fit = sqlcat.Spec.from_dict({"features": features}).fit(HERE)
    assert_same(sqlcat.check(fit, "compared", **site.at), sqlcat.check(fit, THERE))
    with open_source("profiled", **site.at) as source:
        half = samples.thinned(source, 120, 60)
        assert 20 < queries.totals(half, {}, {"n": sql("COUNT(*)")})["n"] < 100
