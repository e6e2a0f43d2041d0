"""Which logical dates of another DAG go with a run's own: a sensor's delta or function, or a trigger's template."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import accumulate

from airflow_jm_provider.core.cycles.packing import gaps, pack, unpack

#: Seconds from a run's logical date to each of the other DAG's.
Shifts = tuple[float, ...]


@dataclass(frozen=True)
class Pairing:
    """Shifts by the second of a period in which they repeat, or with no period, by logical date."""

    text: str

    @classmethod
    def of(cls, period: int, table: Mapping[int, Shifts]) -> Pairing:
        keys, numbers = sorted(table), {shifts: n for n, shifts in enumerate(sorted(set(table.values())))}
        return cls(pack([period, gaps(keys), [numbers[table[key]] for key in keys], list(numbers)]))

    @classmethod
    def fixed(cls, seconds: float = 0) -> Pairing:
        return cls.of(1, {0: (float(seconds) or 0.0,)})

    def __str__(self) -> str:
        if self._unpacked[0] == 1 and len(self.shifts) == 1:
            return f"delta {-self.shifts[0].total_seconds() or 0:.10g} s"
        return "by function"

    @cached_property
    def shifts(self) -> list[timedelta]:
        """All that it ever makes, in order."""
        return sorted({shift for shifts in self._unpacked[1].values() for shift in shifts})

    def targets(self, logical: datetime) -> list[datetime]:
        """The other DAG's logical dates."""
        period, table = self._unpacked
        return [logical + shift for shift in table.get(key_of(logical, period), ())]

    def sources(self, target: datetime) -> list[datetime]:
        """The logical dates that lead to this one of the other DAG, in order."""
        return [target - shift for shift in reversed(self.shifts) if target in self.targets(target - shift)]

    @cached_property
    def _unpacked(self) -> tuple[int, dict[int, list[timedelta]]]:
        period, keys, numbers, seconds = unpack(self.text)
        shifts = [[timedelta(seconds=each) for each in own] for own in seconds]
        return period, {key: shifts[number] for key, number in zip(accumulate(keys), numbers, strict=True)}


def key_of(logical: datetime, period: int) -> int:
    seconds = int(logical.timestamp())
    return seconds % period if period else seconds
