"""A fit's categories as users see them: a feature's mapping, and decoding back to labels."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from sqlcat.encoders import Encoder, OneHot, Ordinal, Polynomial
from sqlcat.encoders.positions import Positional
from sqlcat.encoders.row import Level
from sqlcat.errors import SqlcatError, nearest, quoted
from sqlcat.fit.run import Run
from sqlcat.io import frames
from sqlcat.io.sources import open_source
from sqlcat.plan import Columns, FeaturePlan, LabelInput, Learned, MappingTable
from sqlcat.plan.bins import bin_labels
from sqlcat.plan.learned import plain_label

if TYPE_CHECKING:
    import pandas as pd


def mapped_member(learned: Learned, name: str) -> FeaturePlan | None:
    """The feature if it has a mapping, or else the first of its companions that has one."""
    family = (f for f in learned.plan.features.values() if f.written.owner == name)
    return next((feature for feature in family if feature.values), None)


def _shown(level: Level) -> Any:
    if level.kind != "label":
        return None
    return level.labels if len(level.labels) > 1 else level.labels[0]


def _encode_labels(
    learned: Learned, feature: FeaturePlan, encoder: Encoder, labels: pa.Table
) -> pa.Table:
    """The encoder's columns for labels that are already clean."""
    plan = learned.plan.only({feature.name})
    mapping, inputs = plan.mappings[feature.mapping], tuple(map(LabelInput, labels.column_names))
    mapping = replace(mapping, key=replace(mapping.key, labels=inputs, missing="category"))
    outputs = tuple(output for output in plan.outputs if output.encoder is encoder)
    plan = replace(plan, features={}, mappings={mapping.name: mapping}, outputs=outputs)
    fractions = [name for name in labels.column_names if labels[name].type == pa.float64()]
    bare = replace(
        learned, plan=plan, column_types={}, label_types=dict.fromkeys(fractions, "fraction")
    )
    with open_source(labels) as source:
        return source.engine.run(Run(bare, source, training=False).tree("none"))


def mapping_frame(learned: Learned, name: str) -> "pd.DataFrame":
    import pandas as pd

    features = learned.plan.spec.features
    if (found := Columns(features).find(str(name))) is None:
        raise SqlcatError(f"there is no feature {quoted(name)}. {nearest(name, features)}")
    if (feature := mapped_member(learned, found)) is None:
        raise SqlcatError(f"feature {quoted(found)} learns nothing, so it has no mapping.")
    table = learned.tables[feature.mapping]
    rows = table.rows
    shown = rows.select(["kind", *(v for v in feature.values if not v.startswith("position_"))])
    for other in _on_other_columns(learned, feature):
        theirs = learned.tables[other.mapping]
        for value in (value for value in other.values if value not in shown.column_names):
            shown = shown.append_column(value, theirs.rows[value].take(_places(table, theirs)))
    for encoder in feature.options.encode:
        if isinstance(encoder, Ordinal) and encoder.listed():
            codes = _encode_labels(learned, feature, encoder, rows.select(table.label_columns))[0]
            own = pc.is_in(rows["kind"], pa.array(["label", "null"]))
            unseen = pa.scalar(encoder.unseen_code(), codes.type)
            shown = shown.append_column(encoder.id, pc.if_else(own, codes, unseen))
    frame = frames.to_pandas(shown)
    if table.width:
        levels = map(table.level, rows.select(["kind", *table.label_columns]).to_pylist())
        frame.insert(1, "category", pd.Series(list(map(_shown, levels)), dtype=object))
    if learned.plan.mappings[feature.mapping].key.of_words:
        frame["kind"] = frame["kind"].replace("null", "all")
    return frame.take(_order_of_bins(learned, feature).to_numpy()).reset_index(drop=True)


def _on_other_columns(learned: Learned, feature: FeaturePlan) -> list[FeaturePlan]:
    """The members of a feature's family that have its categories, and aggregates or targets."""
    plan = learned.plan
    key = replace(plan.mappings[feature.mapping].key, number=None)
    return [
        member
        for member in plan.features.values()
        if member.written.owner == feature.written.owner
        and member.written.other
        and replace(plan.mappings[member.mapping].key, number=None) == key
    ]


def _places(table: MappingTable, other: MappingTable) -> list[int]:
    """Where each category is in another table, which a refit may have given fewer of them."""
    places = {other.level(row): place for place, row in enumerate(other.rows.to_pylist())}
    return [places.get(table.level(row), len(places) - 1) for row in table.rows.to_pylist()]


def _order_of_bins(learned: Learned, feature: FeaturePlan) -> pa.Array:
    """The places of a mapping's rows, once any bins are in the order of their values."""
    table, labels = (
        learned.tables[feature.mapping],
        learned.plan.mappings[feature.mapping].key.labels,
    )
    keys = {"kind": table.rows["kind"]}
    for name, edges in zip(table.label_columns, map(learned.edges_of, labels), strict=True):
        own = table.rows[name]
        keys[name] = own if edges is None else pc.index_in(own, pa.array(bin_labels(edges)))
    return pc.sort_indices(pa.table(keys), [(name, "ascending") for name in keys])


def _tells_apart(encoder: Encoder) -> bool:
    return isinstance(encoder, OneHot | Positional) and not isinstance(encoder, Polynomial)


def _candidates(table: MappingTable, encoder: Encoder) -> pa.Table:
    """The labels that the encoder has a code for."""
    if not (listed := encoder.listed()):
        return table.known.select(table.label_columns)
    arrays = []
    for part in zip(*(level.labels for level in listed), strict=True):
        has_text = any(isinstance(label, str) for label in part)
        arrays.append(pa.array([str(x) if has_text and x is not None else x for x in part]))
    return pa.table(arrays, names=table.label_columns)


def decode(learned: Learned, encoded: object) -> "pd.DataFrame":
    import pandas as pd

    frame = frames.as_frame(encoded)
    if frame is None:
        raise SqlcatError("decode takes a data frame of encoded columns.")
    data = frames.to_pandas(frame) if isinstance(frame, pa.Table) else frame
    decoded = {}
    for feature in learned.plan.features.values():
        for encoder in filter(_tells_apart, feature.options.encode):
            names = [
                o.name
                for o in learned.plan.outputs
                if (o.feature, o.encoder) == (feature.name, encoder)
            ]
            if feature.name in decoded or not names or not set(names) <= set(data.columns):
                continue
            labels = _candidates(learned.tables[feature.mapping], encoder)
            codes = _encode_labels(learned, feature, encoder, labels).to_pandas().astype(float)
            rows = zip(
                *(map(plain_label, column.to_pylist()) for column in labels.columns), strict=True
            )
            codes["_label"] = pd.Series([r if len(r) > 1 else r[0] for r in rows], dtype=object)
            # A code that several labels share, as outside `top`, stands for none of them.
            codes = codes[~codes.duplicated(names, keep=False)]
            if isinstance(encoder, OneHot) and encoder.top and not encoder.drop:
                codes = codes[codes[names].any(axis=1)]
            found = data[names].astype(float).merge(codes, how="left", on=names)["_label"]
            decoded[feature.name] = found.where(found.notna(), None).set_axis(data.index)
    if not decoded:
        raise SqlcatError(
            "nothing here can be decoded: that takes all the columns of a one_hot, ordinal, "
            "binary or other position code."
        )
    return pd.DataFrame(decoded)
