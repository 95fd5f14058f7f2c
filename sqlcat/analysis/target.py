"""How a target that is only named is to be read: as a number, as one label, or as classes."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlcat import limits
from sqlcat.analysis import core, queries
from sqlcat.encoders import Count
from sqlcat.errors import SqlcatError, quoted
from sqlcat.io.sources import Source
from sqlcat.spec.options import Feature, Options, TargetColumn
from sqlcat.sql.reader import TRUTH_WORDS


def target_of_labels(column: str, labels: Sequence[Any]) -> TargetColumn:
    """The reading of a target with these labels. Of two, the last is positive."""
    if len(labels) > 2:
        return TargetColumn(column=column, classes="all")
    return TargetColumn(column=column, positive=labels[-1])


def read_target(source: Source, target: str | Mapping[str, Any] | TargetColumn) -> TargetColumn:
    """The target as a spec would name it. Of two labels the rarer is positive; more are classes."""
    given: TargetColumn = TargetColumn.read(dict(target) if isinstance(target, Mapping) else target)
    name = source.relation.resolve(given.column, "the target")
    numeric = queries.types_of(source)[name] in (*queries.NUMBERS, "boolean")
    if given.classes or given.positive is not None or numeric:
        return given.model_copy(update={"column": name})
    counter = Feature(top=limits.CLASSES + 1, missing="skip", encode=(Count(),))
    rows = core.mapping_rows(Options(features={name: counter}), source)[name]
    if len(rows) > limits.CLASSES:
        raise SqlcatError(
            f"the target {quoted(name)} is not numeric, and has more than {limits.CLASSES} labels. "
            "Name its `positive` label (--positive), or cast it to a number in a query."
        )
    if all(str(row["label"]).lower() in TRUTH_WORDS for row in rows):
        return TargetColumn(column=name)
    rows.sort(key=lambda row: (-row["count"], row["label"]))
    return target_of_labels(name, [row["label"] for row in rows])
