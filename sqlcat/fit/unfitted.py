"""`Spec`: which features to make, before anything is learned."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

from pydantic import model_validator

from sqlcat.errors import SpecError, SqlcatError, quoted
from sqlcat.fit import plan
from sqlcat.fit.preview import portable, reach
from sqlcat.fit.run import Run, encode_and_write, encode_to_frame
from sqlcat.io.disk import FilePath, read_text, write_text
from sqlcat.io.origin import Origin
from sqlcat.io.read_options import ReadOptions
from sqlcat.io.sources import open_source, source_on
from sqlcat.spec.expressions import parse_expression
from sqlcat.spec.options import FoldColumn, Options, keywords
from sqlcat.spec.yaml_text import check_size, parse_yaml, write_yaml
from sqlcat.sql.apply import encode_query
from sqlcat.sql.dialects import dialect_named
from sqlcat.sql.encoding import Request, Style
from sqlcat.sql.relation import Relation
from sqlcat.sql.render import render
from sqlcat.sql.units import units_of

if TYPE_CHECKING:
    from sqlcat.fit.fitted import Fit


@contextmanager
def _at(*path: str) -> Iterator[None]:
    try:
        yield
    except SqlcatError as error:
        raise SpecError(str(error), tuple(quoted(step)[1:-1] for step in path)) from None


class Spec(Options):
    """Features and how to encode them. A spec gives live SQL, or a `Fit`.

    A `source` is a path, a glob or a data frame; or, with `db`, a table or a query. `db` is a URL,
    a DuckDB file or an open connection, and `dialect` names the SQL of a plain DB-API connection.
    """

    if TYPE_CHECKING:  # the short forms are not the fields' own types

        def __init__(self, **options: Any) -> None: ...

    @model_validator(mode="after")
    def _readable(self) -> Self:
        with _at("dialect"):
            dialect_named(self.dialect)
        with _at("where"):
            if self.where:
                parse_expression(self.where, self.dialect)
        target = self.target.column.casefold() if self.target else None
        for name, feature in units_of(self).items():
            with _at("features", name):
                read = [c.casefold() for unit in feature.family for c in unit.reads(self.dialect)]
                if target in read:
                    raise SqlcatError(
                        "a feature cannot read the target: that gives the answer away."
                    )
        deciding = {
            "key": self.key,
            "folds": [self.folds.column] if isinstance(self.folds, FoldColumn) else [],
            "time": [self.time.column] if self.time else [],
            "weight": [self.weight] if self.weight else [],
        }
        for option, names in deciding.items():
            if target in [column.casefold() for column in names]:
                problem = "this cannot be the target, as a row's training values would reveal it."
                raise SpecError(problem, (option,))
        return self

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        if not isinstance(data, Mapping):
            raise SpecError("a spec is a mapping that has `features`.")
        check_size(data := dict(data))
        return cls(**keywords(data))

    @classmethod
    def from_yaml(cls, text: str) -> Self:
        if not isinstance(text, str):
            raise SpecError("from_yaml takes YAML text. For a file, use `Spec.load`.")
        return cls.from_dict(parse_yaml(text))

    @classmethod
    def load(cls, path: FilePath) -> Self:
        try:
            return cls.from_yaml(read_text(path))
        except SpecError as error:
            raise SpecError(error.problem, error.path, str(path)) from None

    def _repr_html_(self) -> str:
        from sqlcat.fit.notebook import spec_html

        return spec_html(self)

    def to_dict(self) -> dict[str, Any]:
        data: dict[str, Any] = self.plain()
        return data

    def to_yaml(self) -> str:
        return write_yaml(self.to_dict())

    def save(self, path: FilePath) -> None:
        write_text(path, self.to_yaml())

    def fit(
        self,
        source: object,
        db: object = None,
        *,
        dialect: str | None = None,
        read: ReadOptions | None = None,
    ) -> "Fit":
        """Learn the mappings."""
        from sqlcat.fit.fitted import Fit

        with open_source(source, db, dialect, read, wanted=plan.columns_read(self)) as opened:
            return Fit(plan.frozen(self, plan.typed(self, opened)), opened.origin)

    @contextmanager
    def running(
        self,
        source: object,
        db: object = None,
        *,
        dialect: str | None = None,
        read: ReadOptions | None = None,
        training: bool | None = None,
        style: Style = "auto",
        write: bool = False,
        for_frame: bool = False,
    ) -> Iterator[Run]:
        """Learn from a source, and hold it open to be encoded."""
        wanted = plan.columns_read(self) if for_frame else None
        with open_source(source, db, dialect, read, write=write, wanted=wanted) as opened:
            opened, training = plan.typed(self, opened), training is not False
            # In a warehouse the statistics stay there, in the one query that uses them.
            if opened.engine.in_process and style != "window":
                encoding = plan.frozen(self, opened, folds=training)
            else:
                encoding = plan.live(self, opened)
            yield Run(encoding, opened, training, style)

    fit_transform = encode_to_frame
    fit_write = encode_and_write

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

        It gives training values, unless it is to `learn_from` another table. With `db` or a file,
        column types are read now, and so are the labels that decide which columns there are.
        """
        with reach(source, db, dialect, read, self.dialect) as target:
            relation, teacher, other, origin = target.relation, None, None, target.origin
            if target.source:
                teacher = opened = plan.typed(self, target.source)
                relation = portable(opened)
                if learn_from:
                    teacher = plan.typed(
                        self, source_on(opened.engine, learn_from, read, db is None)
                    )
                    other, origin = portable(teacher), teacher.origin
            elif learn_from:
                other = Relation.named(learn_from, target.dialect.name)
                origin = Origin.of_table(learn_from, target.dialect.name)
            if training is not False and origin.same(target.origin):
                if training is None and origin.kind == "table" and origin != target.origin:
                    raise SqlcatError(
                        f"{quoted(source)} and {quoted(learn_from)} may be one table. If so, leave "
                        "out `learn_from`. If not, give both their schemas."
                    )
                other = None
            training = other is None if training is None else training
            request = Request(relation, target.dialect, training, style, other)
            return render(encode_query(plan.live(self, teacher), request), target.dialect)
