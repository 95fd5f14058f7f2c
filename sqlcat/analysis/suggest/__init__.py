"""`suggest`: a spec for a source, chosen from its data."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sqlcat import limits, progress
from sqlcat.analysis import queries, samples
from sqlcat.analysis.profile import Profile, pairs, profile_columns, with_periods
from sqlcat.analysis.profile.kinds import FEW
from sqlcat.analysis.profile.strength import Outcome
from sqlcat.analysis.suggest.advice import Advice, ModelKind
from sqlcat.analysis.suggest.explore import explore
from sqlcat.analysis.suggest.key import Key, find_key, given_key
from sqlcat.analysis.suggest.mentions import mentions
from sqlcat.analysis.suggest.rules import MOST_FLAGS, Choice, Rules, cycles_of, days_of, finite
from sqlcat.analysis.suggest.suggestion import Suggestion
from sqlcat.analysis.suggest.text import WORDS, separators
from sqlcat.analysis.summary import ColumnProfile
from sqlcat.analysis.target import read_target, with_target
from sqlcat.analysis.timeline import Timeline
from sqlcat.errors import SqlcatError, listing, nearest, quoted, whole_number
from sqlcat.fit.learn import learn_columns
from sqlcat.fit.training_data import with_expression_types
from sqlcat.io.read_options import ReadOptions
from sqlcat.io.sources import Source, open_source
from sqlcat.model import as_list
from sqlcat.plan import Learned

_WIDTH = limits.OUTPUT_COLUMNS * 3 // 4  # for the columns' own features; the rest is for crosses
_FAINT = 0.01  # a share of the target's variance
_NEARLY_ALL = 0.99
_IF_KNOWN = "if it is known before the target is."
_COMPARED_ROWS = 20_000
_COMPARED_COLUMNS = 12
_ORDERED_FOLDS = 10
_ROWS_TO_ORDER = 300
_NEAR_COPY = 0.95  # two rows agree, which one that differs in 40 allows


def suggest(
    source: object,
    target: str | Mapping[str, Any] | None = None,
    *,
    y: object = None,
    time: str | Mapping[str, Any] | None = None,
    model: ModelKind = "tree",
    key: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    budget: int = 100,
    sample: int = 30_000,
    db: object = None,
    dialect: str | None = None,
    read: ReadOptions | None = None,
) -> Suggestion:
    """Choose a spec from the data, with the reasons for it in its `advice`.

    Args:
        source, db, dialect, read: The rows and how to read them, as for `Spec.fit`.
        target: The column to predict, written as in a spec. Without one, nothing is searched.
        y: In place of a frame's own column, its target by position, as in scikit-learn.
        time: The rows' time, written as in a spec. Features then rest on each row's past alone.
        model: `tree` or `linear`, the kind of model to encode for.
        key: The columns that identify a row. By default they are looked for.
        exclude: Columns to leave out.
        budget: The most crosses to try.
        sample: About how many rows to try prefixes and crosses on.

    Example:
        >>> import pandas as pd
        >>> rows = pd.DataFrame({"city": ["ely", "rye", "ayr"] * 10, "churned": [0, 1] * 15})
        >>> list(suggest(rows, target="churned").features)
        ['city']
    """
    if model not in MOST_FLAGS:
        raise SqlcatError(f"there is no model {quoted(model)}. {nearest(model, MOST_FLAGS)}")
    whole_number("budget", budget, 0)
    whole_number("sample", sample, 100)
    if y is not None:
        source, target = with_target(source, y, target)
    with open_source(source, db, dialect, read) as opened:
        reading = None if target is None else read_target(opened, target)
        keys = tuple(opened.relation.resolve(str(name), "`key`") for name in as_list(key or ()))
        unwanted = [opened.relation.resolve(str(n), "`exclude`") for n in as_list(exclude or ())]
        excluded = dict.fromkeys(unwanted, "as asked.")
        if reading and reading.column in keys:
            raise SqlcatError("the target cannot be a key, as a row's fold would reveal it.")
        profile = profile_columns(opened, Outcome.of(opened, reading) if reading else None)
        timeline = None if time is None else Timeline.of(opened, time, reading)
        if timeline:
            profile = with_periods(opened, profile, timeline)
            excluded |= _timing(profile, timeline)
        progress.report("Looking for a key")
        usable = [column for column in profile.columns if column.name not in excluded]
        found = given_key(opened, profile, keys) if keys else find_key(opened, profile, usable)
        left_out = _left_out(opened, profile, found, excluded)
        columns = [column for column in profile.columns if column.name not in left_out]
        rules = _rules(model, profile, found, columns)
        identifiers = [c for c in usable if c.kind == "identifier" and not c.leaks]
        parted = separators(opened, [*columns, *identifiers])
        extra = [rules.items(name, mark) for name, mark in parted.items() if mark != WORDS]
        search, varies = None, profile.target is not None and profile.target.spread.std != 0
        if reading and varies:
            dated = [c for c in profile.columns if c.name == profile.time and c.kind == "time"]
            tried = [*columns, *identifiers, *(c for c in dated if c.name not in unwanted)]
            helpful, search = explore(
                opened, profile, rules, tried, budget, sample, timeline, parted
            )
            extra += helpful
        # Trees take a number as it is, but in the key it would be mistaken for no input at all.
        numbers = [c.name for c in columns if c.kind == "numeric" and not c.infinite]
        numbers = [name for name in numbers if name not in found.columns]
        if model == "linear" or (len(numbers) == len(columns) and not extra):
            numbers = []
        # Near-copies were tried in crosses, since the rows in which they differ may matter.
        near_copies = dict(_near_copies(opened, profile, columns))
        own = [c for c in columns if c.name not in numbers and c.name not in near_copies]
        choices = [choice for c in own for choice in _choices(c, rules, not varies)] + extra
        if not choices:
            reasons = "".join(f" {quoted(n)}: {why}" for n, why in list(left_out.items())[:5])
            raise SqlcatError(f"{profile.source.name} has no column to encode.{reasons}")
        kept = {*numbers, *(found.columns if found.identifies else ())}
        kept |= {reading.column} if reading else set()
        options: dict[str, Any] = {
            "target": reading,
            "key": found.columns,
            "time": timeline and timeline.option,
            "keep": [name for name in queries.types_of(opened) if name in kept],
        }
        spec, reasons_by_feature, width = _assembled(opened, options, choices)
        if ordered := _needs_ordered_folds(spec, model, profile):
            spec = Suggestion.from_dict(spec.to_dict() | {"folds": {"ordered": _ORDERED_FOLDS}})
        used = {name for choice in choices for name in as_list(choice.reads.get("from", ()))}
        left_out = {name: why for name, why in (left_out | near_copies).items() if name not in used}
        notes = tuple(mentions(opened, profile, found, left_out))
    reasons_by_option = {"key": found.reason}
    if reading and reading.positive is not None and isinstance(target, str):
        rarer = quoted(reading.positive)
        reasons_by_option["target"] = (
            f"Of its two labels, the rarer is the one to predict: {rarer}."
        )
    if ordered:
        reasons_by_option["folds"] = (
            "Each fold learns from those before it, so that trees cannot read the target back."
        )
    if timeline:
        reasons_by_option["time"] = "Each row sees only what was known at its own time."
    if spec.plan().needs_history:
        reasons_by_option["time"] += " Score new rows with `history` (--history)."
    if numbers:
        reasons_by_option["keep"] = "Trees take numbers as they are, so those pass through."
    doubt = f"it all but predicts the target. Keep it only {_IF_KNOWN}"
    spec._advice = Advice(
        model,
        profile.rows,
        width=width + len(numbers),
        options=reasons_by_option,
        features=reasons_by_feature,
        left_out=left_out,
        doubts={column.name: doubt for column in columns if column.leaks},
        search=search,
        notes=notes,
    )
    return spec


def _needs_ordered_folds(spec: Suggestion, model: ModelKind, profile: Profile) -> bool:
    """Whether trees could tell labels and folds apart, which takes some rows for each."""
    rows = profile.target.spread.rows if profile.target else 0
    return model == "tree" and spec.supervised and not spec.time and rows >= _ROWS_TO_ORDER


def _timing(profile: Profile, timeline: Timeline) -> dict[str, str]:
    """The columns that tell when a row is, with the reason to leave each out."""
    periods = [column.name for column in profile.columns if column.period]
    reasons = dict.fromkeys(periods, "it marks a period of time, so its labels will not recur.")
    if timeline.option.known_at:
        reasons[timeline.option.known_at] = "it is not known until the target is."
    return reasons | {timeline.option.column: "it is the time, whose values will not recur."}


def _left_out(
    source: Source, profile: Profile, key: Key, excluded: Mapping[str, str]
) -> dict[str, str]:
    """The columns that give the model nothing to go on, with the reasons."""

    def numbers_rows(column: ColumnProfile) -> bool:
        others = [profile[name].cardinality or 0 for name in key.columns if name != column.name]
        within_few = all(labels <= FEW for labels in others) and (column.cardinality or 0) > FEW
        return not others or (
            within_few and column.kind != "time" and (column.strength or 0) < _FAINT
        )

    def reason(column: ColumnProfile) -> str | None:
        if column.name in excluded:
            return excluded[column.name]
        if key.identifies and column.name in key.columns and numbers_rows(column):
            return "it is the key." if len(key.columns) == 1 else "it numbers rows within the key."
        return {
            "constant": "it is the same in every row.",
            "identifier": "nearly every row has its own value.",
            "other": "it holds lists or structs. Derive a label from it in `sql`.",
        }.get(column.kind)

    left_out = {column.name: why for column in profile.columns if (why := reason(column))}
    rest = [column for column in profile.columns if column.name not in left_out]
    leaks = [column.name for column in rest if _gives_away(column, profile)]
    if len(leaks) < len(rest):
        left_out |= dict.fromkeys(leaks, f"it gives the target away. Add it only {_IF_KNOWN}")
    return left_out | dict(_copies(source, profile, [c for c in rest if not c.leaks]))


def _gives_away(column: ColumnProfile, profile: Profile) -> bool:
    """An honest column may well explain nine tenths of a number, but hardly all of it."""
    numeric = profile.target is not None and profile.target.kind == "numeric"
    explained = max(column.strength or 0, (column.correlation or 0) ** 2)
    return column.leaks and (not numeric or explained >= _NEARLY_ALL)


def _copies(
    source: Source, profile: Profile, columns: Sequence[ColumnProfile]
) -> Iterator[tuple[str, str]]:
    """The columns whose labels match an earlier column's one to one."""
    alike: dict[object, list[ColumnProfile]] = {}
    for column in columns:
        if column.categorical:
            counts = tuple(top.count for top in column.top)
            alike.setdefault((column.cardinality, counts), []).append(column)
    groups = [group[:_COMPARED_COLUMNS] for group in alike.values() if len(group) > 1]
    some = samples.thinned(source, profile.rows, _COMPARED_ROWS) if groups else source
    for group in groups:
        names = [column.name for column in group]
        for pair in pairs.determinations(some, group):
            if pair.mutual and pair.value > 1 - 1e-9:
                first, second = sorted([pair.first, pair.second], key=names.index)
                yield second, f"it is {quoted(first)} under other labels."


def _near_copies(
    source: Source, profile: Profile, columns: Sequence[ColumnProfile]
) -> Iterator[tuple[str, str]]:
    """The columns whose labels match a stronger one's in nearly every row."""
    labelled = [c for c in columns if c.categorical and c.kind != "binary"]
    alike = [a for a in labelled if any(_similar(a, b) for b in labelled if b is not a)]
    group = sorted(alike[:_COMPARED_COLUMNS], key=lambda column: -(column.strength or 0))
    names = [column.name for column in group]
    some = samples.thinned(source, profile.rows, _COMPARED_ROWS) if group else source
    for pair in pairs.determinations(some, group, _NEAR_COPY):
        if pair.mutual:
            first, second = sorted([pair.first, pair.second], key=names.index)
            yield second, f"it says the same as {quoted(first)} in nearly every row."


def _similar(a: ColumnProfile, b: ColumnProfile) -> bool:
    """Whether two columns' commonest labels are about as common, as those of near-copies are."""
    tops = zip(a.top, b.top, strict=False)
    return all(abs(x.count - y.count) <= 0.1 * x.count + 2 for x, y in tops)


def _rules(model: ModelKind, profile: Profile, key: Key, columns: Sequence[ColumnProfile]) -> Rules:
    """The rules for this model, tightened if the output would otherwise be too wide."""
    each = _WIDTH // max(1, len(columns))
    classes = len(profile.target.classes) if profile.target else 0
    supervised = profile.target is not None and key.gives_folds and classes < each
    most_flags = max(1, min(MOST_FLAGS[model], each - 1))
    by_key = key.gives_folds and not profile.time
    return Rules(model, supervised, most_flags, key.columns if by_key else (), bool(profile.time))


def _choices(column: ColumnProfile, rules: Rules, untested: bool) -> Iterator[Choice]:
    """A column's own features. With no target to test them on, a time gets all its cycles."""
    if column.categorical:
        yield rules.categorical(column)
    elif column.infinite:
        yield rules.measured(column.name, finite(column), "A number whose infinities are gaps")
    elif column.kind == "numeric":
        yield rules.measured(column.name, {"from": column.name}, "A number")
    else:
        yield rules.measured(f"{column.name}_days", days_of(column), "The date as a count of days")
        for part, reads, labels in cycles_of(column) if untested else ():
            fact = f"The {part} of {quoted(column.name)}"
            yield rules.labelled(f"{column.name}_{part}", reads, labels, fact)


def _assembled(
    source: Source, options: dict[str, Any], choices: Sequence[Choice]
) -> tuple[Suggestion, dict[str, str], int]:
    """The spec, the reasons by feature, and the number of columns that it generates."""
    progress.report("Counting the output's columns")
    kept = {name.lower() for name in options["keep"]}
    titles = [choice.name[:100] for choice in choices]
    for _ in range(3):
        features, reasons = {}, {}
        for name, choice in zip(titles, choices, strict=True):
            while name in features:
                name += "_"
            reads = {k: v for k, v in choice.reads.items() if (k, v) != ("from", name)}
            features[name], reasons[name] = reads | {"encode": choice.encode}, choice.reason
        spec = Suggestion.from_dict(options | {"features": features})
        plan = spec.plan()
        generated = learn_columns(plan, with_expression_types(Learned(plan), source)).plan.outputs
        if not (clashing := {output.feature for output in generated if output.name in kept}):
            return spec, reasons, len(generated)
        titles = [f"{name}_encoded" if name in clashing else name for name in features]
    raise SqlcatError(f"the outputs of {listing(clashing)} clash with kept columns. Rename those.")
