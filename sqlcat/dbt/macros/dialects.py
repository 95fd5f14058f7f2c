"""Each dialect as a dispatched macro that lists how it differs from the most usual spellings."""

from collections import Counter
from collections.abc import Callable

from sqlcat.dbt.macros.jinja import table
from sqlcat.dbt.text import constant
from sqlcat.sql.dialects import DIALECTS, Dialect

_PRIMITIVES = """any_order any_text contains decimal double epoch_micros exact flag_if greatest
hash32 integer is_nan least lower matches prefix replace_pattern require text text_order trim"""


def _escapes(write: Callable[[str], str], characters: str, start: str = "") -> dict[str, object]:
    """Find how a dialect encloses text, and what it writes for each character that it changes."""
    sample = write(f"<{start}>")
    spellings = {c: write(f"<{start}<${c}>").split("<$")[1].split(">")[0] for c in characters}
    changed = {c: spelled for c, spelled in spellings.items() if spelled != c}
    return {"open": sample.split("<")[0], "close": sample.split(">")[1], "escapes": changed}


def _spellings(dialect: Dialect) -> dict[str, str]:
    spellings: dict[str, object] = {
        "name": dialect.name,
        "identifier": _escapes(dialect.quote, '"`\\'),
        "plain_string": _escapes(dialect.string, "'"),
        "escaped_string": _escapes(dialect.string, "'\\\n\r{\0", start="\n"),
        "whole_pattern": dialect.whole_pattern,
        "folds_names": dialect.folds_names,
        "settings": dialect.settings,
    }
    spellings |= {name: dialect.primitives[f"_{name}"] for name in _PRIMITIVES.split()}
    return {name: constant(spelling) for name, spelling in spellings.items()}


def source() -> str:
    dialects = {name: _spellings(dialect) for name, dialect in DIALECTS.items()}
    uses = Counter(entry for spellings in dialects.values() for entry in spellings.items())
    usual: dict[str, str] = {}
    for (name, spelling), count in uses.most_common():
        if count > 2:
            usual.setdefault(name, spelling)
    macros = [table("_usual_spellings", dict(sorted(usual.items())))]
    for dialect, spellings in dialects.items():
        own = {name: s for name, s in sorted(spellings.items()) if usual.get(name) != s}
        macros.append(table(f"{dialect}__dialect", own, onto="sqlcat._usual_spellings()"))
    return "\n".join(macros)
