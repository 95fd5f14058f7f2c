"""`suggest`: a spec for a source, chosen from its data."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sqlcat import limits, progress
from sqlcat.analysis import pairs, row_sample, scans
from sqlcat.analysis.kinds import FEW
from sqlcat.analysis.outcome import read_target
from sqlcat.analysis.profile import profile_source
from sqlcat.analysis.suggest_ideas import Explorer
from sqlcat.analysis.suggest_key import Key, find_key, given_key
from sqlcat.analysis.suggest_rules import MOST_FLAGS, Choice, Rules, cycles_of, days_of, finite
from sqlcat.analysis.suggest_trials import TREE_ENCODERS
from sqlcat.analysis.suggestion import Advice, ModelKind, Suggestion
from sqlcat.analysis.summary import ColumnProfile, Profile
from sqlcat.errors import SqlcatError, listing, nearest, quoted
from sqlcat.fit import plan
from sqlcat.io.read_options import ReadOptions
from sqlcat.io.sources import Source, open_source
from sqlcat.model import as_list
from sqlcat.sql.trees import sql

_WIDTH = limits.OUTPUT_COLUMNS * 3 // 4  # for the columns' own features; the rest is for crosses
_FINE_FOLDS = 10
_FAINT = 0.01  # a share of the target's variance
_NEARLY_ALL = 0.99
_IF_KNOWN = "if it is known before the target is."
_COMPARED_ROWS = 20_000
_COMPARED_COLUMNS = 12


def suggest(
    source: object,
    target: str | Mapping[str, Any] | None = None,
    *,
    model: ModelKind = "tree",
    key: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    budget: int = 100,
    sample: int = 30_000,
    db: object = None,
    dialect: str | None = None,
    read: ReadOptions | None = None,
) -> Suggestion:
    """A spec for a `tree` or a `linear` model, with the reasons for it in its `advice`.

    With a target it tries prefixes, and up to `budget` crosses, on about `sample` rows at most.
    """
    if model not in MOST_FLAGS:
        raise SqlcatError(f"there is no model {quoted(model)}. {nearest(model, MOST_FLAGS)}")
    for name, value, least in (("budget", budget, 0), ("sample", sample, 100)):
        if not isinstance(value, int) or value < least:
            raise SqlcatError(f"`{name}` is a whole number from {least}, not {quoted(value)}.")
    with open_source(source, db, dialect, read) as opened:
        reading = None if target is None else read_target(opened, target)
        keys = tuple(opened.relation.resolve(str(name), "`key`") for name in as_list(key or ()))
        excluded = {opened.relation.resolve(str(n), "`exclude`") for n in as_list(exclude or ())}
        if reading and reading.column in keys:
            raise SqlcatError("the target cannot be a key, as a row's fold would reveal it.")
        profile = profile_source(opened, reading, details=False)
        progress.report("Looking for a key")
        usable = [column for column in profile.columns if column.name not in excluded]
        found = given_key(opened, profile.rows, keys) if keys else find_key(opened, profile, usable)
        left_out = _left_out(opened, profile, found, excluded)
        columns = [column for column in profile.columns if column.name not in left_out]
        rules = _rules(model, profile, found, columns)
        extra: list[Choice] = []
        search, varies = None, profile.target is not None and profile.target.spread.std != 0
        if reading and varies:
            identifiers = [c for c in usable if c.kind == "identifier" and not c.leaks]
            explorer = Explorer(
                opened, profile, reading, found.columns if found.gives_folds else (), rules
            )
            extra, search = explorer.explore(columns, identifiers, budget, sample)
        # Trees take a number as it is, but in the key it would be mistaken for no input at all.
        numbers = [c.name for c in columns if c.kind == "numeric" and c.name not in found.columns]
        infinite = _infinite(opened, columns)
        numbers = [name for name in numbers if name not in infinite]
        if model == "linear" or (len(numbers) == len(columns) and not extra):
            numbers = []
        own = [c for c in columns if c.name not in numbers]
        choices = [
            *(choice for c in own for choice in _choices(c, rules, not varies, infinite)),
            *extra,
        ]
        if not choices:
            reasons = "".join(f" {quoted(n)}: {why}" for n, why in list(left_out.items())[:5])
            raise SqlcatError(f"{profile.source.name} has no column to encode.{reasons}")
        kept = {*numbers, *(found.columns if found.identifies else ())}
        kept |= {reading.column} if reading else set()
        options: dict[str, Any] = {
            "target": reading,
            "key": found.columns,
            "keep": [name for name in scans.types_of(opened) if name in kept],
        }
        if fine_folds := model == "tree" and rules.supervised and any(map(_learned_cross, extra)):
            options["folds"] = _FINE_FOLDS
        spec, reasons_by_feature, width = _assembled(opened, options, choices)
    reasons_by_option = {"key": found.reason}
    if reading and reading.positive is not None and isinstance(target, str):
        rarer = quoted(reading.positive)
        reasons_by_option["target"] = (
            f"Of its two labels, the rarer is the one to predict: {rarer}."
        )
    if fine_folds:
        reasons_by_option["folds"] = "A cross has few rows to a label, so a fold holds out less."
    if numbers:
        reasons_by_option["keep"] = "Trees take numbers as they are, so those pass through."
    return spec.advised(
        Advice(
            model,
            profile.rows,
            width + len(numbers),
            reasons_by_option,
            reasons_by_feature,
            left_out,
            {
                c.name: f"it all but predicts the target. Keep it only {_IF_KNOWN}"
                for c in columns
                if c.leaks
            },
            search,
        )
    )


def _learned_cross(choice: Choice) -> bool:
    return isinstance(choice.reads.get("from"), list) and choice.encode == [*TREE_ENCODERS]


def _left_out(source: Source, profile: Profile, key: Key, excluded: set[str]) -> dict[str, str]:
    """The columns that give the model nothing to go on, with the reasons."""

    def numbers_rows(column: ColumnProfile) -> bool:
        others = [profile[name].cardinality or 0 for name in key.columns if name != column.name]
        within_few = all(labels <= FEW for labels in others) and (column.cardinality or 0) > FEW
        return not others or (
            within_few and column.kind != "time" and (column.strength or 0) < _FAINT
        )

    def reason(column: ColumnProfile) -> str | None:
        if column.name in excluded:
            return "as asked."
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
    some = row_sample.thinned(source, profile.rows, _COMPARED_ROWS) if groups else source
    for group in groups:
        labels = {c.name: scans.label_of(some.relation, c.name, c.type).text().node for c in group}
        for pair in pairs.determinations(some, labels):
            if pair.mutual and pair.value > 1 - 1e-9:
                first, second = sorted([pair.first, pair.second], key=list(labels).index)
                yield second, f"it is {quoted(first)} under other labels."


def _infinite(source: Source, columns: Sequence[ColumnProfile]) -> set[str]:
    """The numeric columns that have infinite values, which would spoil a mean."""
    names, found = [c.name for c in columns if c.kind == "numeric" and c.type == "float"], set()
    for batch in scans.batches(names, 1000):
        cells = {f"x{i}": scans.value_of(source.relation, name) for i, name in enumerate(batch)}
        row = scans.totals(
            source, cells, {f"top_{x}": sql("MAX(ABS(:x))", x=sql(x)) for x in cells}
        )
        found |= {
            name for name, top in zip(batch, row.values(), strict=True) if (top or 0) >= 1e100
        }
    return found


def _rules(model: ModelKind, profile: Profile, key: Key, columns: Sequence[ColumnProfile]) -> Rules:
    """The rules for this model, tightened if the output would otherwise be too wide."""
    each = _WIDTH // max(1, len(columns))
    classes = len(profile.target.classes) if profile.target else 0
    supervised = profile.target is not None and key.gives_folds and classes < each
    return Rules(model, supervised, max(1, min(MOST_FLAGS[model], each - 1)), key.columns)


def _choices(
    column: ColumnProfile, rules: Rules, untested: bool, infinite: set[str]
) -> Iterator[Choice]:
    """A column's own features. With no target to test them on, a time gets all its cycles."""
    if column.categorical:
        yield rules.categorical(column)
    elif column.name in infinite:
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
        names, features = _distinct(titles), {}
        for name, choice in zip(names, choices, strict=True):
            reads = {k: v for k, v in choice.reads.items() if (k, v) != ("from", name)}
            features[name] = reads | {"encode": choice.encode}
        spec = Suggestion.from_dict(options | {"features": features})
        generated = plan.live(spec, plan.typed(spec, source)).columns
        if not (clashing := {column.feature for column in generated if column.name in kept}):
            reasons = {name: choice.reason for name, choice in zip(names, choices, strict=True)}
            return spec, reasons, len(generated)
        titles = [f"{name}_encoded" if name in clashing else name for name in names]
    raise SqlcatError(f"the outputs of {listing(clashing)} clash with kept columns. Rename those.")


def _distinct(titles: Sequence[str]) -> list[str]:
    names: dict[str, None] = {}
    for title in titles:
        while title in names:
            title += "_"
        names[title] = None
    return list(names)
