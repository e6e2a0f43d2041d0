"""Maps a run's logical date to another DAG's, as a sensor's delta or function, or a trigger's template, does."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import accumulate

from airflow_jm_provider.core.cycles.packing import gaps, pack, unpack

#: The seconds from a run's logical date to each logical date of the other DAG that it is paired with.
Shifts = tuple[float, ...]


@dataclass(frozen=True)
class Pairing:
    """A table of the shifts from one DAG's logical dates to another's, packed as text.

    If the shifts repeat with a period, the table is keyed by the second within that period. Otherwise the period is 0
    and the table is keyed by the logical date's Unix time.
    """

    text: str

    @classmethod
    def of(cls, period: int, table: Mapping[int, Shifts]) -> Pairing:
        """Pack a table of shifts that repeats every `period` seconds, or never if that is 0."""
        keys, numbers = sorted(table), {shifts: n for n, shifts in enumerate(sorted(set(table.values())))}
        return cls(pack([period, gaps(keys), [numbers[table[key]] for key in keys], list(numbers)]))

    @classmethod
    def fixed(cls, seconds: float = 0) -> Pairing:
        """Make the pairing that shifts every logical date by the same number of seconds."""
        return cls.of(1, {0: (float(seconds) or 0.0,)})

    def __str__(self) -> str:
        if self.is_constant and len(self.shifts) == 1:
            return f"delta {-self.shifts[0].total_seconds() or 0:.10g} s"
        return "by function"

    @property
    def is_constant(self) -> bool:
        """Whether every logical date gets the same shifts."""
        return self._unpacked[0] == 1

    @property
    def repeats(self) -> bool:
        """Whether the shifts follow a pattern. If not, they are listed date by date."""
        return self._unpacked[0] > 0

    @cached_property
    def shifts(self) -> list[timedelta]:
        """Every distinct shift in the table, the smallest first."""
        return sorted({shift for shifts in self._unpacked[1].values() for shift in shifts})

    def targets(self, logical: datetime) -> list[datetime]:
        """Return the other DAG's logical dates that go with this one."""
        period, table = self._unpacked
        return [logical + shift for shift in table.get(pairing_key(logical, period), ())]

    def sources(self, target: datetime) -> list[datetime]:
        """Return the logical dates that are paired with this date of the other DAG, in order."""
        return [target - shift for shift in reversed(self.shifts) if target in self.targets(target - shift)]

    @cached_property
    def _unpacked(self) -> tuple[int, dict[int, list[timedelta]]]:
        period, keys, numbers, seconds = unpack(self.text)
        shifts = [[timedelta(seconds=each) for each in own] for own in seconds]
        return period, {key: shifts[number] for key, number in zip(accumulate(keys), numbers, strict=True)}


def pairing_key(logical: datetime, period: int) -> int:
    """Return the key under which a pairing with this period holds the logical date's shifts."""
    seconds = int(logical.timestamp())
    return seconds % period if period else seconds
