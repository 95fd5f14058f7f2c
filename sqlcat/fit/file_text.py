"""The layout of a fit file: JSON with a line for each category, so that a refit is a short diff."""

import json
from typing import Any

import pyarrow as pa
from pydantic_core import to_json

from sqlcat.plan import ARROW_TYPES, MappingTable

# JSON's keys are text, so a spec's map with an integer or null key is stored as pairs.
_PAIRS = "$pairs"
_TYPE_NAMES = {arrow: name for name, arrow in ARROW_TYPES.items()}


def paired(data: Any) -> Any:
    if isinstance(data, list):
        return [paired(item) for item in data]
    if not isinstance(data, dict):
        return data
    if all(isinstance(key, str) and key != _PAIRS for key in data):
        return {key: paired(value) for key, value in data.items()}
    return {_PAIRS: [[key, paired(value)] for key, value in data.items()]}


def unpaired(data: Any) -> Any:
    if isinstance(data, list):
        return [unpaired(item) for item in data]
    if not isinstance(data, dict):
        return data
    return {key: unpaired(value) for key, value in data.get(_PAIRS, data.items())}


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def _block(brackets: str, lines: list[str], depth: int) -> str:
    pad = "\n" + "  " * depth
    inside = f",{pad}  ".join(lines)
    return f"{brackets[0]}{pad}  {inside}{pad}{brackets[1]}" if lines else brackets


def json_text(data: Any, depth: int = 0, levels: int = 3) -> str:
    """JSON with a line for each item of its first few levels."""
    if isinstance(data, MappingTable):
        return _mapping_text(data, depth)
    if depth == 1 and data and isinstance(data, list):
        return _block("[]", list(map(_encode, data)), depth)
    if not levels or not isinstance(data, dict):
        return _encode(data)
    lines = [
        f"{_encode(key)}: {json_text(value, depth + 1, levels - 1)}" for key, value in data.items()
    ]
    return _block("{}", lines, depth)


def _cells(column: pa.ChunkedArray) -> list[str]:
    """Each value as JSON. Numbers are written together, which is several times faster."""
    if column.type == pa.string():
        return list(map(_encode, column.to_pylist()))
    return to_json(column.to_pylist()).decode()[1:-1].split(",")


def _mapping_text(mapping: MappingTable, depth: int) -> str:
    rows = mapping.rows
    types = [_TYPE_NAMES[rows[name].type] for name in mapping.label_columns]
    lines = [f"[{', '.join(row)}]" for row in zip(*map(_cells, rows.columns), strict=True)]
    fields = [
        f'"label_types": {_encode(types)}',
        f'"columns": {_encode(rows.column_names)}',
        f'"rows": {_block("[]", lines, depth + 1)}',
    ]
    return _block("{}", fields, depth)
