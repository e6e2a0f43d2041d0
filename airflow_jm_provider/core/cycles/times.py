"""Reads and writes dates, times and time zones in the forms that people use."""

from __future__ import annotations

import re
from datetime import date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from dateutil.parser import isoparse

from airflow_jm_provider.core.errors import JmError, nearest

UTC = timezone.utc
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
DAY = timedelta(days=1)
HOUR = timedelta(hours=1)
MINUTE = timedelta(minutes=1)
SECOND = timedelta(seconds=1)
FIRST_YEAR, LAST_YEAR = 1970, 2999

_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])(\d{1,2})(?::?([0-5]\d))?", re.IGNORECASE)
_DATE = re.compile(r"(\d{4})(?:[-/.年](\d{1,2})[-/.月](\d{1,2})日?|(\d\d)(\d\d))(?:[T ]\s*(\d{1,2})(.*))?", re.I | re.A)


def utcnow() -> datetime:
    """Return the present moment in UTC."""
    return datetime.now(UTC)


def to_utc(moment: datetime) -> datetime:
    """Convert to a plain `datetime` in UTC. Airflow hands out pendulum's subclass, whose arithmetic differs."""
    return datetime.fromtimestamp(moment.timestamp(), UTC)


@lru_cache(maxsize=256)
def zone(name: str) -> tzinfo:
    """Read an IANA zone name, or a fixed offset such as +08:00. Raises `JmError` if it is neither."""
    if (match := _OFFSET.fullmatch(name)) and int(match[2]) < 24:
        offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
        return timezone(-offset if match[1] == "-" else offset)
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        guess = nearest(name, available_timezones()) or "Asia/Shanghai"
        if guess.lower() == name.lower():
            return ZoneInfo(guess)
        raise JmError(f"`{name}` is not a time zone; write an IANA name such as `{guess}`") from None


def zone_name(tz: tzinfo) -> str:
    """Return the zone's IANA name or its offset, in the form that `zone` reads."""
    return getattr(tz, "key", None) or datetime.now(tz).isoformat()[-6:]


def parse_time(text: str) -> datetime:
    """Read a date, year first, with an optional time and UTC offset. Other orders are refused as ambiguous."""
    refusal = JmError(f"`{text}` is not a date; write the year first, as in 2026-01-31 or 2026-01-31T08:00+08:00")
    if not (match := _DATE.fullmatch(text.strip())):
        raise refusal
    iso = f"{match[1]}-{match[2] or match[4]:0>2}-{match[3] or match[5]:0>2}"
    if match[6]:
        iso += f"T{match[6]:0>2}{match[7].replace(' ', '')}"
    if not FIRST_YEAR <= int(match[1]) <= LAST_YEAR:
        raise JmError(f"`{text}` is out of range; write a year from {FIRST_YEAR} to {LAST_YEAR}")
    try:
        return isoparse(iso)
    except ValueError:
        raise refusal from None


def parse_date(value: object) -> date:
    """Read a date as `parse_time` does, and drop any time of day."""
    return parse_time(str(value)).date()


def in_zone(moment: datetime, tz: tzinfo) -> datetime:
    """Convert a time to UTC. One that has no UTC offset is read as a time in `tz`."""
    return to_utc(moment if moment.tzinfo else moment.replace(tzinfo=tz))


def date_range(first: date, last: date) -> list[date]:
    """Return every date from `first` to `last`, both included."""
    return [first + DAY * n for n in range((last - first).days + 1)]


def date_spans(days: list[date]) -> list[str]:
    """Write sorted dates briefly, joining consecutive ones into ranges such as 2026-01-01..2026-01-03."""
    spans: list[list[date]] = []
    for day in days:
        if spans and spans[-1][1] + DAY == day:
            spans[-1][1] = day
        else:
            spans.append([day, day])
    return [str(first) if first == last else f"{first}..{last}" for first, last in spans]


def format_duration(seconds: float) -> str:
    """A length of time for people, rounded: `45 s`, `12 min`, `2 h 5 min` or `3 days 4 h`."""
    minutes = round(seconds / 60)
    if seconds < 90:
        return f"{round(seconds)} s"
    if minutes < 60:
        return f"{minutes} min"
    if (hours := round(minutes / 60)) < 48:
        return f"{minutes // 60} h {minutes % 60} min".removesuffix(" 0 min")
    return f"{hours // 24} days {hours % 24} h".removesuffix(" 0 h")
