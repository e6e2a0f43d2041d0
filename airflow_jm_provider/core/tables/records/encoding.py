"""An entry as a row of `jm_fields`, and back."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from functools import lru_cache
from typing import Any

from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.tables.model.fingerprints import Fingerprint
from airflow_jm_provider.core.tables.records.entries import FORMAT, Entries, Entry
from airflow_jm_provider.core.tables.sql.target import as_date


def encode_entry(table_name: str, day: date, field: str, entry: Entry) -> list[object]:
    """The entry's row. Its text has one line of JSON each for the fingerprint, the measures and any lookback."""
    lines: list[object] = [vars(entry.fingerprint), [entry.rows, entry.keys, entry.matched, *(entry.origin or ())]]
    lines += [[entry.reread.isoformat(), entry.revision]] if entry.reread else []
    text = "\n".join(json.dumps(line, ensure_ascii=False) for line in lines)
    written = entry.written and entry.written.isoformat()
    return [table_name, day, field, entry.format, entry.physical, text, entry.token, entry.inputs, written]


def decode_entries(rows: Iterable[Sequence[Any]]) -> Entries:
    """The entries of these rows. Of several rows for one field and date, the last counts."""
    found: defaultdict[tuple[str, date], dict[str, Entry]] = defaultdict(dict)
    for table_name, day, field, *stored in rows:
        found[table_name, as_date(day) if isinstance(day, str) else day][field] = _entry(*stored)
    return dict(found)


def check_format(version: int) -> None:
    """Raises a `JmError` for a record that a later release has written."""
    if version > FORMAT:
        raise JmError(f"this warehouse was written in format {version}; upgrade airflow-jm-provider to read it")


@lru_cache(maxsize=4096)  # a write reads most entries twice
def _entry(version: int, physical: str, text: str, token: str, inputs: str, written: str) -> Entry:
    check_format(version)
    fingerprint, _, rest = text.partition("\n")
    measured, _, again = rest.partition("\n")
    rows, keys, matched, origin = _measures(measured)
    later = {"origin": origin, **_lookback(again)}
    return Entry(
        _fingerprint(fingerprint), physical, token, inputs, rows, keys, matched, _time(written), version, **later
    )


_time = lru_cache(maxsize=4096)(datetime.fromisoformat)


@lru_cache(maxsize=4096)
def _measures(text: str) -> tuple[int | None, str, list[str] | None, tuple[str, str] | None]:
    rows, keys, matched, *origin = json.loads(text) if text else (None, "", None)
    return rows, keys, matched, tuple(origin) or None


def _lookback(text: str) -> dict[str, Any]:
    reread, revision = json.loads(text) if text else (None, "")
    return {"reread": reread and _time(reread), "revision": revision}


@lru_cache(maxsize=65536)
def _fingerprint(text: str) -> Fingerprint:
    return Fingerprint(**json.loads(text))
