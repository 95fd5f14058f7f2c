"""From a spec and a source to an encoding: what to learn now, and what to leave to the query."""

from collections.abc import Mapping
from dataclasses import replace

from sqlcat.errors import SqlcatError
from sqlcat.fit.learn import Learner
from sqlcat.fit.survey import setting_of, survey, uses_folds, with_expression_types
from sqlcat.io.sources import Source
from sqlcat.spec.expressions import columns_of
from sqlcat.spec.options import FoldColumn, Options
from sqlcat.sql.encoding import Encoding
from sqlcat.sql.keep import training_only
from sqlcat.sql.learned import Learned
from sqlcat.sql.outputs import generated_columns
from sqlcat.sql.units import Unit, family, units_of


def columns_read(options: Options) -> set[str]:
    """The case-folded name of every column that the spec reads."""
    names = [*options.key, *training_only(options)]
    names += columns_of(options.where, options.dialect) if options.where else []
    names += [name for unit in family(units_of(options)) for name in unit.reads(options.dialect)]
    return {name.casefold() for name in names}


def _shaping(units: Mapping[str, Unit]) -> list[Unit]:
    """The units whose labels decide which columns there are."""
    return [u for u in family(units) if any(e.needs_labels() for e in u.feature.encode)]


def frozen(
    options: Options, source: Source, folds: bool | None = None, earlier: Encoding | None = None
) -> Encoding:
    """Learn everything. By default that includes the values by fold if they can be used again,
    which those of folds by a row's position cannot."""
    units = units_of(options)
    if folds is None:
        folds = bool(options.key) or isinstance(options.folds, FoldColumn)
    by_fold = folds and uses_folds(options)
    found = survey(options, source)
    learner = Learner(options, source, found, by_fold, earlier.learned if earlier else None)
    learned = learner.learn(family(units))
    fixed = {column.identity: column.name for column in earlier.columns} if earlier else None
    columns = generated_columns(units, learned, fixed)
    return Encoding(options, units, learned, columns, True, learned if by_fold else None)


def with_folds(encoding: Encoding, source: Source) -> Encoding:
    """Learn the values by fold from the rows at hand, if the fit does not carry them."""
    options = encoding.options
    if encoding.by_fold or not uses_folds(options) or not source.engine.in_process:
        return encoding
    found = survey(options, source)
    found = replace(found, learned=replace(encoding.learned, rows=found.learned.rows))
    units = [u for u in family(encoding.units) if any(e.supervised for e in u.feature.encode)]
    return replace(encoding, by_fold=Learner(options, source, found, by_fold=True).learn(units))


def live(options: Options, source: Source | None) -> Encoding:
    """Learn only what fixes the columns and their types. With no source, the spec must say it."""
    units = units_of(options)
    if source is not None:
        learned = Learner(options, source, survey(options, source)).learn(_shaping(units))
    else:
        remedy = "Give the database, so that they can be read now, or list them, or use a fit."
        for unit in _shaping(units):
            raise SqlcatError(f"the labels of {unit.role} decide which columns there are. {remedy}")
        if options.supervised and options.target and options.target.classes == "all":
            raise SqlcatError(f"the target's classes decide which columns there are. {remedy}")
        learned = Learned(setting_of(options))
    return Encoding(options, units, learned, generated_columns(units, learned), False)


def typed(options: Options, source: Source, learned: Learned | None = None) -> Source:
    """The source, with the types of the spec's `sql` features."""
    return with_expression_types(options, source, learned or Learned(setting_of(options)))


def refreshed(earlier: Encoding, source: Source) -> Encoding:
    """Learn again, refusing if some column that a model knows would change its meaning."""
    encoding = frozen(earlier.options, source, earlier=earlier)
    before, after = earlier.learned, encoding.learned
    if before.setting.classes != after.setting.classes:
        raise SqlcatError("the target's classes have changed. Fit anew, and retrain the model.")
    for unit in _shaping(encoding.units):
        old, new = before.mappings[unit.name].size, after.mappings[unit.name].size
        for encoder in unit.feature.encode:
            if encoder.needs_labels() and not encoder.stable(old, new):
                raise SqlcatError(
                    f"{unit.role} has grown from {old:,} to {new:,} categories, which changes what "
                    f"its {encoder.kind} columns mean. Fit anew, and retrain the model."
                )
    return encoding
