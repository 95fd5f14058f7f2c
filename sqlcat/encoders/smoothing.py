"""How far to trust a category's own mean: a weight from 0 (the prior alone) to 1."""

import math
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from sqlcat.encoders.formula import (
    Formula,
    Moments,
    RowSum,
    TargetInfo,
    Term,
    inline,
    number,
    overall,
    step,
    total,
)
from sqlcat.errors import SpecError, quoted
from sqlcat.model import Model, one_of


class Sigmoid(Model):
    """Trust that rises with the count, passing one half at `midpoint`."""

    midpoint: float = 20
    width: Annotated[float, Field(gt=0)] = 10

    def plain(self) -> Any:
        return super().plain() or "sigmoid"


def _as_smooth(value: Any) -> Any:
    if isinstance(value, Sigmoid):
        return value
    if isinstance(value, dict):
        return Sigmoid(**{str(name): option for name, option in value.items()})
    try:
        m = float(value)
    except (TypeError, ValueError, OverflowError):
        rule = one_of(value, "auto", "sklearn", "james_stein", "sigmoid", otherwise="a number")
        return Sigmoid() if rule == "sigmoid" else rule
    if isinstance(value, bool) or not 0 <= m < math.inf:
        raise SpecError(f"should be a number from 0 up, not {quoted(value)}.")
    return number(m)


_Rule = Literal["auto", "sklearn", "james_stein", "sigmoid"]
Smooth = Annotated[Any, BeforeValidator(_as_smooth, json_schema_input_type=float | _Rule | Sigmoid)]


def trust(smooth: Smooth, y: Moments, info: TargetInfo, finite_odds: bool = False) -> Term:
    """The weight of the category's mean. It is 0 where the category has no rows."""
    if isinstance(smooth, Sigmoid):
        rule = _sigmoid(smooth, y)
    elif smooth == "james_stein":
        rule = _james_stein(y)
    elif smooth == "sklearn":
        rule = _pseudo_count(y, _variance_ratio(y))
    elif smooth == "auto":
        m = _analysis_of_variance(y, info)
        if finite_odds:
            m = inline("CASE WHEN :m < 1e-9 THEN 1 ELSE :m END", m=m)
        rule = _pseudo_count(y, m)
    else:
        return inline("COALESCE(:n / NULLIF(:n + :m, 0), 0)", n=y.n, m=smooth)
    template = "CASE WHEN :n > 0 THEN COALESCE(:rule, 0) ELSE 0 END"
    return step(f"trust{y.suffix}", template, n=y.n, rule=rule)


def _pseudo_count(y: Moments, m: Formula) -> Term:
    return inline(":n / (:n + :m)", n=y.n, m=m)


def _categories(y: Moments) -> Term:
    return total("categories", "CASE WHEN :n > 0 THEN 1 ELSE 0 END", 0, n=y.n)


def _analysis_of_variance(y: Moments, info: TargetInfo) -> Term:
    """m = within-category variance / between-category variance; NULL where that has no meaning."""
    n, k = overall(y.n), _categories(y)
    rows: Term = n
    if info.weighted:
        counted = overall(RowSum("weighted_rows", ("counted",), y.n.present))
        rows = inline("CASE WHEN :n > :counted THEN :n ELSE :counted END", n=n, counted=counted)
    residual = total(f"within_squares{y.suffix}", ":scatter", scatter=y.scatter)
    within = step(
        f"within_variance{y.suffix}",
        "CASE WHEN :rows > :k AND :k > 1 THEN ABS(:residual) / (:rows - :k) END",
        rows=rows,
        k=k,
        residual=residual,
    )
    between = step(
        f"between_variance{y.suffix}",
        "(:scatter - :residual - (:k - 1) * :within) / NULLIF(:n - :sizes / NULLIF(:n, 0), 0)",
        scatter=y.overall_scatter,
        residual=residual,
        k=k,
        within=within,
        n=n,
        sizes=total("squared_sizes", ":n * :n", 2, n=y.n),
    )
    template = "CASE WHEN :between > 0 THEN :within / :between END"
    return inline(template, within=within, between=between)


def _variance_ratio(y: Moments) -> Term:
    """Micci-Barreca (2001), equation 6, as scikit-learn reads it."""
    return inline(
        "(:scatter / :n) / NULLIF(:overall / :rows, 0)",
        scatter=y.scatter,
        n=y.n,
        overall=y.overall_scatter,
        rows=overall(y.n),
    )


def _james_stein(y: Moments) -> Term:
    def variance(name: str, scatter: Term, n: Formula) -> Term:
        template = "CASE WHEN :n > 1 THEN :scatter / (:n - 1) ELSE 0 END"
        return step(name + y.suffix, template, scatter=scatter, n=n)

    return inline(
        """CASE WHEN :rows <= :k THEN 0 WHEN :k <= 3 OR :own + :whole = 0 THEN 1
           ELSE 1 - :own / (:own + :whole) * (:k - 3) / (:k - 1) END""",
        rows=overall(y.n),
        k=_categories(y),
        own=variance("own_variance", y.scatter, y.n),
        whole=variance("overall_variance", y.overall_scatter, overall(y.n)),
    )


def _sigmoid(curve: Sigmoid, y: Moments) -> Term:
    z = inline("(:n - :mid) / :width", n=y.n, mid=number(curve.midpoint), width=number(curve.width))
    # EXP fails on some engines where it would overflow or underflow.
    return inline("CASE WHEN :z > 40 THEN 1 WHEN :z < -40 THEN 0 ELSE 1 / (1 + EXP(-:z)) END", z=z)
