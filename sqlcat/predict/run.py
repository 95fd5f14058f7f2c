"""A fit's run, with a model after it."""

from dataclasses import dataclass, fields
from typing import Any

from sqlcat.fit.run import Kept, Run
from sqlcat.io import frames
from sqlcat.predict.model import Model
from sqlcat.predict.query import check_size, prediction_query
from sqlcat.sql import Node, render


@dataclass(frozen=True, kw_only=True)
class PredictionRun(Run):
    """It writes and previews as any run does, but its rows are `keep` and the predictions."""

    model: Model
    keep: list[str]

    @property
    def values(self) -> str:
        return f"predictions from {super().values}"

    def tree(self, kept: Kept = "typed", ordered: bool = True) -> Node:
        features = Run(**{field.name: getattr(self, field.name) for field in fields(Run)})
        engine, relation = self.source.engine, self.source.relation
        query = prediction_query(
            self.model,
            self.learned,
            features.tree("none", ordered),
            relation,
            engine.dialect,
            [] if kept == "none" else self.keep,
            kept,
        )
        if most := engine.most_query_bytes:
            text = render(query, engine.dialect, pretty=False, checked=False)
            check_size(text, engine.dialect, most)
        return query

    def _in_ranges(self, kept: Kept) -> list[Node]:
        return [self.tree(kept)]  # so few columns are kept in order with little memory

    def frame(self, output: frames.Output = "pandas") -> Any:
        engine, given = self.source.engine, self.source.frame
        if given is None:
            return frames.as_output(engine.run(self.tree()), output)
        return frames.beside(given, self.keep, engine.run(self.tree("none")), output)
