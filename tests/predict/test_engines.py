"""One query on each engine, with a model of each form and link, against the libraries."""

import pyarrow as pa
import pytest

from sqlcat.sql import DIALECTS
from tests.engines.conftest import _sites, on, site  # noqa: F401 (fixtures)
from tests.engines.test_syntax import UNEXECUTED, faults
from tests.predict.cases import assert_predicts, hard_rows, inputs, trained

PACKED = ["logistic", "forest", "hist gamma", "lightgbm classes", "xgboost binary"]


def new_rows():
    """Few enough rows to load quickly, among them the one with each threshold itself."""
    frame = hard_rows(*(trained(name)[0] for name in PACKED))
    frame = frame[(frame.index < len(frame) // 18) | (frame.index % 7 == 0)]
    # A value that takes every link past where EXP overflows.
    return frame.assign(**{"Spend total": frame["Spend total"].mask(frame.index == 0, -1e6)})


@on()
def test_predictions_equal_the_libraries(site):  # noqa: F811
    new = new_rows()
    site.load("to_predict", pa.Table.from_pandas(new, preserve_index=False))
    settings, parts = DIALECTS[site.dialect].settings, []
    for number, name in enumerate(PACKED):
        predictor = trained(name)[1]
        text = predictor.sql("to_predict", dialect=site.dialect).removesuffix(settings)
        columns = ", ".join(
            f"{x} AS prediction_{i}" for i, x in enumerate((predictor.columns * 3)[:3])
        )
        parts.append(f"SELECT {number} AS part, id, {columns} FROM (\n{text}\n) AS scored")
    found = site.frame("\nUNION ALL\n".join(parts) + f"\n{settings}")
    for number, name in enumerate(PACKED):
        model, predictor = trained(name)
        own = found[found.part == number].iloc[:, : 2 + len(predictor.columns)]
        assert own.id.tolist() == new.id.tolist()
        assert_predicts(own, model, inputs(new))


@on("postgres", "clickhouse")
def test_through_a_connection(site):  # noqa: F811
    new, (model, predictor) = new_rows(), trained("lightgbm classes")
    site.load("to_score", pa.Table.from_pandas(new, preserve_index=False))
    assert_predicts(
        predictor.transform("to_score", **site.at).sort_values("id"), model, inputs(new)
    )


@pytest.mark.xdist_group("syntax")
@pytest.mark.parametrize("dialect", UNEXECUTED)
def test_an_independent_parser_accepts_the_sql(dialect):
    pytest.importorskip("sqlfluff")
    assert not faults(trained("xgboost binary")[1].sql("new", dialect=dialect), dialect)
