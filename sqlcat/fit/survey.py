"""A first look at the training rows: what the target is, and whether they can be learned from."""

import math
from dataclasses import dataclass, replace
from typing import Any

from sqlcat import limits
from sqlcat.encoders.formula import Setting
from sqlcat.errors import SqlcatError, listing, quoted
from sqlcat.io.sources import Source
from sqlcat.spec.expressions import columns_of
from sqlcat.spec.options import FoldColumn, Options
from sqlcat.sql.labels import Label
from sqlcat.sql.learned import Fold, Learned
from sqlcat.sql.query import Ctes, select, table
from sqlcat.sql.reader import TRUTH_WORDS, Reader
from sqlcat.sql.relation import SOURCE
from sqlcat.sql.trees import Node, column, sql


@dataclass(frozen=True)
class Survey:
    learned: Learned  # with no mappings yet
    shortcuts: Setting  # true of these rows today, so live SQL must not rely on it
    whole_target: bool  # its sums are exact
    folds: tuple[Fold, ...]


def setting_of(options: Options) -> Setting:
    """What the spec alone says of the target."""
    target = options.target
    classes = target.classes if target and isinstance(target.classes, tuple) else ()
    binary = bool(target and (target.classes or target.positive is not None))
    return Setting(weighted=bool(options.weight), classes=classes, binary=binary)


def with_expression_types(options: Options, source: Source, learned: Learned) -> Source:
    """Ask the engine for the type of each `sql` feature."""
    reader, types = Reader(options, source.relation, learned), {}
    for name, feature in options.features.items():
        if feature.sql and feature.sql not in types:
            role = f"feature {quoted(name)}"
            query = _over_rows(reader, {"value": reader.expression(feature.sql, role).node})
            try:
                types[feature.sql] = source.engine.describe(source.engine.text(query))[0][1]
            except SqlcatError as error:
                names = columns_of(feature.sql, options.dialect)
                text = dict.fromkeys(n for n in names if reader.cell(n, role).type == "text")
                raise SqlcatError(
                    f"{role}: its `sql` fails on {reader.relation.name}. {error}"
                    + f" Read as text, and so to be cast or parsed: {listing(text)}." * bool(text)
                ) from None
    portable = source.portable and replace(source.portable, expressions=types)
    return replace(source, relation=replace(source.relation, expressions=types), portable=portable)


def _over_rows(reader: Reader, columns: dict[str, Node], outer: Any = None) -> Node:
    """Select columns from the source, or an `outer` query over them in the training rows."""
    ctes = Ctes(reader.relation.mentions)
    rows = table(reader.relation.imported(ctes), SOURCE)
    if outer is None:
        return ctes.finish(select(columns, rows))
    return ctes.finish(
        outer(ctes.add("training_rows", select(columns, rows, where=reader.condition())))
    )


def _distinct(source: Source, reader: Reader, label: Label, most: int) -> list[Any]:
    """The distinct labels of the training rows, sorted; one more than `most` if there are more."""

    def outer(rows: str) -> Node:
        present = sql("NOT label IS NULL")
        return select([column("label")], rows, where=present, distinct=True, limit=most + 1)

    found = source.engine.run(_over_rows(reader, {"label": label.node}, outer))
    return sorted(map(int if label.type == "integer" else str, found.column(0).to_pylist()))


def _classes(source: Source, reader: Reader) -> Setting:
    """Check a target that is made of labels, and list its classes."""
    target, setting = reader.options.target, reader.learned.setting
    assert target is not None
    named = f"the target {quoted(target.column)}"
    kind = reader.cell(target.column, "the target").type
    if not target.classes and (
        target.positive is not None or kind in ("integer", "float", "boolean")
    ):
        return setting
    labels = _distinct(source, reader, reader.target_label(), limits.CLASSES)
    if target.classes == "all":
        if len(labels) > limits.CLASSES:
            raise SqlcatError(f"{named} has more than {limits.CLASSES} classes. Is it a number?")
        return replace(setting, classes=tuple(labels))
    if target.classes:
        spell = reader.target_label().spell
        absent = [label for label in target.classes if spell(label) not in labels]
        if absent and len(labels) <= limits.CLASSES:
            raise SqlcatError(
                f"{named} has no class {quoted(absent[0])}. It has {listing(labels)}."
            )
    elif not all(str(label).lower() in TRUTH_WORDS for label in labels):
        raise SqlcatError(
            f"{named} is not numeric, nor yes/no or true/false: it has {listing(labels)}. "
            f"Write `target: {{column: ..., positive: LABEL}}` to predict one label"
            + (", or `classes: all` for a column a class." if len(labels) > 2 else ".")
        )
    return setting


def uses_folds(options: Options) -> bool:
    return options.supervised and options.scheme == "folds"


def _measures(source: Source, reader: Reader) -> dict[str, Any]:
    options = reader.options
    columns, measures = {"one": sql("1")}, {"row_count": sql("COUNT(*)")}

    def measure(name: str, node: Node, **templates: str) -> None:
        columns[name] = node
        measures.update({key: sql(text, x=column(name)) for key, text in templates.items()})

    if options.supervised:
        target = next(iter(reader.targets().values()))
        measure("y", target, n_y="COUNT(:x)", min_y="MIN(:x)", max_y="MAX(:x)")
        assert options.target is not None
        if reader.cell(options.target.column, "the target").type == "float":
            measure(
                "y",
                target,
                fractions_y="SUM(CASE WHEN :x = FLOOR(:x) THEN 0 WHEN :x = :x THEN 1 END)",
            )
    if weight := reader.weight():
        measure("weight", weight, n_w="COUNT(:x)", min_w="MIN(:x)", max_w="MAX(:x)")
    by_key = uses_folds(options) and isinstance(options.folds, int)
    for index, key in enumerate(reader.key_labels() if by_key else ()):
        varies = "CASE WHEN MIN(:x) < MAX(:x) OR COUNT(:x) BETWEEN 1 AND COUNT(*) - 1 THEN 1 END"
        measure(f"key_{index}", key.node, **{f"varies_{index}": varies})
    if options.time:
        measure("moment", reader.time(), n_time="COUNT(:x)")
    if len(measures) == 1 and not options.where and source.relation.rows is not None:
        return {"row_count": source.relation.rows}
    found = source.engine.run(_over_rows(reader, columns, lambda rows: select(measures, rows)))
    return dict(zip(measures, (values[0].as_py() for values in found.columns), strict=True))


def _check(source: Source, reader: Reader, found: dict[str, Any]) -> None:
    options, name, rows = reader.options, source.relation.name, found["row_count"]
    if not rows:
        where = f" that meet `where: {options.where}`" if options.where else ""
        raise SqlcatError(f"{name} has no rows{where} to learn from.")
    if options.weight and not (
        found["n_w"] == rows and found["min_w"] >= 0 and 0 < found["max_w"] < 1e100
    ):
        raise SqlcatError(
            f"the weights in {quoted(options.weight)} should be finite numbers from 0 up, "
            "none NULL and not all 0."
        )
    if options.time and found["n_time"] < rows:
        raise SqlcatError(
            f"{quoted(options.time.column)} is NULL in {rows - found['n_time']:,} training rows, "
            "so their past is unknown. Leave them out with `where`."
        )
    varying = [found[measure] for measure in found if measure.startswith("varies_")]
    if varying and not any(varying) and rows > 1:
        raise SqlcatError(
            f"`key` is the same in every training row of {name}, which would leave one fold and "
            "nothing to learn from. Name a column that identifies a row."
        )
    if not (options.supervised and options.target):
        return
    named = f"the target {quoted(options.target.column)}"
    if not found["n_y"]:
        raise SqlcatError(f"{named} is NULL in every training row of {name}.")
    low, high = found["min_y"], found["max_y"]
    if not (math.isfinite(low + high) and max(-low, high) < 1e100):
        raise SqlcatError(f"{named} has infinite or huge values. Leave them out with `where`.")
    if options.target.positive is not None and high == 0:
        labels = _distinct(source, reader, reader.target_label(), 8)
        raise SqlcatError(
            f"{named} is never {quoted(options.target.positive)}. It has {listing(labels)}."
        )
    for encoder in options.encoders:
        if encoder.target_range == "unit" and not 0 <= low <= high <= 1:
            raise SqlcatError(
                f"{encoder.kind} needs a target from 0 to 1, but {named} runs from {low:g} to "
                f"{high:g}. Name the `positive` label, or use `target`."
            )


def training_counts(options: Options, source: Source, learned: Learned) -> tuple[int, int]:
    """How many rows could be learned from, and how many of them have any target that is needed."""
    needed = columns_of(options.where, options.dialect) if options.where else []
    needed += [options.target.column] if options.supervised and options.target else []
    if not all(map(source.relation.names.find, needed)):
        return 0, 0
    reader = Reader(options, source.relation, learned)
    target = reader.cell(needed[-1], "the target").node if options.supervised else sql("1")
    counts = {"row_count": sql("COUNT(*)"), "n_y": sql("COUNT(y)")}
    found = source.engine.run(_over_rows(reader, {"y": target}, lambda rows: select(counts, rows)))
    rows, targets = (int(values[0].as_py()) for values in found.columns)
    return rows, targets


def survey(options: Options, source: Source) -> Survey:
    """Look at a source whose expression types are known."""
    relation = source.relation
    assert relation.columns is not None
    learned = Learned(setting_of(options), dict(relation.columns), dict(relation.expressions))
    learned = replace(learned, zones=dict(relation.zones))
    reader = Reader(options, relation, learned)
    for key in options.key:
        relation.resolve(key, "`key`")
    if options.supervised:
        learned = replace(learned, setting=_classes(source, reader))
        if options.target and options.target.classes and not learned.setting.classes:
            raise SqlcatError(
                f"the target {quoted(options.target.column)} has no value to learn from."
            )
        reader = replace(reader, learned=learned)
    found = _measures(source, reader)
    _check(source, reader, found)
    whole = not found.get("fractions_y")
    shortcuts = replace(
        learned.setting,
        binary=whole and 0 <= found.get("min_y", 0) <= found.get("max_y", 0) <= 1,
        complete=found.get("n_y") == found["row_count"],
    )
    folds: list[Fold] = list(range(options.folds)) if isinstance(options.folds, int) else []
    if isinstance(options.folds, FoldColumn) and options.supervised and not options.time:
        folds = _distinct(source, reader, reader.fold(), limits.FOLDS)
        if not 2 <= len(folds) <= limits.FOLDS:
            raise SqlcatError(
                f"the fold column {quoted(options.folds.column)} should have from 2 to "
                f"{limits.FOLDS} values. To group rows by it, make it the `key`."
            )
    return Survey(replace(learned, rows=int(found["row_count"])), shortcuts, whole, tuple(folds))
