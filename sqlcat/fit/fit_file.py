"""The fit file: JSON, sorted, one category a line, and checked whole when it is read."""

import json
import os
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import Annotated, Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import to_json

from sqlcat.encoders.formula import Value
from sqlcat.errors import SqlcatError, quoted
from sqlcat.fit.survey import setting_of
from sqlcat.fit.unfitted import Spec
from sqlcat.io.origin import Origin
from sqlcat.sql.encoding import Encoding
from sqlcat.sql.learned import ARROW_TYPES, Learned, Mapping, in_fold
from sqlcat.sql.outputs import generated_columns
from sqlcat.sql.relation import ColumnType
from sqlcat.sql.trees import ValueType
from sqlcat.sql.units import Unit, family, units_of

FORMAT_VERSION = 1

# JSON's keys are text, so a spec's map with an integer or null key is stored as pairs.
_PAIRS = "$pairs"
_JSON_TYPES: dict[str, set[type]] = {"text": {str}, "integer": {int}, "double": {int, float}}
_WRONG_OUTPUTS = "its outputs do not match its mappings"


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)


class _Source(_Part):
    kind: Literal["file", "table", "query", "frame"]
    name: list[str]
    digest: str
    rows: int
    column_types: dict[str, ColumnType]
    expression_types: dict[str, ColumnType]
    time_zones: dict[str, Annotated[str, Field(pattern=r"^([+-]\d\d:?\d\d|\w[\w/+-]*)$")]] = {}


class _Mapping(_Part):
    label_types: list[Literal["text", "integer"]]
    columns: list[str]
    rows: Any


class _Output(_Part):
    name: Annotated[str, Field(pattern=r"^[a-z0-9_]{1,63}$")]
    feature: str


class _File(_Part):
    format_version: int
    spec: dict[str, Any]
    source: _Source
    classes: list[str | int]
    folds: list[str] | list[int]
    modes: dict[str, list[str | int]]
    outputs: list[_Output]
    mappings: dict[str, _Mapping]


def _paired(data: Any) -> Any:
    if isinstance(data, list):
        return [_paired(item) for item in data]
    if not isinstance(data, dict):
        return data
    if all(isinstance(key, str) and key != _PAIRS for key in data):
        return {key: _paired(value) for key, value in data.items()}
    return {_PAIRS: [[key, _paired(value)] for key, value in data.items()]}


def _unpaired(data: Any) -> Any:
    if isinstance(data, list):
        return [_unpaired(item) for item in data]
    if not isinstance(data, dict):
        return data
    return {key: _unpaired(value) for key, value in data.get(_PAIRS, data.items())}


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def _block(brackets: str, lines: list[str], depth: int) -> str:
    pad = "\n" + "  " * depth
    inside = f",{pad}  ".join(lines)
    return f"{brackets[0]}{pad}  {inside}{pad}{brackets[1]}" if lines else brackets


def _spread(data: Any, depth: int, levels: int) -> str:
    """JSON with a line for each item of its first few levels."""
    if isinstance(data, Mapping):
        return _mapping_text(data, depth)
    if depth == 1 and data and isinstance(data, list):
        return _block("[]", list(map(_encode, data)), depth)
    if not levels or not isinstance(data, dict):
        return _encode(data)
    lines = [
        f"{_encode(key)}: {_spread(value, depth + 1, levels - 1)}" for key, value in data.items()
    ]
    return _block("{}", lines, depth)


def _cells(column: pa.ChunkedArray) -> list[str]:
    """Each value as JSON. Numbers are written together, which is several times faster."""
    if column.type == pa.string():
        return list(map(_encode, column.to_pylist()))
    return to_json(column.to_pylist()).decode()[1:-1].split(",")


def _mapping_text(mapping: Mapping, depth: int) -> str:
    rows = mapping.sorted
    types = [
        "text" if rows[name].type == pa.string() else "integer" for name in mapping.label_columns
    ]
    lines = [f"[{', '.join(row)}]" for row in zip(*map(_cells, rows.columns), strict=True)]
    fields = [
        f'"label_types": {_encode(types)}',
        f'"columns": {_encode(rows.column_names)}',
        f'"rows": {_block("[]", lines, depth + 1)}',
    ]
    return _block("{}", fields, depth)


def dumps(encoding: Encoding, origin: Origin, folder: Path) -> str:
    """The text of a fit file that will be kept in `folder`."""
    learned, name = encoding.learned, list(origin.name)
    if origin.kind == "file":  # relative, so that the file is the same in every checkout
        name = [Path(os.path.relpath(name[0], folder)).as_posix()]
    data = {
        "format_version": FORMAT_VERSION,
        "spec": _paired(encoding.options.plain()),
        "source": {
            "kind": origin.kind,
            "name": name,
            "digest": origin.digest,
            "rows": learned.rows,
            "column_types": learned.columns,
            "expression_types": learned.expressions,
            **({"time_zones": learned.zones} if learned.zones else {}),
        },
        "classes": learned.setting.classes,
        "folds": learned.folds,
        "modes": learned.modes,
        "outputs": [{"name": c.name, "feature": c.feature} for c in encoding.columns],
        "mappings": learned.mappings,
    }
    return _spread(data, 0, 3) + "\n"


def loads(text: str, folder: Path, name: str) -> tuple[Encoding, Origin]:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise SqlcatError(f"{name} is not a whole fit file: {error}.") from None
    version = data.get("format_version") if isinstance(data, dict) else None
    if type(version) is not int or version < 1:
        raise SqlcatError(f"{name} is not a fit file: it has no valid format_version.")
    if version > FORMAT_VERSION:
        raise SqlcatError(
            f"{name} has format version {version}, and this sqlcat reads up to {FORMAT_VERSION}. "
            "Upgrade sqlcat."
        )
    try:
        return _read(_File(**data), folder)
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{quoted('.'.join(map(str, first['loc'])))}: {first['msg']}."
    except (
        SqlcatError,
        ValueError,
        TypeError,
        OverflowError,
        RecursionError,
        pa.ArrowException,
    ) as error:
        problem = str(error)
    raise SqlcatError(f"{name} is a damaged fit file: {problem} Fit again, or restore the file.")


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise SqlcatError(f"{problem}.")


def _read(file: _File, folder: Path) -> tuple[Encoding, Origin]:
    spec, source = Spec.from_dict(_unpaired(file.spec)), file.source
    # The outputs hold the order, since a tool may have sorted the keys of the features.
    _require({output.feature for output in file.outputs} <= set(spec.features), _WRONG_OUTPUTS)
    order = dict.fromkeys([*(output.feature for output in file.outputs), *spec.features])
    spec = spec.model_copy(update={"features": {name: spec.features[name] for name in order}})
    _encode([file.classes, file.folds, file.modes, source.model_dump()]).encode()  # valid Unicode
    setting = replace(setting_of(spec), classes=tuple(file.classes))
    units = units_of(spec)
    multiclass = spec.supervised and spec.target and spec.target.classes
    _require(not multiclass or file.classes, "it lists no classes")
    _require(
        not file.classes or (spec.target and spec.target.classes),
        "its classes do not match its spec",
    )
    if file.folds:
        known = range(spec.folds) if isinstance(spec.folds, int) else map(str, file.folds)
        _require(
            spec.scheme == "folds" and file.folds == list(known), "its folds do not match its spec"
        )
    widths = {unit.name: unit.width for unit in family(units) if unit.feature.missing == "mode"}
    _require(
        {k: len(v) for k, v in file.modes.items()} == widths, "its modes do not match its spec"
    )
    mapped = [unit for unit in family(units) if unit.has_mapping]
    _require(
        {unit.name for unit in mapped} == set(file.mappings), "its mappings do not match its spec"
    )
    learned = Learned(
        setting,
        source.column_types,
        source.expression_types,
        tuple(file.folds),
        {name: tuple(labels) for name, labels in file.modes.items()},
        {
            u.name: _read_mapping(u, file.mappings[u.name], u.values(setting), len(file.folds))
            for u in mapped
        },
        source.rows,
        source.time_zones,
    )
    columns = generated_columns(units, learned)
    _require([c.feature for c in columns] == [o.feature for o in file.outputs], _WRONG_OUTPUTS)
    _require(len(columns) == len({output.name for output in file.outputs}), _WRONG_OUTPUTS)
    columns = [replace(c, name=o.name) for c, o in zip(columns, file.outputs, strict=True)]
    name = tuple(source.name)
    _require(len(name) == 1 or source.kind != "file", "its source has no path")
    if source.kind == "file":
        name = (str((folder / name[0]).resolve()),)
    encoding = Encoding(spec, units, learned, columns, True, learned if file.folds else None)
    return encoding, Origin(source.kind, name, source.digest)


def _read_mapping(unit: Unit, stored: _Mapping, values: list[Value], folds: int) -> Mapping:
    about = f"the mapping of {quoted(unit.name)}"
    _require(len(stored.label_types) == unit.width, f"{about} has the wrong number of labels")
    types: dict[str, ValueType] = {
        "kind": "text",
        **dict(zip(unit.label_columns, stored.label_types, strict=True)),
    }
    required = ["kind"]
    for value in values:
        by_fold = [in_fold(value.name, i) for i in range(folds if value.learns == "target" else 0)]
        types |= dict.fromkeys([value.name, *by_fold], value.type)
        required += [] if value.nullable else [value.name]
    _require(stored.columns == list(types), f"{about} has the wrong columns")
    rows = stored.rows
    shaped = (
        isinstance(rows, list)
        and rows
        and all(type(r) is list and len(r) == len(types) for r in rows)
    )
    _require(shaped, f"{about} has a row of the wrong length")
    arrays = {}
    for index, (name, kind) in enumerate(types.items()):
        cells = list(map(itemgetter(index), rows))
        allowed = _JSON_TYPES[kind] | (set() if name in required else {type(None)})
        _require(set(map(type, cells)) <= allowed, f"{about} has a wrong value in {quoted(name)}")
        arrays[name] = pa.array(cells, ARROW_TYPES[kind])
        finite = kind != "double" or pc.all(pc.is_finite(arrays[name]), min_count=0).as_py()
        _require(finite, f"{about} has an infinite value")
    mapping = Mapping(pa.table(arrays), unit.width)
    _check_rows(mapping, about)
    return mapping


def _check_rows(mapping: Mapping, about: str) -> None:
    table, labelled = mapping.table, mapping.labelled
    special = sorted(table.filter(pc.not_equal(table["kind"], "label"))["kind"].to_pylist())
    endings = [["rare"], ["unseen"]] + [["null", "rare"], ["null", "unseen"]] * (mapping.width == 1)
    _require(special in endings, f"{about} should end with one rare or unseen row")
    if mapping.width:
        distinct = labelled.group_by(mapping.label_columns).aggregate([]).num_rows
        _require(distinct == labelled.num_rows, f"{about} has a label twice")
        _require(mapping.width > 1 or not labelled["label"].null_count, f"{about} has a null label")
    else:
        _require(not labelled.num_rows, f"{about} should have one row")
    for name in table.column_names:
        if name.startswith("position_"):
            positions = table[name].drop_null().sort().combine_chunks()
            _require(positions.equals(pa.arange(0, mapping.size)), f"{about} has gaps in {name}")
