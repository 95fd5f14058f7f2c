"""What is said when a source holds training rows that cannot be given their training values."""

from sqlcat.errors import SqlcatError, listing, quoted
from sqlcat.plan import Learned

_FULL_MAPPING = "For the full mapping all the same, pass training=False (--no-training)."


def mixed_rows(name: str, learned: Learned, common: float, rows: int) -> SqlcatError:
    common = min(common, rows, learned.rows)
    if common == rows:
        return SqlcatError(
            f"{name} seems to hold the training rows, but some of their labels or targets have "
            "changed since the fit. Fit again, or say which values its rows get, with "
            "training=True or training=False (--training, --no-training)."
        )
    return SqlcatError(
        f"{name} mixes training rows with others: about {common:,.0f} of its {rows:,} rows "
        f"({common / rows:.0%}) are among the {learned.rows:,} that the fit learned from. Encode "
        "the two parts apart, or fit again with a `where` that picks the training rows. Or say "
        "which values all its rows get, with training=True or training=False (--training, "
        "--no-training)."
    )


def other_folds(name: str, learned: Learned, common: float) -> SqlcatError:
    plan = learned.plan
    deciding = [plan.fold.column] if plan.fold and plan.fold.column else plan.spec.key
    return SqlcatError(
        f"{name} has about {common:,.0f} training rows, but their key or fold "
        f"({listing(deciding)}) is not what it was in training, so their training values cannot be "
        f"recovered. Restore it, or fit again. {_FULL_MAPPING}"
    )


def absent_columns(name: str, columns: list[str]) -> SqlcatError:
    return SqlcatError(
        f"{name} holds training rows, whose training values cannot be recovered without the column "
        f"{listing(columns)}. Add that. {_FULL_MAPPING}"
    )


def other_rows(name: str, learned: Learned) -> SqlcatError:
    scheme = learned.plan.spec.scheme
    when = "With no `key`" if scheme == "folds" else f"Under `{scheme}`"
    remedy = "give them as `history`" if scheme == "time" else "fit with a `key` and folds"
    return SqlcatError(
        f"{name} is not the {learned.rows:,} rows that the fit learned from: it has fewer or more, "
        f"or they have changed since the fit. {when}, "
        "training values come from all those rows and no others. Encode them all and filter "
        f"afterwards, or {remedy}. {_FULL_MAPPING}"
    )


def earlier_rows(name: str, column: str) -> SqlcatError:
    return SqlcatError(
        f"{name} has rows whose {quoted(column)} is before the end of training, and is not the "
        "whole history that the fit learned from. The fit's mapping would show them their future. "
        f"Give the rows to look back on as `history` (--history). {_FULL_MAPPING}"
    )
