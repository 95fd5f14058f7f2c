"""A fit's categories as users see them: a feature's mapping, and decoding back to labels."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from sqlcat.encoders import Encoder, OneHot, Ordinal, Polynomial
from sqlcat.encoders.base import Category
from sqlcat.encoders.positions import Positional
from sqlcat.errors import SqlcatError, nearest, quoted
from sqlcat.fit.run import Run
from sqlcat.io import frames
from sqlcat.io.sources import open_source
from sqlcat.sql.encoding import Encoding
from sqlcat.sql.learned import Mapping
from sqlcat.sql.names import Columns
from sqlcat.sql.units import Unit

if TYPE_CHECKING:
    import pandas as pd


def _unit(encoding: Encoding, feature: str) -> Unit:
    name = Columns(encoding.units).find(str(feature))
    if name is None:
        raise SqlcatError(
            f"there is no feature {quoted(feature)}. {nearest(feature, encoding.units)}"
        )
    unit = encoding.units[name]
    mapped = [member for member in unit.family if member.has_mapping]
    if not mapped:
        raise SqlcatError(f"{unit.role} learns nothing, so it has no mapping.")
    return mapped[0]


def _shown(category: Category) -> Any:
    if category.kind != "label":
        return None
    return category.labels if len(category.labels) > 1 else category.labels[0]


def _encode_labels(encoding: Encoding, unit: Unit, encoder: Encoder, labels: pa.Table) -> pa.Table:
    """The encoder's columns for labels that are already clean."""
    feature = unit.feature
    pooling = {"top": feature.top, "min_count": feature.min_count, "min_share": feature.min_share}
    bare = type(feature)(encode=encoder, **pooling)
    direct = replace(unit, feature=bare, columns=tuple(labels.column_names))
    columns = [c for c in encoding.columns if c.feature == unit.name and c.encoder is encoder]
    options = encoding.options.model_copy(update={"keep": ()})
    learned = replace(encoding.learned, columns={})
    with open_source(labels) as source:
        run = Run(
            Encoding(options, {unit.name: direct}, learned, columns, True), source, False, "auto"
        )
        return run.head(labels.num_rows)


def mapping_frame(encoding: Encoding, feature: str) -> "pd.DataFrame":
    import pandas as pd

    unit = _unit(encoding, feature)
    mapping = encoding.learned.mappings[unit.name]
    rows = mapping.sorted
    values = [v.name for v in unit.values(encoding.learned.setting)]
    shown = rows.select(["kind", *(name for name in values if not name.startswith("position_"))])
    for encoder in unit.feature.encode:
        if isinstance(encoder, Ordinal) and encoder.listed():
            codes = _encode_labels(encoding, unit, encoder, rows.select(unit.label_columns)).column(
                0
            )
            own = pc.is_in(rows["kind"], pa.array(["label", "null"]))
            unseen = pa.scalar(encoder.unseen_code(), codes.type)
            shown = shown.append_column(encoder.id, pc.if_else(own, codes, unseen))
    frame = frames.to_pandas(shown)
    if unit.width:
        labels = rows.select(["kind", *unit.label_columns]).to_pylist()
        frame.insert(
            1, "category", pd.Series([_shown(mapping.category(r)) for r in labels], dtype=object)
        )
    return frame


def _tells_apart(encoder: Encoder) -> bool:
    return isinstance(encoder, OneHot | Positional) and not isinstance(encoder, Polynomial)


def _candidates(mapping: Mapping, encoder: Encoder) -> pa.Table:
    """The labels that the encoder has a code for."""
    if listed := encoder.listed():
        parts = zip(*(category.labels for category in listed), strict=True)
        arrays = [
            pa.array(
                part
                if all(not isinstance(c, str) for c in part)
                else [c if c is None else str(c) for c in part]
            )
            for part in parts
        ]
        return pa.table(arrays, names=mapping.label_columns)
    own = pc.is_in(mapping.table["kind"], pa.array(["label", "null"]))
    return mapping.table.filter(own).select(mapping.label_columns)


def decode(encoding: Encoding, encoded: object) -> "pd.DataFrame":
    import pandas as pd

    frame = frames.as_frame(encoded)
    if frame is None:
        raise SqlcatError("decode takes a data frame of encoded columns.")
    data = frames.to_pandas(frame) if isinstance(frame, pa.Table) else frame
    decoded = {}
    for unit in encoding.units.values():
        for encoder in filter(_tells_apart, unit.feature.encode):
            names = [
                c.name for c in encoding.columns if c.feature == unit.name and c.encoder is encoder
            ]
            if unit.name in decoded or not names or not set(names) <= set(data.columns):
                continue
            labels = _candidates(encoding.learned.mappings[unit.name], encoder)
            codes = _encode_labels(encoding, unit, encoder, labels).to_pandas().astype(float)
            rows = zip(*(column.to_pylist() for column in labels.columns), strict=True)
            codes["_label"] = pd.Series([r if len(r) > 1 else r[0] for r in rows], dtype=object)
            # A code that several labels share, as outside `top`, stands for none of them.
            codes = codes[~codes.duplicated(names, keep=False)]
            if isinstance(encoder, OneHot) and encoder.top and not encoder.drop:
                codes = codes[codes[names].any(axis=1)]
            found = data[names].astype(float).merge(codes, how="left", on=names)["_label"]
            decoded[unit.name] = found.where(found.notna(), None).set_axis(data.index)
    if not decoded:
        raise SqlcatError(
            "nothing here can be decoded: that takes all the columns of a one_hot, ordinal, "
            "binary or other position code."
        )
    return pd.DataFrame(decoded)
