"""`Predictor`: a fit and a trained model, as one query."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from sqlcat.errors import SqlcatError, quoted
from sqlcat.fit.api import Fit
from sqlcat.fit.preview import which_values
from sqlcat.fit.run import check_destination
from sqlcat.io import frames
from sqlcat.io.disk import FilePath, read_text
from sqlcat.io.paths import save_document
from sqlcat.io.sources import open_source
from sqlcat.predict import file
from sqlcat.predict.examples import checked_examples
from sqlcat.predict.model import Examples, Model
from sqlcat.predict.query import prediction_query, query_text
from sqlcat.predict.readers import from_pipeline, read_model
from sqlcat.predict.run import PredictionRun
from sqlcat.sql import SOURCE, Ctes, Dialect, Node, Query, Reader, Relation, select, table

if TYPE_CHECKING:
    import pandas as pd


class Predictor:
    """A trained model that runs as SQL, after the features of its fit.

    Parameters
    ----------
    fit : the `Fit` whose `inputs` the model was trained on. Or a fitted Pipeline of
        `SqlcatEncoder` and a model, alone.
    model : a fitted model of scikit-learn, LightGBM or XGBoost.
    keep : the source's columns to give beside the predictions. By default, the spec's key.

    Examples
    --------
    >>> import pandas as pd, sqlcat
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> rows = pd.DataFrame({"city": ["ely", "ely", "rye"], "price": [3, 5, 9]})
    >>> fit = sqlcat.Spec(target="price", features={"city": "count"}).fit(rows)
    >>> model = DecisionTreeRegressor().fit(fit.transform(rows)[fit.inputs], rows.price)
    >>> Predictor(fit, model).transform(rows)["prediction"].tolist()
    [4.0, 4.0, 9.0]
    """

    fit: Fit
    model: Model
    examples: Examples
    keep: tuple[str, ...] | None

    def __init__(self, fit: Any, model: Any = None, *, keep: Sequence[str] | None = None) -> None:
        if model is None:
            fit, model = from_pipeline(fit)
        if not isinstance(fit, Fit):
            raise SqlcatError("Predictor takes a fit and then a model. Make a fit with `spec.fit`.")
        self.fit = fit
        self.keep = (keep,) if isinstance(keep, str) else None if keep is None else tuple(keep)
        self.model, reading = read_model(fit, model)
        for name in fit.spec.key if self.keep is None else self.keep:
            if name.lower() in self.columns:
                raise SqlcatError(f"cannot keep {quoted(name)}: a prediction has that name.")
        self.examples = checked_examples(self.model, reading, fit.learned, self._of_inputs)

    @property
    def columns(self) -> list[str]:
        """The names of the predictions: `prediction`, or `prediction_<class>` for each class."""
        return self.model.columns

    def __repr__(self) -> str:
        return f"<Predictor of {', '.join(self.columns)} from {len(self.model.inputs):,} inputs>"

    def save(self, path: FilePath) -> None:
        """Write the fit and the model as JSON to `path`, which may replace only a predictor."""
        contents = file.Contents(self.keep, self.model, self.examples)
        save_document(path, file.dumps(self.fit, contents), "predictor")

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read the predictor file at `path`. This runs no code, and needs no model library."""
        loaded = cls.__new__(cls)
        loaded.fit, contents = file.loads(read_text(path), str(path))
        loaded.keep, loaded.model, loaded.examples = (
            contents.keep,
            contents.model,
            contents.examples,
        )
        return loaded

    @contextmanager
    def running(self, source: object, db: object = None, **how: Any) -> Iterator[PredictionRun]:
        """Hold a source open to be scored. `how` goes to `Fit.running`."""
        with self.fit.running(source, db, **how) as run:
            yield PredictionRun(run, self.model, self.kept(run.source.relation))

    def transform(
        self, source: object, db: object = None, *, output: frames.Output = "pandas", **how: Any
    ) -> Any:
        """Predict for a source, as a frame of the kept columns and then the predictions.

        The parameters are those of `Fit.transform`. See `Predictor` for an example.
        """
        frames.check_output(output)
        read = {name.casefold() for name in (*self.model.inputs, *(self.keep or self.fit.spec.key))}
        with self.running(source, db, wanted=self.fit.spec.columns_read() | read, **how) as run:
            return run.frame(output)

    def write(
        self,
        source: object,
        path: FilePath | None = None,
        *,
        into: str | None = None,
        replace: bool = False,
        db: object = None,
        **how: Any,
    ) -> None:
        """Stream the predictions, as in `predictor.write("new.csv", "scores.parquet")`.

        The parameters are those of `Fit.write`.
        """
        check_destination(path, into, db, source, how.get("history"))
        with self.running(source, db, write=bool(into), **how) as run:
            run.write(path, into, replace)

    def sql(self, source: object, **how: Any) -> str:
        """The features and the model as one query: `predictor.sql("new", dialect="snowflake")`.

        The parameters are those of `Fit.sql`.
        """
        learned, request = self.fit.request(source, **how)
        features = Query(learned, replace(request, keep="none")).tree()
        relation, dialect = request.source, request.dialect
        query = prediction_query(
            self.model, learned, features, relation, dialect, self.kept(relation)
        )
        return query_text(query, dialect, which_values(learned, request))

    def kept(self, relation: Relation) -> list[str]:
        """The columns to keep, as a relation spells them. Rows to score need not have the key."""
        names = self.keep
        if names is None:
            key = self.fit.spec.key
            names = tuple(n for n in key if relation.columns is None or relation.names.find(n))
        spelling = Reader(self.fit.learned, relation).spelling
        return list(dict.fromkeys(relation.resolve(spelling(name), "`keep`") for name in names))

    def query_over(self, encoded: Relation, dialect: Dialect, kept: Sequence[str]) -> Node:
        """The model alone, over rows that have its inputs already, and the `kept` columns."""
        ctes = Ctes(encoded.mentions)
        rows = ctes.finish(select([], table(encoded.imported(ctes), SOURCE)))
        return prediction_query(self.model, self.fit.learned, rows, encoded, dialect, kept)

    def _of_inputs(self, inputs: "pd.DataFrame") -> "pd.DataFrame":
        with open_source(inputs) as source:
            query = self.query_over(source.relation, source.engine.dialect, [])
            return frames.to_pandas(source.engine.run(query))
