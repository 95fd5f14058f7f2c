"""What the warehouse is asked before models are written: types, and labels that name columns."""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import TypeAlias

from sqlcat.dbt.connection import ProjectEngine
from sqlcat.dbt.inputs import Input
from sqlcat.dbt.plan import Described
from sqlcat.dbt.project import Project
from sqlcat.errors import SqlcatError
from sqlcat.fit import plan
from sqlcat.fit.fitted import Fit
from sqlcat.fit.unfitted import Spec
from sqlcat.io.sources import Source, source_on
from sqlcat.sql.dialects import Dialect
from sqlcat.sql.encoding import Encoding

# The encoding, the input to score and the input to learn from.
Seen: TypeAlias = tuple[Encoding, Described, Described]


class _OutOfReachError(SqlcatError):
    pass


def gains_by_connecting(given: Spec | Fit, dialect: Dialect) -> bool:
    """A fit knows its types, but must list what it keeps where SQL cannot say "all but these"."""
    if isinstance(given, Fit):
        return given.spec.keep == "rest" and dialect.primitives["_star_except"] is None
    return True


@dataclass(frozen=True)
class Sight:
    given: Spec | Fit
    inputs: tuple[Input, Input]
    training: bool
    contract: bool

    def take(
        self, project: Project, dialect: Dialect, connect: bool | None, notes: list[str]
    ) -> Seen:
        """Look at the warehouse, or with `connect` None, do so if it can be reached."""
        if connect is False:
            if self.contract:
                raise SqlcatError("a contract lists column types, which takes a connection.")
            return self._blind()
        try:
            with ExitStack() as cleanup:
                return self._connected(project, dialect, cleanup)
        except _OutOfReachError as error:
            if connect:
                alone = "" if self.contract else " To do without it, give --no-connect."
                raise SqlcatError(f"the warehouse cannot be read: {error}{alone}") from None
            try:
                seen = self._blind()
            except SqlcatError as need:
                raise SqlcatError(f"{need}\nThe warehouse cannot be read: {error}") from None
            if isinstance(self.given, Fit):
                notes.append(
                    f"The models keep the training data's columns, not their own input's: {error}"
                )
            else:
                notes.append(f"The models were written without their input's columns: {error}")
            return seen

    def _blind(self) -> Seen:
        given = self.given
        encoding = given.encoding if isinstance(given, Fit) else plan.live(given, None)
        return encoding, Described(self.inputs[0]), Described(self.inputs[1])

    def _connected(self, project: Project, dialect: Dialect, cleanup: ExitStack) -> Seen:
        try:
            if (own := project.dialect) is not dialect:
                raise SqlcatError(f"the profile's target is {own.name}, not {dialect.name}.")
            engine = project.engine(False, cleanup)
        except SqlcatError as error:
            raise _OutOfReachError(error) from None
        given, (scored, teacher) = self.given, self.inputs
        if isinstance(given, Fit) and not (self.training and given.encoding.differs_in_training):
            teacher = scored
        sources = {
            wanted: self._open(engine, wanted) for wanted in dict.fromkeys((scored, teacher))
        }
        encoding = given.encoding if isinstance(given, Fit) else plan.live(given, sources[teacher])
        described = {
            wanted: Described(
                wanted, source.relation, engine.nodes.data_types(wanted) if self.contract else None
            )
            for wanted, source in sources.items()
        }
        return encoding, described[scored], described[teacher]

    def _open(self, engine: ProjectEngine, wanted: Input) -> Source:
        engine.resolve(str(wanted))  # a name that dbt does not know is a mistake in any case
        try:
            source = source_on(engine, str(wanted))
        except SqlcatError as error:
            build = "" if wanted.is_source else f" Run `dbt build --select +{wanted}` first."
            raise _OutOfReachError(f"{str(error).splitlines()[0]}{build}") from None
        if isinstance(self.given, Fit):
            return plan.typed(self.given.spec, source, self.given.encoding.learned)
        return plan.typed(self.given, source)
