"""How specs, fits and checks look in a notebook."""

from typing import TYPE_CHECKING, Any

from sqlcat.analysis import wording
from sqlcat.analysis.report import render
from sqlcat.analysis.wording import Grid, counted, figure, label_text, visible
from sqlcat.model import plain
from sqlcat.sql.learned import Mapping
from sqlcat.sql.units import Unit

if TYPE_CHECKING:
    from sqlcat.analysis.drift import Check
    from sqlcat.fit.fitted import Fit
    from sqlcat.fit.unfitted import Spec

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


def _features(spec: "Spec") -> list[dict[str, str]]:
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


def _panel(title: str, spec: "Spec", table: Grid, parts: list[tuple[str, Grid]]) -> str:
    hidden = len(spec.features) - _FEATURES
    return render(
        "panel.html",
        title=title,
        facts=_settings(spec.plain(), "features"),
        table=table,
        findings=[wording.Finding(False, f"And {counted(hidden, 'more feature')}.")] * (hidden > 0),
        parts=parts,
    )


def spec_html(spec: "Spec") -> str:
    rows = _features(spec)
    title = f"Spec of {counted(len(spec.features), 'feature')}"
    return _panel(title, spec, wording.grid(rows, text=list(rows[0])), [])


def _mapping_grid(unit: Unit, mapping: Mapping, fit: "Fit") -> Grid:
    """The most frequent categories, and the special ones."""
    values = [value.name for value in unit.values(fit.encoding.learned.setting)]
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
    return wording.grid(rows, text=("kind", "category"))


def fit_html(fit: "Fit") -> str:
    encoding, rows, parts = fit.encoding, _features(fit.spec), []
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
            parts.append((title, _mapping_grid(mapped, mapping, fit)))
    title = f"Fit of {counted(encoding.learned.rows, 'row')}, {counted(len(fit.columns), 'column')}"
    table = wording.grid(rows, text=[name for name in rows[0] if name != "categories"])
    return _panel(title, fit.spec, table, parts)


def check_html(check: "Check") -> str:
    return render(
        "panel.html",
        title=wording.check_headline(check),
        facts=[],
        table=wording.check_grid(check),
        findings=wording.check_findings(check),
        parts=[],
    )
