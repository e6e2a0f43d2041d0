"""Takes metrics apart into sums, counts and extremes, which can be put together from their values on single dates."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import TokenType, exp

from airflow_jm_provider.core.engines.base import Engine
from airflow_jm_provider.core.engines.types import parse_type
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.tables.model.expressions import (
    PLAIN_AGGREGATES,
    Expression,
    Reference,
    apply_edits,
    arguments,
    function_name,
    may_aggregate,
)
from airflow_jm_provider.core.tables.model.fingerprints import digest, sql_tokens

#: How the name of a column with a running total starts.
TOTAL = "jm_total_"
_Type = exp.DataType.Type
_EXACT = {*exp.DataType.INTEGER_TYPES, _Type.DECIMAL, _Type.UDECIMAL}
#: UNKNOWN is a value that has no type until it comes.
_INEXACT = {*exp.DataType.FLOAT_TYPES, _Type.UNKNOWN}
_ORDERED = {*_EXACT, *_INEXACT, *exp.DataType.TEMPORAL_TYPES, *exp.DataType.TEXT_TYPES, _Type.BOOLEAN}
#: With these, the same rows may give another value tomorrow.
_VOLATILE = re.compile(r"\b(CURRENT_|LOCALTIME|UTC_|SYSDATE|CURDATE|NOW|TODAY|RAND|UUID|UNIX_?(TIME|EPOCH))", re.I)
#: An inexact sum is added up anew once this many times its magnitude has passed through it.
_MOST_PASSED = 2**16


class Call(NamedTuple):
    """An aggregate in a metric."""

    function: str
    #: The SQL for what it takes from a row: NULL from one that a filter leaves out.
    value: str
    start: int
    end: int


class Metric(NamedTuple):
    """A metric whose aggregates can all be put together from single dates."""

    whole: Expression
    #: Its plain SQL, with no filter.
    sql: str
    calls: Sequence[Call]
    #: Whether the same rows are sure to give it the same value on any day.
    steady: bool


class Total(NamedTuple):
    """One sum, count or extreme that is kept for each key."""

    function: str
    value: str
    #: Its type in the warehouse.
    kind: str
    #: Whether the part of a date that leaves the period is subtracted.
    leaves: bool = True


def taken_apart(metric: Expression, condition: Expression | None, column: Callable[[Reference], str]) -> Metric | None:
    """Finds a metric's aggregates, or gives None unless all are plain. `column` writes a column of the fact table."""
    inside: set[int] = set()
    calls = []
    for call in metric.aggregates:
        values = arguments(call)
        if function_name(call) not in PLAIN_AGGREGATES or len(values) != 1 or "end" not in call.meta:
            return None
        if call.find(exp.Distinct, exp.Order) or isinstance(call.parent, exp.IgnoreNulls | exp.WithinGroup):
            return None
        inside |= {id(part) for part in (call.parent if isinstance(call.parent, exp.Filter) else call).walk()}
        calls.append(_call(metric, call, [condition.render(column)] if condition else [], column))
    around = {id(part) for call in metric.aggregates for part in _ancestors(call)}
    unknown = [part for part in metric.tree.walk() if isinstance(part, exp.Anonymous) and may_aggregate(part)]
    if not calls or any(id(part) not in inside | around for part in (*unknown, *(c.node for c in metric.references))):
        return None
    rowwise = [part for part in unknown if id(part) in inside and part not in metric.aggregates]
    rowwise += filter(may_aggregate, condition.tree.find_all(exp.Anonymous)) if condition else ()
    steady = not rowwise and not any(_VOLATILE.search(call.value) for call in calls)
    return Metric(metric, metric.render(column), calls, steady)


def _ancestors(part: exp.Expr) -> Iterator[exp.Expr]:
    while part.parent:
        yield (part := part.parent)


def _call(metric: Expression, call: exp.Expr, conditions: list[str], column: Callable[[Reference], str]) -> Call:
    def between(start: int, end: int) -> str:
        columns = {
            (*each.span, column(each)) for each in metric.references if each.span and start <= each.span[0] < end
        }
        text = apply_edits(metric.text[:end], columns)[start:]
        return f"({text})" if "--" not in text and "#" not in text else f"({text}\n)"

    opening, first, *_, closing = metric.brackets(call)
    start = (first if first.token_type is TokenType.ALL else opening).end + 1
    value = "1" if first.token_type is TokenType.STAR else between(start, closing.start)
    if isinstance(call.parent, exp.Filter):
        _, where, *_, closing = metric.brackets(_word_after(metric, closing.end))
        conditions = [*conditions, between(where.end + 1, closing.start)]
    if conditions:
        value = f"CASE WHEN {' AND '.join(conditions)} THEN {value} END"
    return Call(function_name(call), value, call.meta["start"], closing.end + 1)


def _word_after(metric: Expression, place: int) -> exp.Expr:
    return exp.Var().update_positions(next(token for token in metric.tokens if token.start > place))


@dataclass
class Totals:
    """The totals of the metrics on one fact table and period. Each is a column, named after what it holds."""

    db: Engine
    #: Tells the fact table, its types and the period from others.
    scope: str
    #: Whether they are stored, so that the next date can start from them.
    kept: bool
    #: Whether they must bear that a date is subtracted.
    sliding: bool
    columns: dict[str, Total] = field(default_factory=dict)
    #: The SQL for each metric, from the columns.
    metrics: dict[str, str] = field(default_factory=dict)
    #: What a column is once dates were subtracted, where that is not just what is left.
    settled: dict[str, str] = field(default_factory=dict)
    #: Conditions that a row meets unless subtracting has spoilt it.
    sound: list[str] = field(default_factory=list)
    exact: bool = True

    def __post_init__(self) -> None:
        #: The column that counts a key's rows.
        self.rows = self._count("1")

    def add(self, name: str, metric: Metric, kinds: Mapping[str, str]) -> None:
        """Adds the columns that a metric needs, and the SQL that computes it from them."""
        edits = [(call.start, call.end, self._rebuilt(call, kinds)) for call in metric.calls]
        edits += [(t.start, t.end + 1, "") for t in metric.whole.tokens if t.token_type is TokenType.SEMICOLON]
        sql, kind = f"({apply_edits(metric.whole.text, edits)}\n)", kinds[metric.sql]
        # A quotient may carry more digits than its type has, which the plain metric would lose.
        self.metrics[name] = self.db.converted(sql, kind) if _family(self.db, kind) is _Type.DECIMAL else sql

    def _rebuilt(self, call: Call, kinds: Mapping[str, str]) -> str:
        db, kind = self.db, kinds[_asked(call.function, call.value)]
        if call.function == "COUNT":
            return self._count(call.value)
        if call.function in ("MIN", "MAX"):
            return self._column(Total(call.function, call.value, kind))
        summed = kinds[_asked("SUM", call.value)]
        total = self._sum(call.value, summed)
        if call.function == "AVG":
            if _family(db, kind) not in _EXACT:
                total = db.converted(total, db.column_type("DOUBLE"))
            elif _family(db, summed) is not _Type.DECIMAL:
                total = db.converted(total, kind)
            total = f"({total} / NULLIF({self._count(call.value)}, 0))"
        return db.converted(total, kind) if _family(db, kind) not in _EXACT else total

    def _count(self, value: str) -> str:
        return self._column(Total("COUNT", value, self.db.column_type("BIGINT")))

    def _sum(self, value: str, kind: str) -> str:
        db, double, exact = self.db, self.db.column_type("DOUBLE"), _family(self.db, kind) in _EXACT
        widened = db.converted(value, double)
        total = self._column(Total("SUM", value, kind) if exact or not kind else Total("SUM", widened, double))
        self.exact &= exact
        if self.sliding and exact:
            self.settled[total] = f"CASE WHEN {self._count(value)} > 0 THEN {total} END"
            self.sound.append(f"({total} IS NULL OR {total} - {total} = 0)")  # NaN would stay for ever
        elif self.sliding:
            size = self._column(Total("SUM", f"ABS({widened})", double))
            passed = self._column(Total("SUM", f"ABS({widened})", double, leaves=False))
            filled = self._count(f"NULLIF({value}, 0)")
            self.settled[total] = f"CASE WHEN {filled} > 0 THEN {total} WHEN {self._count(value)} > 0 THEN 0 END"
            self.settled |= {each: f"CASE WHEN {filled} > 0 THEN {each} ELSE 0 END" for each in (size, passed)}
            self.sound.append(f"{passed} - {passed} = 0 AND {passed} / {_MOST_PASSED} <= {size}")
        return total

    def _column(self, total: Total) -> str:
        name = f"{TOTAL}{digest(self.scope, total.function, sql_tokens(total.value), total.leaves)[:12]}"
        self.columns[name] = total
        return name


def totals_of(
    db: Engine,
    metrics: Mapping[str, Metric],
    rows: str,
    scope: str,
    collated: Collection[str],
    long: bool,
    sliding: bool,
) -> Totals | None:
    """Works out the totals of these metrics, or gives None if the type of some aggregate rules that out.

    :param rows: For a `FROM`: the fact table, with no rows.
    :param collated: The SQL of its columns that have a collation, which a date's extreme would not keep.
    """
    calls = [call for metric in metrics.values() for call in metric.calls]
    extremes = [call for call in calls if call.function in ("MIN", "MAX")]
    if any(word in call.value.upper() for call in extremes for word in ("COLLATE", *map(str.upper, collated))):
        return None
    asked = {_asked(call.function, call.value): call.function for call in calls}
    asked |= {_asked("SUM", call.value): "SUM" for call in calls if call.function == "AVG"}
    values = list(dict.fromkeys([*asked, *(metric.sql for metric in metrics.values())]))
    try:
        listed = ", ".join(f"{value} AS c{n}" for n, value in enumerate(values))
        found = db.describe(f"SELECT * FROM (SELECT {listed} FROM {rows}) AS totals WHERE 1 = 0")
        kinds = dict(zip(values, found.values(), strict=True))
        allowed = {"MIN": _ORDERED, "MAX": _ORDERED}
        if any(_family(db, kinds[each]) not in allowed.get(asked[each], _EXACT | _INEXACT) for each in asked):
            return None
    except JmError:  # it cannot tell the types, or one is its own
        return None
    # An extreme cannot be subtracted.
    kept = long and all(metric.steady for metric in metrics.values()) and not (sliding and extremes)
    totals = Totals(db, scope, kept, sliding and kept)
    for name, metric in metrics.items():
        totals.add(name, metric, kinds)
    return totals


def _asked(function: str, value: str) -> str:
    return f"{function}({value})"


def _family(db: Engine, kind: str) -> object:
    return parse_type(kind, db.dialect).this
