"""Long, repetitive lists of times as short text."""

from __future__ import annotations

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Sequence
from itertools import pairwise
from typing import Any


def pack(data: Any) -> str:
    """JSON data as compressed ASCII text."""
    return b64encode(zlib.compress(json.dumps(data, separators=(",", ":")).encode())).decode()


def unpack(text: str) -> Any:
    """The reverse of `pack`."""
    return json.loads(zlib.decompress(b64decode(text)))


def gaps(numbers: Sequence[int]) -> list[int]:
    """The first number and then each difference, which compress well. `accumulate` is the reverse."""
    return [later - earlier for earlier, later in pairwise([0, *numbers])]
