"""A naive reference for docs/spec.md and docs/encoders.md. It shares no code with sqlcat.

Tables are pandas frames or Arrow tables. With `training`, the data must be the training table.
"""

import math
import re

import pandas as pd

from tests.reference.aggregates import aggregate
from tests.reference.labels import UNSEEN, Feature, listed
from tests.reference.rows import Training, fold_of, records
from tests.reference.supervised import SUPERVISED, supervised_columns
from tests.reference.text import minhash, word_target
from tests.reference.unsupervised import UNSUPERVISED

__all__ = ["assert_equal", "assert_matches", "encode", "encoders_of", "fold_of", "long_form"]

OTHERS = UNSUPERVISED | {"aggregate": aggregate, "minhash": minhash, "word_target": word_target}
PLAIN_NAME = re.compile(r"[a-z0-9]+(_[a-z0-9]+)*")


def long_form(feature):
    return feature if isinstance(feature, dict) and "encode" in feature else {"encode": feature}


def encoders_of(feature):
    """A feature's encoders as (name, options)."""
    written = long_form(feature)["encode"]
    return [
        (encoder, {}) if isinstance(encoder, str) else next(iter(encoder.items()))
        for encoder in (written if isinstance(written, list) else [written])
    ]


def _unseen_rows(feature, encoder, options):
    vocabulary = options.get("categories", options.get("order"))
    if encoder in ("hash", "multi_hot", "minhash", "word_target"):
        return [False] * len(feature.labels)
    if isinstance(vocabulary, list | dict):
        return [label not in listed(vocabulary) for label in feature.labels]
    return [category == UNSEEN for category in feature.categories]


def encode(spec, train, data, training):
    """The generated columns in order. Names that the docs leave open start with `?`."""
    scheme = Training(spec, records(train), records(data), training)
    features = {
        name: Feature(name, long_form(written), scheme)
        for name, written in spec["features"].items()
    }
    columns = {}
    for name, feature in features.items():
        for encoder, options in encoders_of(spec["features"][name]):
            if encoder in SUPERVISED:
                outputs = supervised_columns(encoder, feature, options, features)
            else:
                outputs = OTHERS[encoder](feature, options)
            title = f"{options['column']}_{encoder}" if "column" in options else encoder
            stem = name if encoder in ("one_hot", "multi_hot", "aggregate") else f"{name}_{title}"
            for suffix, values in outputs:
                if feature.options.get("unseen") == "as_null":
                    unseen = _unseen_rows(feature, encoder, options)
                    values = [None if gone else v for v, gone in zip(values, unseen, strict=True)]
                column = options.get("name", stem).lower() + suffix
                if not PLAIN_NAME.fullmatch(column) or len(column) > 63:
                    column = f"?{len(columns)} {column}"
                assert column not in columns, f"the spec makes {column} twice"
                columns[column] = values
    return pd.DataFrame(columns, index=range(len(scheme.data)), dtype=object)


def _same(actual, expected):
    if expected is None or pd.isna(actual):
        return expected is None and pd.isna(actual)
    if isinstance(expected, float) and not isinstance(actual, str):
        return math.isclose(actual, expected, rel_tol=1e-9, abs_tol=1e-11)
    return actual == expected and not isinstance(actual, bool)


def assert_equal(actual, expected):
    """Compare the last columns of `actual` with the result of `encode`, by position."""
    rows, width = expected.shape
    assert len(actual) == rows
    assert actual.shape[1] >= width, f"{list(actual)} has fewer columns than {list(expected)}"
    generated = actual.iloc[:, actual.shape[1] - width :]
    assert generated.columns.is_unique
    faults = []
    for name, expected_name in zip(generated, expected, strict=True):
        assert re.fullmatch(r"[a-z0-9_]{1,63}", name), f"{name!r} is not a portable name"
        assert expected_name.startswith("?") or name == expected_name, (
            f"{name} is where {expected_name} should be: {list(generated)}"
        )
        pairs = enumerate(zip(generated[name].tolist(), expected[expected_name], strict=True))
        wrong = [(row, got, want) for row, (got, want) in pairs if not _same(got, want)]
        if wrong:
            faults.append(f"{name}: {len(wrong)} rows differ; (row, got, expected): {wrong[:3]}")
    assert not faults, "\n".join(faults)


def assert_matches(actual, spec, train, data, training):
    """`actual` must have its rows in the order of `data`."""
    assert_equal(actual, encode(spec, train, data, training))
