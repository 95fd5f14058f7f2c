"""Check that two tools wrote the same numbers in the same row order."""

from pathlib import Path

import numpy as np
import pyarrow.parquet as pq


def difference(expected: Path, actual: Path) -> str | None:
    """The first difference found, if any. Columns match by name, whatever their numeric type."""
    with pq.ParquetFile(expected) as left, pq.ParquetFile(actual) as right:
        if unmatched := set(left.schema.names) ^ set(right.schema.names):
            return f"only one has {', '.join(sorted(unmatched)[:3])}"
        if left.metadata.num_rows != right.metadata.num_rows:
            return f"{right.metadata.num_rows} rows, not {left.metadata.num_rows}"
        for name in left.schema.names:
            wanted, found = (file.read([name])[name].to_numpy() for file in (left, right))
            if problem := _in_column(name, wanted, found):
                return problem
    return None


def check_frames(case: str, expected, actual) -> None:
    """Exit unless two Polars or pandas frames agree."""
    if list(expected.columns) != list(actual.columns) or len(expected) != len(actual):
        raise SystemExit(f"{case}: the columns or the numbers of rows differ")
    for name in expected.columns:
        if problem := _in_column(name, expected[name].to_numpy(), actual[name].to_numpy()):
            raise SystemExit(f"{case}: {problem}")


def _in_column(name: str, wanted: np.ndarray, found: np.ndarray) -> str | None:
    if np.array_equal(wanted, found):
        return None
    wrong = np.flatnonzero(~np.isclose(found, wanted, rtol=1e-9, atol=0, equal_nan=True))
    return next((f"{name} is {found[row]} in row {row}, not {wanted[row]}" for row in wrong), None)
