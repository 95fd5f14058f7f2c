"""Which files a source names, in which format, and which may be written over."""

import glob
import os
import re
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Literal

from sqlcat.errors import SqlcatError, nearest, quoted
from sqlcat.io.disk import FilePath, as_path, write_text
from sqlcat.sql.dialects import DUCKDB
from sqlcat.sql.expressions import is_query

FORMATS = {
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "json"),
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt", ".data", ".psv"], "csv"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "workbook"),
}
_COMPRESSIONS = {".gz": "gzip", ".zst": "zstd"}
# Hidden files, and a writer's unfinished parts and notes.
_NOT_DATA = re.compile(
    r"([.]|~[$]|_started_|_committed_).*|_(temporary|SUCCESS|(common_)?metadata)"
)
_PART = re.compile(r"part-|[0-9]+_[0-9]+")  # as Spark and Hive name a table's files
# Tables whose folders also hold deleted rows, and the log that says which files count.
_TABLE_LOGS = {
    "Delta Lake": "_delta_log",
    "Iceberg": "metadata/*.metadata.json*",
    "Hudi": ".hoodie",
    "Spark streaming": "_spark_metadata",
}
# How each kind of document is recognised, in order: a fit holds a spec, and a report may too.
_DOCUMENTS = {
    "report": re.compile(r"\A\s*<(!doctype html|html)", re.IGNORECASE),
    "predictor": re.compile(r'"sqlcat_predictor"\s*:\s*\d'),
    "fit": re.compile(r'"format_version"\s*:'),
    "spec": re.compile(r'(^|[{,]) *features *:|"features"\s*:\s*[{]', re.MULTILINE),
}
_DOCUMENT_BYTES = 2_000_000


def format_of(path: str | Path) -> tuple[str, str]:
    """A path's extension and its compression."""
    name = Path(str(path).lower())
    compression = _COMPRESSIONS.get(name.suffix, "none")
    return (name if compression == "none" else name.with_suffix("")).suffix, compression


def sql_literal(files: list[Path]) -> str:
    """The files as the first argument of one of DuckDB's readers."""
    paths = [DUCKDB.string(glob.escape(str(file))) for file in files]
    return paths[0] if len(paths) == 1 else f"[{', '.join(paths)}]"


def names_files(source: object) -> bool:
    """Whether a source that could also be a table's name looks like a path."""
    if isinstance(source, os.PathLike):
        return True
    if not isinstance(source, str) or is_query(source):
        return False
    quoted_name = source.endswith(('"', "`"))
    return not quoted_name and ("/" in source or "*" in source or format_of(source)[0] in FORMATS)


def reader_of(file: Path) -> str:
    """One of the values of FORMATS. Hive and Trino give their Parquet files no extension."""
    if known := FORMATS.get(format_of(file)[0]):
        return known
    with file.open("rb") as opened:
        return "parquet" if opened.read(4) == b"PAR1" else "csv"


def _pattern(path: Path) -> Path:
    """A file, a folder or a glob, as a glob whose last part matches names of files."""
    if path.exists():
        escaped = Path(glob.escape(str(path)))
        return escaped / "**/*" if path.is_dir() else escaped
    return path / "*" if path.name == "**" else path


def _glob(pattern: Path) -> list[Path]:
    return sorted(map(Path, glob.glob(str(pattern), recursive=True)))  # noqa: PTH207 (absolute)


def _matches(path: Path) -> list[Path]:
    found: dict[Path, Path] = {}  # by real path, so that a link adds no rows
    for file in _glob(_pattern(path)):
        if file.is_file() and not any(map(_NOT_DATA.fullmatch, set(file.parts) - set(path.parts))):
            found.setdefault(file.resolve(), file)
    return list(found.values())


def _refuse_logged_tables(source: str, files: list[Path]) -> None:
    parents = {file.parent.resolve() for file in files}
    for folder in sorted(parents.union(*(parent.parents for parent in parents))):
        for table, log in _TABLE_LOGS.items():
            if _glob(Path(glob.escape(str(folder)), log)):
                raise SqlcatError(
                    f"cannot read {source}: {folder} is a {table} table, and only its log ({log}) "
                    "says which files count. Read it with its own library and pass the frame, "
                    "or query it through a database."
                )


def _data_files(source: str) -> list[Path]:
    path = as_path(source)
    files = _matches(path) if source else []
    if files == [path]:
        return files
    readers = {file: reader_of(file) for file in files}
    parquet = [file for file in files if readers[file] == "parquet"]
    _refuse_logged_tables(source, parquet)
    if path.is_dir():  # its notes are left out, but no part of the table is
        parts = [file for file in files if _PART.match(file.name) and file.stat().st_size]
        files = sorted({*parquet, *parts}) if parquet else []
    one_of_each = {readers[file].replace("workbook", "csv"): file for file in files}
    if len(one_of_each) > 1:
        raise SqlcatError(
            f"cannot read {source}: {' and '.join(map(str, one_of_each.values()))} differ in "
            "format. Use a glob that matches one kind."
        )
    return files


def find_files(source: str) -> list[Path]:
    """The files of a path, a folder of Parquet files, or a glob, in order."""
    try:
        if files := _data_files(source):
            return files
    except OSError as error:
        raise SqlcatError(f"cannot read {quoted(source)}: {error}.") from None
    path = as_path(source)
    if path.exists():
        raise SqlcatError(
            f"{quoted(source)} is neither a regular file nor a folder of Parquet files."
        )
    others = [p.name for p in path.parent.glob(f"*{glob.escape(path.suffix)}") if path.suffix]
    hint = nearest(path.name, others) if others else "For a table, give its database too."
    raise SqlcatError(f"there is no file {source}. {hint}")


def _would_match(source: Path, file: Path) -> bool:
    """Whether a folder or a glob would take in a file, once it is written."""
    if source.is_dir() and FORMATS.get(format_of(file)[0]) != "parquet":
        return False
    pattern = _pattern(source)
    folders = _glob(pattern.parent.absolute())
    named = fnmatch(file.name, pattern.name) and not _NOT_DATA.fullmatch(file.name)
    return named and any(map(file.parent.samefile, folders))


def spare_inputs(output: FilePath, *inputs: object) -> None:
    """Refuse an output that a source, a query, a database or a spec reads, now or next time."""
    target = as_path(output)
    names = [os.fspath(name) for name in inputs if isinstance(name, str | os.PathLike)]
    for query in filter(is_query, list(names)):
        names += [text for _, text in re.findall(r"""(['"])(.*?)\1""", query) if names_files(text)]
    for name in names:
        source = as_path(name.removeprefix("duckdb:///"))
        with suppress(OSError):  # a query or a URL may be no valid path
            if target.exists() and any(map(target.samefile, _matches(source))):
                raise SqlcatError(f"{output} is an input. Write the output to another file.")
            if not is_query(name) and _would_match(source, target):
                raise SqlcatError(
                    f"{output} would be read as part of {name}. Write the output somewhere else."
                )


def document_kind(text: str) -> str | None:
    """Whether some text is a fit, a spec, a predictor or a report, going by its look."""
    return next((kind for kind, mark in _DOCUMENTS.items() if mark.search(text)), None)


def save_document(
    path: FilePath, text: str, kind: Literal["fit", "spec", "report", "predictor"]
) -> None:
    """Write a document, but under no data file's name, and over nothing but its own kind."""
    target = as_path(path)
    extension = format_of(target)[0]
    if extension in FORMATS and extension not in (".json", ".txt"):
        raise SqlcatError(f"cannot save a {kind} as {path}: {extension} is for data files.")
    old = ""
    with suppress(OSError):  # writing says what is wrong with the path
        if target.is_file():
            with target.open(encoding="utf-8-sig", errors="replace") as file:
                old = file.read(_DOCUMENT_BYTES)
    if old.strip() and document_kind(old) != kind:
        raise SqlcatError(f"{path} exists and is not a {kind}. Choose another name, or remove it.")
    write_text(path, text)
