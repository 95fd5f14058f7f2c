"""The shared cases as calls of the macros, whose columns must be known without data."""

import re
from functools import cache

import sqlcat
from tests import reference
from tests.cases import AWKWARD, CASES, SCORE, TRAIN
from tests.reference.labels import Feature
from tests.reference.rows import Training, records

SIZED = {"one_hot", "binary", "base_n", "gray", "thermometer"}
SIZED |= {"sum", "helmert", "backward_difference", "polynomial"}
ITEMS = ["%", "_", "p;q", "q; p", "w", "x", "xy", "y", "z"]

_OWN_CASES = {
    "listed": {
        "features": {
            "awkward": [
                {"one_hot": {"categories": [*AWKWARD, None]}},
                {"ordinal": {"order": AWKWARD}},
            ],
            "pair": {
                "from": ["flag", "Month"],
                "encode": {"one_hot": {"categories": [[True, 1], [None, 12]]}},
            },
            "halves": {"from": "size", "encode": {"ordinal": {"order": {"s": 0.1, "m": -2.5}}}},
            "Crème brûlée": {"from": "a b", "encode": "count"},
        }
    },
    "small": {"target": "y", "key": "account", "keep": "all", "features": {"colour": "target"}},
    "whole_doubles": {
        "target": {"column": "y", "positive": 0},
        "key": "id",
        "features": {
            "colour": {"target": {"smooth": 1}},
            "rounded": {"sql": "floor(amount / 50)", "encode": {"ordinal": {"order": [1, 0]}}},
        },
    },
    "some_rows": {
        "target": "price",
        "key": "id",
        "where": "amount > 30",
        "features": {
            "colour": {"missing": "skip", "encode": ["median", "target", "ordinal"]},
            "town": {"top": 3, "encode": ["quantile", "category", {"one_hot": {"top": 3}}]},
        },
    },
}


def _possible(encoder, options):
    if encoder == "multi_hot":
        return None if "top" in options else {"categories": ITEMS} | options
    return None if options.get("drop") == "most_frequent" else options


def _with_encoders(spec, change):
    features = {}
    for name, feature in spec["features"].items():
        changed = [(e, change(name, e, options)) for e, options in reference.encoders_of(feature)]
        if encoders := [{e: options} for e, options in changed if options is not None]:
            features[name] = reference.long_form(feature) | {"encode": encoders}
    return spec | {"features": features}


def _without_learned_names(spec):
    spec = _with_encoders(spec, lambda _, encoder, options: _possible(encoder, options))
    if spec.get("target") == {"column": "grade", "classes": "all"}:
        spec["target"] = {"column": "grade", "classes": ["low", "mid", "top"]}
    if (
        "triple" in spec["features"]
    ):  # With no columns to look at, the case of a name must be right.
        spec["features"]["triple"]["from"] = ["order", "Month", "a b"]
    return spec | {"keep": "all" if spec.get("keep") == "all" else ["id", "order", "a b"]}


_SHARED = {
    name: spec for name, spec in CASES.items() if name != "ordered_folds"
}  # not in the macros
SPECS = {name: _without_learned_names(spec) for name, spec in (_SHARED | _OWN_CASES).items()}


def _with_sizes(spec):
    scheme = Training(spec, records(TRAIN), records(TRAIN), False)

    def sized(name, encoder, options):
        known = {"top", "categories"} & set(options) or isinstance(options.get("order"), list)
        if encoder not in SIZED or known:
            return options
        feature = Feature(name, spec["features"][name], scheme)
        return options | {"size": len(feature.vocabulary)}

    return _with_encoders(spec, sized)


def call(macro, *sql, **arguments):
    """A macro's call. `sql` is Jinja, and Jinja spells the other values as Python does."""
    written = [*sql, *(f"{name}={value!r}" for name, value in arguments.items())]
    return f"{{{{ sqlcat.{macro}({', '.join(written)}) }}}}"


def model_of(name, training):
    return f"{name}_train" if training else f"{name}_score"


def case_model(name, training, train="ref('train')", score="ref('score')"):
    """The text of a case's training model, or of its scoring model."""
    relations = [train] if training else [score, f"learn_from={train}"]
    return call("encode", *relations, **_with_sizes(SPECS[name]))


@cache
def _expected(name, training):
    return reference.encode(SPECS[name], TRAIN, TRAIN if training else SCORE, training)


def assert_case(actual, name, training):
    """The reference's values. Only flags that the macros name by position may have other names."""
    expected = _expected(name, training)
    found = actual.columns[-expected.shape[1] :]
    names = [
        f"?{i}" if name_by_position(name, got) else want
        for i, (got, want) in enumerate(zip(found, expected, strict=True))
    ]
    reference.assert_equal(actual, expected.set_axis(names, axis=1))


def name_by_position(case, column):
    return any(
        re.fullmatch(rf"{options.get('name', name)}_(top_)?[0-9]+", column)
        for name, feature in SPECS[case]["features"].items()
        for encoder, options in reference.encoders_of(feature)
        if encoder == "one_hot" and "categories" not in options
    )


@cache
def python_columns(name):
    return sqlcat.Spec.from_dict(SPECS[name]).fit(TRAIN).columns


AWKWARD_COLUMNS = ['a"b', "a`b", "order", "Month", "a b", "label", "kind", "y", "weight", "n"]
AWKWARD_COLUMNS += ["fold", "category", "source", "sqlcat_label", "sqlcat_fold", "x:text", "{0}"]

INLINE = f"""
select
  id,
  {call("one_hot", column="awkward", categories=[*AWKWARD, None])},
  {call("one_hot", "sqlcat.quote('order')", categories=["asc", "desc"], drop="if_binary")},
  {call("one_hot", "sqlcat.prefix('code', 2)", categories=["01", "😀😀"], name="area")},
  {call("multi_hot", column="t.tags", categories=["x", "%"])},
  {call("ordinal", column="size", order=["s", "m", None], start=1)} as size_ordinal,
  {call("ordinal", column="flag", order={True: 0.5, False: -1})} as flag_ordinal,
  {call("count", column="awkward")} as awkward_count,
  {call("frequency", "sqlcat.cross(['colour', sqlcat.quote('a b')])")} as pair_frequency,
  {call("hash", column="awkward", buckets=1000)} as awkward_hash,
  {call("prefix", column="code", length=2)} as area_category
from rows_to_encode t
"""
INLINE_SPEC = {
    "features": {
        "flags": {
            "from": "awkward",
            "encode": {"one_hot": {"categories": [*AWKWARD, None], "name": "awkward"}},
        },
        "order": {"one_hot": {"categories": ["asc", "desc"], "drop": "if_binary"}},
        "areas": {
            "from": "code",
            "prefix": 2,
            "encode": {"one_hot": {"categories": ["01", "😀😀"], "name": "area"}},
        },
        "tags": {"multi_hot": {"categories": ["x", "%"]}},
        "size": {"ordinal": {"order": ["s", "m", None], "start": 1}},
        "flag": {"ordinal": {"order": {True: 0.5, False: -1}}},
        "counted": {"from": "awkward", "encode": {"count": {"name": "awkward_count"}}},
        "pair": {"from": ["colour", "a b"], "encode": "frequency"},
        "awkward": {"hash": {"buckets": 1000}},
        "area": {"from": "code", "prefix": 2, "encode": "category"},
    }
}


def inline_model(relation="ref('train')"):
    return f"with rows_to_encode as (select * from {{{{ {relation} }}}}){INLINE}"


def assert_inline(actual):
    reference.assert_matches(actual, INLINE_SPEC, TRAIN, TRAIN, False)
