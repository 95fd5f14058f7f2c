"""The comparison can fail, and the shared cases leave nothing out."""

import re
from pathlib import Path

import pandas as pd
import pytest

from tests.cases import ALL_CASES
from tests.fit.test_time import SPECS as TIMED
from tests.reference import assert_equal, encoders_of

RIGHT = {"code": [1], "mean": [0.5], "label": ["1"], "gap": [None]}


@pytest.mark.parametrize(
    "fault",
    [{"code": [2]}, {"mean": [0.500000002]}, {"mean": [None]}, {"label": [1]}, {"gap": [0]}],
    ids=str,
)
def test_a_wrong_value_is_noticed(fault):
    expected = pd.DataFrame(RIGHT, dtype=object)
    assert_equal(pd.DataFrame({"kept": [0], **RIGHT}), expected)
    with pytest.raises(AssertionError, match=min(fault)):
        assert_equal(pd.DataFrame(RIGHT | fault), expected)


def test_a_wrong_name_is_noticed():
    with pytest.raises(AssertionError, match="renamed"):
        assert_equal(pd.DataFrame(RIGHT).rename(columns={"code": "renamed"}), pd.DataFrame(RIGHT))


def test_the_cases_use_every_documented_encoder():
    page = (Path(__file__).parents[2] / "docs" / "encoders.md").read_text(encoding="utf-8")
    documented = {name for line in re.findall(r"(?m)^### (.+)$", page) for name in line.split(", ")}
    specs = [*ALL_CASES.values(), *TIMED.values()]
    features = [feature for spec in specs for feature in spec["features"].values()]
    assert {name for feature in features for name, _ in encoders_of(feature)} == documented
