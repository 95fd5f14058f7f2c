"""Encoders that need no target. Each returns a list of (name suffix, values)."""

import math
from collections import Counter
from fractions import Fraction

from tests.reference.labels import NULL, RARE, UNSEEN, listed, suffixes
from tests.reference.rows import md5_tail


def one_hot(feature, options):
    if "categories" in options:
        flags, rows = listed(options["categories"]), feature.labels
        counts = feature.count(feature.train_labels)
    else:
        flags, rows, counts = feature.vocabulary, feature.categories, feature.counts
        if "top" in options:
            flags = [c for c in feature.most_frequent(counts) if c != RARE][: options["top"]]
    drop, dropped = options.get("drop"), []
    if drop == "first" or (drop == "if_binary" and len(flags) == 2):
        dropped = flags[:1]
    elif drop == "most_frequent":
        dropped = feature.most_frequent({flag: counts[flag] * (flag != RARE) for flag in flags})[:1]
    return [
        (suffix, [int(row == flag) for row in rows])
        for flag, suffix in zip(flags, suffixes(flags), strict=True)
        if flag not in dropped
    ]


def multi_hot(feature, options):
    def items(label):
        parts = (label[0] or "").split(options.get("delimiter", ","))
        return {(part.strip(" "),) for part in parts if part.strip(" ")}

    counts = Counter()
    for i, weight in feature.scheme.weight.items():
        counts.update(dict.fromkeys(items(feature.train_labels[i]), weight))
    flags = sorted(counts)
    if "categories" in options:
        flags = listed(options["categories"])
    elif "top" in options:
        flags = feature.most_frequent(counts)[: options["top"]]
    return [
        (suffix, [int(flag in items(label)) for label in feature.labels])
        for flag, suffix in zip(flags, suffixes(flags), strict=True)
    ]


def positions(feature, options):
    """The number of categories, and each row's position or None."""
    order, rows = options.get("order", "sorted"), feature.categories
    if not isinstance(order, str):
        ordered, rows = listed(order), feature.labels
    else:
        ordered = list(feature.vocabulary)
        if order == "frequency":
            ordered = feature.most_frequent(feature.counts)
        elif order == "appearance":
            scheme, train = feature.scheme, feature.train_categories
            ordered.sort(key=lambda c: min(scheme.key(i) for i in scheme.learned if train[i] == c))
        ordered.sort(key=lambda c: c == RARE)
    return len(ordered), [ordered.index(row) if row in ordered else None for row in rows]


def ordinal(feature, options):
    k, rows = positions(feature, options)
    order, start = options.get("order", "sorted"), options.get("start", 0)
    codes = list(order.values()) if isinstance(order, dict) else list(range(start, start + k))
    if isinstance(order, str):
        unseen = start - 1 if start < 0 else -1
    else:
        unseen = min(codes) - 1 if -1 in codes else -1
    return [("", [unseen if i is None else codes[i] for i in rows])]


def _by_position(rows, width, value, unseen=0):
    return [(f"_{j}", [unseen if i is None else value(i, j) for i in rows]) for j in range(width)]


def base_n(feature, options, recode=lambda number: number):
    k, rows = positions(feature, options)
    base, width = options.get("base", 2), 1
    while base**width <= k:
        width += 1
    return _by_position(rows, width, lambda i, j: recode(i + 1) // base ** (width - 1 - j) % base)


def gray(feature, options):
    return base_n(feature, options, lambda number: number ^ (number >> 1))


def thermometer(feature, options):
    k, rows = positions(feature, options)
    return _by_position(rows, k, lambda i, j: int(i >= j))


def _contrast(value):
    def encoder(feature, options):
        k, rows = positions(feature, options)
        return _by_position(rows, k - 1, lambda i, j: float(value(i, j, k)), 0.0)

    return encoder


def polynomial(feature, options):
    """Gram-Schmidt on 1, x, x², ... in exact arithmetic."""
    k, rows = positions(feature, options)
    width = min(k - 1, options.get("degree", k))
    basis = []
    for degree in range(width + 1):
        vector = [Fraction(x**degree) for x in range(k)]
        for lower in basis:
            share = _dot(vector, lower) / _dot(lower, lower)
            vector = [a - share * b for a, b in zip(vector, lower, strict=True)]
        basis.append(vector)
    norms = [math.sqrt(_dot(vector, vector)) for vector in basis]
    return _by_position(rows, width, lambda i, j: basis[j + 1][i] / norms[j + 1], 0.0)


def _dot(left, right):
    return sum(a * b for a, b in zip(left, right, strict=True))


def _counts(feature):
    """For each row, the training rows behind n and behind N."""
    scheme = feature.scheme
    for category, visible in zip(feature.categories, scheme.visible, strict=True):
        rows = visible if "time" in scheme.spec else scheme.learned
        same = [i for i in rows if feature.train_categories[i] == category != UNSEEN]
        yield same, rows


def count(feature, options):
    scheme = feature.scheme
    values = []
    for row, (same, _) in enumerate(_counts(feature)):
        if options.get("exclude_self") and scheme.in_training[row]:
            same = [i for i in same if i != row]
        values.append(scheme.total(same))
    return [("", values)]


def frequency(feature, options):
    total = feature.scheme.total
    return [("", [total(same) / total(rows) if same else 0.0 for same, rows in _counts(feature)])]


def spelled(label):
    if len(label) == 1:
        return label[0]
    return "|".join(
        "\\N" if part is None else part.replace("\\", "\\\\").replace("|", "\\|") for part in label
    )


def hashed(feature, options):
    buckets = options.get("buckets", 8)
    rows = [-1 if c == NULL else md5_tail(spelled(c)) % buckets for c in feature.labels]
    if options.get("flags"):
        return _by_position(rows, buckets, lambda bucket, j: int(bucket == j))
    return [("", rows)]


def category(feature, options):
    other = "other"
    while other in map(spelled, feature.kept):
        other += "_"

    def value(label, pooled):
        if label == NULL:
            return None
        return other if pooled == RARE else spelled(label)

    return [("", list(map(value, feature.labels, feature.categories)))]


def _moments(feature):
    ((train, data),) = feature.columns
    pairs = [(train[i], w) for i, w in feature.scheme.weight.items() if train[i] is not None]
    total = sum(w for _, w in pairs)
    mean = float(sum(Fraction(x) * Fraction(w) for x, w in pairs) / Fraction(total))
    return data, mean, math.sqrt(sum(w * (x - mean) ** 2 for x, w in pairs) / total)


def fill(feature, options):
    data, mean, _ = _moments(feature)
    return [("", [float(options.get("value", mean) if x is None else x) for x in data])]


def standardize(feature, options):
    data, mean, deviation = _moments(feature)
    gap = 0.0 if options.get("fill") else None
    return [("", [gap if x is None else (x - mean) / (deviation or 1) for x in data])]


UNSUPERVISED = {
    "one_hot": one_hot,
    "multi_hot": multi_hot,
    "ordinal": ordinal,
    "binary": base_n,
    "base_n": base_n,
    "gray": gray,
    "thermometer": thermometer,
    "sum": _contrast(lambda i, j, k: -1 if i == k - 1 else i == j),
    "helmert": _contrast(lambda i, j, k: -1 if i <= j else (j + 1) * (i == j + 1)),
    "backward_difference": _contrast(lambda i, j, k: (j + 1) / k - (i <= j)),
    "polynomial": polynomial,
    "count": count,
    "frequency": frequency,
    "hash": hashed,
    "category": category,
    "fill": fill,
    "standardize": standardize,
}
