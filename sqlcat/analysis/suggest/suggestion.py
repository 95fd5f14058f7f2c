"""What `suggest` returns: a spec, and the reason for each of its choices."""

from pydantic import PrivateAttr

from sqlcat.analysis.suggest.advice import Advice, commented_yaml
from sqlcat.fit.api import Spec


class Suggestion(Spec):
    """A spec that carries its `advice`, which its YAML shows as comments."""

    _advice: Advice | None = PrivateAttr(default=None)

    @property
    def advice(self) -> Advice:
        return self._advice or Advice()

    def to_yaml(self) -> str:
        return commented_yaml(self.to_dict(), self._advice) if self._advice else super().to_yaml()

    def __str__(self) -> str:
        return self.to_yaml()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spec) and self.to_dict() == other.to_dict()
