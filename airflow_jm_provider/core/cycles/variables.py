"""Date variables: `${DATE-1}`, `${yyyyMMdd}` and the rest."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

from dateutil.relativedelta import relativedelta

from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.cycles.times import DAY, UTC
from airflow_jm_provider.core.errors import JmError, nearest

VARIABLE = re.compile(r"\$\{([^${}\n]{1,80})\}")

# name -> (format, the unit that a shift counts)
_NAMED = {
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
_UNITS = {"%Y": "years", "%m": "months", "%d": "days", "%H": "hours", "%M": "minutes", "%S": "seconds"}
_CODES = {"yyyy": "%Y", "MM": "%m", "mm": "%m", "dd": "%d", "HH": "%H", "ss": "%S"}
_TOKEN = "|".join(_CODES)
_PATTERN = re.compile(rf"(?:{_TOKEN})(?:[-/:._ T年月日时分]{{0,2}}(?:{_TOKEN}))*[年月日时分秒]?")
_SHIFT = re.compile(r"\s*(.*?)\s*(?:([+-])\s*([0-9]{1,9}))?\s*")


@dataclass(frozen=True)
class Clock:
    """The two times of a cycle that variables are read from, in the pipeline's zone."""

    business_time: datetime
    fire_time: datetime

    @classmethod
    def of(cls, schedule: Schedule, fire: datetime) -> Clock:
        return cls(schedule.business_time(fire), schedule.local(fire))

    def value(self, expression: str) -> str:
        """The value of what stands between `${` and `}`."""
        if not (parsed := _parse(expression)):
            raise JmError(unknown_message(expression))
        name, form, unit, amount = parsed
        moment = self.fire_time - DAY if name == "bizdate" else self.business_time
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


def has_date_variable(text: str) -> bool:
    return any(map(_parse, VARIABLE.findall(text)))


def unknown_variables(text: str) -> Iterator[str]:
    return (expression for expression in VARIABLE.findall(text) if not _parse(expression))


def resembles_ours(expression: str) -> bool:
    """Whether an unknown variable is ours in the wrong letter case, as `${Date}` or `${YYYYMMDD}`."""
    name = _split(expression)[0].lower()
    return name in _NAMED or bool(_PATTERN.fullmatch(name.replace("hh", "HH")))


def unknown_message(expression: str) -> str:
    name = _split(expression)[0]
    pattern = name.lower().replace("hh", "HH")
    guess = pattern if _PATTERN.fullmatch(pattern) else nearest(name, reversed(_NAMED)) or "date"
    return f"`${{{expression}}}` is not a date variable; write one such as `${{{guess}}}` or `${{DATE-1}}`"


def _split(expression: str) -> tuple[str, int]:
    match = _SHIFT.fullmatch(expression)
    return (match[1], int(match[2] + match[3]) if match[2] else 0) if match else (expression, 0)


@lru_cache(maxsize=1024)
def _parse(expression: str) -> tuple[str, str, str, int] | None:
    name, amount = _split(expression)
    if name in _NAMED:
        return name, *_NAMED[name], amount
    if not _PATTERN.fullmatch(name):
        return None
    codes: list[str] = []

    def code(match: re.Match[str]) -> str:
        codes.append("%M" if match[0] == "mm" and codes[-1:] == ["%H"] else _CODES[match[0]])
        return f"{{0:{codes[-1]}}}"

    form = re.sub(_TOKEN, code, name)
    return name, form, _UNITS[max(codes, key=list(_UNITS).index)], amount
