"""Finds the offsets with which a checker waits for the same runs as some sensors, and where the two differ."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import islice
from typing import Any, NamedTuple

from airflow_jm_provider.core.audit.year import AuditYear, count_days, local_time_text
from airflow_jm_provider.core.catalog.pipeline import Timing
from airflow_jm_provider.core.cycles.offsets import MAX_AWAITED, Offsets, awaited_cycles, offset_zero
from airflow_jm_provider.core.cycles.pairing import Pairing
from airflow_jm_provider.core.cycles.periods import PERIODS
from airflow_jm_provider.core.cycles.times import EPOCH
from airflow_jm_provider.core.errors import JmError, short_list

#: Each candidate is tried on about this many cycles, and only the best one on all.
_TRIED = 24


class Fit(NamedTuple):
    """The offsets that come closest to what some sensors wait for."""

    #: The dependency's `offsetsType` and `offsets`, where it needs them.
    keys: dict[str, Any]
    #: A sentence on how they differ. Empty if both wait for the same runs in every cycle.
    difference: str
    #: The longest time from a firing until all that the checker waits for is due.
    late: timedelta


def fit_offsets(year: AuditYear, down: Timing, up: Timing, pairings: Sequence[Pairing]) -> Fit:
    """Find the offsets that best match the sensors with these pairings, over a year of cycles."""
    return year.cached(("fit", *pairings), down, up, lambda: _OffsetSearch(year, down, up, pairings).best())


class _OffsetSearch:
    def __init__(self, year: AuditYear, down: Timing, up: Timing, pairings: Sequence[Pairing]) -> None:
        self.down, self.up = down, up
        self.met: dict[datetime, set[datetime]] = {}
        self.missed: dict[datetime, list[datetime]] = {}
        for lookup in (lookup for pairing in pairings for lookup in year.lookups(down, up, pairing)):
            self.met.setdefault(lookup.fire, set()).update(lookup.met)
            self.missed.setdefault(lookup.fire, []).extend(lookup.missed)
        self.fires = sorted(self.met)

    def best(self) -> Fit:
        if not self.fires:
            return Fit({}, "they could not be compared, since the two DAGs have no dates in common", timedelta())
        tried = self.fires[:: len(self.fires) // _TRIED | 1]
        meant = {fire: self._meant(fire) for fire in tried}
        keys: dict[str, Any] = {}
        most = -1
        for own in self._candidates(meant):
            if (same := sum(cycles == meant[fire] for fire, cycles in self._awaits(own, tried).items())) > most:
                keys, most = own, same
            if most == len(tried):
                break
        awaits = self._awaits(keys, self.fires)
        late = max((max(own) + self.up.delay - fire for fire, own in awaits.items() if own), default=timedelta())
        if not (other := [fire for fire, own in awaits.items() if self.missed[fire] or own != self.met[fire]]):
            return Fit(keys, "", late)
        fire = other[0]
        theirs = self._listed([*map(self.up.logical_date, self.met[fire]), *self.missed[fire]])
        ours = self._listed(list(map(self.up.logical_date, awaits[fire])))
        text = (
            f"they differ on {count_days(self.down, other)} of {count_days(self.down, self.fires)} days. "
            f"At {local_time_text(self.down, fire)} "
            f"the sensor awaits {theirs}{', where there is no run' * bool(self.missed[fire])}, "
            f"and the checker {ours}"
        )
        return Fit(keys, text, late)

    def _listed(self, dates: list[datetime]) -> str:
        return short_list((local_time_text(self.up, date) for date in sorted(dates)), 3) or "nothing"

    def _meant(self, fire: datetime) -> set[datetime]:
        """Return the cycles that the sensors mean. A date that no run has is taken to mean the cycle that holds it."""
        return self.met[fire] | set(map(self.up.cycle_holding, self.missed[fire]))

    def _awaits(self, keys: dict[str, Any], fires: list[datetime]) -> dict[datetime, set[datetime]]:
        down, up, start = self.down.schedule, self.up.schedule, self.up.start
        first = up.at_or_after(start) if start else EPOCH
        while self.up.is_before_start(first):
            first = up.after(first)
        try:
            offsets = Offsets.of(keys.get("offsetsType"), keys.get("offsets"))
            return {
                fire: {other for other in awaited_cycles(down, up, offsets, fire) if other >= first} for fire in fires
            }
        except JmError:  # more than a checker can await
            return {fire: set() for fire in fires}

    def _candidates(self, meant: dict[datetime, set[datetime]]) -> Iterator[dict[str, Any]]:
        """Yield the offsets to try, the simplest first."""
        yield {}
        for offsets in sorted({self._offsets(fire, cycles) for fire, cycles in meant.items()} - {()}):
            if len(offsets) > 2 and offsets[-1] - offsets[0] == len(offsets) - 1:
                yield {"offsetsType": "INTERVAL", "offsets": [offsets[0], offsets[-1]]}
            else:
                yield {"offsets": list(offsets)}
        yield from ({"offsetsType": "ALL", "offsets": [offset]} for offset in (-1, 1))
        yield from ({"offsetsType": name} for name in PERIODS)

    def _offsets(self, fire: datetime, cycles: set[datetime]) -> tuple[int, ...]:
        zero = offset_zero(self.down.schedule, self.up.schedule, fire)
        between = islice(self.up.schedule.firings(min(zero, *cycles), max(zero, *cycles)), MAX_AWAITED)
        place = {other: n for n, other in enumerate(between)}
        return tuple(sorted(place[c] - place[zero] for c in cycles)) if place.keys() >= {zero, *cycles} else ()
