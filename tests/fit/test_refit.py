"""A refit under a changed spec, and the verdict on it."""

import pandas as pd
import pytest
from click.testing import CliRunner

from sqlcat import Spec
from sqlcat.cli import main
from sqlcat.fit.api import fit_on
from sqlcat.io.sources import open_source

OLD = pd.DataFrame({"x": list("bddf"), "z": list("pqpq"), "y": [1, 0, 0, 1]})
NEW = pd.DataFrame({"x": list("aafffbdd"), "z": list("opqopqop"), "y": [0, 1, 1, 0, 0, 1, 0, 0]})


def fit(features, rows, earlier=None):
    with open_source(rows) as source:
        plan = Spec(target="y", features=features).plan()
        return fit_on(plan, source, earlier and earlier.learned)


def codes(fitted, column):
    rows = pd.DataFrame({"x": list("bdfa"), "z": "p"})
    return fitted.transform(rows, training=False)[column].tolist()


@pytest.mark.parametrize(
    ("features", "column", "expected"),
    [
        ({"z": "sum", "x": "ordinal"}, "x_ordinal", [0, 1, 2, 3]),
        ({"kind": {"from": "x", "encode": "ordinal"}}, "kind_ordinal", [0, 1, 2, 3]),
        ({"n": {"from": "x", "encode": "count"}, "x": "ordinal"}, "x_ordinal", [0, 1, 2, 3]),
        ({"x": ["ordinal", "helmert", "target"]}, "x_ordinal", [0, 1, 2, 3]),
        ({"x": {"lower": True, "encode": "ordinal"}}, "x_ordinal", [0, 1, 2, 3]),
        ({"x": {"ordinal": {"order": "frequency"}}}, "x_ordinal", [3, 2, 0, 1]),
        ({"x": {"from": "z", "encode": "ordinal"}}, "x_ordinal", [1] * 4),
        ({"x": {"min_count": 2, "encode": "count"}}, "x_count", [1, 2, 3, 2]),
    ],
)
def test_codes_stay_for_the_features_that_are_still_there(features, column, expected):
    assert codes(fit(features, NEW, fit({"x": "ordinal"}, OLD)), column) == expected


def test_a_renamed_features_flags_keep_their_labels():
    before = fit({"x": "one_hot"}, OLD.assign(x="us"))
    renamed = {"land": {"from": "x", "encode": "one_hot"}}
    after = fit(renamed, OLD.assign(x=["US", "us"] * 2), before)
    assert after.transform(pd.DataFrame({"x": ["us", "US"]}))["land_us"].tolist() == [1, 0]


def listed(labels):
    return {"x": {"ordinal": {"order": list(labels)}}}


@pytest.mark.parametrize(
    ("old", "new", "refreshed", "verdict"),
    [
        ({"x": ["ordinal", "target"]}, None, True, "values"),
        ({"x": ["ordinal", "target"]}, None, False, "meaning"),
        ({"x": "one_hot"}, None, False, "columns"),
        ({"x": {"one_hot": {"drop": "first"}}}, None, False, "columns"),
        ({"x": "sum"}, None, False, "meaning"),
        ({"x": "target"}, {"x": {"target": {"smooth": 3}}}, False, "values"),
        ({"x": "target"}, {"x": {"from": "z", "encode": "target"}}, False, "meaning"),
        ({"x": "count", "z": "count"}, {"x": "count"}, False, "meaning"),
        ({"x": {"hash": {"buckets": 4}}}, {"x": {"hash": {"buckets": 8}}}, False, "meaning"),
        (listed("bd"), listed("bdf"), False, "values"),
        (listed("bd"), listed("db"), False, "meaning"),
        (listed("bd"), listed("bf"), False, "meaning"),
    ],
)
def test_the_verdict(old, new, refreshed, verdict):
    before = fit(old, OLD)
    assert before.diff(fit(new or old, NEW, before if refreshed else None)).verdict == verdict
    assert before.diff(before).verdict == "none"


def test_the_command_opens_with_the_verdict_and_ranks_moves_by_rows(tmp_path):
    def saved(name, common, single):
        rows = pd.DataFrame({"x": ["```"] * 10 + ["rare"], "y": [*common, single]})
        fit({"x": {"target": {"smooth": 0}}}, rows).save(tmp_path / name)
        return str(tmp_path / name)

    files = saved("a.fit.json", [0] * 10, 0), saved("b.fit.json", [1] * 2 + [0] * 8, 1)

    def diff(*options):
        return CliRunner().invoke(main, ["diff", *files, *options])

    assert diff().stdout.splitlines()[:6] == [
        "Only values moved. Every column and code means what it did.",
        'Prior of "y": 0 -> 0.272727 (+0.273)',
        'Feature "x"',
        "  target changed in 3:",
        '    "```" 0 -> 0.2 (rows: 10)',
        '    "rare" 0 -> 1 (rows: 1)',
    ]
    assert [diff("--fail-on", x).exit_code for x in ("any", "columns", "meaning")] == [1, 0, 0]
    markdown = diff("--markdown").stdout.splitlines()
    assert markdown[0].startswith("**Only values moved.")
    assert [line for line in markdown if line.strip().startswith("`")] == ["```text", "```"] * 2
