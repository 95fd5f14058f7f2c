"""Values as of each row's time, by looking at every history row for every row."""

import math
from collections import Counter, defaultdict
from datetime import timedelta

import pandas as pd

from tests.reference.rows import as_list, evaluate, records


def _span(written):
    if not isinstance(written, str):
        return written
    amount, unit = written.split()
    return timedelta(**{unit.rstrip("s") + "s": float(amount)})


def _ending(written):
    return (
        "".join(written.split())[: len(written.split()[0]) + 1]
        if isinstance(written, str)
        else written
    )


def _auto_pseudo_count(groups):
    """Within over between variance, of lists of (weight, target). None if it has no meaning."""
    sizes = [sum(w for w, _ in group) for group in groups]
    n, k = sum(sizes), len(groups)
    if k < 2 or n <= k:
        return None
    means = [sum(w * y for w, y in group) / size for group, size in zip(groups, sizes, strict=True)]
    prior = sum(size * mean for size, mean in zip(sizes, means, strict=True)) / n
    pairs = zip(groups, means, strict=True)
    within = sum(w * (y - mean) ** 2 for group, mean in pairs for w, y in group) / (n - k)
    among = sum(size * (mean - prior) ** 2 for size, mean in zip(sizes, means, strict=True))
    between = (among - (k - 1) * within) / (n - sum(size**2 for size in sizes) / n)
    return within / between if between > 0 else None


def _value(kind, options, label, seen):
    """`seen` has the label, weight and target of each row that counts."""
    own = [(w, y) for other, w, y in seen if other == label]
    n, rows = sum(w for w, _ in own), sum(w for _, w, _ in seen)
    if kind in ("count", "frequency"):
        return float(n if kind == "count" else n / rows if rows else 0)
    positives, all_positives = sum(w * y for w, y in own), sum(w * y for _, w, y in seen)
    if kind == "woe":
        good = (positives + 1) / (all_positives + 2)
        return math.log(good / ((n - positives + 1) / (rows - all_positives + 2))) if n else 0.0
    if not rows:
        return None
    m = options.get("smooth", "auto")
    if m == "auto":
        groups = defaultdict(list)
        for other, w, y in seen:
            groups[other].append((w, y))
        m = _auto_pseudo_count(list(groups.values()))
    prior = all_positives / rows
    return prior if m is None or not n else (positives + m * prior) / (n + m)


def as_of(spec, train, history, data):
    """The columns of a spec whose features are long forms with `from`, and perhaps `min_count`."""
    time = spec["time"] if isinstance(spec["time"], dict) else {"column": spec["time"]}
    clock, gap = time["column"], _span(time.get("gap", 0))

    def taught(table):
        rows = records(table)
        wanted = evaluate(spec["where"], rows) if "where" in spec else [True] * len(rows)
        return [row for row, keep in zip(rows, wanted, strict=True) if keep]

    train, history, columns = taught(train), taught(history), {}
    for name, feature in spec["features"].items():
        sizes = Counter(tuple(row[c] for c in as_list(feature["from"])) for row in train)

        def label_of(row, feature=feature, sizes=sizes):
            label = tuple(row[column] for column in as_list(feature["from"]))
            return label if sizes[label] >= feature.get("min_count", 0) else "rare"

        for encoder in as_list(feature["encode"]):
            kind, options = (
                (encoder, {}) if isinstance(encoder, str) else next(iter(encoder.items()))
            )
            supervised = kind in ("target", "woe")
            start = time.get("known_at", clock) if supervised else clock
            known = [
                r for r in history if not supervised or None not in (r[start], r[spec["target"]])
            ]
            for window in as_list(options.get("window")):
                values = []
                for row in records(data):
                    t, seen, latest = row[clock], [], None
                    for old in known:
                        s = old[start] + gap if gap else old[start]
                        if s >= t or (window and s < t - _span(window)):
                            continue
                        w = old[spec["weight"]] if "weight" in spec else 1
                        if "half_life" in options:
                            age = (t - s) / _span(options["half_life"])
                            w = w * 2**-age if age <= 256 else 0
                        if w:
                            seen.append((label_of(old), w, supervised and old[spec["target"]]))
                        if label_of(old) == label_of(row):
                            latest = old[clock] if latest is None else max(latest, old[clock])
                    if kind != "recency":
                        values.append(_value(kind, options, label_of(row), seen))
                    elif latest is None:
                        values.append(None)
                    else:
                        since = t - latest
                        values.append(
                            since / timedelta(days=1)
                            if isinstance(since, timedelta)
                            else float(since)
                        )
                ending = f"_{_ending(window)}" if window else ""
                ending += (
                    f"_half_life_{_ending(options['half_life'])}" if "half_life" in options else ""
                )
                columns[options.get("name", f"{name}_{kind}") + ending] = values
    return pd.DataFrame(columns, dtype=object)
