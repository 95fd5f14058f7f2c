"""`evaluate`: how well models do on the output of specs, each refitted inside every split."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Any

from sqlcat.analysis.evaluate.evaluation import Evaluation, Metric
from sqlcat.analysis.target import read_target
from sqlcat.analysis.timeline import Timeline
from sqlcat.errors import SqlcatError, quoted, whole_number
from sqlcat.fit.api import Spec
from sqlcat.io.read_options import ReadOptions
from sqlcat.io.sources import Source, open_source
from sqlcat.spec.feature import Feature
from sqlcat.spec.options import TargetColumn

ENCODERS = ("one_hot", "ordinal", "count", "target")
_MOST_FLAGS = 100


def evaluate(
    specs: Spec | Sequence[Spec] | Mapping[str, Spec] | None,
    source: object,
    db: object = None,
    *,
    target: str | Mapping[str, Any] | None = None,
    time: str | Mapping[str, Any] | None = None,
    column: str | None = None,
    encoders: Sequence[object] = (),
    models: object = ("linear", "boosting"),
    folds: int = 5,
    holdout: float | str | None = None,
    seed: int = 0,
    sample: int = 100_000,
    dialect: str | None = None,
    read: ReadOptions | None = None,
) -> Evaluation:
    """Compare specs, or `encoders` for one `column`, by cross-validation or a holdout.

    Args:
        specs: One spec, a list, or a mapping by name. None compares a `column` alone.
        source, db, dialect, read: The rows and how to read them, as for `Spec.fit`.
        target: The column to predict, if not the specs' own.
        time: The rows' time, written as in a spec, if not the specs' own. Splits then go forward.
        column, encoders: A column or feature, and the encoders to compare for it.
        models: `linear`, `boosting`, `forest`, `adaboost` or any scikit-learn estimator.
        folds: The folds of cross-validation.
        holdout: In place of folds: a share of the rows, or a SQL condition that test rows meet.
        seed: Seeds the splits and the named models.
        sample: About how many rows to fetch at most, as the models run in this process.

    Example:
        >>> import pandas as pd, sqlcat
        >>> rows = pd.DataFrame({"city": ["ely", "rye"] * 20, "churned": [0, 1] * 20})
        >>> spec = sqlcat.Spec(target="churned", features={"city": "one_hot"})
        >>> found = evaluate({"flags": spec}, rows, models="linear")
        >>> found.score("flags", "linear", "roc_auc").test
        1.0
    """
    if not find_spec("sklearn"):
        raise SqlcatError("evaluate needs scikit-learn: pip install 'sqlcat[sklearn]'")
    from sqlcat.analysis.evaluate.contest import Contest
    from sqlcat.analysis.evaluate.models import estimators
    from sqlcat.analysis.evaluate.rows import read_rows, split_rows

    for name, value, least in (("folds", folds, 2), ("sample", sample, 10), ("seed", seed, 0)):
        whole_number(name, value, least)
    if not (isinstance(holdout, str | None) or (isinstance(holdout, float) and 0 < holdout < 1)):
        raise SqlcatError(
            f"`holdout` is a share between 0 and 1, or a SQL condition, not {quoted(holdout)}."
        )
    named = _by_name(specs)
    with open_source(source, db, dialect, read) as opened:
        chosen = None if target is None else read_target(opened, target)
        candidates = _candidates(named, chosen and chosen.plain(), time, column, encoders)
        first = _agreeing(candidates)
        timeline = _timeline(opened, candidates, time, first.target)
        condition = holdout if isinstance(holdout, str) else None
        rows = read_rows(opened, first, timeline, condition, sample)
    unfitted = estimators(models, rows.task, seed)
    splits, description = split_rows(rows, list(candidates.values()), folds, holdout, seed)
    contest = Contest(rows, splits, seed)
    for name, spec in candidates.items():
        contest.run(name, spec, unfitted)
    metrics: list[Metric] = ["rmse", "r2"] if rows.task == "regression" else ["roc_auc", "accuracy"]
    rivals = [
        [contest.score(s, model, m) for s in candidates] for m in metrics for model in unfitted
    ]
    assert first.target is not None
    return Evaluation(
        first.target.column,
        first.target.positive,
        rows.task,
        len(rows.y),
        description,
        contest.widths,
        tuple(score for scores in rivals for score in scores),
        tuple(comparison for scores in rivals for comparison in contest.compare(scores)),
        tuple(contest.notes()),
    )


def _by_name(specs: object) -> dict[str, Spec]:
    if not isinstance(specs, Mapping):
        listed = specs if isinstance(specs, list | tuple) else [] if specs is None else [specs]
        specs = {f"spec {i + 1}" if len(listed) > 1 else "spec": s for i, s in enumerate(listed)}
    if not all(isinstance(spec, Spec) for spec in specs.values()):
        raise SqlcatError("give a Spec, or a list or mapping of them. For a fit, give `fit.spec`.")
    return {str(name): spec for name, spec in specs.items()}


def _candidates(
    specs: dict[str, Spec],
    target: object,
    time: object,
    column: str | None,
    encoders: Sequence[object],
) -> dict[str, Spec]:
    """The specs to compare: those given, or one for each of a column's encoders."""
    given = {} if target is None else {"target": target}
    if column is None:
        if encoders or not specs:
            raise SqlcatError("give specs to compare, or a `column` whose encoders to compare.")
        return {name: Spec.from_dict(spec.to_dict() | given) for name, spec in specs.items()}
    if len(specs) > 1:
        raise SqlcatError("a column's encoders are compared within one spec, or with none.")
    base = next(iter(specs.values()), None)
    options = (base.to_dict() if base else {"keep": []}) | given
    if "target" not in options:
        raise SqlcatError("evaluate needs a target. Give `target` (--target).")
    if time is not None:
        options.setdefault("time", dict(time) if isinstance(time, Mapping) else time)
    features = dict(base.features) if base else {}
    name = next((n for n in features if n.casefold() == column.casefold()), column)
    before = features[name].options() if name in features else {}
    if isinstance(options.get("keep"), list):
        options["keep"] = [kept for kept in options["keep"] if kept.casefold() != name.casefold()]
    listed = [encoders] if isinstance(encoders, str) else encoders
    candidates = {}
    for encoder in listed or ENCODERS:
        capped = encoder == "one_hot" and not listed
        encode = {"one_hot": {"top": _MOST_FLAGS}} if capped else encoder
        feature = Feature(**before | {"encode": encode})
        title = encoder if isinstance(encoder, str) else _title(feature)
        candidates[title] = Spec.from_dict(options | {"features": features | {name: feature}})
    return candidates


def _title(feature: Feature) -> str:
    def described(kind: str, options: dict[str, Any]) -> str:
        given = ", ".join(f"{name}={value}" for name, value in options.items())
        return f"{kind}({given})" if given else kind

    return " + ".join(described(encoder.kind, encoder.options()) for encoder in feature.encode)


def _agreeing(specs: dict[str, Spec]) -> Spec:
    """The first spec, once it is known that all predict the same thing from the same rows."""
    first_name, first = next(iter(specs.items()))
    for name, spec in specs.items():
        if spec.target is None:
            raise SqlcatError(
                f"{quoted(name)} has no target. Add one, or give `target` (--target)."
            )
        for option in ("target", "where", "weight"):
            if getattr(spec, option) != getattr(first, option):
                raise SqlcatError(
                    f"{quoted(first_name)} and {quoted(name)} differ in `{option}`, so their "
                    "scores cannot be compared. Make it the same in both."
                )
    return first


def _timeline(
    source: Source,
    specs: dict[str, Spec],
    time: str | Mapping[str, Any] | None,
    target: TargetColumn | None,
) -> Timeline | None:
    """The time by which all specs are split: the one given, or that of the specs that have one."""
    times = {quoted(name): spec.time for name, spec in specs.items() if spec.time}
    given = {} if time is None else {"`time` (--time)": time}
    lines = {name: Timeline.of(source, own, target) for name, own in {**times, **given}.items()}
    if len({line.option.column for line in lines.values()}) > 1:
        raise SqlcatError(
            f"{' and '.join(lines)} differ in the column of `time`, so no one split suits them."
        )
    # No model may train on a target that one of them says is not known yet.
    return max(lines.values(), key=lambda line: (bool(line.known), line.gap), default=None)
