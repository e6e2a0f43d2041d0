"""Date variables: `${DATE-1}`, `${yyyyMMdd}` and the rest."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.cycles.times import DAY, UTC
from airflow_jm_provider.core.errors import JmError, nearest

VARIABLE = re.compile(r"\$\{([^${}\n]{1,80})\}")

# name -> (format, the unit that a shift counts)
NAMED = {
    "date": ("{0:%Y%m%d}", "days"),
    "DATE": ("{0:%Y-%m-%d}", "days"),
    "year": ("{0:%Y}", "years"),
    "month": ("{0:%m}", "months"),
    "day": ("{0:%d}", "days"),
    "hour": ("{0:%H}", "hours"),
    "HOUR": ("{0.hour}", "hours"),
    "minute": ("{0:%M}", "minutes"),
    "MINUTE": ("{0.minute}", "minutes"),
    "timestamp": ("{1}", "seconds"),
    "last_date": ("{0:%Y%m%d}", "months"),
    "last_DATE": ("{0:%Y-%m-%d}", "months"),
    "bizdate": ("{0:%Y%m%d}", "days"),
}
_CODES = {
    "yyyy": ("{0:%Y}", "years"),
    "yy": ("{0:%y}", "years"),
    "MM": ("{0:%m}", "months"),
    "mm": ("{0:%m}", "months"),
    "dd": ("{0:%d}", "days"),
    "HH": ("{0:%H}", "hours"),
    "hh24": ("{0:%H}", "hours"),
    "mi": ("{0:%M}", "minutes"),
    "ss": ("{0:%S}", "seconds"),
}
#: The units of a shift, from the longest to the shortest. There is no `m`, which could mean months or minutes.
_UNITS = {"y": "years", "M": "months", "w": "weeks", "d": "days", "h": "hours", "min": "minutes", "s": "seconds"}
_LENGTH = {unit: -n for n, unit in enumerate(_UNITS.values())}
_CODE, _GAP = f"(?:{'|'.join(_CODES)})", "[-/:._ T年月日时分]{0,2}"
# Fixed digits need a year or an hour in front, so that `${dd01}` stays a shell's variable.
_PATTERN = re.compile(
    rf"(?:{_CODE}(?:{_GAP}{_CODE})*|(?=yy|HH:){_CODE}(?:{_GAP}(?:{_CODE}|[0-9]{{2}}))*(?:\.[0-9]{{3}})?)[年月日时分秒]?"
)
_SHIFT = re.compile(rf"\s*(.*?)\s*(?:([+-])\s*([0-9]{{1,9}})({'|'.join(_UNITS)}|H)?)?\s*")
_FIXED_END = re.compile(r"(?:yy)?yy-(?:(?:MM|mm)-0[1-9]|0[1-9]|[0-9]{2}-[0-9]{2})|[^+]*\b00-00")
#: `${yyyy-MM-15}` could mean the 15th or 15 months ago. 12 is left out, since people read it as a year ago.
_DAY_OR_SHIFT = re.compile(r"((?:yy)?yy-(?:MM|mm))-(1[013-9]|2[0-9]|3[01])")
#: Two common mistakes: `MM` (the month) for the minutes, and a UTC offset, which would be read as a shift.
_MISTAKES = re.compile(r"(?:HH|hh24):?MM|ss[+-][01][0-9][03]0$")
#: Picks the first or the last cycle of a batch.
_END = re.compile(r"\s*(from|to)\.")
#: Picks the first day or hour that a cycle covers.
_FIRST = re.compile(r"\s*first\.")


class _Variable(NamedTuple):
    name: str
    form: str
    unit: str
    amount: int
    end: str | None = None
    first: bool = False


@dataclass(frozen=True)
class Clock:
    """The times of one cycle from which date variables get their values, in the pipeline's zone."""

    business_time: datetime
    fire_time: datetime
    #: The first and the last cycle of its batch, if it is in one.
    batch: tuple[Clock, Clock] | None = None
    schedule: Schedule | None = None

    @classmethod
    def of(cls, schedule: Schedule, fire: datetime) -> Clock:
        """Make the clock of the schedule's cycle that fires at `fire`."""
        return cls(schedule.business_time(fire), schedule.local(fire), schedule=schedule)

    def value(self, expression: str) -> str:
        """Return the value of one date variable. `expression` is what stands between `${` and `}`."""
        if not (parsed := _parse(expression)):
            raise JmError(explain_unknown_variable(expression))
        name, form, unit, amount, end, first = parsed
        clock = self.batch[end == "to"] if end and self.batch else self
        moment = clock.fire_time - DAY if name == "bizdate" else clock.business_time
        if first:
            if not clock.schedule:
                raise JmError(f"`${{{expression}}}` cannot stand here; write one such as `${{DATE-6}}`")
            moment = clock.schedule.first_covered(clock.fire_time.astimezone(UTC))
        try:
            if unit in ("hours", "minutes", "seconds"):  # real time, so that a clock change is not counted twice
                moment = (moment.astimezone(UTC) + timedelta(**{unit: amount})).astimezone(moment.tzinfo)
            else:
                shift = relativedelta(**{unit: amount})  # type: ignore[arg-type]
                moment += shift + relativedelta(day=31) if name.startswith("last_") else shift
            return form.format(moment, int(moment.timestamp()))
        except (OverflowError, ValueError):
            raise JmError(f"`${{{expression}}}` shifts the date out of the calendar") from None

    def expand(self, text: str) -> str:
        """Fill in the date variables and leave any other `${...}` alone."""
        return VARIABLE.sub(lambda match: self.value(match[1]) if _parse(match[1]) else match[0], text)


def is_date_variable(expression: str) -> bool:
    """Return whether `expression`, the text between `${` and `}`, is a valid date variable."""
    return _parse(expression) is not None


def has_date_variable(text: str) -> bool:
    """Return whether the text contains a valid date variable."""
    return any(map(_parse, VARIABLE.findall(text)))


def has_fixed_part(text: str) -> bool:
    """Return whether a date variable in the text has fixed digits, as `${yyyy-MM-01}` has."""
    return any(_is_fixed(parsed.name) for parsed in map(_parse, VARIABLE.findall(text)) if parsed)


def single_cycle_variables(text: str) -> Iterator[str]:
    """Yield the date variables in the text that have neither `from.` nor `to.` in front."""
    return (each for each in VARIABLE.findall(text) if (parsed := _parse(each)) and not parsed.end)


def unknown_variables(text: str) -> Iterator[str]:
    """Yield the contents of each `${...}` in the text that is not a date variable."""
    return (expression for expression in VARIABLE.findall(text) if not _parse(expression))


def explain_unknown_variable(expression: str) -> str:
    """Explain why the expression is not a date variable, and what to write instead."""
    written = f"`${{{expression}}}`"
    if (end := _END.match(expression) or _FIRST.match(expression)) and not _parse(rest := expression[end.end() :]):
        return f"in {written}, {explain_unknown_variable(rest)}"
    if end:
        return f"{written} has its prefixes wrong; write one such as `${{from.DATE}}` or `${{from.first.DATE}}`"
    if match := _DAY_OR_SHIFT.fullmatch(expression.strip()):
        day, shift = f"`${{{match[1]}}}-{match[2]}`", f"`${{{match[0]}M}}`"
        return f"{written} could mean two things; write {day} for that day, or {shift} to go back so many months"
    name, _, unit = _split(expression)
    if unit and _parse(name):
        return f"{written} shifts by less than the date that it shows; for a month's last day write `${{last_DATE-1}}`"
    if re.search(r"[+-]\s*[0-9]+\s*[A-Za-z]+\s*$", expression) and not unit:
        return f"{written} has an unknown unit; write one of {', '.join(f'`{unit}`' for unit in _UNITS)}"
    pattern = name.lower().replace("hh", "HH")
    guess = pattern if _parse(pattern) else nearest(name, reversed(NAMED)) or "yyyy-MM-dd HH:mm:ss"
    return f"{written} is not a date variable; write one such as `${{{guess}}}` or `${{DATE-1}}`"


def _split(expression: str) -> tuple[str, int, str | None]:
    """Split an expression into its name or pattern, its shift, and the shift's unit if it has one."""
    match = _SHIFT.fullmatch(expression)
    if not match or not match[2] or _FIXED_END.fullmatch(expression.strip()):
        return expression.strip(), 0, None
    return match[1], int(match[2] + match[3]), match[4] and _UNITS[match[4].replace("H", "h")]


def _is_fixed(pattern: str) -> bool:
    return any(map(str.isdigit, re.sub(_CODE, "", pattern)))


@lru_cache(maxsize=1024)
def _parse(expression: str) -> _Variable | None:
    if end := _END.match(expression):
        plain = _parse(expression[end.end() :])
        return plain._replace(end=end[1]) if plain and not plain.end else None
    if first := _FIRST.match(expression):
        plain = _parse(expression[first.end() :])
        return plain._replace(first=True) if plain and not (plain.end or plain.first) else None
    name, amount, unit = _split(expression)
    if name in NAMED:
        form, own = NAMED[name]
    elif _PATTERN.fullmatch(name) and not (_DAY_OR_SHIFT.fullmatch(expression.strip()) or _MISTAKES.search(expression)):
        pattern = re.sub(rf"((?:HH|hh24|[ T][0-9]{{2}}(?=:)){_GAP})mm|mm(?=:?ss)", r"\1mi", name)
        form = re.sub(_CODE, lambda code: _CODES[code[0]][0], pattern)
        own = min((_CODES[code][1] for code in re.findall(_CODE, pattern)), key=_LENGTH.__getitem__)
    else:
        return None
    # The shift is applied before the fixed digits, so `${yyyy-MM-01-1d}` would not give the day before the first. It is
    # refused.
    if unit and _LENGTH[unit] < _LENGTH[own] and (_is_fixed(name) or name.startswith("last_")):
        return None
    return _Variable(name, form, unit or own, amount)
