"""Reference equality on generated tables and specs."""

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sqlcat
from tests.cases import AWKWARD
from tests.conftest import connect_duckdb
from tests.fit.helpers import load, run
from tests.reference import assert_matches

pytestmark = pytest.mark.slow

# No NUL, which most engines cannot store. Case rules differ between Unicode versions, so the
# alphabet keeps to letters that are old.
TEXT = st.sampled_from(AWKWARD) | st.text("aAbB _|\\'\"%,\n\tßİΣ東😀", max_size=4)
INTEGERS = st.integers(-3, 12) | st.sampled_from([2**31, -(2**40)])
SMOOTH = st.sampled_from([0, 1, 2.5, "auto", "sklearn", "james_stein", "sigmoid"])
ORDER = st.sampled_from(["sorted", "frequency", "appearance"])
SCHEMES = [{"folds": 2}, {}, {"folds": {"ordered": 3}}, {"folds": {"column": "tick"}}]
ROW_SCHEMES = [{"folds": "leave_one_out"}, {"time": "tick"}, {"time": {"column": "tick", "gap": 1}}]


def encoder(name, **options):
    return st.fixed_dictionaries({name: st.fixed_dictionaries({}, optional=options)})


SINGLE = [
    encoder("ordinal", order=ORDER, start=st.integers(-2, 2)),
    encoder("count", exclude_self=st.booleans()),
    encoder("frequency"),
    encoder("hash", buckets=st.integers(2, 100)),
    encoder("category"),
]
WIDE = [
    encoder("one_hot", top=st.integers(2, 4), drop=st.sampled_from(["first", "most_frequent"])),
    encoder("base_n", base=st.integers(2, 4), order=ORDER),
    encoder("polynomial", degree=st.integers(1, 3)).filter(lambda e: e["polynomial"]),
    *(encoder(name, order=ORDER) for name in ["binary", "gray", "thermometer", "helmert"]),
    *(encoder(name) for name in ["sum", "backward_difference"]),
]
ANY_SCHEME = [
    encoder("target", smooth=SMOOTH),
    encoder("probability_ratio", smooth=SMOOTH),
    encoder("woe", regularization=st.sampled_from([0.5, 2])),
]
FOLDS_ONLY = [
    encoder("target_rank", smooth=SMOOTH),
    encoder("quantile", q=st.sampled_from([0.1, 0.75]), smooth=st.sampled_from([0, 3])),
    encoder("median"),
]
OPTIONS = {
    "trim": st.booleans(),
    "lower": st.booleans(),
    "prefix": st.integers(1, 3),
    "missing": st.sampled_from(["skip", "mode", {"fill": "other"}]),
    "top": st.integers(1, 4),
    "min_count": st.integers(2, 4),
    "min_share": st.sampled_from([0.125, 0.25]),
}


@st.composite
def tables(draw):
    """Labels come from small pools, so they repeat and tie; scoring has labels of its own."""
    texts = draw(st.lists(TEXT, min_size=3, max_size=8, unique=True))
    numbers = draw(st.lists(INTEGERS, min_size=3, max_size=6, unique=True))

    def table(rows, labels):
        def column(pool, first):
            rest = st.lists(st.sampled_from(pool), min_size=rows - 2, max_size=rows - 2)
            return [*first, *draw(rest)]

        return pa.table(
            {
                "id": range(rows),
                "word": column([*texts[labels], None], texts[labels][:2]),
                "num": column([*numbers[labels], None], numbers[labels][:2]),
                "y": column([0, 1, None], [0, 1]),
                "wt": column([1.0, 0.25, 3.0], [1.0, 2.0]),
                "tick": column([0, 1, 2, 3, 5], [2, 0]),
            }
        )

    train = table(draw(st.integers(6, 24)), slice(1, None))
    return train, table(6, slice(None)).select(["id", "word", "num"])


@st.composite
def specs(draw, supervised):
    spec = {"key": "id"} | draw(st.sampled_from([{}, {"weight": "wt"}, {"where": "tick < 3"}]))
    choices = SINGLE
    if supervised:
        scheme = draw(st.sampled_from(SCHEMES + ROW_SCHEMES))
        spec |= {"target": "y", **scheme}
        choices = [*ANY_SCHEME, *(FOLDS_ONLY if scheme in SCHEMES else []), *SINGLE[1:3]]

    def feature(columns, encoders, *allowed):
        names = draw(st.lists(st.sampled_from(allowed), max_size=3, unique=True))
        chosen = st.lists(st.one_of(encoders), min_size=1, max_size=3, unique_by=lambda e: min(e))
        return {"from": columns, "encode": draw(chosen)} | {n: draw(OPTIONS[n]) for n in names}

    features = {
        "f": feature("word", choices, *OPTIONS),
        "g": feature("num", choices, "prefix", "missing", "top", "min_count"),
        "h": feature(["word", "num"], choices, "top", "min_count"),
    }
    if not supervised:
        # These options leave at least two categories, which contrasts and `drop` need.
        features["w"] = feature(draw(st.sampled_from(["word", "num"])), WIDE, "top")
    return spec | {"features": features}


def check(written, train, score, style, training):
    spec, data = sqlcat.Spec.from_dict(written), train if training else score
    frozen = spec.fit(train).transform(data, style=style, training=training)
    assert_matches(frozen, written, train, data, training)
    with connect_duckdb() as duck:
        load(duck, train=train, score=score)
        source = "train" if training else "score"
        live = spec.sql(source, learn_from="train", training=training, style=style, db=duck)
        assert_matches(run(duck, live), written, train, data, training)


STYLES = st.sampled_from(["auto", "case", "join", "window"])


@given(specs(supervised=False), tables(), STYLES, st.booleans())
def test_unsupervised(spec, data, style, training):
    check(spec, *data, style, training)


@given(specs(supervised=True), tables(), STYLES, st.sampled_from([True, True, False]))
def test_supervised(spec, data, style, training):
    check(spec, *data, style, training)
