"""Text that must reach the warehouse or the docs unchanged, through dbt's YAML and Jinja."""

import io
import re
import uuid
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter

# Jinja acts on its three openers, and turns a carriage return into a line feed.
_ACTIVE = re.compile(r"\{(?=[{%#\r])|\r")
# dbt reads YAML 1.1, in which these words and many spellings of a number are not text.
_PLAIN = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)\Z)[A-Za-z_].*")


def constant(value: object) -> str:
    """A Jinja constant. Jinja reads Python's spelling of strings, numbers, None and containers."""
    return ascii(value)


def escape_jinja(text: str) -> str:
    """A template that renders as the text."""
    return _ACTIVE.sub(lambda found: f"{{{{ {constant(found[0])} }}}}", text)


class Slots:
    """Stands words in for Jinja while SQL is written, since sqlglot must not see Jinja."""

    def __init__(self) -> None:
        self._mark = f"slot{uuid.uuid4().hex}_"  # which no label or name can hold
        self._jinja: list[str] = []

    def hold(self, jinja: str) -> str:
        self._jinja.append(jinja)
        return f"{self._mark}{len(self._jinja) - 1:06}"

    def template(self, sql: str) -> str:
        """The SQL as a template, in which only what was held is Jinja."""
        slot = f"{self._mark}([0-9]{{6}})"
        return re.sub(slot, lambda found: self._jinja[int(found[1])], escape_jinja(sql))


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text(self, text: str) -> Any:
        style = "|" if "\n" in text else None
        if not text.replace("\n", "").isprintable() or not (style or _PLAIN.match(text)):
            style = '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=style)


_Representer.add_representer(str, _Representer.text)


def to_yaml(data: Any) -> str:
    yaml, stream = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer, yaml.default_flow_style, yaml.width = _Representer, False, 2**30
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(data, stream)
    return stream.getvalue()
