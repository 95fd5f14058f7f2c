"""What a query is built from: an encoding, and a request to apply it to some source."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias, get_args

from sqlcat.encoders.formula import Value
from sqlcat.errors import SqlcatError, nearest, quoted
from sqlcat.spec.options import Options
from sqlcat.sql.dialects import Dialect
from sqlcat.sql.learned import Learned
from sqlcat.sql.lookups import Tables
from sqlcat.sql.outputs import GeneratedColumn
from sqlcat.sql.relation import Relation
from sqlcat.sql.units import Unit

Style: TypeAlias = Literal["auto", "case", "join", "window"]


@dataclass(frozen=True, eq=False)
class Encoding:
    """A spec with what has been learned for it: everything if `frozen`, else types and labels."""

    options: Options
    units: Mapping[str, Unit]
    learned: Learned
    columns: Sequence[GeneratedColumn]
    frozen: bool
    by_fold: Learned | None = None  # where the values by fold are, if they have been learned

    def holds_out(self, value: Value) -> bool:
        """Whether a training row gets the value from other rows than all."""
        return value.learns == "target" or (value.learns == "counts" and bool(self.options.time))

    @property
    def differs_in_training(self) -> bool:
        return any(
            encoder.uses_own_row()
            or any(map(self.holds_out, encoder.values(self.learned.setting, False)))
            for encoder in self.options.encoders
        )

    def only(self, encoders: Collection[tuple[str, str]]) -> "Encoding":
        """The encoding with just some encoders, each given by its feature and its id."""
        units = {}
        for name, unit in self.units.items():
            if chosen := tuple(e for e in unit.feature.encode if (name, e.id) in encoders):
                units[name] = replace(
                    unit, feature=unit.feature.model_copy(update={"encode": chosen})
                )
        columns = [c for c in self.columns if (c.feature, c.encoder.id) in encoders]
        return replace(self, units=units, columns=columns)


@dataclass(frozen=True)
class Request:
    source: Relation
    dialect: Dialect
    training: bool = False
    style: Style | Mapping[str, Style] = "auto"  # for all, or by unit
    learn_from: Relation | None = None  # for live SQL; by default the source
    tables: Tables | None = None
    keep: Literal["typed", "as_stored", "none"] = "typed"
    joins_null: bool = False  # NULL is a row of a frozen lookup, which DuckDB finds faster
    ordered: bool = True  # restore the order of a file's or frame's rows

    def __post_init__(self) -> None:
        for style in [self.style] if isinstance(self.style, str) else self.style.values():
            if style not in get_args(Style):
                raise SqlcatError(
                    f"there is no style {quoted(style)}. {nearest(style, get_args(Style))}"
                )
        if self.training and self.learn_from:
            raise SqlcatError("training rows are the rows learned from: leave out `learn_from`.")
