"""What `suggest` returns: a spec, and the reason for each of its choices."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Self, TypeAlias

from pydantic import PrivateAttr

from sqlcat.fit.unfitted import Spec

ModelKind: TypeAlias = Literal["tree", "linear"]


@dataclass(frozen=True)
class Search:
    """How much was tried, on how many rows."""

    rows: int
    budget: int
    columns: int  # that were crossed, strongest first
    pairs: int
    triples: int
    crosses_kept: int
    prefixes: int
    prefixes_kept: int


@dataclass(frozen=True)
class Advice:
    model: ModelKind = "tree"
    rows: int = 0
    width: int = 0  # the model's inputs: generated columns and kept numbers
    options: Mapping[str, str] = field(default_factory=dict)  # reasons, by top-level option
    features: Mapping[str, str] = field(default_factory=dict)  # reasons, by feature
    left_out: Mapping[str, str] = field(default_factory=dict)  # reasons, by column
    doubts: Mapping[str, str] = field(default_factory=dict)  # by column, of those left in
    search: Search | None = None


class Suggestion(Spec):
    """A spec that carries its `advice`, which its YAML shows as comments."""

    _advice: Advice | None = PrivateAttr(default=None)

    @property
    def advice(self) -> Advice:
        return self._advice or Advice()

    def advised(self, advice: Advice) -> Self:
        copy = self.model_copy()
        copy._advice = advice
        return copy

    def to_yaml(self) -> str:
        from sqlcat.analysis.suggest_view import commented_yaml

        return commented_yaml(self.to_dict(), self._advice) if self._advice else super().to_yaml()

    def __str__(self) -> str:
        return self.to_yaml()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spec) and self.to_dict() == other.to_dict()
