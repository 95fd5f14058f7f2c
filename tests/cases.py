"""Tables and specs that every engine must encode as the reference does.

Both tables are in order of `id`, which every spec keeps: sort results by it before comparing.
"""

import random
from datetime import date, datetime, timedelta
from functools import cache

import pyarrow as pa

from tests import reference

AWKWARD = [
    *["O'Brien", "a\\b", '"', "C (all)", "$$", "%s", "${x}", "two\r\nlines", "😀"],
    *["{{ 1+1 }}", "{% x", "{# y", "US", "us", "C", "C#", "C++", "-1", "1", "a b", "a_b"],
    *["", "東京", "大阪", "Other", "other", "null", "None", "007", "us ", "a|b", "\\N", "end\\"],
    *["\u00e9", "e\u0301", "\uff5a"],  # The last sorts after the emoji in UTF-16 only.
]
TRAINING_ONLY = ["y", "price", "answer", "grade", "wt", "share", "tick", "stamp", "part"]
_START = datetime(2024, 2, 26, 9, 30)


def _table(rows, seed, first_id, new):
    rng = random.Random(seed)

    def column(values, unseen=()):
        """The values in turn, so that counts tie, and then shuffled."""
        values = [*unseen, *values] if new else values
        cycled = [values[i % len(values)] for i in range(rows)]
        rng.shuffle(cycled)
        return cycled

    def with_nulls(values):
        gaps = rng.sample(range(rows), 5)
        return [None if i in gaps else value for i, value in enumerate(values)]

    colour = column(
        ["red"] * 6 + ["blue"] * 4 + ["green"] * 3 + ["teal"] * 2 + ["pink"] * 2 + [None] * 3,
        ["mauve"] * 3,
    )
    colour[7:9] = ["gold", "grey"]
    towns = ["ely", "ely", "ayr", "ayr", "ayr", "rye", "wick", "bath", "bath", "looe", "diss", None]
    town = column(towns, ["hull", "oban"])
    regions = {"ely": "east", "diss": "east", "hull": "east", "ayr": "north", "wick": "north"}
    region = [t and (regions | {"oban": "isles"}).get(t, "south") for t in town]
    chance = [
        0.1 + 0.5 * (c in ("red", "teal")) + 0.35 * (r == "north")
        for c, r in zip(colour, region, strict=True)
    ]
    hit = [rng.random() < p for p in chance]
    messy = [" Ab", "ab ", "AB", "ab", "\tab", "İz", "iz", "ΟΔΟΣ", "ÉA", "?", " n/a ", "  ", None]
    tags = ["x,y", "y, z", " x ,,x", "", "z", "w,x,y,z", "xy", "p;q,x", "%,_", "q; p", None]
    codes = ["01234", "01299", "0", "98101", "98102", "😀😀a", "😀😀b", "東京都", "", None]
    days = [date(2023, 12, 31), date(2024, 2, 29), date(2024, 2, 29), date(2024, 10, 1), None]
    table = pa.table(
        {
            "id": [first_id + 5 * i for i in range(rows)],
            "account": column([f"u{i}" for i in range(24)] + ["17", "-4", "9" * 20, "é'"]),
            "y": with_nulls([int(h) for h in hit]),
            "price": with_nulls([round(40 * p + rng.expovariate(0.1), 2) for p in chance]),
            "answer": with_nulls(["Yes" if h else "No" for h in hit]),
            "grade": with_nulls([rng.choice(["low", "mid", "top" if h else "low"]) for h in hit]),
            "wt": column([0.5, 1.0, 1.0, 2.25, 3.0]),
            "share": column([1 / 128, 1 / 64, 3 / 128]),
            "tick": column(list(range(20))),
            "stamp": column([_START + timedelta(hours=12 * i) for i in range(20)]),
            "part": column([1, 2, 7, None]),
            "colour": colour,
            "town": town,
            "region": region,
            "country": [
                r and ("scotland" if r in ("north", "isles") else "england") for r in region
            ],
            "awkward": column([None, *AWKWARD, "other", "other", "US"], ["C!", "it's new"]),
            "messy": column(messy, ["NEW "]),
            "size": column(["s", "m", "m", "l", "xl"], ["xxl", None]),
            "code": column(codes, ["55555"]),
            "num": column([-1, 1, 1, 2, 10, 10, 10, 3_000_000_000, None], [7]),
            "flag": column([True, True, False, None]),
            "day": column(days, [date(2025, 1, 1)]),
            "tags": column(tags, ["new,x"]),
            "amount": with_nulls([round(rng.gauss(50, 20), 2) for _ in range(rows)]),
            "first": column(["a_b", "a", "a|b", None]),
            "second": column(["c", "b_c", "\\N", None, "c"], ["d"]),
            "order": column(["asc", "desc"], ["none"]),
            "Month": column([1, 2, 11, 12], [6]),
            "a b": column(["p", "q", "q", None]),
        }
    )
    return table.drop_columns(TRAINING_ONLY) if new else table


TRAIN = _table(60, seed=1, first_id=-20, new=False)
SCORE = _table(25, seed=2, first_id=1000, new=True)

SIZES = ["s", "m", "l", "xl"]
STATISTICS = [
    *["mean", "sum", "std", "min", "max", "median", "distinct"],
    *["difference", "ratio", "zscore"],
]


def _of(column, encode, **options):
    return {"from": column, **options, "encode": encode}


def _distinct(*columns):
    return {"aggregate": {"of": list(columns), "stats": "distinct"}}


def _smoothed(*rules):
    return [{"target": {"smooth": rule, "name": f"smooth_{i}"}} for i, rule in enumerate(rules)]


CASES = {
    "flags": {
        "key": "id",
        "features": {
            "colour": "one_hot",
            "awkward": "one_hot",
            "num": {"one_hot": {"drop": "first"}},
            "town": {"one_hot": {"top": 4}},
            "order": {"one_hot": {"drop": "if_binary"}},
            "size": [
                {"one_hot": {"drop": "most_frequent"}},
                {"one_hot": {"drop": "if_binary", "name": "sized"}},
            ],
            "picked": _of("awkward", {"one_hot": {"categories": ["us", None, "O'Brien", "nil"]}}),
            "pooled": _of("colour", "one_hot", top=3),
            "pair": _of(["flag", "order"], "one_hot"),
            "tags": ["multi_hot", {"multi_hot": {"top": 2, "name": "common"}}],
            "parts": _of("tags", {"multi_hot": {"delimiter": ";", "categories": ["q", "p"]}}),
        },
    },
    "ordinals": {
        "key": "account",
        "features": {
            "awkward": "ordinal",
            "num": {"ordinal": {"start": 1}},
            "colour": {"ordinal": {"order": "frequency", "start": -2}},
            "town": {"ordinal": {"order": "appearance"}},
            "size": {"ordinal": {"order": ["s", "m", None, "l"]}},
            "scale": _of("size", {"ordinal": {"order": {"s": -1, "m": 0, "xl": 10}}}, top=1),
            "day": "ordinal",
            "flag": "ordinal",
            "pair": _of(["Month", "a b"], "ordinal"),
            "pooled": _of("town", {"ordinal": {"order": "frequency"}}, min_count=10),
            "quarter": {"sql": "case when num > 1 then 'many' else size end", "encode": "ordinal"},
        },
    },
    "positions": {
        "key": "id",
        "features": {
            "colour": ["binary", {"gray": {"order": "frequency"}}],
            "awkward": {"base_n": {"base": 3}},
            "town": {"binary": {"order": "appearance"}},
            "size": [{"thermometer": {"order": SIZES}}, {"polynomial": {"order": SIZES}}],
            "Month": ["thermometer", "sum", "helmert"],
            "region": ["backward_difference", "base_n"],
            "num": {"polynomial": {"degree": 2}},
            "pooled": _of("colour", ["sum", "gray"], top=2),
            "listed": _of("size", [{"binary": {"order": SIZES}}, {"helmert": {"order": SIZES}}]),
        },
    },
    "counts_and_text": {
        "key": "id",
        "keep": ["id", "order", "a b"],
        "features": {
            "awkward": ["count", "frequency", "category", {"hash": {"buckets": 1000}}],
            "colour": [{"count": {"exclude_self": True}}, {"hash": {"buckets": 3, "flags": True}}],
            "num": ["hash", "category"],
            "flag": ["category", "hash"],
            "day": ["category", "count"],
            "pair": _of(["first", "second"], ["count", "category", "hash"]),
            "triple": _of(["order", "month", "a b"], "frequency"),
            "a b": "count",
            "pooled": _of("awkward", ["category", "count", "hash"], top=8, missing="mode"),
            "amount": ["fill", "standardize"],
            "zeroed": _of("amount", [{"fill": {"value": 0}}, {"standardize": {"fill": True}}]),
        },
    },
    "options": {
        "key": "id",
        "features": {
            "messy": _of(
                "messy", ["category", "count"], trim=True, lower=True, missing_values=["?", "n/a"]
            ),
            "code": _of("code", ["category", "ordinal"], prefix=2),
            "digit": _of("num", "ordinal", prefix=1),
            "warmth": _of("colour", ["category", "count"], map={"red": "warm", "pink": "warm"}),
            "band": _of("num", "ordinal", map={1: "low", 2: "low"}),
            "merged": _of("num", "ordinal", map={1: 20}, missing_values=[-1], missing={"fill": 3}),
            "skipped": _of("colour", ["one_hot", "ordinal", "frequency"], missing="skip"),
            "usual": _of(["town", "flag"], "count", missing="mode"),
            "filled": _of("num", ["ordinal", "category"], missing={"fill": "gap"}),
            "common": _of("town", ["count", "ordinal"], min_share=0.1, missing="skip"),
            "nulled": _of("colour", ["ordinal", "count"], unseen="as_null"),
            "strict": _of("first", "count", missing={"fill": "a"}, unseen="error"),
        },
    },
    "binary_target": {
        "target": "y",
        "key": "id",
        "keep": "all",
        "features": {
            "colour": ["count", "target", "target_rank", "probability_ratio", "woe"],
            "awkward": ["target", {"woe": {"regularization": 0.5}}],
            "town": [{"target_rank": {"smooth": 0}}, {"probability_ratio": {"smooth": 0}}],
            "pair": _of(["flag", "region"], {"target": {"smooth": 2}}),
            "pooled": _of("colour", ["target", "woe"], min_count=7),
            "skipped": _of("colour", ["target", "target_rank"], missing="skip"),
            "order": _of("order", {"target": {"smooth": 1}}, missing="error"),
        },
    },
    "numeric_target": {
        "target": "price",
        "key": ["account", "Month"],
        "folds": 3,
        "features": {
            "colour": _smoothed(
                0, 2.5, "auto", "sklearn", "james_stein", "sigmoid", {"midpoint": 3, "width": 2}
            ),
            "town": ["median", {"quantile": {"q": 0.9, "smooth": 0}}],
            "num": ["target_rank", "quantile"],
        },
    },
    "parents": {
        "target": "answer",
        "key": "account",
        "folds": 4,
        "features": {
            "town": {"target": {"parent": "region"}},
            "chained": _of("town", {"target": {"smooth": 3, "parent": ["region", "country"]}}),
            "zone": _of("code", "count", prefix=2),
            "code": {"target": {"smooth": 1, "parent": "zone"}},
        },
    },
    "ordered_folds": {
        "target": "price",
        "key": "id",
        "folds": {"ordered": 4},
        "where": "amount > 30",
        "features": {
            "colour": [{"target": {"smooth": 5, "centered": True}}, "count", "median"],
            "town": _of("town", ["target", "target_rank"], top=4),
        },
    },
    "multiclass": {
        "target": {"column": "grade", "classes": "all"},
        "folds": {"column": "part"},
        "features": {"colour": ["target", "woe"], "region": ["count", "target_rank"]},
    },
    "weights_and_where": {
        "target": {"column": "grade", "classes": ["top", "low"]},
        "key": "id",
        "weight": "wt",
        "where": "amount > 30",
        "features": {
            "colour": ["target", "woe", {"count": {"exclude_self": True}}, "frequency"],
            "town": _of("town", ["one_hot", {"target": {"smooth": "sklearn"}}], top=3),
            "num": _of("num", {"ordinal": {"order": "frequency"}}, min_count=7, missing="mode"),
            "tags": {"multi_hot": {"top": 3}},
            "level": _of("Month", ["fill", "standardize"]),
        },
    },
    "normalised_weights": {
        "target": "price",
        "key": "id",
        "folds": 2,
        "weight": "share",
        "features": {"colour": ["target", "median", "count"]},
    },
    "weighted_quantiles": {
        "target": "price",
        "folds": {"column": "part"},
        "weight": "wt",
        "features": {
            "colour": [{"quantile": {"q": 0.25, "smooth": 2}}, *_smoothed("james_stein")],
        },
    },
    "leave_one_out": {
        "target": {"column": "grade", "positive": "low"},
        "key": "id",
        "folds": "leave_one_out",
        "features": {
            "colour": ["target", "woe", "probability_ratio", "count"],
            "town": [*_smoothed(0, "sklearn", "james_stein"), {"target": {"parent": "region"}}],
        },
    },
    "past_only": {
        "target": "y",
        "key": "id",
        "time": {"column": "tick", "gap": 2},
        "where": "size <> 'xl'",
        "features": {
            "colour": ["target", "woe", "probability_ratio", "count", "frequency", "ordinal"],
            "town": [*_smoothed(1, "sklearn", "james_stein"), {"target": {"parent": "region"}}],
        },
    },
    "past_only_timestamps": {
        "target": "price",
        "time": {"column": "stamp", "gap": "1 day"},
        "weight": "wt",
        "features": {"colour": _of("colour", ["target", "count", "frequency"], top=3)},
    },
}

# The macro package has none of these, and dbt builds a packed case in their place.
MORE_CASES = {
    "words": {
        "target": "price",
        "key": "id",
        "folds": 3,
        "features": {
            "awkward": ["word_target", {"minhash": {"size": 3}}],
            "messy": {"word_target": {"smooth": "sklearn", "column": "y"}},
            "tags": _of("tags", {"word_target": {"delimiter": ",", "smooth": 0}}, missing="skip"),
            "common": _of("tags", {"word_target": {"smooth": 2}}, top=3, missing="mode"),
            "num": [{"word_target": {"smooth": "sigmoid"}}, {"minhash": {"size": 1}}],
            "pair": _of(["code", "flag"], {"minhash": {"size": 2}}),
        },
    },
    "weighted_words_of_classes": {
        "target": {"column": "grade", "classes": ["top", "low"]},
        "folds": {"column": "part"},
        "weight": "wt",
        "where": "amount > 30",
        "features": {"tags": _of("tags", {"word_target": {"smooth": 1}}, min_share=0.15)},
    },
    "aggregates": {
        "key": "id",
        "weight": "wt",
        "where": "size <> 'xl'",
        "features": {
            "colour": {"aggregate": {"of": ["amount", "num"], "stats": STATISTICS}},
            "pair": _of(["flag", "town"], {"aggregate": {"of": "amount"}}, unseen="as_null"),
            "pooled": _of("town", _distinct("awkward", "stamp", "flag", "day"), top=3),
            "skipped": _of(
                "town", {"aggregate": {"of": "Month", "stats": STATISTICS}}, missing="skip"
            ),
        },
    },
    "bins": {
        "target": "y",
        "key": "id",
        "where": "size <> 'xl'",
        "features": {
            "amount": _of("amount", ["one_hot", "ordinal", "woe", "category"], bins=7),
            "num": _of("num", ["ordinal", "category"], bins=5, missing_values=[-1]),
            "listed": _of("num", ["thermometer", "count"], bins=[-1, 2.5, 10], missing="mode"),
            "pair": _of(["amount", "flag"], ["target", "ordinal"], bins=2),
            "both": _of(["Month", "num"], "count", bins={"Month": [6]}, min_count=5),
        },
    },
    "second_targets": {
        "target": {"column": "grade", "classes": "all"},
        "key": "id",
        "folds": 3,
        "features": {
            "colour": [
                "target",
                {"target": {"column": "price"}},
                {"median": {"column": "price"}},
                {"woe": {"column": "answer", "positive": "No"}},
            ],
            "town": _of("town", {"target": {"column": "y", "parent": "region"}}, min_count=6),
        },
    },
    "others_left_out": {
        "target": "y",
        "key": "id",
        "folds": "leave_one_out",
        "where": "size <> 'xl'",
        "features": {
            "tags": {"word_target": {"smooth": 1}},
            "colour": [{"target": {"column": "price"}}, {"aggregate": {"of": "amount"}}],
        },
    },
    "others_of_the_past": {
        "target": "y",
        "key": "id",
        "time": {"column": "tick", "gap": 1},
        "where": "size <> 'xl'",
        "features": {
            "tags": _of("tags", {"word_target": {"smooth": 1}}, min_count=6),
            "colour": [
                {"target": {"column": "price", "smooth": 2}},
                {"aggregate": {"of": "amount", "stats": ["mean", "sum", "zscore"]}},
            ],
        },
    },
}
ALL_CASES = CASES | MORE_CASES

_COLUMN_FOR_EACH_LABEL = {
    *["one_hot", "multi_hot", "binary", "base_n", "gray", "thermometer"],
    *["sum", "helmert", "backward_difference", "polynomial"],
}


def without_learned_columns(spec):
    """The part of a spec whose columns are known without data, or None if there is none."""
    if isinstance(spec.get("target"), dict) and spec["target"].get("classes") == "all":
        return None
    features = {}
    for name, feature in spec["features"].items():
        encoders = [
            {encoder: options}
            for encoder, options in reference.encoders_of(feature)
            if encoder not in _COLUMN_FOR_EACH_LABEL
            or isinstance(options.get("categories", options.get("order")), list)
        ]
        if encoders and not isinstance(reference.long_form(feature).get("bins"), int):
            features[name] = reference.long_form(feature) | {"encode": encoders}
    return spec | {"features": features} if features else None


@cache
def expected(name, training):
    """The reference's columns for a case: of TRAIN when training, else of SCORE."""
    return reference.encode(ALL_CASES[name], TRAIN, TRAIN if training else SCORE, training)
