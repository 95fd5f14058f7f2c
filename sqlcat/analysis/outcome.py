"""The target of a profile: how it is read, and its spread."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlcat import limits
from sqlcat.analysis import scans
from sqlcat.analysis.summary import Spread, TargetProfile
from sqlcat.encoders import Quantile, Target
from sqlcat.encoders.formula import Setting
from sqlcat.errors import SqlcatError, quoted
from sqlcat.fit import plan
from sqlcat.fit.survey import survey
from sqlcat.io.sources import Source
from sqlcat.spec.options import Feature, Options, TargetColumn
from sqlcat.sql.learned import Learned
from sqlcat.sql.query import Ctes, select
from sqlcat.sql.reader import TRUTH_WORDS, Reader
from sqlcat.sql.relation import Relation
from sqlcat.sql.trees import Node, column, sql

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


@dataclass(frozen=True)
class Outcome:
    options: Options
    learned: Learned
    setting: Setting
    summary: TargetProfile

    def cells(self, relation: Relation) -> dict[str, Node]:
        """The target as numbers, by the names that formulas use."""
        return Reader(self.options, relation, self.learned).targets()


def read_target(source: Source, target: str | Mapping[str, Any] | TargetColumn) -> TargetColumn:
    """The target as a spec would name it. Of two labels the rarer is positive; more are classes."""
    given: TargetColumn = TargetColumn.read(dict(target) if isinstance(target, Mapping) else target)
    relation = source.relation
    name = relation.resolve(given.column, "the target")
    kind = scans.types_of(source)[name]
    if given.classes or given.positive is not None or kind in (*scans.NUMBERS, "boolean"):
        return given.model_copy(update={"column": name})
    ctes = Ctes(relation.mentions)
    rows = scans.reading(ctes, relation, {"label": scans.label_of(relation, name, kind).node})
    query = select(
        {"label": column("label"), "n": sql("COUNT(*)")},
        rows,
        where=sql("NOT label IS NULL"),
        group=[column("label")],
        limit=limits.CLASSES + 1,
    )
    counts = {r["label"]: r["n"] for r in scans.fetch(source, ctes.finish(query), ["label", "n"])}
    if len(counts) > limits.CLASSES:
        raise SqlcatError(
            f"the target {quoted(name)} is not numeric, and has more than {limits.CLASSES} labels. "
            "Name its `positive` label (--positive), or cast it to a number in a query."
        )
    if all(label.lower() in TRUTH_WORDS for label in counts):
        return TargetColumn(column=name)
    if len(counts) > 2:
        return TargetColumn(column=name, classes="all")
    return TargetColumn(column=name, positive=min(sorted(counts)[::-1], key=counts.__getitem__))


def outcome_of(source: Source, target: TargetColumn) -> Outcome:
    options = Options(target=target, features={"any": Feature(encode=(Target(),))})
    found = survey(options, source)
    setting = found.shortcuts
    cells = Reader(options, source.relation, found.learned).targets()
    first = column(setting.target_names[0])
    measures = {"n": sql("COUNT(:y)", y=first), "std": sql("STDDEV_POP(:y)", y=first)}
    measures |= {f"mean_{y}": sql("AVG(:y)", y=column(y)) for y in cells}
    row = scans.totals(source, cells, measures)
    means = tuple(float(row[f"mean_{y}"]) for y in cells)
    summary = TargetProfile(
        target.column,
        "multiclass" if setting.classes else "binary" if setting.binary else "numeric",
        target.positive,
        setting.classes,
        Spread(int(row["n"]), means, None if setting.classes else float(row["std"])),
    )
    return Outcome(options, found.learned, setting, summary)


def quantiles(
    source: Source, target: str, columns: Sequence[str], top: int
) -> dict[str, dict[str | int | None, tuple[float, ...]]]:
    """The target's quantiles for the frequent labels of each column."""
    if not columns:
        return {}
    encoders = [Quantile(q=q, smooth=0, name=str(i)) for i, q in enumerate(QUANTILES)]
    features = {
        f"c{i}": Feature(from_=(name,), top=top, encode=tuple(encoders))
        for i, name in enumerate(columns)
    }
    options = Options(target=TargetColumn(column=target), features=features)
    learned = plan.frozen(options, source, folds=False).learned
    return {
        name: {
            row["label"]: tuple(row[encoder.id] for encoder in encoders)
            for row in learned.mappings[feature].table.to_pylist()
            if row["kind"] in ("label", "null")
        }
        for feature, name in zip(features, columns, strict=True)
    }
