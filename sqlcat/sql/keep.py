"""Which of the source's columns pass through to the output."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sqlglot import exp

from sqlcat.errors import SqlcatError, quoted
from sqlcat.plan.plan import Plan
from sqlcat.sql.dialects import Dialect
from sqlcat.sql.reader import Reader
from sqlcat.sql.relation import Relation
from sqlcat.sql.trees import Node


def consumed(plan: Plan, source: Relation) -> list[str]:
    """The columns that `keep: rest` leaves out."""
    if plan.spec.keep != "rest":
        return []
    read = (
        source.resolve(name, feature.role)
        for feature in plan.features.values()
        for name in feature.written.reads(plan.spec.dialect)
    )
    keys = {name.casefold() for name in plan.spec.key}
    return [name for name in dict.fromkeys(read) if name.casefold() not in keys]


def kept_columns(plan: Plan, source: Relation) -> list[str] | None:
    """The kept columns in order, or None when that takes a list of columns that is not known."""
    if isinstance(plan.spec.keep, tuple):
        optional = {name.casefold() for name in plan.spec.training_columns.values()}
        return [
            source.resolve(name, "`keep`")
            for name in plan.spec.keep
            if source.columns is None or name.casefold() not in optional or source.names.find(name)
        ]
    if source.columns is None:
        return None
    left_out = set(consumed(plan, source))
    return [name for name in source.columns if name not in left_out]


def kept_in_query(reader: Reader, training: bool, can_except: bool) -> list[str] | None:
    """The kept columns, by the best evidence where the source's are not known. None for `*`."""
    plan, source, spec = reader.plan, reader.relation, reader.plan.spec
    if source.columns is None and not training and isinstance(spec.keep, tuple):
        targets = set(map(str.casefold, spec.targets))
        return [reader.spelling(name) for name in spec.keep if name.casefold() not in targets]
    kept = kept_columns(plan, source)
    if kept is None and spec.keep == "rest" and not can_except and reader.learned.column_types:
        # The engine cannot say "all but these", so the training data's columns stand in.
        absent = [] if training else list(map(reader.spelling, spec.training_columns.values()))
        known = {n: kind for n, kind in reader.learned.column_types.items() if n not in absent}
        kept = kept_columns(plan, replace(source, columns=known))
    return kept and [reader.spelling(name) for name in kept]


def passed_through(kept: Iterable[str], source: Relation, form: str) -> list[Node]:
    return [
        exp.Alias(
            this=source.stored(name) if form == "as_stored" else source.read(name).node,
            alias=source.identifier(name),
        )
        for name in kept
    ]


def check_clashes(kept: Iterable[str], generated: Iterable[str], source: Relation) -> None:
    outputs = set(generated)
    for name in kept:
        if name.lower() in outputs:
            raise SqlcatError(
                f"{source.name} has a column {quoted(name)}, which is also the name of a generated "
                "column. Leave it out with `keep`, or give the encoder another `name`."
            )


def check_columns(
    kept: Sequence[str], generated: Sequence[str], source: Relation, dialect: Dialect
) -> None:
    check_clashes(kept, generated, source)
    if (width := len(generated) + len(kept)) > dialect.most_columns:
        raise SqlcatError(
            f"the output has {width:,} columns, and {dialect.name} allows "
            f"{dialect.most_columns:,}. Make fewer flags with `top`, or `keep` fewer columns."
        )
