"""`Fit`: a spec with its mappings learned."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlcat.errors import SqlcatError
from sqlcat.fit import fit_file, plan
from sqlcat.fit.preview import portable, reach
from sqlcat.fit.run import Run, encode_and_write, encode_to_frame
from sqlcat.fit.survey import training_counts
from sqlcat.fit.unfitted import Spec
from sqlcat.io.disk import FilePath, as_path, read_text, write_text
from sqlcat.io.origin import Origin
from sqlcat.io.read_options import ReadOptions
from sqlcat.io.sources import Source, open_source
from sqlcat.sql.apply import encode_query
from sqlcat.sql.encoding import Encoding, Request, Style
from sqlcat.sql.render import render

if TYPE_CHECKING:
    import pandas as pd

    from sqlcat.fit.difference import Difference


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """Learned mappings. Make one with `Spec.fit` or `Fit.load`.

    On the source that it was learned from, a fit gives training values, in which no row sees its
    own target. On any other it gives the full mapping. `training` overrides that.
    """

    encoding: Encoding
    origin: Origin

    @property
    def spec(self) -> Spec:
        assert isinstance(self.encoding.options, Spec)
        return self.encoding.options

    @property
    def columns(self) -> list[str]:
        """The names of the generated columns."""
        return [column.name for column in self.encoding.columns]

    def __repr__(self) -> str:
        rows, features = self.encoding.learned.rows, len(self.spec.features)
        return f"<Fit of {rows:,} rows: {features:,} features, {len(self.columns):,} columns>"

    def _repr_html_(self) -> str:
        from sqlcat.fit.notebook import fit_html

        return fit_html(self.encoding)

    def __reduce__(self) -> tuple[Any, ...]:
        folder = Path.cwd()
        return _from_text, (self._text(folder), str(folder), "the pickle")

    def _text(self, folder: Path) -> str:
        text = fit_file.dumps(self.encoding, self.origin, folder)
        self.origin.remember(text)
        return text

    def save(self, path: FilePath) -> None:
        """Write the fit file. It holds raw labels and target means: guard it as you do the data."""
        write_text(path, self._text(_folder(path)))

    @classmethod
    def load(cls, path: FilePath) -> "Fit":
        return _from_text(read_text(path), _folder(path), str(path))

    def mapping(self, feature: str) -> "pd.DataFrame":
        """One row for each category of a feature, with its count and values."""
        from sqlcat.fit.vocabulary import mapping_frame

        return mapping_frame(self.encoding, feature)

    def decode(self, encoded: object) -> "pd.DataFrame":
        """The labels that encoded rows stand for, for each feature whose codes tell them apart."""
        from sqlcat.fit.vocabulary import decode

        return decode(self.encoding, encoded)

    def diff(self, other: "Fit") -> "Difference":
        """What changes from this fit to the other."""
        from sqlcat.fit.difference import difference

        if not isinstance(other, Fit):
            raise SqlcatError("diff takes a fit: make one with `spec.fit` or `Fit.load`.")
        return difference(self.encoding, other.encoding)

    def refresh(
        self,
        source: object,
        db: object = None,
        *,
        dialect: str | None = None,
        read: ReadOptions | None = None,
    ) -> "Fit":
        """Learn from new data, while existing codes and flag columns keep their meaning."""
        spec, types = self.spec, self.encoding.learned.columns
        wanted = plan.columns_read(spec)
        with open_source(source, db, dialect, read, learned=types, wanted=wanted) as opened:
            return Fit(plan.refreshed(self.encoding, plan.typed(spec, opened)), opened.origin)

    def _trains_on(self, origin: Origin, source: Source | None) -> bool:
        if not (self.encoding.differs_in_training and self.origin.same(origin)):
            return False
        unchanged = origin.digest and origin.digest == self.origin.digest
        if source is None or unchanged or origin.kind == "frame":
            return True
        # The name alone matches: a file may have been replaced, or another schema may use it too.
        learned = self.encoding.learned
        rows, targets = training_counts(self.spec, source, learned)
        return targets > 0 and (origin.name == self.origin.name or rows == learned.rows)

    def _relearns_other_rows(self, applied: Encoding, source: Source) -> bool:
        """Whether training values would be learned now, from rows that are not the fit's."""
        if self.encoding.by_fold or not self.spec.supervised:
            return False
        grown = applied.by_fold and applied.by_fold.rows != self.encoding.learned.rows
        return bool(grown) or source.origin.digest != self.origin.digest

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
        """Hold a source open to be encoded."""
        encoding, learned = self.encoding, self.encoding.learned
        wanted = plan.columns_read(self.spec) if for_frame else None
        with open_source(
            source, db, dialect, read, write=write, learned=learned.columns, wanted=wanted
        ) as opened:
            opened = plan.typed(self.spec, opened, learned)
            trains = self._trains_on(opened.origin, opened) if training is None else training
            if trains:
                encoding = plan.with_folds(encoding, opened)
            if trains and training is None and self._relearns_other_rows(encoding, opened):
                raise SqlcatError(
                    f"{opened.relation.name} has changed since the fit. Fit again, or say that "
                    "these are new rows with training=False (--no-training)."
                )
            yield Run(encoding, opened, trains, style)

    transform = encode_to_frame
    write = encode_and_write

    def sql(
        self,
        source: object,
        *,
        dialect: str | None = None,
        style: Style = "auto",
        training: bool | None = None,
        db: object = None,
        read: ReadOptions | None = None,
    ) -> str:
        """Frozen SQL, which carries the mappings. It needs no connection."""
        learned = self.encoding.learned
        with reach(source, db, dialect, read, self.spec.dialect, learned.columns) as target:
            relation = target.relation
            if target.source:
                relation = portable(plan.typed(self.spec, target.source, learned))
            if training is None:
                training = self._trains_on(target.origin, target.source)
            request = Request(relation, target.dialect, training, style)
            return render(encode_query(self.encoding, request), target.dialect)


def _folder(path: FilePath) -> Path:
    return Path(os.path.realpath(as_path(path))).parent


def _from_text(text: str, folder: FilePath, name: str) -> Fit:
    encoding, origin = fit_file.loads(text, Path(folder), name)
    return Fit(encoding, origin.recalled(text))
