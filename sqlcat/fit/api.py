"""`Spec` and `Fit`, which each make the other."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from sqlcat.errors import SpecError, SqlcatError
from sqlcat.fit import file, notebook, vocabulary
from sqlcat.fit.difference import Difference, difference
from sqlcat.fit.learn import learn, learn_columns
from sqlcat.fit.preview import names_the_same, portable, reach, sql_text
from sqlcat.fit.recognition.decision import as_training_rows
from sqlcat.fit.recognition.fingerprint import Fingerprint, take_fingerprint
from sqlcat.fit.run import Run, check_destination
from sqlcat.fit.serving import Server
from sqlcat.fit.training_data import check_training_data, with_expression_types
from sqlcat.io import frames
from sqlcat.io.disk import FilePath, read_text
from sqlcat.io.paths import save_document
from sqlcat.io.read_options import ReadOptions
from sqlcat.io.sources import Source, open_source, source_on
from sqlcat.plan import Learned, Plan, make_plan
from sqlcat.spec.feature import keywords
from sqlcat.spec.options import Options
from sqlcat.spec.yaml_text import check_size, parse_yaml, write_yaml
from sqlcat.sql.encoding import Request, Style, check_style
from sqlcat.sql.keep import kept_columns
from sqlcat.sql.relation import Relation

if TYPE_CHECKING:
    import pandas as pd


class Spec(Options):
    """Features and how to encode them. A spec gives live SQL, or a `Fit`.

    Parameters
    ----------
    features : each feature's name, with its encoder, its encoders or a `Feature`.
    target : the column that supervised encoders learn from.
    key : the column or columns that identify a row, and decide its fold.
    where : an SQL condition for the rows to learn from.
    folds, time : how a training row is kept from its own target.
    weight : a column of sample weights.
    keep : the input columns to pass through: "rest", "all" or a list.
    dialect : the SQL in which `where` and a feature's `sql` are written.

    Examples
    --------
    >>> import pandas as pd
    >>> rows = pd.DataFrame({"city": ["ely", "ely", "rye"]})
    >>> Spec(features={"city": "count"}).fit_transform(rows)["city_count"].tolist()
    [2, 2, 1]
    """

    if TYPE_CHECKING:  # the short forms are not the fields' own types

        def __init__(self, **options: Any) -> None: ...

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """The spec that `data` says, in the form of its YAML."""
        if not isinstance(data, Mapping):
            raise SpecError("a spec is a mapping that has `features`.")
        check_size(data := dict(data))
        return cls(**keywords(data))

    @classmethod
    def from_yaml(cls, text: str) -> Self:
        """The spec that the YAML `text` says, such as "features: {city: count}"."""
        if not isinstance(text, str):
            raise SpecError("from_yaml takes YAML text. For a file, use `Spec.load`.")
        return cls.from_dict(parse_yaml(text))

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read the YAML file at `path`."""
        try:
            return cls.from_yaml(read_text(path))
        except SpecError as error:
            raise SpecError(error.problem, error.path, str(path)) from None

    def to_dict(self) -> dict[str, Any]:
        """The spec in its shortest form."""
        data: dict[str, Any] = self.plain()
        return data

    def to_yaml(self) -> str:
        """The spec in its shortest form, as YAML."""
        return write_yaml(self.to_dict())

    def save(self, path: FilePath) -> None:
        """Write the spec as YAML to `path`, which may replace only another spec."""
        save_document(path, self.to_yaml(), "spec")

    def plan(self) -> Plan:
        """What the spec reads, learns and makes. It needs no data, and prints well."""
        return make_plan(self)

    def _repr_html_(self) -> str:
        return notebook.spec_html(self)

    def fit(
        self,
        source: object,
        db: object = None,
        *,
        dialect: str | None = None,
        read: ReadOptions | None = None,
    ) -> "Fit":
        """Learn the mappings.

        Parameters
        ----------
        source : a path, a glob or a data frame; or, with `db`, a table or a query.
        db : a URL, a DuckDB file, an open connection or a Spark session.
        dialect : the SQL of a plain DB-API connection.
        read : how to read a text file, where it does not say so itself.

        Examples
        --------
        >>> Spec(features={"n": "ordinal"}).fit("SELECT 7 AS n").columns
        ['n_ordinal']
        """
        plan = self.plan()
        with open_source(source, db, dialect, read, wanted=self.columns_read()) as opened:
            return fit_on(plan, opened)

    @contextmanager
    def running(
        self,
        source: object,
        db: object = None,
        *,
        training: bool | None = None,
        style: Style = "auto",
        **how: Any,
    ) -> Iterator[Run]:
        """Learn from a source, and hold it open to be encoded. `how` goes to `open_source`."""
        check_style(style)
        plan, training = self.plan(), training is not False
        with open_source(source, db, **how) as opened:
            opened = with_expression_types(Learned(plan), opened)
            # In a warehouse the statistics stay there, in the one query that uses them.
            if opened.engine.in_process and style != "window":
                with opened.engine.snapshot():
                    learned = learn(check_training_data(plan, opened), opened, by_fold=training)
            else:
                learned = learn_columns(plan, opened)
            yield Run(learned, opened, training, style)

    def fit_transform(
        self,
        source: object,
        db: object = None,
        *,
        dialect: str | None = None,
        read: ReadOptions | None = None,
        training: bool | None = None,
        style: Style = "auto",
        output: frames.Output = "pandas",
    ) -> Any:
        """Learn from a source, and give its rows their training values.

        The parameters and the result are those of `Fit.transform`. See `Spec` for an example.
        """
        frames.check_output(output)
        how: dict[str, Any] = {"dialect": dialect, "read": read, "wanted": self.columns_read()}
        with self.running(source, db, training=training, style=style, **how) as run:
            return run.frame(output)

    def fit_write(
        self,
        source: object,
        path: FilePath | None = None,
        *,
        into: str | None = None,
        replace: bool = False,
        db: object = None,
        dialect: str | None = None,
        read: ReadOptions | None = None,
        training: bool | None = None,
        style: Style = "auto",
    ) -> None:
        """Learn from a source, and stream its training values to a file or a table.

        The parameters are those of `Fit.write`, as in `spec.fit_write("raw.csv", "train.parquet")`.
        """
        check_destination(path, into, db, source)
        how: dict[str, Any] = {"dialect": dialect, "read": read, "write": bool(into)}
        with self.running(source, db, training=training, style=style, **how) as run:
            run.write(path, into, replace)

    def sql(
        self,
        source: object,
        *,
        learn_from: str | None = None,
        dialect: str | None = None,
        style: Style = "auto",
        training: bool | None = None,
        db: object = None,
        read: ReadOptions | None = None,
    ) -> str:
        """Live SQL, which computes its statistics each time that it runs.

        Parameters
        ----------
        source : the table, query or file to encode.
        learn_from : another one to learn from. Without it, the SQL gives training values. Under
            `time` it is the history, unless `training` is False or `source` has no time.
        dialect : the warehouse to write for. By default, the spec's or the database's.
        style, training, db, read : as for `Fit.transform`. With `db` or a file, column types are
            read now, and so are the labels that decide which columns there are.

        Examples
        --------
        >>> "GROUP BY" in Spec(features={"city": "count"}).sql("customers", dialect="snowflake")
        True
        """
        plan = self.plan()
        with reach(source, db, dialect, read, self.dialect) as (written_for, relation, opened):
            other = None
            if learn_from and training is not False:
                same = names_the_same(source, learn_from, written_for.name, sure=bool(training))
                learn_from = None if same else learn_from
            if opened:
                opened = with_expression_types(Learned(plan), opened)
                relation = portable(opened)
                if learn_from:
                    opened = source_on(opened.engine, learn_from, read, db is None)
                    opened = with_expression_types(Learned(plan), opened)
                    other = portable(opened)
            elif learn_from:
                other = Relation.named(learn_from, written_for.name)
            timed = plan.time and (relation.columns is None or relation.names.find(plan.time.text))
            as_of = bool(other and (plan.needs_history or (timed and training is None)))
            training = other is None if training is None else training
            request = Request(relation, written_for, training, style, other, as_of)
            return sql_text(learn_columns(plan, opened), request)


def fit_on(plan: Plan, source: Source, earlier: Learned | None = None) -> "Fit":
    """Learn a plan from one snapshot of an open source."""
    source = with_expression_types(Learned(plan), source)
    # Values by a row's position would tie the fit to the order of its rows.
    by_fold = bool(plan.spec.key or (plan.fold and plan.fold.column))
    with source.engine.snapshot():
        data = check_training_data(plan, source, sampled=True)
        learned = learn(data, source, by_fold, earlier)
        if not plan.differs_in_training:
            return Fit(learned)
        fingerprint = take_fingerprint(learned, source, data.measured.with_target, data.sample)
        return Fit(learned, fingerprint)


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """Learned mappings. Make one with `Spec.fit` or `Fit.load`.

    A fit knows its training rows by their content. It gives them training values, in which no row
    sees its own target, and gives other rows the full mapping.

    Examples
    --------
    >>> import pandas as pd
    >>> fit = Spec(features={"city": "count"}).fit(pd.DataFrame({"city": ["ely", "ely", "rye"]}))
    >>> fit.transform(pd.DataFrame({"city": ["ely", "ayr"]}))["city_count"].tolist()
    [2, 0]
    """

    learned: Learned
    fingerprint: Fingerprint | None = None

    @property
    def spec(self) -> Spec:
        """The spec that was fitted."""
        assert isinstance(self.learned.plan.spec, Spec)
        return self.learned.plan.spec

    @property
    def columns(self) -> list[str]:
        """The names of the generated columns."""
        return [output.name for output in self.learned.plan.outputs]

    @property
    def inputs(self) -> list[str]:
        """A model's input columns, in a fixed order: the kept numbers and the generated columns.

        The key, the target, the weight, the time and the fold are never among them.
        """
        spec, types = self.spec, self.learned.column_types
        hidden = {name.casefold() for name in (*spec.key, *spec.training_columns.values())}
        kept = kept_columns(self.learned.plan, Relation.of_columns("the fit", types)) or []
        numbers = [name for name in kept if types[name] in ("integer", "float", "boolean")]
        return [name for name in numbers if name.casefold() not in hidden] + self.columns

    def __repr__(self) -> str:
        rows, features = self.learned.rows, len(self.spec.features)
        return f"<Fit of {rows:,} rows: {features:,} features, {len(self.columns):,} columns>"

    def _repr_html_(self) -> str:
        return notebook.fit_html(self.learned)

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_text, (file.dumps(self.learned, self.fingerprint), "the pickle")

    def save(self, path: FilePath) -> None:
        """Write the fit file to `path`. It holds raw labels and target means, so guard it."""
        save_document(path, file.dumps(self.learned, self.fingerprint), "fit")

    @classmethod
    def load(cls, path: FilePath) -> "Fit":
        """Read the fit file at `path`, which any release may have written."""
        return _from_text(read_text(path), str(path))

    def mapping(self, feature: str) -> "pd.DataFrame":
        """One row for each category of a `feature`, with its count and values."""
        return vocabulary.mapping_frame(self.learned, feature)

    def decode(self, encoded: object) -> "pd.DataFrame":
        """The labels behind a frame of `encoded` rows, where a feature's codes tell them apart."""
        return vocabulary.decode(self.learned, encoded)

    def diff(self, other: "Fit") -> Difference:
        """What changes from this fit to the `other`. It is false if nothing does."""
        if not isinstance(other, Fit):
            raise SqlcatError("diff takes a fit: make one with `spec.fit` or `Fit.load`.")
        return difference(self.learned, other.learned)

    def refresh(
        self,
        source: object,
        db: object = None,
        *,
        dialect: str | None = None,
        read: ReadOptions | None = None,
    ) -> "Fit":
        """Learn from new data, while existing codes and flag columns keep their meaning.

        The parameters are those of `Spec.fit`, as in `fit.refresh("this_month.csv")`.
        """
        types, wanted = self.learned.column_types, self._columns_read
        with open_source(source, db, dialect, read, learned=types, wanted=wanted) as opened:
            return fit_on(self.spec.plan(), opened, self.learned)

    @contextmanager
    def running(
        self,
        source: object,
        db: object = None,
        *,
        training: bool | None = None,
        history: object = None,
        style: Style = "auto",
        to_frame: bool = False,
        **how: Any,
    ) -> Iterator[Run]:
        """Hold a source open to be encoded. `how` goes to `open_source`."""
        check_style(style)
        with open_source(source, db, learned=self.learned.column_types, **how) as opened:
            opened = with_expression_types(self.learned, opened)
            if history is not None:
                past = self._open_history(history, opened, how.get("read"), embedded=db is None)
                yield Run(self.learned, opened, False, style, past)
                return
            scoring = Run(self.learned, opened, False, style)
            if to_frame and training is None and (served := scoring.if_serving()):
                yield served
                return
            trained = as_training_rows(self.learned, self.fingerprint, opened, training)
            yield Run(trained or self.learned, opened, trained is not None, style)

    def _check_history(self) -> None:
        if self.spec.time is None:
            raise SqlcatError("`history` goes with a spec that has `time`.")

    def _open_history(
        self, history: object, source: Source, read: ReadOptions | None, embedded: bool
    ) -> Source:
        self._check_history()
        types, wanted = self.learned.column_types, self._columns_read
        opened = source_on(source.engine, history, read, embedded, types, wanted)
        relation = replace(opened.relation, name=f"the history ({opened.relation.name})")
        return with_expression_types(self.learned, replace(opened, relation=relation))

    def transform(
        self,
        source: object,
        db: object = None,
        *,
        dialect: str | None = None,
        read: ReadOptions | None = None,
        training: bool | None = None,
        history: object = None,
        style: Style = "auto",
        output: frames.Output = "pandas",
    ) -> Any:
        """Encode a source, as a frame of its kept columns and then the generated ones.

        Parameters
        ----------
        source, db, dialect, read : as for `Spec.fit`.
        training : True for training values, False for the full mapping. By default the rows decide.
        history : under `time`, the rows to look back on, in any form that `source` may have.
        style : the form of a lookup in SQL: "auto", "case", "join" or "window".
        output : the kind of frame: "pandas", "polars" or "arrow".

        See `Fit` for an example.
        """
        frames.check_output(output)
        how: dict[str, Any] = {"dialect": dialect, "read": read, "wanted": self._columns_read}
        with self.running(
            source, db, training=training, history=history, style=style, to_frame=True, **how
        ) as run:
            return run.frame(output)

    def transform_one(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """Encode one row by the full mapping, as `transform(..., training=False)` would.

        It makes no frame and plans no query, and is safe across threads and forks.

        Parameters
        ----------
        row : each column's name, with its value. None and NaN are missing.

        Examples
        --------
        >>> fit = Spec(features={"city": "count"}).fit("SELECT 'ely' AS city")
        >>> fit.transform_one({"id": 7, "city": "ely"})
        {'id': 7, 'city_count': 1}
        """
        return self._server.encode(row)

    @cached_property
    def _server(self) -> Server:
        return Server(self.learned)

    @cached_property
    def _columns_read(self) -> set[str]:
        return self.spec.columns_read()

    def write(
        self,
        source: object,
        path: FilePath | None = None,
        *,
        into: str | None = None,
        replace: bool = False,
        db: object = None,
        dialect: str | None = None,
        read: ReadOptions | None = None,
        training: bool | None = None,
        history: object = None,
        style: Style = "auto",
    ) -> None:
        """Encode a source, and stream the rows, as in `fit.write("new.csv", "scored.parquet")`.

        Parameters
        ----------
        path : the .parquet, .csv, .tsv, .json or .jsonl file to write.
        into : the table to create in its place, and whether to `replace` one that exists.
        source, db, dialect, read, training, history, style : as for `transform`.
        """
        check_destination(path, into, db, source, history)
        how: dict[str, Any] = {"dialect": dialect, "read": read, "write": bool(into)}
        with self.running(
            source, db, training=training, history=history, style=style, **how
        ) as run:
            run.write(path, into, replace)

    def sql(
        self,
        source: object,
        *,
        dialect: str | None = None,
        style: Style = "auto",
        training: bool | None = None,
        history: object = None,
        db: object = None,
        read: ReadOptions | None = None,
    ) -> str:
        """Frozen SQL, which carries the mappings. Its first line says which values it holds.

        Parameters
        ----------
        source : the table, query or file to encode.
        dialect : the warehouse to write for. By default, the spec's or the database's.
        style, training, history, db, read : as for `transform`.
            With no `db` and no file, the rows cannot be
            looked at, and the SQL gives the full mapping unless `training` is True.

        Examples
        --------
        >>> "CASE" in Spec(features={"n": "count"}).fit("SELECT 7 AS n").sql("new", dialect="trino")
        True
        """
        how: dict[str, Any] = {"dialect": dialect, "style": style, "db": db, "read": read}
        return sql_text(*self.request(source, training=training, history=history, **how))

    def request(
        self,
        source: object,
        *,
        dialect: str | None = None,
        style: Style = "auto",
        training: bool | None = None,
        history: object = None,
        db: object = None,
        read: ReadOptions | None = None,
    ) -> tuple[Learned, Request]:
        """What `sql` writes its query from."""
        learned, types = self.learned, self.learned.column_types
        with reach(source, db, dialect, read, self.spec.dialect, types) as reached:
            written_for, relation, opened = reached
            opened = opened and with_expression_types(learned, opened)
            if history is not None:
                self._check_history()
                if opened:
                    relation = portable(opened)
                    past = portable(self._open_history(history, opened, read, db is None))
                else:
                    past = Relation.named(str(history), written_for.name)
                request = Request(relation, written_for, style=style, learn_from=past, as_of=True)
                return learned, request
            if opened:
                trained = as_training_rows(learned, self.fingerprint, opened, training)
                relation, learned, training = portable(opened), trained or learned, bool(trained)
            return learned, Request(relation, written_for, bool(training), style)


def _from_text(text: str, name: str) -> Fit:
    return Fit(*file.loads(text, name, Spec.from_dict))
