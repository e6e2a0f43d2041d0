"""Compresses long, repetitive lists of times into short text that can be stored with a DAG."""

from __future__ import annotations

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Sequence
from itertools import pairwise
from typing import Any


def pack(data: Any) -> str:
    """Compress JSON data into ASCII text."""
    return b64encode(zlib.compress(json.dumps(data, separators=(",", ":")).encode())).decode()


def unpack(text: str) -> Any:
    """Read back the data that `pack` compressed."""
    return json.loads(zlib.decompress(b64decode(text)))


def gaps(numbers: Sequence[int]) -> list[int]:
    """Return the first number and then each difference, which compress well. `accumulate` undoes this."""
    return [later - earlier for earlier, later in pairwise([0, *numbers])]
