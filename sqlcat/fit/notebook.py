"""How specs and fits look in a notebook."""

from typing import Any

from sqlcat.fit.vocabulary import mapped_member
from sqlcat.model import plain
from sqlcat.pages.panel import Finding, Grid, Panel
from sqlcat.pages.words import counted, figure, label_text, visible
from sqlcat.plan import FeaturePlan, Learned, MappingTable
from sqlcat.spec.options import Options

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
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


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


def _mapping_grid(feature: FeaturePlan, mapping: MappingTable) -> Grid:
    """The most frequent categories, and the special ones."""
    order = [("count", "descending"), *((name, "ascending") for name in mapping.label_columns)]
    shown = mapping.labelled.sort_by(order).slice(0, _CATEGORIES).to_pylist()
    rows = []
    for row in (*shown, *(special for _, special in sorted(mapping.special.items()))):
        labels = mapping.level(row).labels
        label = label_text(labels[0] if len(labels) == 1 else labels)
        cells = {"kind": row["kind"], "category": label if row["kind"] == "label" else ""}
        for name in feature.values:
            if not name.startswith("position_"):
                value = row[name]
                cells[name] = label_text(value) if isinstance(value, str) else figure(value)
        rows.append(cells | ({} if mapping.width else {"kind": ""}))
    return Grid(rows, text=("kind", "category"))


def fit_html(learned: Learned) -> str:
    spec = learned.plan.spec
    rows, parts = _features(spec), []
    outputs: dict[str, list[str]] = {}
    for output in learned.plan.outputs:
        outputs.setdefault(output.feature, []).append(output.name)
    for row, name in zip(rows, spec.features, strict=False):
        mapped = mapped_member(learned, name)
        mapping = mapped and learned.tables[mapped.mapping]
        row["categories"] = figure(mapping.size) if mapping and mapping.width else ""
        row["columns"] = _some(outputs.get(name, []), _OUTPUTS)
        if mapped and mapping:
            cut = f", {_CATEGORIES} most frequent" if len(mapping.labelled) > _CATEGORIES else ""
            parts.append((f"Mapping of {visible(name)}{cut}", _mapping_grid(mapped, mapping)))
    title = f"Fit of {counted(learned.rows, 'row')}, {counted(len(learned.plan.outputs), 'column')}"
    table = Grid(rows, text=[name for name in rows[0] if name != "categories"])
    return _panel(title, spec, table, parts)
