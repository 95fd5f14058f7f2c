"""The models and sources that generated models read."""

import re
from dataclasses import dataclass

from sqlcat.dbt.text import constant
from sqlcat.errors import SqlcatError, quoted

_SOURCE = re.compile(r"source:(?P<owner>[^.]+)\.(?P<name>.+)")
_MODEL = re.compile(r"(?:(?P<owner>\w+)\.)??(?P<name>\w[\w -]*)(?:\.v(?P<version>[0-9][\w.]*))?")


@dataclass(frozen=True)
class Input:
    name: str
    owner: str | None = None  # a source's name, or a model's package
    version: str | None = None
    is_source: bool = False

    @classmethod
    def parse(cls, text: str) -> "Input":
        """Read a name as dbt's selectors spell it."""
        if found := _SOURCE.fullmatch(text):
            return cls(found["name"], found["owner"], is_source=True)
        if found := _MODEL.fullmatch(text):
            return cls(found["name"], found["owner"], found["version"])
        raise SqlcatError(
            f"{quoted(text)} names nothing in dbt. Write MODEL, PACKAGE.MODEL, MODEL.v2 or "
            "source:SOURCE.TABLE."
        )

    def __str__(self) -> str:
        parts = self.owner, self.name, self.version and f"v{self.version}"
        return ("source:" if self.is_source else "") + ".".join(filter(None, parts))

    @property
    def call(self) -> str:
        """The Jinja expression for the relation."""
        arguments = [constant(part) for part in (self.owner, self.name) if part]
        arguments += [f"v={constant(self.version)}"] if self.version else []
        return f"{'source' if self.is_source else 'ref'}({', '.join(arguments)})"
