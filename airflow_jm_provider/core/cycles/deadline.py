"""When a cycle must have ended: at a clock time on the day that it fires, or some time after its firing."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime, time, timedelta, tzinfo

from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.cycles.times import DAY, HOUR, MINUTE, SECOND, UTC, in_zone
from airflow_jm_provider.core.errors import JmError

#: A Python DAG states its deadline in a tag that starts with this.
DEADLINE_TAG = "jm-deadline:"
LONGEST_DEADLINE = 31 * DAY

_CLOCK = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?", re.ASCII)
_PART = re.compile(r"(\d{1,8}(?:\.\d+)?) *(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) *", re.A)
_UNITS = {"d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND}
#: No zone changes its clocks near this day.
_ORDINARY_DAY = datetime(2024, 6, 10, tzinfo=UTC)


@dataclass(frozen=True)
class Deadline:
    """A pipeline's deadline, from which each of its cycles gets a time."""

    #: As the author wrote it.
    text: str
    when: time | timedelta
    #: The zone of a clock time. None is the schedule's.
    tz: tzinfo | None = None

    @classmethod
    def parse(cls, text: str, tz: tzinfo | None = None) -> Deadline:
        """Reads a clock time such as `08:00`, or a duration such as `1h30m`."""
        plain = unicodedata.normalize("NFKC", text[:100]).strip().lower()
        if clock := _CLOCK.fullmatch(plain):
            return cls(plain, time(int(clock[1]), int(clock[2]), int(clock[3] or 0)), tz)
        if not plain or _PART.sub("", plain):
            raise JmError(
                f"`{text[:60]}` is not a deadline; write a clock time from 00:00 to 23:59, such as `08:00`, "
                "or a duration after the firing, such as `2h` or `1h30m`"
            )
        seconds = sum(float(number) * _UNITS[unit[0]].total_seconds() for number, unit in _PART.findall(plain))
        if not 1 <= seconds <= LONGEST_DEADLINE.total_seconds():
            raise JmError(f"the deadline `{plain}` is out of range; write a duration from `1s` to `31d`")
        return cls(plain, timedelta(seconds=round(seconds)), tz)

    def time_for(self, schedule: Schedule, fire: datetime) -> datetime:
        """The moment by which the cycle of this firing must have ended. It is always after the firing."""
        if isinstance(self.when, timedelta):
            return fire + self.when
        tz = self.tz or schedule.tz
        clock = datetime.combine(fire.astimezone(tz).date(), self.when)
        due = in_zone(clock, tz)
        # A clock change can carry a firing past its deadline, which then moves by as much.
        change = abs(in_zone(clock + DAY, tz) - in_zone(clock - DAY, tz) - 2 * DAY)
        if due <= fire and fire.astimezone(tz).utcoffset() != (fire - 2 * change).astimezone(tz).utcoffset():
            due += change
        # A pipeline that others set off may fire after its clock time. Its deadline is then on the next day.
        return due if due > fire else in_zone(clock + DAY, tz)

    def check_against(self, schedule: Schedule) -> None:
        """Refuses a clock time that is not after every firing of the day."""
        if isinstance(self.when, timedelta):
            return
        day = schedule.day_of(schedule.at_or_after(_ORDINARY_DAY))
        last = schedule.local(schedule.before(schedule.midnight(day + DAY)))
        if last.time() < self.when:
            return
        advice = "write a duration after each firing, such as `30m`"
        if schedule.by_day:
            gap = datetime.combine(day + DAY, self.when) - last.replace(tzinfo=None)
            advice = f"write a later time, or `{duration_text(gap.total_seconds())}` for that time on the next day"
        raise JmError(f"the deadline `{self.text}` is not after the firing at {last:%H:%M}; {advice}")


def duration_text(seconds: float) -> str:
    """A duration as people write it, in its two largest units: `45s`, `12m`, `1h30m` or `2d3h`."""
    minutes, rest = divmod(round(abs(seconds)), 60)
    parts = [(minutes // 1440, "d"), (minutes // 60 % 24, "h"), (minutes % 60, "m"), (rest * (minutes < 10), "s")]
    first = next((n for n, (amount, _) in enumerate(parts) if amount), 0)
    return "".join(f"{amount}{unit}" for amount, unit in parts[first : first + 2] if amount) or "0s"
