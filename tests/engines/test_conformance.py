"""Every encoder, live and frozen, for training and scoring, against the reference.

PostgreSQL also runs the core's longer list of cases. With SQLCAT_ALL_CASES set, every engine does.
"""

import os
from functools import cache

import pytest

import sqlcat
from sqlcat.encoders import ENCODERS
from tests import reference
from tests.cases import ALL_CASES, SCORE, TRAIN
from tests.engines.cases import PACKED
from tests.engines.conftest import SERVERS, on

SPECS = PACKED | {f"core_{name}": spec for name, spec in ALL_CASES.items()}
THOROUGH = SERVERS if os.environ.get("SQLCAT_ALL_CASES") else ["postgres"]

everywhere = pytest.mark.parametrize(
    ("site", "case"),
    [
        pytest.param(name, case, marks=pytest.mark.xdist_group(name))
        for name in SERVERS
        for case in (SPECS if name in THOROUGH else PACKED)
    ],
    indirect=["site"],
)


@cache
def spec_of(case):
    return sqlcat.Spec.from_dict(SPECS[case] | {"keep": ["id"]})


@cache
def expected(case, training):
    return reference.encode(SPECS[case], TRAIN, TRAIN if training else SCORE, training)


def check(frame, case, training):
    reference.assert_equal(frame.sort_values("id", ignore_index=True), expected(case, training))


def test_the_packed_cases_use_every_encoder():
    used = {encoder.kind for case in PACKED for encoder in spec_of(case).encoders}
    assert used == set(ENCODERS) - {"recency"}  # which needs a history: see fit/test_time.py


@everywhere
def test_live(site, case):
    spec = spec_of(case)
    check(site.rows(spec.sql("train", **site.at)), case, training=True)
    check(site.rows(spec.sql("score", learn_from="train", **site.at)), case, training=False)


@everywhere
def test_frozen(site, case):
    fit = spec_of(case).fit("train", **site.at)
    check(fit.transform("train", **site.at), case, training=True)
    check(site.rows(fit.sql("score", dialect=site.dialect)), case, training=False)
    # What was learned on this engine applies on another.
    check(fit.transform(SCORE), case, training=False)


@pytest.mark.parametrize("style", ["case", "window"])
@on()
def test_sql_written_with_no_connection(site, style):
    """No column's type is known, and the other columns pass through by `*`."""
    spec = {
        "target": "y",
        "key": "id",
        "features": {
            "num": ["ordinal", {"target": {"smooth": 1}}] if style == "case" else "count",
            "awkward": "hash" if style == "case" else {"target": {"smooth": 1}},
        },
    }
    source = "SELECT id, y, num, awkward, colour AS label, size AS kind FROM train"
    actual = site.frame(sqlcat.Spec.from_dict(spec).sql(source, dialect=site.dialect, style=style))
    reference.assert_matches(actual, spec, TRAIN, TRAIN, True)
    assert actual["label"].tolist() == TRAIN["colour"].to_pylist()
    assert actual["kind"].tolist() == TRAIN["size"].to_pylist()
