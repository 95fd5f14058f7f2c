"""Every encoder and scheme in as few queries as can be, for engines that are slow to plan."""

from tests.cases import SIZES

PACKED = {
    "every_encoder": {
        "target": "y",
        "key": "account",
        "folds": 3,
        "features": {
            "awkward": [
                *["one_hot", "ordinal", "count", "frequency", "category", "hash"],
                *["target", "target_rank", "probability_ratio", "woe"],
            ],
            "colour": {
                "top": 3,
                "encode": [
                    *["binary", "gray", "base_n", "thermometer", "category"],
                    *["sum", "helmert", "backward_difference", "polynomial"],
                ],
            },
            "size": {"ordinal": {"order": SIZES}},
            "tags": "multi_hot",
            "amount": ["fill", "standardize"],
        },
    },
    "words_aggregates_and_bins": {
        "target": "price",
        "key": "id",
        "folds": 2,
        "features": {
            "awkward": [{"word_target": {"column": "y"}}, {"minhash": {"size": 2}}],
            "amount": {
                "bins": 3,
                "encode": [
                    "ordinal",
                    {"aggregate": {"of": "Month", "stats": ["zscore", "max", "median"]}},
                    {"aggregate": {"of": "messy", "stats": "distinct"}},
                ],
            },
        },
    },
    "weighted_quantiles_of_a_cross": {
        "target": "price",
        "key": "id",
        "folds": 2,
        "weight": "wt",
        "where": "amount > 30",
        "features": {
            "pair": {
                "from": ["flag", "num"],
                "encode": ["median", {"quantile": {"q": 0.9}}, {"target": {"smooth": "sigmoid"}}],
            },
        },
    },
    "centered_in_ordered_folds": {
        "target": "y",
        "key": "id",
        "folds": {"ordered": 4},
        "features": {"colour": [{"target": {"smooth": 5, "centered": True}}, "count"]},
    },
    "cleaned_and_left_out": {
        "target": "answer",
        "folds": "leave_one_out",
        "features": {
            "messy": {
                "trim": True,
                "lower": True,
                "prefix": 3,
                "encode": ["category", {"target": {"smooth": 1}}],
            },
        },
    },
    "past_of_dates": {
        "target": "y",
        "time": {"column": "stamp", "gap": "1 day"},
        "features": {"day": ["count", {"target": {"smooth": 2}}]},
    },
}
