"""A first look at the training rows: what the target is, and whether they can be learned from."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from sqlcat import limits
from sqlcat.encoders.base import OtherColumn
from sqlcat.errors import SqlcatError, listing, quoted
from sqlcat.fit.sample import Sample, is_sampled
from sqlcat.io.sources import Source
from sqlcat.plan import Learned, MappingPlan, Plan, make_plan
from sqlcat.plan.inputs import Input, TargetInput, ValueInput
from sqlcat.plan.learned import Fold
from sqlcat.sql.exact_sums import Extent
from sqlcat.sql.folds import residue
from sqlcat.sql.labels import Label, without_nan
from sqlcat.sql.measures import distinct_query, measures_query, value_query
from sqlcat.sql.reader import Reader, as_target
from sqlcat.sql.trees import Node, cast, sql

_COLUMNS_AT_ONCE = 300  # PostgreSQL selects 1,664 at most
_HUGE = 1e100


@dataclass(frozen=True)
class Measured:
    """What one look at some rows found."""

    rows: int
    found: Mapping[Hashable, Mapping[str, Any]]  # the measures of each thing that was asked about
    extents: Mapping[str | Input, Extent]

    @property
    def with_target(self) -> int:
        return int(self.found["y"]["count"]) if "y" in self.found else 0


@dataclass(frozen=True)
class TrainingData:
    learned: Learned  # with no tables yet
    measured: Measured
    folds: tuple[Fold, ...]
    sample: Sample | None = None  # for the sums to fill


def with_expression_types(learned: Learned, source: Source) -> Source:
    """The source, with the type that the engine gives each `sql` feature."""
    reader, types = Reader(learned, source.relation), {}
    for wanted in learned.plan.inputs:
        if wanted.sql and wanted.sql not in types and wanted is not learned.plan.where:
            query = value_query(reader, reader.cell(wanted).node)
            try:
                types[wanted.sql] = source.engine.describe(source.engine.text(query))[0][1]
            except SqlcatError as error:
                names = dict.fromkeys(wanted.reads(learned.plan.spec.dialect))
                text = [name for name in names if reader.cell(Input(name)).type == "text"]
                hint = (
                    f" Read as text, and so to be cast or parsed: {listing(text)}." if text else ""
                )
                raise SqlcatError(
                    f"{wanted.role}: its `sql` fails on {reader.relation.name}. {error}{hint}"
                ) from None
    portable = source.portable and replace(source.portable, expressions=types)
    return replace(source, relation=replace(source.relation, expressions=types), portable=portable)


def measure(
    reader: Reader,
    source: Source,
    mappings: Iterable[MappingPlan] = (),
    also: Mapping[Hashable, tuple[Node, Sequence[str]]] | None = None,
) -> Measured:
    """Count the rows, and find the range of their time and of each number that is to be summed."""
    plan, asked = reader.plan, dict(also or {})
    numbers: dict[Any, Input] = {"weight": plan.weight} if plan.weight else {}
    if plan.targets:  # the classes of one target are NULL in the same rows
        numbers["y"] = next(iter(plan.targets.values()))
    numbers |= {m.key.number: m.key.number for m in mappings if m.key.number and len(m.sums) > 1}
    numbers = {name: x for name, x in numbers.items() if not isinstance(x, ValueInput)}
    for name, wanted in numbers.items():
        node = reader.number(wanted)
        whole = reader.cell(wanted).type in ("integer", "boolean")
        asked[name] = node, ["count", "low", "high", *([] if whole else ["fractions", "smallest"])]
    if plan.time:
        asked["time"] = reader.time(), ["count", "low", "high"]
    rows, found = _ask(reader, source, asked)
    extents: dict[str | Input, Extent] = {}
    for name in numbers:
        own = found[name]
        if own["count"] and max(-own["low"], own["high"]) < _HUGE:
            whole = not own.get("fractions")
            smallest = 1 if whole else own["smallest"]
            # Elsewhere, a row with NULL may be added before the sums are taken.
            complete = own["count"] == rows and source.engine.in_process
            extents[name] = Extent(own["low"], own["high"], smallest, whole, complete)
    if plan.target.binary and "y" in extents:
        extents |= dict.fromkeys(plan.targets, Extent(complete=extents["y"].complete))
    return Measured(rows, found, extents)


def _ask(
    reader: Reader, source: Source, asked: Mapping[Hashable, tuple[Node, Sequence[str]]]
) -> tuple[int, dict[Hashable, dict[str, Any]]]:
    rows, names = source.relation.rows, list(asked)
    found: dict[Hashable, dict[str, Any]] = {}
    if not names and rows is not None and not reader.plan.filters_rows:
        return rows, {}
    for start in range(0, len(names) or 1, _COLUMNS_AT_ONCE):
        some = names[start : start + _COLUMNS_AT_ONCE]
        result = source.engine.run(measures_query(reader, [asked[name] for name in some]))
        cells = (values[0].as_py() for values in result.columns)
        rows = next(cells)
        found |= {name: {each: next(cells) for each in asked[name][1]} for name in some}
    return int(rows or 0), found


def check_training_data(
    plan: Plan, source: Source, summed: bool = True, sampled: bool = False
) -> TrainingData:
    """Look at a source whose expression types are known. `summed` measures its numbers too.

    `sampled` has a warehouse take the fingerprint's sample in the scan for the sums.
    """
    relation, spec = source.relation, plan.spec
    assert relation.columns is not None
    read = {name.casefold() for x in plan.inputs for name in x.reads(spec.dialect)}
    learned = Learned(
        plan,
        column_types=dict(relation.columns),
        expression_types=dict(relation.expressions),
        zones={name: zone for name, zone in relation.zones.items() if name.casefold() in read},
    )
    for key in spec.key:
        relation.resolve(key, "`key`")
    targets = [*list(plan.targets.values())[:1], *plan.second_targets]
    if plan.targets and spec.target and spec.target.classes:
        first = targets.pop(0)
        if classes := _classes(source, Reader(learned, relation), first, spec.target.classes):
            learned = replace(learned, plan=make_plan(spec, classes))
    reader = Reader(learned, relation)
    worded = [target for target in targets if _is_worded(reader, target)]
    asked: dict[Hashable, tuple[Node, Sequence[str]]] = {
        ("other words", target): (_other_word(reader, target), ["count"]) for target in worded
    }
    check_labels_span_folds(plan)
    asked |= _label_questions(reader)
    if plan.fold and plan.fold.count:
        asked |= {("key", i): (key.node, ["varies"]) for i, key in enumerate(reader.keys())}
    if plan.known_at:
        asked["known_at"] = reader.checked_time(known=True), ["high"]
    if sampled and not source.engine.in_process and is_sampled(reader):
        asked["residue"] = residue(reader.keys()), ["zeros"]
    mappings = [m for m in plan.mappings.values() if summed or m.key.number in plan.second_targets]
    measured = measure(reader, source, mappings, asked)
    for target in worded:
        if measured.found["other words", target]["count"]:
            raise _not_truth_words(source, reader, target)
    _check_rows(reader, measured)
    if plan.targets:
        _check_target(source, reader, measured, "y")
    for second in plan.second_targets:
        _check_target(source, reader, measured, second)
    label_types: dict[str, Literal["fraction", "date"]] = {}
    for name, found in measured.found.items():
        if isinstance(name, tuple) and found.get("fractions"):
            label_types[name[1]] = "fraction"
        elif isinstance(name, tuple) and found.get("times_of_day") == 0:
            label_types[name[1]] = "date"
    last = measured.found.get("time", {}).get("high")
    learned = replace(learned, rows=measured.rows, label_types=label_types, last_time=number(last))
    learned = replace(learned, last_known=number(measured.found.get("known_at", {}).get("high")))
    sample = None
    if "residue" in measured.found:
        sample = Sample.planned(learned.plan, measured.rows, measured.found["residue"]["zeros"])
    return TrainingData(learned, measured, _folds(source, reader), sample)


def number(value: Any) -> float | None:
    """An engine's number as an integer where it is one."""
    return value if value is None else int(value) if value % 1 == 0 else float(value)


def _label_questions(reader: Reader) -> dict[Hashable, tuple[Node, Sequence[str]]]:
    """Floats may have fractions, and timestamps may all be dates."""
    asked: dict[Hashable, tuple[Node, Sequence[str]]] = {}
    for mapping in reader.plan.mappings.values():
        for wanted in mapping.key.labels:
            node, kind = reader.cell(wanted)
            if kind == "float":
                asked["label", wanted.text] = without_nan(cast(node, "double")), ["fractions"]
            elif kind == "timestamp":
                asked["label", wanted.text] = reader.local_time(wanted), ["times_of_day"]
    return asked


def _distinct(source: Source, reader: Reader, label: Label, most: int) -> list[Any]:
    """The distinct labels of the training rows, sorted; one more than `most` if there are more."""
    found = source.engine.run(distinct_query(reader, label.node, most + 1))
    return sorted(map(int if label.type == "integer" else str, found.column(0).to_pylist()))


def _classes(source: Source, reader: Reader, wanted: TargetInput, classes: Any) -> list[Any]:
    """Check a target that has `classes`. Returns them, if the spec asks for `all`."""
    named = f"the target {quoted(wanted.text)}"
    label = reader.target_label(wanted)
    labels = _distinct(source, reader, label, limits.CLASSES)
    if classes == "all":
        if len(labels) > limits.CLASSES:
            raise SqlcatError(f"{named} has more than {limits.CLASSES} classes. Is it a number?")
        if not labels:
            raise SqlcatError(f"{named} has no value to learn from.")
        return labels
    absent = [listed for listed in classes if label.spell(listed) not in labels]
    if absent and len(labels) <= limits.CLASSES:
        raise SqlcatError(f"{named} has no class {quoted(absent[0])}. It has {listing(labels)}.")
    return []


def _is_worded(reader: Reader, target: TargetInput) -> bool:
    """Whether a target with no classes must be spelled yes/no, true/false or 1/0."""
    numeric = reader.cell(target).type in ("integer", "float", "boolean")
    return target.positive is None and not numeric


def _other_word(reader: Reader, target: TargetInput) -> Node:
    """The target's label, in the rows where it is no such word."""
    label, y = reader.target_label(target).node, as_target(reader.cell(target), target.role)
    return sql("CASE WHEN :y IS NULL THEN :label END", y=y, label=label)


def _not_truth_words(source: Source, reader: Reader, target: TargetInput) -> SqlcatError:
    labels = _distinct(source, reader, reader.target_label(target), limits.CLASSES)
    return SqlcatError(
        f"the target {quoted(target.text)} is not numeric, nor yes/no or true/false: it has "
        f"{listing(labels)}. Write `target: {{column: ..., positive: LABEL}}` to predict one label"
        + (", or `classes: all` for a column a class." if len(labels) > 2 else ".")
    )


def check_labels_span_folds(plan: Plan) -> None:
    """A label that decides its rows' fold has no rows in the other folds to learn from."""
    if plan.fold is None:
        return
    deciding = [plan.fold.column] if plan.fold.column else list(plan.spec.key)
    for mapping in plan.mappings.values():
        plain = (x for x in mapping.key.labels if not (x.prefix or x.groups))
        read = {label.text.strip('"`').casefold() for label in plain}
        if (
            mapping.held_out
            and not mapping.key.split
            and deciding
            and read >= set(map(str.casefold, deciding))
        ):
            raise SqlcatError(
                f"{mapping.role} is made of {listing(deciding)}, which decides a row's fold. So "
                "training rows would all get the prior, and scored rows would not. Take the folds "
                "from a `key` that identifies a row, or use `time`."
            )


def _check_rows(reader: Reader, measured: Measured) -> None:
    spec, name, rows, found = reader.plan.spec, reader.relation.name, measured.rows, measured.found
    if not rows:
        where = f" that meet `where: {spec.where}`" if spec.where else ""
        raise SqlcatError(f"{name} has no rows{where} to learn from.")
    if spec.weight:
        weight = found["weight"]
        if weight["count"] < rows or weight["low"] < 0 or not 0 < weight["high"] < _HUGE:
            raise SqlcatError(
                f"the weights in {quoted(spec.weight)} should be finite numbers from 0 up, "
                "none NULL and not all 0."
            )
    if spec.time and (gaps := rows - found["time"]["count"]):
        raise SqlcatError(
            f"{quoted(spec.time.column)} is NULL in {gaps:,} training rows, "
            "so their past is unknown. Leave them out with `where`."
        )
    varying = [own["varies"] for own in found.values() if "varies" in own]
    if varying and not any(varying) and rows > 1:
        raise SqlcatError(
            f"`key` is the same in every training row of {name}, which would leave one fold and "
            "nothing to learn from. Name a column that identifies a row."
        )
    for wanted, own in found.items():
        if isinstance(wanted, Input) and own["count"] and wanted not in measured.extents:
            raise SqlcatError(f"{wanted.role} has infinite values. Leave them out with `where`.")


def _check_target(
    source: Source, reader: Reader, measured: Measured, name: str | TargetInput
) -> None:
    """Check the spec's target, whose `name` is y, or a second one."""
    plan, found, second = reader.plan, measured.found[name], isinstance(name, TargetInput)
    target = name if isinstance(name, TargetInput) else next(iter(plan.targets.values()))
    named = f"the target {quoted(target.text)}"
    if not found["count"]:
        raise SqlcatError(f"{named} is NULL in every training row of {reader.relation.name}.")
    low, high = found["low"], found["high"]
    if name not in measured.extents:
        raise SqlcatError(f"{named} has infinite or huge values. Leave them out with `where`.")
    if target.positive is not None and high == 0 and (second or not plan.target.classes):
        label = reader.target_label(target)
        labels = listing(_distinct(source, reader, label, 8))
        raise SqlcatError(f"{named} is never {quoted(target.positive)}. It has {labels}.")
    own = OtherColumn(target.text, "target", target.positive) if second else None
    for encoder in (e for e in plan.spec.encoders if e.other_column() == own):
        if encoder.target_range == "unit" and not 0 <= low <= high <= 1:
            raise SqlcatError(
                f"{encoder.kind} needs a target from 0 to 1, but {named} runs from {low:g} to "
                f"{high:g}. Name the `positive` label, or use `target`."
            )


def _folds(source: Source, reader: Reader) -> tuple[Fold, ...]:
    wanted = reader.plan.fold
    if wanted is None or wanted.count:
        return tuple(range(wanted.count or 0)) if wanted else ()
    folds = _distinct(source, reader, reader.fold(), limits.FOLDS)
    if not 2 <= len(folds) <= limits.FOLDS:
        raise SqlcatError(
            f"the fold column {quoted(wanted.text)} should have from 2 to "
            f"{limits.FOLDS} values. To group rows by it, make it the `key`."
        )
    return tuple(folds)
