"""English for spans of offsets, such as "the day before" or "the last 7 days"."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

_MOST_LISTED_SPANS = 3


class Unit(NamedTuple):
    """What a span of offsets counts, and how to name it."""

    noun: str
    #: The name of offset 0.
    zero: str
    #: What follows "before" and "after", if they need anything.
    origin: str = ""

    def describe(self, spans: Sequence[tuple[int, int]]) -> str:
        """The words for spans of offsets, which are in order and include both their ends."""
        if len(spans) > _MOST_LISTED_SPANS:
            first, last, total = spans[0][0], spans[-1][1], sum(high - low + 1 for low, high in spans)
            return f"{total} {self.noun}s from {self._span(first, first)} to {self._span(last, last)}"
        return " and ".join(self._span(low, high) for low, high in spans)

    def _span(self, low: int, high: int) -> str:
        if low <= 0 < high:
            return f"{self._span(low, 0)} and {self._span(1, high)}"
        if high == 0:
            return f"the last {1 - low} {self.noun}s" if low else self.zero
        near, far = sorted((abs(low), abs(high)))
        side = f"{'before' if high < 0 else 'after'} {self.origin}".strip()
        if near == 1:
            return f"the {self.noun} {side}" if far == 1 else f"the {far} {self.noun}s {side}"
        which = _ordinal(near) if near == far else f"{_ordinal(near)} to {_ordinal(far)}"
        return f"the {which} {self.noun} {side}"


def _ordinal(number: int) -> str:
    suffix = "th" if 11 <= number % 100 <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"
