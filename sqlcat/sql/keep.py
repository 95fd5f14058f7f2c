"""Which of the source's columns pass through to the output."""

from collections.abc import Iterable, Mapping

from sqlglot import exp

from sqlcat.errors import SqlcatError, quoted
from sqlcat.spec.options import FoldColumn, Options
from sqlcat.sql.relation import Relation
from sqlcat.sql.trees import Node
from sqlcat.sql.units import Unit


def training_only(options: Options) -> list[str]:
    """The columns that data to be scored may well lack."""
    folds = options.folds if isinstance(options.folds, FoldColumn) else None
    names = [option.column for option in (options.target, options.time, folds) if option]
    return [*names, *filter(None, [options.weight])]


def consumed(options: Options, units: Mapping[str, Unit], source: Relation) -> list[str]:
    """The columns that `keep: rest` leaves out."""
    if options.keep != "rest":
        return []
    read = (
        source.resolve(name, unit.role)
        for feature in units.values()
        for unit in feature.family
        for name in unit.reads(options.dialect)
    )
    keys = {name.casefold() for name in options.key}
    return [name for name in dict.fromkeys(read) if name.casefold() not in keys]


def kept_columns(options: Options, units: Mapping[str, Unit], source: Relation) -> list[str] | None:
    """The kept columns in order, or None when that takes a list of columns that is not known."""
    if isinstance(options.keep, tuple):
        optional = {name.casefold() for name in training_only(options)}
        return [
            source.resolve(name, "`keep`")
            for name in options.keep
            if source.columns is None or name.casefold() not in optional or source.names.find(name)
        ]
    if source.columns is None:
        return None
    left_out = set(consumed(options, units, source))
    return [name for name in source.columns if name not in left_out]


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
