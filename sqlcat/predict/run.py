"""A fit's run, with a model after it."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from sqlcat.fit.run import Kept, Run
from sqlcat.io import frames
from sqlcat.io.disk import FilePath
from sqlcat.io.outputs import write_file, writes_text
from sqlcat.predict.model import Model
from sqlcat.predict.query import check_size, prediction_query
from sqlcat.sql import Node, limited, render


@dataclass(frozen=True)
class PredictionRun:
    """It is used as a `Run` is, but its rows are `keep` and the predictions."""

    features: Run
    model: Model
    keep: list[str]

    @property
    def values(self) -> str:
        return f"predictions from {self.features.values}"

    def tree(self, kept: Kept = "typed") -> Node:
        run, engine = self.features, self.features.source.engine
        names, relation = [] if kept == "none" else self.keep, run.source.relation
        query = prediction_query(
            self.model, run.learned, run.tree("none"), relation, engine.dialect, names, kept
        )
        if most := engine.most_query_bytes:
            text = render(query, engine.dialect, pretty=False, checked=False)
            check_size(text, engine.dialect, most)
        return query

    def head(self, rows: int) -> pa.Table:
        return self.features.source.engine.run(limited(self.tree("as_stored"), rows))

    def frame(self, output: frames.Output = "pandas") -> Any:
        engine, given = self.features.source.engine, self.features.source.frame
        if given is None:
            return frames.as_output(engine.run(self.tree()), output)
        return frames.beside(given, self.keep, engine.run(self.tree("none")), output)

    def write(self, path: FilePath | None, into: str | None, overwrite: bool) -> None:
        engine = self.features.source.engine
        if into is not None:
            engine.create(self.features.destination(into), engine.text(self.tree()), overwrite)
            return
        assert path is not None
        query = self.tree("as_stored" if writes_text(path) else "typed")
        write_file(engine, [engine.text(query)], path)
