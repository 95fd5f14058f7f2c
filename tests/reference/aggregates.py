"""Statistics of another column, over the rows of each row's category."""

import math

from tests.reference.labels import UNSEEN
from tests.reference.rows import as_list, cell
from tests.reference.supervised import Sample


def _statistic(name, own, everything, x):
    if name == "distinct":
        return len({value for value, _ in own})
    if name == "sum":
        return Sample(own).positives
    if not everything:
        return None
    sample = Sample(own or everything)
    std = math.sqrt(sample.squares / sample.n)
    std = std if std > 1e-12 * abs(sample.mean) else 0.0
    plain = {"mean": sample.mean, "std": std, "median": sample.quantile(0.5)}
    plain |= {"min": float(sample.pairs[0][0]), "max": float(sample.pairs[-1][0])}
    if name in plain:
        return plain[name]
    if x is None:
        return None
    if name == "ratio":
        return x / sample.mean if sample.mean else None
    if name == "zscore":
        return (x - sample.mean) / std if std else None
    return x - sample.mean


def aggregate(feature, options):
    scheme = feature.scheme

    def value(column, name, row):
        rows = scheme.visible[row] if "time" in scheme.spec else scheme.learned
        pairs = {i: (cell(scheme.train[i], column), scheme.weight[i]) for i in rows}
        pairs = {i: (x, w) for i, (x, w) in pairs.items() if x is not None and w}
        category = feature.categories[row]
        own = [
            pair for i, pair in pairs.items() if feature.train_categories[i] == category != UNSEEN
        ]
        return _statistic(name, own, list(pairs.values()), scheme.data[row].get(column))

    return [
        (f"_{column.lower()}_{name}", [value(column, name, row) for row in range(len(scheme.data))])
        for column in as_list(options["of"])
        for name in as_list(options.get("stats", "mean"))
    ]
