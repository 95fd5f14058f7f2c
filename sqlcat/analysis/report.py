"""What the results of `profile`, `check` and `evaluate` have in common."""

import json
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any

from sqlcat.pages.panel import Panel


@dataclass(frozen=True)
class SourceSize:
    name: str
    rows: int


@dataclass(frozen=True, repr=False)
class Report(ABC):
    """A result that prints as a table, in a terminal or a notebook, and converts to plain data."""

    @abstractmethod
    def panel(self) -> Panel:
        """The result as it is shown."""

    def to_dict(self) -> dict[str, Any]:
        """Every measure, as dicts and tuples."""
        return asdict(self)

    def to_json(self) -> str:
        """Every measure, as JSON text."""
        return json.dumps(self.to_dict(), indent=2)

    def __repr__(self) -> str:
        return str(self.panel())

    def _repr_html_(self) -> str:
        return self.panel().html()
