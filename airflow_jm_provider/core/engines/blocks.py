"""A range of dates as a few aligned blocks, so that a few locks can guard it."""

from __future__ import annotations

from datetime import date

_SIZES = (256, 64, 16, 4, 1)
#: Its length in days, and its number among the blocks of that length.
Block = tuple[int, int]


def date_blocks(first: date, last: date) -> tuple[list[Block], list[Block]]:
    """The blocks that make up the range with both its ends, and the larger ones that they lie in.

    Two ranges overlap just when a block that makes up one is among either kind of the other's.
    """
    whole, above, day, end = [], set[Block](), first.toordinal(), last.toordinal() + 1
    while day < end:
        size = next(size for size in _SIZES if day % size == 0 and day + size <= end)
        whole.append((size, day // size))
        above |= {(larger, day // larger) for larger in _SIZES if larger > size}
        day += size
    return whole, sorted(above)
