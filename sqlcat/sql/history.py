"""The form in which a row finds its values as of its own time: a join on its labels and time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from sqlglot import exp

from sqlcat.encoders.formula import ROWS, RowSum, Scheme, SinceLatest, Value
from sqlcat.errors import SqlcatError
from sqlcat.plan.inputs import Input
from sqlcat.plan.mappings import MappingKey, MappingPlan
from sqlcat.plan.names import value_column
from sqlcat.sql import categories
from sqlcat.sql.categories import KEPT_BEFORE, CategorySums, exact_text
from sqlcat.sql.clauses import left_join, passed, select, table, union_all
from sqlcat.sql.dialects import Dialect
from sqlcat.sql.formulas import mapping_query
from sqlcat.sql.labels import Label
from sqlcat.sql.live import FittedCategories, LiveTraining
from sqlcat.sql.lookups import LookupTable, same
from sqlcat.sql.past import ADDS, MOMENT, Past, asked, may_be_in_step, shared_sums
from sqlcat.sql.reader import Reader
from sqlcat.sql.splitting import each_item
from sqlcat.sql.training_rows import TrainingRows
from sqlcat.sql.trees import Node, all_of, cast, column, literal, sql

_DAY = 86_400_000_000.0
_ALL_ROWS = MappingPlan("", MappingKey(), (), stem="all")


class History:
    """The rows that one query looks back on, and the rows that it encodes, as events."""

    def __init__(self, training: LiveTraining, encoded: Reader, imported: str) -> None:
        self.training, self.ctes = training, training.ctes
        self._is_own = training.reader.relation is encoded.relation
        plan = replace(encoded.plan, where=None, trains_on="all")
        self._encoded = replace(encoded, learned=replace(encoded.learned, plan=plan))
        self._imported = imported
        self._totals: dict[tuple[Scheme, Input | None], str] = {}
        self.lookups: list[PastLookup] = []

    @cached_property
    def _asking(self) -> TrainingRows:
        return TrainingRows(self.ctes, self._encoded, self._imported, "encoded_rows")

    @cached_property
    def _bounds(self) -> str | None:
        """A CTE of the history's first time and its span, unless time may be no number."""
        if self._encoded.time_kind() is None:
            return None
        rows = self.training.rows
        time = cast(rows.input(MOMENT, _ALL_ROWS) or exp.Null(), "double")
        bounds = {"earliest": sql("MIN(:t)", t=time), "span": sql("MAX(:t) - MIN(:t)", t=time)}
        return self.ctes.add("time_bounds", select(bounds, rows.read()))

    def _in_step(self, mapping: MappingPlan, scheme: Scheme) -> bool:
        all_teach = self._is_own and self.training.reader.condition() is None
        return all_teach and may_be_in_step(mapping, scheme)

    def label_columns(self, mapping: MappingPlan, scheme: Scheme) -> list[str]:
        """The columns of `query` in which an encoded row finds its own labels."""
        if not self._in_step(mapping, scheme):
            return list(map(asked, mapping.label_columns))
        names = self.training.label_names(mapping)
        return [exact_text(x) if exact_text(x) in names else x for x in mapping.label_columns]

    def query(self, mapping: MappingPlan, scheme: Scheme, kept: Node | None) -> Node:
        """A mapping's values for each of the encoded rows' labels and times."""
        if not self.training.reader.learned.frozen:
            modes = self.training.modes(mapping)
            self.training.rows.modes[mapping.name] = self._asking.modes[mapping.name] = modes
        if mapping.key.pooling and kept is None:
            counted = replace(mapping, values=(Value("count", ROWS),))
            name = self.ctes.add(
                f"{mapping.stem}_kept", self.training.mapping(counted, Scheme(), None)
            )
            labels = self.training.label_names(mapping)
            kept = select(passed(("kind", *labels)) | {KEPT_BEFORE: literal(1)}, name)
        past = self._past(mapping, scheme, self._shared_totals(scheme, mapping.key.number))
        events = self._events(mapping, mapping.sums, scheme)
        if kept is not None:
            events = categories.with_previous(events, kept, ())
        return mapping_query(events, mapping, past, pools_as_before=True)

    def _past(self, mapping: MappingPlan, scheme: Scheme, totals: str | None) -> Past:
        kind = self._encoded.time_kind()
        if kind is None and SinceLatest() in mapping.leaves:
            raise SqlcatError(
                "`recency` must know whether the time is a date. Give the database, or use a fit, "
                "or for a date write `gap: 0 days`."
            )
        bounds = None if scheme.reach else self._bounds
        return Past(scheme, mapping, totals, bounds, _DAY if kind == "date" else 1)

    def _shared_totals(self, scheme: Scheme, number: Input | None) -> str:
        """The CTE of all rows' sums at each asked moment. It is empty text if nothing reads one."""
        if (key := (scheme, number)) not in self._totals:
            sums = shared_sums(
                [x.used for x in self.lookups if (x.scheme, x.used.key.number) == key]
            )
            self._totals[key] = ""
            if sums:
                rows = replace(_ALL_ROWS, key=MappingKey(number=number))
                past = self._past(rows, scheme, None)
                self._totals[key] = past.spread(self._events(rows, sums, scheme)).name
        return self._totals[key]

    def _events(self, mapping: MappingPlan, sums: Sequence[RowSum], scheme: Scheme) -> CategorySums:
        clock = "known_at" if scheme.known else MOMENT
        history = categories.live_sums(self.training.rows, mapping, sums, (clock,))
        if self._in_step(mapping, scheme):
            return history
        time = self._asking.input("own_time", mapping) or exp.Null()
        own, pooled = self._asking.own_labels(mapping), self._asking.labels(mapping)
        asking = self._asking.read()
        if mapping.key.split:
            lists = select({"label": pooled[0].node, "own_time": time}, asking, distinct=True)
            asking, time = each_item(self.ctes, mapping, lists, ["own_time"]), column("own_time")
            own = pooled = [Label(column("item"), "text")]
        labels = {}
        for name, label in zip(mapping.label_columns, pooled, strict=True):
            labels[name] = _like(label, history.labels[name])
            if (text := exact_text(name)) in history.labels:
                labels[text] = label.text().node
        kind = categories.kind(mapping.key, [labels[name] for name in mapping.label_columns])
        keys = dict(zip(map(asked, mapping.label_columns), own, strict=True))
        asks = {"kind": kind} | labels | {MOMENT: time, ADDS: literal(0)}
        asks |= {name: label.comparable().node for name, label in keys.items()}
        asks |= dict.fromkeys(history.sums, literal(0.0))
        adds = passed(history.category) | {MOMENT: column(clock), ADDS: literal(1)}
        adds |= dict.fromkeys(keys, exp.Null()) | passed(history.sums)
        query = union_all([select(asks, asking, distinct=True), select(adds, history.name)])
        return replace(history.then("asks_and_adds", query), grain=(MOMENT, ADDS, *keys))


def _like(label: Label, history: Label) -> Node:
    """An encoded row's label, in the type that the history's has."""
    if label.type == history.type or "unknown" in (label.type, history.type):
        return label.node
    if history.type == "text":
        return label.text().node
    template = """CASE WHEN _matches(:x, '-?[0-9]{1,18}') THEN _integer(:x)
                  WHEN NOT :x IS NULL THEN :new END"""
    number = sql(template, x=label.text().node, new=-(2**63 - 1))
    return cast(number, "double") if history.type == "double" else number


class PastLookup:
    """Every row has a row here, so there is no fallback."""

    def __init__(
        self,
        mapping: MappingPlan,
        labels: Sequence[Label],
        scheme: Scheme,
        moment: Node,
        history: History,
        dialect: Dialect,
    ) -> None:
        self._mapping, self._labels, self.scheme, self._moment = mapping, labels, scheme, moment
        self._history, self._dialect = history, dialect
        self._name = history.ctes.name(f"{mapping.stem}_past_mapping")
        self._fitted = FittedCategories(history.training, mapping, dialect)
        self._values: dict[str, Value] = {}
        history.lookups.append(self)

    @property
    def used(self) -> MappingPlan:
        return replace(self._mapping, values=tuple(self._values.values()))

    def value(self, value: Value) -> Node:
        self._values[value.name] = value
        return column(value_column(value.name), self._name)

    def known(self, or_rare: bool = False) -> Node:
        raise NotImplementedError  # the vocabulary is that of the whole mapping

    def tables(self) -> list[LookupTable]:
        return self._fitted.tables()

    def joins(self, stored: Mapping[str, Node]) -> list[Node]:
        name, dialect = self._name, self._dialect
        query = self._history.query(self.used, self.scheme, self._fitted.query(stored))
        self._history.ctes.put(name, query)
        conditions = [sql(":a = :b", a=self._moment, b=column(MOMENT, name))]
        columns = self._history.label_columns(self.used, self.scheme)
        for label, own in zip(self._labels, columns, strict=True):
            conditions.append(same(label.node, column(own, name), label.type, dialect))
        return [left_join(table(name), all_of(conditions))]
