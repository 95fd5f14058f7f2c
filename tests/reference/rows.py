"""Which training rows each row may learn from."""

import hashlib
import re
from datetime import timedelta

import duckdb
import pandas as pd
import pyarrow as pa

PRIME = 2147483647


def records(table):
    if isinstance(table, pa.Table):
        return table.to_pylist()
    return [
        {column: None if pd.isna(value) else value for column, value in row.items()}
        for row in table.to_dict("records")
    ]


def cell(row, column):
    if column in row:
        return row[column]
    (match,) = (name for name in row if name.lower() == column.lower())
    return row[match]


def evaluate(expression, rows):
    """A user's own SQL is input, not a formula under test, so DuckDB may evaluate it."""
    table = duckdb.connect().from_arrow(pa.Table.from_pylist(rows))
    return [value for (value,) in table.project(expression).fetchall()]


def as_list(value):
    return value if isinstance(value, list) else [value]


def md5_tail(text):
    return int(hashlib.md5(text.encode()).hexdigest()[-8:], 16)


def fold_of(key, folds):
    """The fold of a key: one value, or a list with a value for each column."""
    r = 0
    for value in as_list(key):
        if value is None:
            residue = 0
        elif re.fullmatch(r"-?[0-9]{1,20}", str(value)):
            residue = abs(int(value))
        else:
            residue = md5_tail(str(value))
        r = (r * 1000003 + residue) % PRIME
    return r * (r + 1234567891) % PRIME * 950706376 % PRIME % folds


def _gap(written):
    if not isinstance(written, str):
        return written
    amount, unit = written.split()
    return timedelta(**{unit.rstrip("s") + "s": float(amount)})


class Training:
    """The training rows, as positions in `train`, and the scheme that hides some of them."""

    def __init__(self, spec, train, data, training):
        self.spec, self.train, self.data = spec, train, data
        wanted = evaluate(spec["where"], train) if "where" in spec else [True] * len(train)
        self.learned = tuple(i for i, keep in enumerate(wanted) if keep)
        self.weight = {
            i: float(cell(train[i], spec["weight"])) if "weight" in spec else 1
            for i in self.learned
        }
        self.in_training = [training and i in self.weight for i in range(len(data))]
        self.visible = [
            self._visible_to(i) if inside or (training and self._has_time(i)) else self.learned
            for i, inside in enumerate(self.in_training)
        ]

    def total(self, rows):
        return sum((self.weight[i] for i in rows), 0.0 if "weight" in self.spec else 0)

    def key(self, i):
        if "key" not in self.spec:
            return [i]
        return [cell(self.train[i], column) for column in as_list(self.spec["key"])]

    def _fold(self, i):
        folds = self.spec.get("folds", 5)
        if folds == "leave_one_out":
            return i
        if isinstance(folds, dict) and "column" in folds:
            return cell(self.train[i], folds["column"])
        return fold_of(self.key(i), folds["ordered"] if isinstance(folds, dict) else folds)

    def _has_time(self, row):
        time = self.spec.get("time")
        column = time["column"] if isinstance(time, dict) else time
        return column is not None and cell(self.train[row], column) is not None

    def _visible_to(self, row):
        if "time" not in self.spec:
            own, folds = self._fold(row), self.spec.get("folds")
            if isinstance(folds, dict) and "ordered" in folds:
                earlier = range(own) or [1]
                return tuple(i for i in self.learned if self._fold(i) in earlier)
            return tuple(i for i in self.learned if self._fold(i) != own)
        time = self.spec["time"]
        time = time if isinstance(time, dict) else {"column": time}
        limit = cell(self.train[row], time["column"])
        if "gap" in time:
            limit -= _gap(time["gap"])
        return tuple(i for i in self.learned if cell(self.train[i], time["column"]) < limit)
