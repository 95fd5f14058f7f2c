"""From a library's object to a `Model`. No library is imported: its objects are only read."""

from dataclasses import replace
from typing import Any

from sqlcat.errors import SqlcatError, listing
from sqlcat.fit.api import Fit
from sqlcat.predict.model import Model, Score, Split, Tree, too_large
from sqlcat.predict.readers import from_lightgbm, from_sklearn, from_xgboost
from sqlcat.predict.readers.base import Reading, unsupported

_READERS = {
    "sklearn": from_sklearn.read,
    "lightgbm": from_lightgbm.read,
    "xgboost": from_xgboost.read,
}


def from_pipeline(pipeline: Any) -> tuple[Fit, Any]:
    """The fit and the model of a Pipeline."""
    steps = [
        step for _, step in getattr(pipeline, "steps", ()) if step not in (None, "passthrough")
    ]
    if not steps:
        raise SqlcatError("give a fit and a model, or a Pipeline of SqlcatEncoder and a model.")
    if len(steps) != 2 or not isinstance(getattr(steps[0], "fit_", None), Fit):
        found = listing(type(step).__name__ for step in steps)
        raise SqlcatError(
            f"the Pipeline must be a fitted SqlcatEncoder and then a model, but it has {found}."
        )
    return steps[0].fit_, steps[1]


def read_model(fit: Fit, trained: Any) -> tuple[Model, Reading]:
    kind, library = type(trained).__name__, type(trained).__module__.partition(".")[0]
    if library not in _READERS:
        advice = "It reads models of scikit-learn, LightGBM and XGBoost."
        raise unsupported(f"a {kind} from {library}", advice)
    if hasattr(trained, "fit") and not hasattr(trained, "n_features_in_"):
        raise SqlcatError(f"the {kind} has not been fitted.")
    try:
        reading = _READERS[library](trained)
    except RecursionError:
        raise too_large() from None
    classes = tuple(map(str, getattr(trained, "classes_", ())))
    if len(classes) == 1:
        raise SqlcatError(f"the {kind} was trained on one class, {listing(classes)}.")
    if not hasattr(trained, "fit") and len(reading.scores) > 1:  # a bare booster numbers them
        classes = tuple(map(str, range(len(reading.scores))))
    link, scores = reading.link, tuple(reading.scores)
    if len(classes) == len(scores) == 2:
        link, scores = "sigmoid", (_second_class(reading),)
    inputs = _inputs(fit, reading)
    return Model(inputs, link, scores, classes, _first_is_positive(fit, classes)), reading


def _second_class(reading: Reading) -> Score:
    """Two classes need one score. A softmax of two is the sigmoid of their difference."""
    first, second = reading.scores
    if reading.link == "sigmoid":
        return second
    trees = (*second.trees, *map(_negated, first.trees))
    return replace(second, intercept=second.intercept - first.intercept, trees=trees)


def _negated(tree: Tree) -> Tree:
    if isinstance(tree, Split):
        return tree._replace(left=_negated(tree.left), right=_negated(tree.right))
    return -tree


def _first_is_positive(fit: Fit, classes: tuple[str, ...]) -> bool:
    """Classes 0 and 1 may be the target recoded, so there 1 is positive whatever the spec says."""
    positive = fit.spec.target.positive if fit.spec.target else None
    named = positive is not None and len(classes) == 2 and classes != ("0", "1")
    return named and str(positive) == classes[0]


def _inputs(fit: Fit, reading: Reading) -> tuple[str, ...]:
    offered, advice = fit.inputs, "Train it on `fit.transform(rows)[fit.inputs]`."
    if reading.names is None and reading.width != len(offered):
        raise SqlcatError(
            f"the model has {reading.width:,} inputs with no names, and the fit has "
            f"{len(offered):,}. {advice}"
        )
    # LightGBM writes a space in a name as an underscore.
    own = {name.replace(" ", "_"): name for name in offered} | {name: name for name in offered}
    names = offered if reading.names is None else list(reading.names)
    if foreign := [name for name in names if name not in own]:
        raise SqlcatError(f"the model reads {listing(foreign)}, not among `fit.inputs`. {advice}")
    if text := [o.name for o in fit.learned.plan.outputs if o.type == "text" and o.name in names]:
        raise SqlcatError(f"the model reads {listing(text)}, which the fit gives as text.")
    return tuple(own[name] for name in names)
