"""What the warehouse is asked before models are written: types, and labels that name columns."""

from contextlib import ExitStack
from typing import NamedTuple

from sqlcat.dbt.inputs import Input
from sqlcat.dbt.model_set import InputSchema
from sqlcat.dbt.project import Project
from sqlcat.errors import SqlcatError
from sqlcat.fit.api import Fit, Spec
from sqlcat.fit.learn import learn_columns
from sqlcat.fit.training_data import with_expression_types
from sqlcat.io.sources import source_on
from sqlcat.plan import Learned
from sqlcat.sql import Dialect


class WarehouseSchema(NamedTuple):
    learned: Learned
    scored: InputSchema
    learned_from: InputSchema


class _OutOfReachError(SqlcatError):
    """The warehouse, or an input in it, cannot be read."""


def gains_by_connecting(given: Spec | Fit, dialect: Dialect) -> bool:
    """A fit knows its types, but must list what it keeps where SQL cannot say "all but these"."""
    if isinstance(given, Fit):
        lists = given.spec.keep == "rest" and dialect.primitives["_star_except"] is None
        # The input may lack the time, and Redshift cannot read a Boolean whose type is not known.
        timed = given.spec.time is not None and not given.learned.plan.needs_history
        return lists or timed or dialect.name == "redshift"
    return True


def warehouse_schema(
    given: Spec | Fit,
    inputs: tuple[Input, Input],
    project: Project,
    dialect: Dialect,
    connect: bool | None,
    contract: bool,
    notes: list[str],
) -> WarehouseSchema:
    """Read the warehouse, or with `connect` None, do so if it can be reached."""
    learned = given.learned if isinstance(given, Fit) else Learned(given.plan())

    def unconnected() -> WarehouseSchema:
        shaped = learned if learned.frozen else learn_columns(learned.plan, None)
        return WarehouseSchema(shaped, *map(InputSchema, inputs))

    if connect is False:
        if contract:
            raise SqlcatError("a contract lists column types, which takes a connection.")
        return unconnected()
    try:
        return _connected(learned, *inputs, project, dialect, contract)
    except _OutOfReachError as error:
        if connect:
            alone = "" if contract else " To do without it, give --no-connect."
            raise SqlcatError(f"the warehouse cannot be read: {error}{alone}") from None
        notes.append(f"The models were written without their input's columns: {error}")
        try:
            return unconnected()
        except SqlcatError as need:
            raise SqlcatError(f"{need}\nThe warehouse cannot be read: {error}") from None


def _connected(
    learned: Learned,
    scored: Input,
    learned_from: Input,
    project: Project,
    dialect: Dialect,
    contract: bool,
) -> WarehouseSchema:
    with ExitStack() as cleanup:
        try:
            if project.dialect is not dialect:
                own = project.dialect.name
                raise SqlcatError(f"the profile's target is {own}, not {dialect.name}.")
            engine = project.engine(False, cleanup)
        except SqlcatError as error:
            raise _OutOfReachError(error) from None
        sources, schemas = {}, {}
        for wanted in dict.fromkeys((scored, learned_from)):
            engine.resolve(str(wanted))  # a name that dbt does not know is a mistake in any case
            try:
                source = source_on(engine, str(wanted))
            except SqlcatError as error:
                build = "" if wanted.is_source else f" Run `dbt build --select +{wanted}` first."
                raise _OutOfReachError(f"{str(error).splitlines()[0]}{build}") from None
            sources[wanted] = with_expression_types(learned, source)
            data_types = engine.nodes.data_types(wanted) if contract else None
            schemas[wanted] = InputSchema(wanted, sources[wanted].relation, data_types)
        if not learned.frozen:
            learned = learn_columns(learned.plan, sources[learned_from])
        return WarehouseSchema(learned, schemas[scored], schemas[learned_from])
