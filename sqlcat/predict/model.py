"""A trained model as plain data, whichever library made it: sums of terms, and then a link."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from pydantic import FiniteFloat

from sqlcat.errors import SqlcatError
from sqlcat.plan.names import LONGEST, stems, with_digest

MOST_SPLITS = 100_000
MOST_DEPTH = 100

Link: TypeAlias = Literal["identity", "exp", "sigmoid", "softmax"]


class Split(NamedTuple):
    """A value goes left if, as a double, it is at most the threshold, or if there is none."""

    input: int
    threshold: FiniteFloat | None
    missing_left: bool
    left: "FiniteFloat | Split"
    right: "FiniteFloat | Split"


Tree: TypeAlias = float | Split


@dataclass(frozen=True)
class Score:
    """The intercept, plus each input times its weight, plus a leaf of each tree."""

    intercept: float = 0.0
    weights: tuple[float, ...] = ()
    trees: tuple[Tree, ...] = ()


@dataclass(frozen=True)
class Model:
    inputs: tuple[str, ...]
    link: Link
    scores: tuple[Score, ...]  # one, or one for each of more than two classes
    classes: tuple[str, ...] = ()
    complement: bool = False  # the first of two classes is the positive one

    def __post_init__(self) -> None:
        if len(self.scores) != (len(self.classes) if len(self.classes) > 2 else 1):
            raise SqlcatError("the model must predict one target, with a score for each class.")
        if any(len(score.weights) not in (0, len(self.inputs)) for score in self.scores):
            raise SqlcatError("the model's weights do not match its inputs.")
        for count, (split, depth) in enumerate(self.splits(), 1):
            if not 0 <= split.input < len(self.inputs):
                raise SqlcatError("the model splits on an input that it does not have.")
            if count > MOST_SPLITS or depth > MOST_DEPTH:
                raise too_large()

    @property
    def columns(self) -> list[str]:
        if len(self.scores) == 1:
            return ["prediction"]
        names = stems(f"prediction_{label}" for label in self.classes)
        return [n if len(n) <= LONGEST else with_digest(n, whole) for whole, n in names.items()]

    def splits(self) -> Iterator[tuple[Split, int]]:
        """Every split, with its depth."""
        pending = [(tree, 1) for score in self.scores for tree in score.trees]
        while pending:
            tree, depth = pending.pop()
            if isinstance(tree, Split):
                yield tree, depth
                pending += [(tree.left, depth + 1), (tree.right, depth + 1)]


@dataclass(frozen=True)
class Examples:
    """A few rows of a model's inputs, and what its own library predicted for them."""

    inputs: tuple[tuple[bool | int | float | None, ...], ...]  # in the order of `Model.inputs`
    predictions: tuple[tuple[float, ...], ...]  # in the order of `Model.columns`
    tolerance: float  # the largest difference that the library's own rounding explains


def too_large() -> SqlcatError:
    return SqlcatError(
        f"the model is too large for SQL, which takes {MOST_SPLITS:,} splits in trees up to "
        f"{MOST_DEPTH} deep. Train fewer or smaller trees."
    )
