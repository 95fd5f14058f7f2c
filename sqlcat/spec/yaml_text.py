"""The spec as YAML, in which text stays as it was typed."""

import io
import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.resolver import VersionedResolver

from sqlcat import limits
from sqlcat.errors import SpecError, quoted

# Only a spelling that would be written back the same is a number, a Boolean or null.
# `007`, `1.50`, `NO`, `True` and dates stay text, and an option that wants a number reads it.
_PLAIN = [
    ("null", r"null|~|"),
    ("bool", r"true|false"),
    ("int", r"0|-?[1-9][0-9]{0,17}"),
    ("float", r"-?(0|[1-9][0-9]{0,14})\.([0-9]{0,14}[1-9])"),
    ("merge", r"<<"),
]
_RESOLVERS = {None: [(f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{p})\\Z")) for tag, p in _PLAIN]}


class _AsTyped(VersionedResolver):
    @property
    def versioned_resolver(self) -> Any:
        return _RESOLVERS


def parse_yaml(text: str) -> Any:
    if len(text) > limits.SPEC_BYTES:
        raise SpecError(
            f"a spec may have {limits.SPEC_BYTES:,} characters. Is this a fit, or data?"
        )
    yaml = YAML(typ="safe", pure=True)
    yaml.Resolver = _AsTyped
    yaml.max_depth = limits.SPEC_DEPTH
    try:
        return yaml.load(text)
    except MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise SpecError(f"{line}this is not valid YAML: {quoted(error.problem)[1:-1]}.") from None
    except (YAMLError, ValueError, TypeError, KeyError, AssertionError, RecursionError) as error:
        raise SpecError(f"this is not valid YAML: {quoted(error)[1:-1]}.") from None


def check_size(data: Any) -> None:
    """Refuse data that is huge once its aliases are followed, or that holds itself."""
    pending, values = [(data, 0)], 0
    while pending:
        item, depth = pending.pop()
        if depth > limits.SPEC_DEPTH:
            raise SpecError(f"a spec may nest {limits.SPEC_DEPTH} deep.")
        children = (
            item.values()
            if isinstance(item, dict)
            else item
            if isinstance(item, list | tuple)
            else ()
        )
        if (values := values + len(children)) > limits.SPEC_VALUES:
            raise SpecError(f"a spec may have {limits.SPEC_VALUES:,} values.")
        pending += [(child, depth + 1) for child in children]


def write_yaml(data: Any) -> str:
    yaml, stream = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.width = False, 4096
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.representer.ignore_aliases = lambda _: True
    yaml.representer.add_representer(str, _represent_text)
    yaml.dump(data, stream)
    return stream.getvalue()


def _represent_text(representer: Any, text: str) -> Any:
    style = None if text.isprintable() else '"'
    return representer.represent_scalar("tag:yaml.org,2002:str", text, style=style)
