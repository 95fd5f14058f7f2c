"""`evaluate`: how well models do on the output of specs, each refitted inside every split."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from sqlcat import progress
from sqlcat.analysis.evaluation import Comparison, Evaluation, Metric, Score
from sqlcat.analysis.outcome import read_target
from sqlcat.errors import SqlcatError, listing, quoted
from sqlcat.fit.unfitted import Spec
from sqlcat.io.read_options import ReadOptions
from sqlcat.io.sources import open_source
from sqlcat.spec.options import Feature
from sqlcat.sql.keep import training_only

if TYPE_CHECKING:
    import pandas as pd

    from sqlcat.analysis.evaluate_models import Predictions
    from sqlcat.analysis.evaluate_rows import Rows, Split

ENCODERS = ("one_hot", "ordinal", "count", "target")
_MOST_FLAGS = 100
_MOST_CATEGORIES = 255  # what scikit-learn's boosted trees take


def evaluate(
    specs: Spec | Sequence[Spec] | Mapping[str, Spec] | None,
    source: object,
    db: object = None,
    *,
    target: str | Mapping[str, Any] | None = None,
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

    `holdout` is a share of the rows, or a SQL condition that the test rows meet. `models` are
    linear, boosting, forest, adaboost or any scikit-learn estimator. The models run in this
    process, so about `sample` rows at most are fetched from the engine.
    """
    if not find_spec("sklearn"):
        raise SqlcatError("evaluate needs scikit-learn: pip install 'sqlcat[sklearn]'")
    from sqlcat.analysis.evaluate_models import estimators
    from sqlcat.analysis.evaluate_rows import read_rows, split_rows

    _check_sizes(folds, holdout, sample, seed)
    named = _by_name(specs)
    with open_source(source, db, dialect, read) as opened:
        chosen = None if target is None else read_target(opened, target)
        candidates = _candidates(named, chosen and chosen.plain(), column, encoders)
        first = _agreeing(candidates)
        probe = Spec.from_dict(
            first.to_dict() | {"folds": 5, "features": {"all": {"sql": "1", "encode": "target"}}}
        )
        rows = read_rows(opened, probe, holdout if isinstance(holdout, str) else None, sample)
    unfitted = estimators(models, rows.task, seed)
    splits, description = split_rows(rows, list(candidates.values()), folds, holdout, seed)
    trial = _Trial(rows, splits, seed)
    for name, spec in candidates.items():
        trial.run(name, spec, unfitted)
    metrics: list[Metric] = ["rmse", "r2"] if rows.task == "regression" else ["roc_auc", "accuracy"]
    contests = [
        [trial.score(s, model, m) for s in candidates] for m in metrics for model in unfitted
    ]
    assert first.target is not None
    return Evaluation(
        first.target.column,
        rows.task,
        len(rows.y),
        description,
        trial.widths,
        tuple(score for contest in contests for score in contest),
        tuple(comparison for contest in contests for comparison in trial.compare(contest)),
        tuple(trial.notes()),
    )


def _check_sizes(folds: int, holdout: float | str | None, sample: int, seed: int) -> None:
    for name, value, least in (("folds", folds, 2), ("sample", sample, 10), ("seed", seed, 0)):
        if not isinstance(value, int) or not least <= value < 2**32:
            raise SqlcatError(f"`{name}` is a whole number from {least}, not {quoted(value)}.")
    if not (isinstance(holdout, str | None) or (isinstance(holdout, float) and 0 < holdout < 1)):
        raise SqlcatError(
            f"`holdout` is a share between 0 and 1, or a SQL condition, not {quoted(holdout)}."
        )


def _by_name(specs: object) -> dict[str, Spec]:
    if not isinstance(specs, Mapping):
        listed = specs if isinstance(specs, list | tuple) else [] if specs is None else [specs]
        specs = {f"spec {i + 1}" if len(listed) > 1 else "spec": s for i, s in enumerate(listed)}
    if not all(isinstance(spec, Spec) for spec in specs.values()):
        raise SqlcatError("give a Spec, or a list or mapping of them. For a fit, give `fit.spec`.")
    return {str(name): spec for name, spec in specs.items()}


def _candidates(
    specs: dict[str, Spec], target: object, column: str | None, encoders: Sequence[object]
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
    (first_name, first), *others = specs.items()
    for name, spec in specs.items():
        if spec.target is None:
            raise SqlcatError(
                f"{quoted(name)} has no target. Add one, or give `target` (--target)."
            )
    for name, spec in others:
        for option in ("target", "where", "weight", "time"):
            if getattr(spec, option) != getattr(first, option):
                raise SqlcatError(
                    f"{quoted(first_name)} and {quoted(name)} differ in `{option}`, so their "
                    "scores cannot be compared. Make it the same in both."
                )
    return first


class _Trial:
    """Fits each spec and model on every split, and keeps the predictions."""

    def __init__(self, rows: "Rows", splits: list["Split"], seed: int) -> None:
        self._rows, self._splits, self._seed = rows, splits, seed
        self._predictions: dict[tuple[str, str], list[list[Predictions]]] = {}
        self._ignored: dict[str, None] = {}
        self.widths: dict[str, int] = {}

    def run(self, name: str, spec: Spec, estimators: Mapping[str, Any]) -> None:
        from sqlcat.analysis.evaluate_models import fitted, predictions

        rows = self._rows
        for number, split in enumerate(self._splits):
            try:
                inputs = self._inputs(spec, split)
            except SqlcatError as error:
                problem = str(error).replace("the frame", "the source")
                raise SqlcatError(f"{quoted(name)}: {problem}") from None
            self.widths.setdefault(name, inputs[0].shape[1])
            sides = [
                (x, rows.y[indexes], None if rows.weight is None else rows.weight[indexes])
                for x, indexes in zip(inputs, split, strict=True)
            ]
            for model, estimator in estimators.items():
                progress.report(f"Fitting {model} on {name}, {number + 1} of {len(self._splits)}")
                try:
                    trained = fitted(estimator, *sides[0])
                    found = [predictions(trained, rows.task, *side) for side in sides]
                except (ValueError, TypeError) as error:
                    raise SqlcatError(
                        f"model {quoted(model)} fails on {quoted(name)}: {error}"
                    ) from None
                self._predictions.setdefault((name, model), []).append(found)

    def _inputs(self, spec: Spec, split: "Split") -> list["pd.DataFrame"]:
        """The model's inputs: out-of-fold for the train rows, the full mapping for the test."""
        import pandas as pd

        train, test = (self._rows.table.take(indexes) for indexes in split)
        fit = spec.fit(train)
        frames = [fit.transform(train, training=True), fit.transform(test, training=False)]
        roles = {name.casefold() for name in (*spec.key, *training_only(spec))}
        generated = set(fit.columns)
        sides: list[dict[str, Any]] = [{}, {}]
        for name, values in frames[0].items():
            if name not in generated and str(name).casefold() in roles:
                continue
            numeric = pd.api.types.is_numeric_dtype(values) or pd.api.types.infer_dtype(values) in (
                "boolean",
                "decimal",
            )
            if numeric:
                for side, frame in zip(sides, frames, strict=True):
                    side[str(name)] = frame[name].astype("Float64").astype(float)
            elif name in generated:
                labels = values.value_counts().index[:_MOST_CATEGORIES]
                for side, frame in zip(sides, frames, strict=True):
                    known = frame[name].where(frame[name].isin(labels))
                    side[str(name)] = known.astype(pd.CategoricalDtype(labels))
            else:
                self._ignored[str(name)] = None
        return [pd.DataFrame(side) for side in sides]

    def score(self, spec: str, model: str, metric: Metric) -> Score:
        splits = self._predictions[spec, model]
        train, test = ([split[side].metric(metric) for split in splits] for side in (0, 1))
        return Score(spec, model, metric, sum(train) / len(train), sum(test) / len(test), (*test,))

    def compare(self, scores: list[Score]) -> Iterator[Comparison]:
        """Set each of one model's scores against the best, on the same rows."""
        from sqlcat.analysis import evaluate_models as noise

        def resampled(score: Score) -> Any:
            tested = self._predictions[score.spec, score.model][0][1]
            return noise.resampled(tested, score.metric, self._seed)

        best = max(scores, key=lambda score: -score.test if score.metric == "rmse" else score.test)
        others = [score for score in scores if score is not best]
        baseline = resampled(best) if others and len(self._splits) == 1 else None
        ratio = sum(len(test) for _, test in self._splits) / sum(len(t) for t, _ in self._splits)
        for score in others:
            if baseline is not None:
                margin = noise.margin_over_resamples(baseline - resampled(score))
            else:
                pairs = zip(best.test_by_split, score.test_by_split, strict=True)
                margin = noise.margin_over_folds([a - b for a, b in pairs], ratio)
            behind = abs(best.test - score.test)
            yield Comparison(
                score.spec, best.spec, score.model, score.metric, behind, margin, behind <= margin
            )

    def notes(self) -> Iterator[str]:
        if self._rows.available > len(self._rows.y):
            yield f"The rows are a sample of {self._rows.available:,}."
        if self._ignored:
            yield f"Kept columns that are not numbers were left out: {listing(self._ignored)}."
