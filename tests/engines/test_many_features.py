"""Dozens of features on PostgreSQL: right values, from a plan that grows as they do."""

import random

import pyarrow as pa
import pytest

import sqlcat
from tests import reference
from tests.engines.conftest import on

FEATURES = 24
SPEC = {
    "target": "y",
    "key": "id",
    "keep": ["id"],
    "features": {f"f{index}": ["count", "target"] for index in range(FEATURES)},
}


def rows_of(size, more_labels):
    """Text and integer labels with NULLs, of 4 to 50 values a column."""
    draw = random.Random(size)
    columns = {"id": list(range(size)), "y": [draw.random() for _ in range(size)]}
    for index in range(FEATURES):
        labels = range(4 + 2 * index + more_labels)
        labels = [None, *(labels if index % 2 else (f"it's \\{n}" for n in labels))]
        columns[f"f{index}"] = draw.choices(labels, k=size)
    return pa.table(columns)


TRAIN, SCORE = rows_of(300, 0), rows_of(60, 9)


@pytest.fixture
def many(site):
    site.load("many", TRAIN)
    site.load("many_new", SCORE)
    yield sqlcat.Spec.from_dict(SPEC)
    site.rows("DROP TABLE many, many_new")


def steps(site, query):
    """Each step of the plan, with the table that it reads."""

    def below(step):
        yield step.get("Relation Name") or step["Node Type"]
        for child in step.get("Plans", []):
            yield from below(child)

    return list(below(site.rows(f"EXPLAIN (FORMAT JSON) {query}").iloc[0, 0][0]["Plan"]))


@on("postgres")
@pytest.mark.parametrize("training", [True, False])
def test_live_sql_hashes_each_join_and_learns_in_one_scan(site, many, training):
    source, at = ("many", {}) if training else ("many_new", {"learn_from": "many"})
    query = many.sql(source, **at, **site.at)
    rows = TRAIN if training else SCORE
    reference.assert_matches(site.frame(query), SPEC, TRAIN, rows, training)
    found = steps(site, query)
    assert found.count("Hash Join") == FEATURES
    assert found.count("many") + found.count("many_new") == 2


@on("postgres")
@pytest.mark.parametrize("training", [True, False])
def test_frozen_sql_has_few_joins(site, many, training):
    query = many.fit("many", **site.at).sql(
        "many" if training else "many_new", training=training, **site.at
    )
    rows = TRAIN if training else SCORE
    reference.assert_matches(site.frame(query), SPEC, TRAIN, rows, training)
    assert query.count("LEFT JOIN") == 8
    assert "JSONB" in query
