"""Encoders that learn from the target."""

from functools import lru_cache
from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from sqlcat.encoders.base import Column, Companion, Context, OtherColumn
from sqlcat.encoders.formula import (
    Formula,
    Moments,
    Position,
    TargetInfo,
    TargetQuantile,
    Term,
    Value,
    ValueType,
    inline,
    number,
    overall,
    step,
)
from sqlcat.encoders.row import Level
from sqlcat.encoders.smoothing import Smooth, trust
from sqlcat.encoders.spans import LooksBack
from sqlcat.errors import SpecError
from sqlcat.model import Label, Name, Names


class Supervised(LooksBack):
    """One column for the target, or for each of its classes.

    Parameters
    ----------
    column : a second target, to learn from in the place of the spec's.
    positive : the label of that column which counts as 1.
    """

    supervised = True
    output_type: ClassVar[ValueType] = "double"
    nullable: ClassVar[bool] = False

    column: Name | None = None
    positive: Label = None

    @model_validator(mode="after")
    def _positive_has_a_column(self) -> Self:
        if self.positive is not None and not self.column:
            raise SpecError("`positive` goes with `column`, or else in the spec's own `target`.")
        return self

    @property
    def title(self) -> str:
        return f"{self.column}_{self.kind}" if self.column else self.kind

    def other_column(self) -> OtherColumn | None:
        return OtherColumn(self.column, "target", self.positive) if self.column else None

    def formula(self, y: Moments, info: TargetInfo) -> Term:
        raise NotImplementedError

    def learned(self, y: Moments, info: TargetInfo) -> list[Value]:
        name, formula = self.id + y.suffix, self.formula(y, info)
        return [Value(name, formula, self.output_type, "target", self.nullable)]

    def values(self, feature: Context) -> list[Value]:
        return [
            value for y in feature.target.targets for value in _learned(self, y, feature.target)
        ]

    def look_up(self, feature: Context, y: Moments) -> Formula:
        return feature.lookup(_learned(self, y, feature.target)[0])

    def columns(self, feature: Context) -> list[Column]:
        classes: list[Level | None] = [*map(Level.of, feature.target.classes)] or [None]
        return [
            Column(self.look_up(feature, y), self.output_type, level=c, nullable=self.nullable)
            for y, c in zip(feature.target.targets, classes, strict=True)
        ]


@lru_cache(maxsize=1024)
def _learned(encoder: Supervised, y: Moments, info: TargetInfo) -> list[Value]:
    """Most features of a spec have the same encoder, and so the same formulas."""
    return encoder.learned(y, info)


def _own_share(y: Moments, weight: Term) -> Term:
    return inline(":trust * COALESCE(:mean, 0)", trust=weight, mean=y.mean)


def blend(y: Moments, weight: Term) -> Term:
    template = ":own + (1 - :trust) * :prior"
    return inline(template, own=_own_share(y, weight), trust=weight, prior=y.prior)


class Target(Supervised):
    """The category's mean target, shrunk towards the prior or towards its parent's value.

    Parameters
    ----------
    smooth : how far to shrink a category of few rows: a pseudo-count, or a rule's name.
    parent : the coarser columns to shrink towards, the nearest first.
    centered : give the difference from the prior, which is 0 for an unseen label.
    column, positive : another target than the spec's, and its label that counts as 1.
    window, half_life : under `time`, the part of the past to look at.
    name : the start of its columns' names.

    Examples
    --------
    >>> Target(smooth=10).plain()
    {'target': {'smooth': 10}}
    """

    kind = "target"

    smooth: Smooth = "auto"
    parent: Annotated[Names, Field(max_length=8)] = ()
    centered: bool = False

    @model_validator(mode="after")
    def _one_centre(self) -> Self:
        if self.centered and self.parent:
            raise SpecError("give `centered` or `parent`, not both.")
        return self

    def formula(self, y: Moments, info: TargetInfo) -> Term:
        weight = trust(self.smooth, y, info)
        if not self.centered:
            return blend(y, weight)
        template = "COALESCE(:trust * (:mean - :prior), 0)"
        return inline(template, trust=weight, mean=y.mean, prior=y.prior)

    def companion(self) -> Companion | None:
        if not self.parent:
            return None
        above = self.model_copy(update={"name": None, "parent": self.parent[1:]})
        return Companion(above, reads=self.parent[0])

    def learned(self, y: Moments, info: TargetInfo) -> list[Value]:
        if not self.parent:
            return super().learned(y, info)
        # The row brings its own parent, so the blend is finished when the row is looked up.
        weight, name = trust(self.smooth, y, info), self.id + y.suffix
        return [
            Value(f"{name}_own_share", _own_share(y, weight), learns="target"),
            Value(f"{name}_parent_weight", inline("1 - :trust", trust=weight), learns="target"),
        ]

    def look_up(self, feature: Context, y: Moments) -> Formula:
        companion = self.companion()
        if companion is None:
            return super().look_up(feature, y)
        assert isinstance(companion.encoder, Target)
        own, weight = map(feature.lookup, _learned(self, y, feature.target))
        parent = companion.encoder.look_up(feature.of_companion, y)
        return inline(":own + :weight * :parent", own=own, weight=weight, parent=parent)


class TargetRank(Supervised):
    """The category's position when sorted by its smoothed mean target.

    Parameters
    ----------
    smooth : how far to shrink a category of few rows: a pseudo-count, or a rule's name.
    column, positive : another target than the spec's, and its label that counts as 1.
    name : the start of its columns' names.

    Examples
    --------
    >>> TargetRank().plain()
    'target_rank'
    """

    kind = "target_rank"
    output_type = "integer"
    needs_folds = True

    smooth: Smooth = "auto"

    def formula(self, y: Moments, info: TargetInfo) -> Term:
        # Distance from the prior in steps of 1e-10 deviations, so float noise cannot break a tie.
        rows = overall(y.n)
        lift = step(
            f"lift{y.suffix}",
            """COALESCE(FLOOR(
                :trust * (:sum / NULLIF(:n, 0) - :all / NULLIF(:rows, 0))
                / NULLIF(SQRT(:scatter / NULLIF(:rows, 0)), 0) * 1e10 + 0.5), 0)""",
            trust=trust(self.smooth, y, info),
            sum=y.deviations,
            n=y.n,
            all=overall(y.deviations),
            rows=rows,
            scatter=y.overall_scatter,
        )
        return step(
            f"rank_of_lift{y.suffix}",
            """CASE WHEN :n > 0
                THEN ROW_NUMBER() OVER (ORDER BY CASE WHEN :n > 0 THEN 0 ELSE 1 END, :lift, :i) - 1
                ELSE SUM(CASE WHEN :lift < 0 THEN 1 ELSE 0 END) OVER () END""",
            n=y.n,
            lift=lift,
            i=Position("sorted"),
        )


class ProbabilityRatio(Supervised):
    """The odds of the category's smoothed probability.

    Parameters
    ----------
    smooth : how far to shrink a category of few rows: a pseudo-count, or a rule's name.
    column, positive : another target than the spec's, and its label that counts as 1.
    window, half_life : under `time`, the part of the past to look at.
    name : the start of its columns' names.

    Examples
    --------
    >>> ProbabilityRatio().plain()
    'probability_ratio'
    """

    kind = "probability_ratio"
    target_range = "unit"
    nullable = True

    smooth: Smooth = "auto"

    def formula(self, y: Moments, info: TargetInfo) -> Term:
        smoothed = blend(y, trust(self.smooth, y, info, finite_odds=True))
        p = step(f"probability{y.suffix}", ":p", p=smoothed)
        return inline("CASE WHEN :p < 1 - 1e-15 THEN :p / (1 - :p) END", p=p)


class Woe(Supervised):
    """The weight of evidence, with each category's information value in the mapping.

    Parameters
    ----------
    regularization : what is added to each count.
    column, positive : another target than the spec's, and its label that counts as 1.
    window, half_life : under `time`, the part of the past to look at.
    name : the start of its columns' names.

    Examples
    --------
    >>> Woe().plain()
    'woe'
    """

    kind = "woe"
    target_range = "unit"

    regularization: Annotated[float, Field(gt=0)] = 1

    def shares(self, y: Moments) -> tuple[Term, Term]:
        def share(name: str, own: Formula, whole: Term) -> Term:
            template = "(:own + :r) / (:whole + 2 * :r)"
            r = number(self.regularization)
            return step(name + y.suffix, template, own=own, whole=whole, r=r)

        negatives = inline(":n - :sum", n=y.n, sum=y.sum)
        all_negatives = inline(":n - :sum", n=overall(y.n), sum=overall(y.sum))
        return (
            share("positive_share", y.sum, overall(y.sum)),
            share("negative_share", negatives, all_negatives),
        )

    def formula(self, y: Moments, info: TargetInfo) -> Term:
        a, b = self.shares(y)
        return inline("CASE WHEN :n > 0 THEN LN(:a / :b) ELSE 0 END", n=y.n, a=a, b=b)

    def learned(self, y: Moments, info: TargetInfo) -> list[Value]:
        a, b = self.shares(y)
        information = inline("(:a - :b) * :woe", a=a, b=b, woe=self.formula(y, info))
        return [*super().learned(y, info), Value(f"{self.id}_iv{y.suffix}", information)]


class Median(Supervised):
    """The category's median target, shrunk towards the overall median.

    Parameters
    ----------
    smooth : the pseudo-count by which a category of few rows is shrunk.
    column, positive : another target than the spec's, and its label that counts as 1.
    name : the start of its columns' names.

    Examples
    --------
    >>> Median().plain()
    'median'
    """

    kind = "median"
    target_range = "number"
    needs_folds = True

    smooth: Annotated[float, Field(ge=0)] = 1

    def fraction(self) -> float:
        return 0.5

    def formula(self, y: Moments, info: TargetInfo) -> Term:
        return inline(
            ":trust * COALESCE(:own, 0) + (1 - :trust) * :whole",
            trust=trust(number(self.smooth), y, info),
            own=TargetQuantile(y.n, overall=False, q=self.fraction()),
            whole=TargetQuantile(y.n, overall=True, q=self.fraction()),
        )


class Quantile(Median):
    """A quantile of the category's target, shrunk towards the overall quantile.

    Parameters
    ----------
    smooth : the pseudo-count by which a category of few rows is shrunk.
    q : the quantile, from 0 to 1.
    column, positive : another target than the spec's, and its label that counts as 1.
    name : the start of its columns' names.

    Examples
    --------
    >>> Quantile(q=0.9).plain()
    {'quantile': {'q': 0.9}}
    """

    kind = "quantile"

    q: Annotated[float, Field(ge=0, le=1)] = 0.5

    def fraction(self) -> float:
        return self.q
