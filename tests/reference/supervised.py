"""Supervised encoders, recomputed from scratch for each set of visible rows."""

import math
from functools import cache, cached_property

from tests.reference.labels import UNSEEN, Feature, suffixes, text
from tests.reference.rows import as_list, cell

TRUTH = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}


class Sample:
    """Weighted targets."""

    def __init__(self, pairs):
        self.pairs = sorted(pairs)
        self.n = math.fsum(w for _, w in pairs)
        self.positives = math.fsum(y * w for y, w in pairs)
        self.mean = self.positives / self.n if self.n else None
        self.squares = math.fsum(w * (y - self.mean) ** 2 for y, w in pairs)

    @property
    def sample_variance(self):
        return self.squares / (self.n - 1) if self.n > 1 else 0.0

    def quantile(self, q):
        start, passed, area = q * max(self.n - 1, 0), 0.0, 0.0
        for y, w in self.pairs:
            area += y * max(0, min(passed + w, start + 1) - max(passed, start))
            passed += w
        return area / min(self.n, 1)


class Statistics:
    """What some training rows say about one feature."""

    def __init__(self, feature, targets, rows):
        self.feature = feature
        groups = {}
        for i in rows:
            if targets[i] is not None and feature.scheme.weight[i] > 0:
                pair = targets[i], feature.scheme.weight[i]
                groups.setdefault(feature.train_categories[i], []).append(pair)
        self.all = Sample([pair for pairs in groups.values() for pair in pairs])
        self.groups = {category: Sample(pairs) for category, pairs in groups.items()}
        self.seen = {c: group for c, group in self.groups.items() if c != UNSEEN}

    @cached_property
    def anova(self):
        """The m of `smooth: auto`; infinite when the prior stands alone."""
        groups, total = self.groups.values(), self.all.n
        k = len(groups)
        freedom = max(total, len(self.all.pairs)) - k
        if k < 2 or freedom <= 0:
            return math.inf
        within = sum(group.squares for group in groups) / freedom
        between = sum(group.n * (group.mean - self.all.mean) ** 2 for group in groups)
        t = (between - (k - 1) * within) / (total - sum(group.n**2 for group in groups) / total)
        return within / t if t > 0 else math.inf

    def trust(self, group, smooth):
        """λ, the weight of a category's own mean."""
        n, k = group.n, len(self.groups)
        if smooth == "sigmoid" or isinstance(smooth, dict):
            shape = {"midpoint": 20, "width": 10} | (smooth if isinstance(smooth, dict) else {})
            return 1 / (1 + math.exp(-(n - shape["midpoint"]) / shape["width"]))
        if smooth == "james_stein":
            own, overall = group.sample_variance, self.all.sample_variance
            if self.all.n <= k:
                return 0
            if k <= 3 or own + overall == 0:
                return 1
            return min(1, 1 - own / (own + overall) * (k - 3) / (k - 1))
        if smooth == "sklearn":
            if self.all.squares == 0:
                return 0
            return n / (n + (group.squares / n) / (self.all.squares / self.all.n))
        return n / (n + (self.anova if smooth == "auto" else smooth))

    def shrunk(self, category, smooth, prior):
        if category not in self.seen:
            return prior
        trust = self.trust(self.seen[category], smooth)
        return trust * self.seen[category].mean + (1 - trust) * prior


def target(stats, category, options):
    value = stats.shrunk(category, options.get("smooth", "auto"), stats.all.mean)
    if not options.get("centered"):
        return value
    return value - stats.all.mean if stats.all.n else 0.0


def target_rank(stats, category, options):
    if not stats.seen:
        return 0
    own, order = target(stats, category, options), stats.feature.sort_key
    tolerance = max(1e-10 * math.sqrt(stats.all.squares / stats.all.n), 1e-14 * abs(own))

    def comes_before(other):
        difference = target(stats, other, options) - own
        if abs(difference) > tolerance:
            return difference < 0
        return category in stats.seen and order(other) < order(category)

    return sum(map(comes_before, stats.seen))


def probability_ratio(stats, category, options):
    if options.get("smooth", "auto") == "auto" and stats.anova < 1e-9:
        options = {"smooth": 1}
    p = target(stats, category, options)
    return None if p is None or p > 1 - 1e-14 else p / (1 - p)


def woe(stats, category, options):
    if category not in stats.seen:
        return 0.0
    group, everything, r = stats.seen[category], stats.all, options.get("regularization", 1)
    a = (group.positives + r) / (everything.positives + 2 * r)
    b = (group.n - group.positives + r) / (everything.n - everything.positives + 2 * r)
    return math.log(a / b)


def quantile(stats, category, options):
    if not stats.all.n:
        return None
    q, m = options.get("q", 0.5), options.get("smooth", 1)
    if category not in stats.seen:
        return stats.all.quantile(q)
    group = stats.seen[category]
    return (group.n * group.quantile(q) + m * stats.all.quantile(q)) / (group.n + m)


SUPERVISED = {
    "target": target,
    "target_rank": target_rank,
    "probability_ratio": probability_ratio,
    "woe": woe,
    "quantile": quantile,
    "median": quantile,
}


def targets_of(scheme, encoder_options):
    """(name suffix, a number or None for each training row), one for each class."""
    options = encoder_options if "column" in encoder_options else scheme.spec["target"]
    options = options if isinstance(options, dict) else {"column": options}
    values = [cell(row, options["column"]) for row in scheme.train]

    def indicator(label):
        return [None if y is None else float(text(y) == text(label)) for y in values]

    def number(y):
        return TRUTH[y.lower()] if isinstance(y, str) else float(y)

    if "positive" in options:
        return [("", indicator(options["positive"]))]
    if "classes" not in options:
        return [("", [None if y is None else number(y) for y in values])]
    classes = options["classes"]
    if classes == "all":
        classes = sorted({values[i] for i in scheme.learned} - {None})
    names = suffixes([(text(label),) for label in classes])
    return [(name, indicator(label)) for name, label in zip(names, classes, strict=True)]


def supervised_columns(encoder, feature, options, features):
    scheme = feature.scheme
    parents = [
        features.get(name) or Feature(name, {}, scheme)
        for name in as_list(options.get("parent", []))
    ]
    statistics = cache(Statistics)

    def value(targets, row):
        visible = scheme.visible[row]
        stats = statistics(feature, targets, visible)
        if not parents:
            return SUPERVISED[encoder](stats, feature.categories[row], options)
        prior, smooth = stats.all.mean, options.get("smooth", "auto")
        for level in [*reversed(parents), feature]:
            prior = statistics(level, targets, visible).shrunk(level.categories[row], smooth, prior)
        return prior

    return [
        (suffix, [value(tuple(targets), row) for row in range(len(scheme.data))])
        for suffix, targets in targets_of(scheme, options)
    ]
