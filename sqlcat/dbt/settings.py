"""The options that shape an encoding's models, checked against each other."""

from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, model_validator

from sqlcat.encoders.spans import as_span
from sqlcat.errors import SpecError, quoted
from sqlcat.model import Model, Name, Names, one_of

Materialized: TypeAlias = Literal["table", "view", "incremental"]
OnRefit: TypeAlias = Literal["fail", "keep", "rebuild"]
Every: TypeAlias = Literal["day", "week", "month", "batch"]


def _word(*choices: str) -> BeforeValidator:
    return BeforeValidator(lambda word: word if word is None else one_of(word, *choices))


class Settings(Model):
    """docs/dbt.md describes each one."""

    materialized: Annotated[Materialized, _word("table", "view", "incremental")] = "table"
    unique_key: Names = ()
    on_refit: Annotated[OnRefit, _word("fail", "keep", "rebuild")] = "fail"
    lookback: Annotated[Any, BeforeValidator(as_span)] = 0
    lookback_column: Name | None = None
    as_of: bool | None = None
    contract: bool = False
    training: bool = True
    period: Name | None = None
    every: Annotated[Every | None, _word("day", "week", "month", "batch")] = None
    max_unseen: float = 0.05
    max_psi: Annotated[float, Field(ge=0)] = 0.25
    on_drift: Annotated[Literal["warn", "error"], _word("warn", "error")] = "warn"
    config: dict[str, Any] = Field({})
    yaml: dict[str, Any] = Field({})

    @property
    def grows(self) -> bool:
        return self.materialized == "incremental"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not 0 <= self.max_unseen <= 1:
            raise SpecError(f"--max-unseen is a share from 0 to 1, not {self.max_unseen}.")
        for option in ("unique_key", "on_refit", "lookback"):
            if option in self.options() and not self.grows:
                flag = option.replace("_", "-")
                raise SpecError(f"--{flag} goes with --materialized incremental.")
        if self.lookback_column and not self.lookback:
            raise SpecError("--lookback-column goes with --lookback.")
        for name in self.config:
            if name.lstrip("+") in ("materialized", "alias", "unique_key", "incremental_strategy"):
                raise SpecError(
                    f"{quoted(name)} cannot go to every model. For the scoring model alone, use "
                    "the option of that name if there is one, or else `yaml: {config: ...}`.",
                    ("config",),
                )
        return self
