"""Hand-written Polars, lazy from scan to sink.

Window expressions read and hash each column once. On this workload they take about half the
time of aggregating and joining with `maintain_order`, and also beat `replace_strict`.
"""

import polars as pl

from benchmarks.workload import FEATURES, SMOOTH, TOP, fold_of

Y = pl.col("y")


def write(rows, columns, output):
    rows.select("id", "y", *columns).sink_parquet(output, compression="snappy")


def counts(rows):
    return rows.select("id", "y", *(pl.len().over(x).alias(f"{x}_count") for x in FEATURES))


def count(source, output):
    counts(pl.scan_parquet(source)).sink_parquet(output, compression="snappy")


def target(source, output):
    rows = pl.scan_parquet(source)
    prior = rows.select(Y.mean()).collect().item()
    value = (Y.sum() + SMOOTH * prior) / (pl.len() + SMOOTH)
    write(rows, [value.over(name).alias(f"{name}_target") for name in FEATURES], output)


def out_of_fold_values(rows, key):
    def in_other_folds(total, name):
        return total.over(name) - total.over(name, "fold")

    def value(name):
        smoothed = in_other_folds(Y.sum(), name) + SMOOTH * pl.col("prior")
        return smoothed / (in_other_folds(pl.len(), name) + SMOOTH)

    prior = (Y.sum() - Y.sum().over("fold")) / (pl.len() - pl.len().over("fold"))
    rows = rows.with_columns(fold=fold_of(key).cast(pl.Int8))
    columns = [value(name).alias(f"{name}_target") for name in FEATURES]
    return rows.with_columns(prior=prior).select("id", "y", *columns)


def out_of_fold(source, output):
    encoded = out_of_fold_values(pl.scan_parquet(source), pl.col("id"))
    encoded.sink_parquet(output, compression="snappy")


def _in_time(rows, columns, **shared):
    """Sort once by `t`, which differs for each row, and sort back by `id`."""
    return rows.sort("t").with_columns(**shared).select("id", "y", *columns).sort("id")


def past_targets(rows):
    earlier, earlier_sum = pl.int_range(pl.len()), Y.cum_sum() - Y

    def value(name):
        return (earlier_sum.over(name) + SMOOTH * pl.col("prior")) / (earlier.over(name) + SMOOTH)

    columns = [value(name).alias(f"{name}_target") for name in FEATURES]
    return _in_time(rows, columns, prior=earlier_sum / earlier)


def window_counts(rows, window):
    recent = pl.col("one").rolling_sum_by("t", f"{window}i", closed="left")
    columns = [recent.over(x).fill_null(0).alias(f"{x}_count_{window}") for x in FEATURES]
    return _in_time(rows, columns, one=pl.lit(1, pl.Int32))


def flags(source, output):
    rows = pl.scan_parquet(source)
    tops = pl.collect_all(
        rows.group_by(name)
        .len()
        .sort("len", name, descending=[True, False], nulls_last=True)
        .head(TOP)
        for name in FEATURES
    )
    columns = [
        pl.col(name).eq_missing(label).cast(pl.Int8).alias(f"{name}_{label or 'null'}")
        for name, top in zip(FEATURES, tops, strict=True)
        for label in top[name]
    ]
    write(rows, columns, output)


JOBS = {"count": count, "target": target, "out-of-fold": out_of_fold, "flags": flags}
