"""A long `map` or `order` is looked up by key, and gives what a short one would."""

import pyarrow as pa
import pytest

import sqlcat
from tests import reference
from tests.cases import AWKWARD, SCORE, TRAIN
from tests.engines.conftest import on
from tests.engines.test_collations import SOURCES, add_collations

ABSENT = [f"absent {index}" for index in range(40)]
NUMBERS = list(range(100, 140))
ODD = [*AWKWARD[:-2], '", "', "\ue000", *ABSENT]
SPEC = {
    "target": "y",
    "key": "id",
    "keep": ["id"],
    "features": {
        "renamed": {
            "from": "awkward",
            "map": dict(zip(ODD[1:], ODD, strict=False)) | {"US": None},
            "encode": ["category", "count", {"target": {"smooth": 1}}],
        },
        "awkward": {"ordinal": {"order": [*ODD[:5], None, *ODD[5:]]}},
        "num": [
            {"ordinal": {"order": {n: n / 3 for n in [-1, 10, 3_000_000_000, *NUMBERS]}}},
            {"binary": {"order": [10, "ten", 2, *NUMBERS]}},
        ],
        "merged": {"from": "num", "map": dict.fromkeys([1, 10, *NUMBERS], 2), "encode": "ordinal"},
        "named": {"from": "num", "map": dict.fromkeys([-1, *NUMBERS], "x"), "encode": "category"},
        "flag": {"ordinal": {"order": [True, *ABSENT, False]}},
        "size": {"unseen": "as_null", "encode": {"ordinal": {"order": ["m", *ABSENT, "s"]}}},
    },
}


@on()
def test_long_lists_live_and_frozen(site):
    spec = sqlcat.Spec.from_dict(SPEC)
    reference.assert_matches(site.frame(spec.sql("train", **site.at)), SPEC, TRAIN, TRAIN, True)
    fit = spec.fit("train", **site.at)
    scored = site.frame(fit.sql("score", dialect=site.dialect))
    reference.assert_matches(scored, SPEC, TRAIN, SCORE, False)


@on("duckdb", "postgres", "spark", "trino")
def test_long_lists_with_no_connection(site):
    features = {name: SPEC["features"][name] for name in ("awkward", "num", "merged")}
    written = {"features": features}
    source = "SELECT id, awkward, num FROM train"
    text = sqlcat.Spec.from_dict(written).sql(source, dialect=site.dialect)
    reference.assert_matches(site.frame(text), written, TRAIN, TRAIN, True)
    assert text.count("WHEN") < len(ABSENT)
    assert max(map(len, text.splitlines())) <= 160


def test_long_lists_in_a_frame_and_for_one_row():
    fit = sqlcat.Spec.from_dict(SPEC).fit(TRAIN)
    reference.assert_matches(fit.transform(TRAIN), SPEC, TRAIN, TRAIN, True)
    rows = pa.Table.from_pylist([fit.transform_one(row) for row in SCORE.to_pylist()])
    reference.assert_matches(rows.to_pandas(), SPEC, TRAIN, SCORE, False)


@pytest.mark.parametrize("labels", [50, 300_000])
def test_rows_keep_their_order(labels):
    cells = [f"v{index * 7919 % labels}" for index in range(300_000)]
    order = [f"v{index}" for index in range(0, labels, labels // 50)]
    features = {
        "c": {"ordinal": {"order": order}},
        "d": {"from": "c", "map": dict.fromkeys(order, "listed"), "encode": "category"},
    }
    rows = pa.Table.from_batches(pa.table({"c": cells}).to_batches(10_000))
    found = sqlcat.Spec(features=features).fit_transform(rows, output="pandas")
    codes = {label: code for code, label in enumerate(order)}
    assert found["c_ordinal"].tolist() == [codes.get(cell, -1) for cell in cells]
    assert found["d_category"].tolist() == ["listed" if x in codes else x for x in cells]


@on("duckdb", "postgres")
@pytest.mark.parametrize("connected", [False, True])
def test_a_long_list_tells_cases_apart(site, connected):
    add_collations(site)
    spec = sqlcat.Spec(keep=["id"], features={"c": {"ordinal": {"order": ["ann", *ABSENT]}}})
    at = site.at if connected else {"dialect": site.dialect}
    for source in SOURCES[site.name]:
        assert site.frame(spec.sql(source, **at))["c_ordinal"].tolist() == [-1, 0, -1], source


def test_a_label_with_nul(duck):
    duck.register("t", pa.table({"c": ["a\0b", "a"]}))
    spec = sqlcat.Spec(features={"c": {"ordinal": {"order": ["a\0b", *ABSENT]}}})
    assert duck.sql(spec.sql("t", db=duck)).fetchall() == [(0,), (-1,)]
    with pytest.raises(sqlcat.SqlcatError, match="cannot hold the NUL"):
        spec.sql("t", dialect="postgres")
