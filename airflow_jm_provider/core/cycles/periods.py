"""Calendar weeks and months, numbered so that they can be counted. A week starts on Monday."""

from __future__ import annotations

from datetime import date
from enum import Enum

from airflow_jm_provider.core.errors import JmError


class Period(Enum):
    """A calendar week or month. The members have the names that `offsetsType` uses."""

    LAST_WEEK = "week"
    LAST_MONTH = "month"

    def number(self, day: date) -> int:
        """Return the number of the week or month that holds the day."""
        return (day.toordinal() - 1) // 7 if self is Period.LAST_WEEK else day.year * 12 + day.month - 1

    def first_day(self, number: int) -> date:
        """Return the first day of the week or month with this number."""
        day = date.fromordinal(number * 7 + 1) if self is Period.LAST_WEEK else date(number // 12, number % 12 + 1, 1)
        if day.year < 1900:
            raise JmError(f"an offset reaches back to the year {day.year}; write a nearer one")
        return day


PERIODS = Period.__members__
