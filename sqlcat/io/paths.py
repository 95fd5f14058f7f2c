"""Which files a source names, and in which format."""

import glob
import os
import re
from contextlib import suppress
from pathlib import Path

from sqlcat.errors import SqlcatError, nearest, quoted
from sqlcat.io.disk import FilePath, as_path
from sqlcat.sql.expressions import is_query

FORMATS = {
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "json"),
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt", ".data", ".psv"], "csv"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "workbook"),
}
_COMPRESSIONS = {".gz": "gzip", ".zst": "zstd"}
# Hidden files, and a writer's unfinished parts and notes.
_NOT_DATA = re.compile(r"[.]|_(temporary|SUCCESS|delta_log|(common_)?metadata|started|committed)")


def format_of(path: str | Path) -> tuple[str, str]:
    """A path's extension and its compression."""
    name = Path(str(path).lower())
    compression = _COMPRESSIONS.get(name.suffix, "none")
    return (name if compression == "none" else name.with_suffix("")).suffix, compression


def names_files(source: object) -> bool:
    """Whether a source that could also be a table's name looks like a path."""
    if isinstance(source, os.PathLike):
        return True
    if not isinstance(source, str) or is_query(source):
        return False
    quoted_name = source.endswith(('"', "`"))
    return not quoted_name and ("/" in source or "*" in source or format_of(source)[0] in FORMATS)


def _matches(source: FilePath) -> list[Path]:
    path = as_path(source)
    if source and path.is_dir():
        found = [file for file in path.rglob("*") if FORMATS.get(file.suffix.lower()) == "parquet"]
    elif path.exists():
        found = [path]
    else:
        found = list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    found = [f for f in found if not any(map(_NOT_DATA.match, set(f.parts) - set(path.parts)))]
    return sorted(file for file in found if file.is_file())


def find_files(source: str) -> list[Path]:
    """The files of a path, a folder of Parquet files, or a glob, in order."""
    try:
        if files := _matches(source):
            return files
    except (OSError, ValueError) as error:
        raise SqlcatError(f"cannot read {quoted(source)}: {error}.") from None
    path = as_path(source)
    if path.exists():
        raise SqlcatError(
            f"{quoted(source)} is neither a regular file nor a folder of Parquet files."
        )
    others = [p.name for p in path.parent.glob(f"*{glob.escape(path.suffix)}") if path.suffix]
    hint = nearest(path.name, others) if others else "For a table, give its database too."
    raise SqlcatError(f"there is no file {source}. {hint}")


def spare_inputs(output: FilePath, *inputs: object) -> None:
    """Refuse to write over a file that a source, a query, a database or a spec is read from."""
    target = as_path(output)
    names = [os.fspath(name) for name in inputs if isinstance(name, str | os.PathLike)]
    for query in filter(is_query, list(names)):
        names += [text for _, text in re.findall(r"""(['"])(.*?)\1""", query) if names_files(text)]
    for name in names if os.path.exists(target) else ():  # noqa: PTH110 (may be no valid path)
        with suppress(OSError, ValueError):
            if any(map(target.samefile, _matches(name.removeprefix("duckdb:///")))):
                raise SqlcatError(f"{output} is an input. Write the output to another file.")
