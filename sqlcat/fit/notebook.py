"""How specs and fits look in a notebook."""

from typing import Any

from sqlcat.model import plain
from sqlcat.pages.panel import Finding, Grid, Panel
from sqlcat.pages.words import counted, figure, label_text, visible
from sqlcat.spec.options import Options
from sqlcat.sql.encoding import Encoding
from sqlcat.sql.learned import Mapping
from sqlcat.sql.units import Unit

_FEATURES = 100
_CATEGORIES = 10
_OUTPUTS = 6


def _inline(value: Any) -> str:
    """An option on one line, much as YAML would have it."""
    if isinstance(value, dict):
        pairs = [f"{label_text(key)}: {_inline(item)}" for key, item in value.items()]
        return f"{{{_some(pairs, _CATEGORIES)}}}"
    if isinstance(value, list):
        return f"[{_some(list(map(_inline, value)), _CATEGORIES)}]"
    return str(value).lower() if isinstance(value, bool) else label_text(value)


def _some(items: list[str], most: int) -> str:
    return ", ".join(items[:most]) + f" and {len(items) - most:,} more" * (len(items) > most)


def _settings(options: dict[str, Any], *left_out: str) -> list[str]:
    return [f"{k}: {_inline(plain(v))}" for k, v in options.items() if k not in left_out]


def _features(spec: Options) -> list[dict[str, str]]:
    rows = []
    for name, feature in list(spec.features.items())[:_FEATURES]:
        encoders = [_inline(encoder.plain()) for encoder in feature.encode]
        rows.append(
            {
                "feature": visible(name),
                "reads": visible(feature.sql or ", ".join(feature.from_)),
                "options": ", ".join(_settings(feature.options(), "from", "sql", "encode")),
                "encoders": ", ".join(e[1:-1] if e.startswith("{") else e for e in encoders),
            }
        )
    return rows


def _panel(title: str, spec: Options, table: Grid, parts: list[tuple[str, Grid]]) -> str:
    hidden = len(spec.features) - _FEATURES
    findings = [Finding(f"And {counted(hidden, 'more feature')}.")] if hidden > 0 else []
    return Panel(title, table, _settings(spec.plain(), "features"), findings, details=parts).html()


def spec_html(spec: Options) -> str:
    rows = _features(spec)
    title = f"Spec of {counted(len(spec.features), 'feature')}"
    return _panel(title, spec, Grid(rows, text=list(rows[0])), [])


def _mapping_grid(unit: Unit, mapping: Mapping, encoding: Encoding) -> Grid:
    """The most frequent categories, and the special ones."""
    values = [value.name for value in unit.values(encoding.learned.setting)]
    order = [("count", "descending"), *((name, "ascending") for name in mapping.label_columns)]
    shown = mapping.labelled.sort_by(order).slice(0, _CATEGORIES).to_pylist()
    rows = []
    for row in (*shown, *(special for _, special in sorted(mapping.special.items()))):
        labels = mapping.category(row).labels
        label = label_text(labels[0] if len(labels) == 1 else labels)
        cells = {"kind": row["kind"], "category": label * (row["kind"] == "label")}
        for name in values:
            if not name.startswith("position_"):
                value = row[name]
                cells[name] = label_text(value) if isinstance(value, str) else figure(value)
        rows.append(cells | ({} if unit.width else {"kind": ""}))
    return Grid(rows, text=("kind", "category"))


def fit_html(encoding: Encoding) -> str:
    rows, parts = _features(encoding.options), []
    outputs: dict[str, list[str]] = {}
    for column in encoding.columns:
        outputs.setdefault(column.feature, []).append(column.name)
    for row, unit in zip(rows, encoding.units.values(), strict=False):
        mapped = next((member for member in unit.family if member.has_mapping), None)
        mapping = mapped and encoding.learned.mappings[mapped.name]
        row["categories"] = figure(mapping.size) if mapping and mapping.width else ""
        row["columns"] = _some(outputs.get(unit.name, []), _OUTPUTS)
        if mapped and mapping:
            cut = mapping.labelled.num_rows > _CATEGORIES
            title = f"Mapping of {visible(unit.name)}" + f", {_CATEGORIES} most frequent" * cut
            parts.append((title, _mapping_grid(mapped, mapping, encoding)))
    columns = counted(len(encoding.columns), "column")
    title = f"Fit of {counted(encoding.learned.rows, 'row')}, {columns}"
    table = Grid(rows, text=[name for name in rows[0] if name != "categories"])
    return _panel(title, encoding.options, table, parts)
