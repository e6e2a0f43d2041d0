"""Which dates of another logical table are read for one business date."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, datetime, time

from sqlglot import exp

from airflow_jm_provider.core.cycles.times import DAY, UTC, date_range
from airflow_jm_provider.core.cycles.variables import VARIABLE, Clock
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.tables.model.expressions import Reference, arguments, function_name, references
from airflow_jm_provider.core.tables.model.parsing import stand_in

#: A made-up business date on which conditions are tried out. It is later than any date that a document would name.
FAR_DAY = date(2999, 6, 15)
_SIGNS: dict[type, str] = {exp.EQ: "=", exp.GTE: ">=", exp.GT: ">", exp.LTE: "<=", exp.LT: "<"}
_MIRRORED = str.maketrans("<>", "><")
_ADVICE = "compare `ds` with dates, as in `ds = '${DATE-1}'` or `ds BETWEEN '${DATE-6}' AND '${DATE}'`"

#: For each calendar period that ends on the business date, a function that finds its first date. `all` has none.
_FIRST_DATE: dict[str, Callable[[date], date | None]] = {
    "wtd": lambda day: day - DAY * day.weekday(),
    "mtd": lambda day: day.replace(day=1),
    "ytd": lambda day: day.replace(month=1, day=1),
    "all": lambda day: None,
}
_SPANS = {"wtd": "week to date", "mtd": "month to date", "ytd": "year to date", "all": "all dates"}

#: A condition on `ds`: a comparison sign, and the dates as the document writes them, such as `${DATE-1}`.
Limit = tuple[str, tuple[str, ...]]


@dataclass(frozen=True)
class Dates:
    """The dates of a logical table that a reader wants, relative to its own business date.

    They are the last `period` days, a calendar period, or those within some `limits`. With none of these the object is
    false, and means the table's latest cycle up to the business date.
    """

    period: int | None = None
    limits: tuple[Limit, ...] = ()
    #: A period of the calendar: `wtd`, `mtd`, `ytd` or `all`.
    to_date: str = ""

    @classmethod
    def of_period(cls, period: str) -> Dates:
        """Read a metric's `period`, such as `7d` or `mtd`."""
        return cls(to_date=period) if period in _FIRST_DATE else cls(int(period.removesuffix("d")))

    def __bool__(self) -> bool:
        return bool(self.period or self.limits or self.to_date)

    def __str__(self) -> str:
        if self.to_date:
            return _SPANS[self.to_date]
        if self.limits:
            return " and ".join(f"ds {sign} {', '.join(dates)}" for sign, dates in self.limits)
        return f"last {self.period} days" if (self.period or 1) > 1 else "same date"

    def bounds(self, day: date) -> tuple[date | None, date]:
        """Return the first and last date for this business date. The first is None if there is no lower limit."""
        if self.period:
            return day - DAY * (self.period - 1), day
        if self.to_date:
            return _FIRST_DATE[self.to_date](day), day
        lows, highs = [], []
        for sign, texts in self.limits:
            values = [_date_on(text, day) for text in texts]
            if "<" not in sign:
                lows.append(min(values) + DAY * (sign == ">"))
            if ">" not in sign:
                highs.append(max(values) - DAY * (sign == "<"))
        return max(lows, default=None), min(highs, default=day)

    def on(self, day: date, start: date) -> list[date]:
        """List the dates for this business date, none later than it. They begin at `start` if no limit says when."""
        first, last = self.bounds(day)
        listed = [{_date_on(text, day) for text in texts} for sign, texts in self.limits if sign == "="]
        days = date_range(first or start, min(last, day))
        return [each for each in days if all(each in only for only in listed)] if listed else days


def stated_dates(
    conditions: Iterable[tuple[exp.Expr, str]], is_date_column: Callable[[Reference], bool]
) -> tuple[Dates, list[Reference]]:
    """Work out which dates SQL conditions allow in a date column, and which other columns it must equal.

    Each condition comes with the text that it was parsed from. Raises `JmError` if the conditions do not say which
    dates they mean, or reach past the business date.
    """
    limits, equals, unclear = list[Limit](), list[Reference](), False

    def is_ds(side: exp.Expr) -> bool:
        return isinstance(side, exp.Column) and any(map(is_date_column, references(side)))

    for whole, text in conditions:
        tree = whole.unnest()
        for part in tree.flatten() if isinstance(tree, exp.And) else [tree]:
            if not any(map(is_ds, part.find_all(exp.Column))):
                continue
            found = [(sign, [_unwrap(side) for side in sides]) for sign, sides in _comparisons(part, is_ds)]
            if found and all(isinstance(side, exp.Literal) for _, sides in found for side in sides):
                limits += [(sign, tuple(_as_written(side.name, text) for side in sides)) for sign, sides in found]
            elif isinstance(part, exp.EQ) and found and isinstance(found[0][1][0], exp.Column):
                equals += references(found[0][1][0])
            else:
                unclear = True
    if unclear and not limits:
        raise unclear_dates_error()
    dates = Dates(limits=tuple(limits))
    first, last = dates.bounds(FAR_DAY)
    if max(first or last, last) > FAR_DAY:
        raise JmError("this reads a `ds` after the business date, which is not computed yet; end it at `${DATE}`")
    return dates, equals


def unclear_dates_error() -> JmError:
    """Make the error for a condition on `ds` from which the dates cannot be told."""
    return JmError(f"this does not say which dates of the logical table to read and wait for; {_ADVICE}")


def _comparisons(part: exp.Expr, is_ds: Callable[[exp.Expr], bool]) -> list[tuple[str, list[exp.Expr]]]:
    """Rewrite a condition as comparisons with `ds` on the left: each is a sign and the values on the right."""
    if sign := _SIGNS.get(type(part)):
        if is_ds(_unwrap(part.this)):
            return [(sign, [part.expression])]
        return [(sign.translate(_MIRRORED), [part.this])] if is_ds(_unwrap(part.expression)) else []
    if isinstance(part, exp.Between) and is_ds(_unwrap(part.this)):
        return [(">=", [part.args["low"]]), ("<=", [part.args["high"]])]
    return [("=", part.expressions)] if isinstance(part, exp.In) and part.expressions and is_ds(part.this) else []


def _unwrap(value: exp.Expr) -> exp.Expr:
    """Strip brackets and casts to a date from a value."""
    if isinstance(value, exp.Paren) or (isinstance(value, exp.Cast) and value.to.is_type("date")):
        return _unwrap(value.this)
    is_call = isinstance(value, exp.Func) and function_name(value) in ("DATE", "TSORDSTODATE")
    return _unwrap(arguments(value)[0]) if is_call and len(arguments(value)) == 1 else value


def _as_written(literal: str, text: str) -> str:
    """Put the date variables of `text` back into a literal, in place of their stand-ins."""
    for variable in VARIABLE.finditer(text):
        literal = literal.replace(stand_in(variable[1]), variable[0])
    return literal


def _date_on(text: str, day: date) -> date:
    midnight = datetime.combine(day, time(), UTC)
    try:
        return datetime.strptime(Clock(midnight, midnight + DAY).expand(text).replace("-", ""), "%Y%m%d").date()
    except ValueError:
        raise JmError(f"`{text}` is not a date; {_ADVICE}") from None
