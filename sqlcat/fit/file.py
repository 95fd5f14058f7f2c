"""The fit file: JSON, sorted, one category a line, and checked whole when it is read."""

import base64
from collections.abc import Callable
from dataclasses import replace
from operator import itemgetter
from typing import Annotated, Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from sqlcat.encoders.formula import ValueType
from sqlcat.errors import SqlcatError, quoted
from sqlcat.fit.file_text import json_text, paired, unpaired
from sqlcat.fit.recognition.fingerprint import Fingerprint, Mark
from sqlcat.fit.versioned import format_version, parse_json
from sqlcat.plan import ARROW_TYPES, ColumnType, Learned, MappingPlan, MappingTable, Plan, make_plan
from sqlcat.plan.names import in_fold
from sqlcat.spec.options import Options

FORMAT_VERSION = 2

_JSON_TYPES: dict[str, set[type]] = {"text": {str}, "integer": {int}, "double": {int, float}}
_WRONG_OUTPUTS = "its outputs do not match its mappings"


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True, allow_inf_nan=False)


class _Source(_Part):
    rows: Annotated[int, Field(ge=0)]
    column_types: dict[str, ColumnType]
    expression_types: dict[str, ColumnType]
    label_types: dict[str, Literal["fraction", "date"]] = {}
    time_zones: dict[str, Annotated[str, Field(pattern=r"^([+-]\d\d:?\d\d|\w[\w/+-]*)$")]] = {}
    target_rates: list[float] = []
    first_time: int | float | None = None
    last_time: int | float | None = None
    last_known: int | float | None = None


class _Fingerprint(_Part):
    with_target: int
    below: Annotated[int, Field(ge=0, le=2**31)] | None
    marks: Annotated[str, Field(max_length=100_000)]


class _Table(_Part):
    label_types: list[Literal["text", "integer", "double"]]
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
    modes: dict[str, list[str | int | float]]
    edges: dict[str, list[float]] = {}
    outputs: list[_Output]
    mappings: dict[str, _Table]
    fingerprint: _Fingerprint | None = None


def dumps(learned: Learned, fingerprint: Fingerprint | None) -> str:
    plan = learned.plan
    more = {
        "label_types": learned.label_types,
        "time_zones": learned.zones,
        "target_rates": learned.target_rates,
    }
    ends = {
        "first_time": learned.first_time,
        "last_time": learned.last_time,
        "last_known": learned.last_known,
    }
    data = {
        "format_version": FORMAT_VERSION,
        "spec": paired(plan.spec.plain()),
        "source": {
            "rows": learned.rows,
            "column_types": learned.column_types,
            "expression_types": learned.expression_types,
            **{name: given for name, given in more.items() if given},
            **{name: time for name, time in ends.items() if time is not None},
        },
        "classes": plan.target.classes,
        "folds": learned.folds,
        "modes": learned.modes,
        **({"edges": learned.edges} if learned.edges else {}),
        "outputs": [{"name": output.name, "feature": output.feature} for output in plan.outputs],
        "mappings": learned.tables,
    }
    if fingerprint:
        marks = base64.b64encode(b"".join(mark.packed() for mark in fingerprint.marks)).decode()
        data["fingerprint"] = vars(fingerprint) | {"marks": marks}
    return json_text(data) + "\n"


def loads(
    text: str, name: str, as_spec: Callable[[Any], Options]
) -> tuple[Learned, Fingerprint | None]:
    return from_data(parse_json(text, name, "fit"), name, as_spec)


def from_data(
    data: Any, name: str, as_spec: Callable[[Any], Options]
) -> tuple[Learned, Fingerprint | None]:
    version = format_version(data, "format_version", FORMAT_VERSION, name)
    if version is None:
        raise SqlcatError(f"{name} is not a fit file: it has no valid format_version.")
    try:
        if version == 1 and isinstance(data.get("source"), dict):
            gone = ("kind", "name", "digest")  # where the rows were held
            data["source"] = {k: value for k, value in data["source"].items() if k not in gone}
        file = _File(**data)
        return _read(file, as_spec(unpaired(file.spec))), _read_fingerprint(file.fingerprint)
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{quoted('.'.join(map(str, first['loc'])))}: {first['msg']}."
    except (ValueError, TypeError, OverflowError, RecursionError, pa.ArrowException) as error:
        problem = str(error)
    raise SqlcatError(f"{name} is a damaged fit file: {problem} Fit again, or restore the file.")


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise SqlcatError(f"{problem}.")


def _read_fingerprint(stored: _Fingerprint | None) -> Fingerprint | None:
    if stored is None:
        return None
    data = base64.b64decode(stored.marks, validate=True)
    _require(len(data) % 5 == 0, "its fingerprint is cut short")
    marks = tuple(Mark.unpacked(data[start : start + 5]) for start in range(0, len(data), 5))
    return Fingerprint(stored.with_target, stored.below, marks)


def _read(file: _File, spec: Options) -> Learned:
    source = file.source
    # The outputs hold the order, since a tool may have sorted the keys of the features.
    _require({output.feature for output in file.outputs} <= set(spec.features), _WRONG_OUTPUTS)
    order = dict.fromkeys([*(output.feature for output in file.outputs), *spec.features])
    spec = spec.model_copy(update={"features": {name: spec.features[name] for name in order}})
    json_text([file.classes, file.folds, file.modes, source.model_dump()]).encode()  # is Unicode
    has_classes = spec.target and spec.target.classes
    _require(file.classes or not (spec.supervised and has_classes), "it lists no classes")
    _require(has_classes or not file.classes, "its classes do not match its spec")
    plan = make_plan(spec, file.classes)
    if file.folds:
        known = range(spec.fold_count) if spec.fold_count else map(str, file.folds)
        _require(plan.fold and file.folds == list(known), "its folds do not match its spec")
    edges = {name: tuple(own) for name, own in file.edges.items()}
    rising = all(own == sorted(set(own)) for own in file.edges.values())
    binned = [m.key.labels[0] for m in plan.mappings.values() if m.width == 1]
    complete = all(x.edges_name in edges for x in binned if isinstance(x.bins, int))
    _require(rising and complete, "the edges of its bins do not match its spec")
    tables, modes = {}, {}
    for mapping in plan.mappings.values():
        users = [name for name, f in plan.features.items() if f.mapping == mapping.name]
        if mapping.key.missing == "mode":
            modes[mapping.name] = next((tuple(file.modes[n]) for n in users if n in file.modes), ())
            _require(len(modes[mapping.name]) == mapping.width, "its modes do not match its spec")
        if mapping.values:
            stored = [file.mappings[name] for name in users if name in file.mappings]
            tables[mapping.name] = _read_table(mapping, stored, len(file.folds), not source.rows)
    _require(set(file.mappings) <= set(plan.features), "its mappings do not match its spec")
    return Learned(
        _with_stored_names(plan.with_outputs(tables), file.outputs),
        frozen=True,
        rows=source.rows,
        column_types=source.column_types,
        expression_types=source.expression_types,
        label_types=source.label_types,
        zones=source.time_zones,
        target_rates=tuple(source.target_rates),
        first_time=source.first_time,
        last_time=source.last_time,
        last_known=source.last_known,
        modes=modes,
        edges=edges,
        folds=tuple(file.folds),
        tables=tables,
    )


def _with_stored_names(plan: Plan, stored: list[_Output]) -> Plan:
    _require([o.feature for o in plan.outputs] == [o.feature for o in stored], _WRONG_OUTPUTS)
    _require(len(stored) == len({output.name for output in stored}), _WRONG_OUTPUTS)
    pairs = zip(plan.outputs, stored, strict=True)
    return replace(plan, outputs=tuple(replace(own, name=output.name) for own, output in pairs))


def _read_table(
    mapping: MappingPlan, stored: list[_Table], folds: int, imported: bool
) -> MappingTable:
    """A mapping's table. Format 1 has a part of it for each of the features that share it."""
    about = f"the mapping of {quoted(mapping.name)}"
    _require(stored, "its mappings do not match its spec")
    _require(len(stored[0].label_types) == mapping.width, f"{about} has the wrong number of labels")
    keys: dict[str, ValueType] = {"kind": "text"}
    keys |= zip(mapping.label_columns, stored[0].label_types, strict=True)
    types, required = dict(keys), ["kind"]
    for value in mapping.values:
        by_fold = [in_fold(value.name, index) for index in range(folds if value.held_out else 0)]
        types |= dict.fromkeys([value.name, *by_fold], value.type)
        # scikit-learn may leave a missing label with no code.
        if not (value.nullable or (imported and value.name == "ordinal")):
            required.append(value.name)
    listed = [part.columns for part in stored]
    matching = set(types) == set().union(*listed) and all(set(keys) < set(own) for own in listed)
    _require(matching, f"{about} has the wrong columns")
    columns: dict[str, pa.ChunkedArray] = {}
    for part in stored:
        rows = MappingTable.sorting(_read_rows(part, types, required, about), mapping.width).rows
        same = all(columns.setdefault(name, rows[name]).equals(rows[name]) for name in keys)
        _require(same, f"{about} has other labels than one that it should equal")
        columns |= zip(rows.column_names, rows.columns, strict=True)
    table = MappingTable(pa.table({name: columns[name] for name in types}), mapping.width)
    _check_rows(table, about)
    return table


def _read_rows(
    stored: _Table, types: dict[str, ValueType], required: list[str], about: str
) -> pa.Table:
    rows, width = stored.rows, len(stored.columns)
    shaped = isinstance(rows, list) and all(type(r) is list and len(r) == width for r in rows)
    _require(rows and shaped, f"{about} has a row of the wrong length")
    arrays = {}
    for index, name in enumerate(stored.columns):
        cells, kind = list(map(itemgetter(index), rows)), types[name]
        allowed = _JSON_TYPES[kind] | (set() if name in required else {type(None)})
        _require(set(map(type, cells)) <= allowed, f"{about} has a wrong value in {quoted(name)}")
        arrays[name] = pa.array(cells, ARROW_TYPES[kind])
        finite = kind != "double" or pc.all(pc.is_finite(arrays[name]), min_count=0).as_py()
        _require(finite, f"{about} has an infinite value")
    return pa.table(arrays)


def _check_rows(mapping: MappingTable, about: str) -> None:
    table, labelled = mapping.rows, mapping.labelled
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
