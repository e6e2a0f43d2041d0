"""A moment's time zone, in the two forms that warehouses take."""

from __future__ import annotations

import re
from datetime import datetime


def offset_of(moment: datetime) -> str:
    """The moment's offset from UTC, such as `+08:00`."""
    return re.sub(r"(\d\d)$", r":\1", moment.strftime("%z")[:5])


def zone_key(moment: datetime) -> str | None:
    """The name of the moment's zone, or None for a fixed offset."""
    return getattr(moment.tzinfo, "key", None)
