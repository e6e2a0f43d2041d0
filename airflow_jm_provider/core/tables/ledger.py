"""What was last computed for each field and date, and from that, what is stale."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Literal

from airflow_jm_provider.core.cycles.times import DAY
from airflow_jm_provider.core.tables.expressions import digest
from airflow_jm_provider.core.tables.model import Field, Stamp, Table

Cause = Literal["missing", "changed", "inputStale", "inputRewritten"]


@dataclass(frozen=True)
class Entry:
    stamp: Stamp
    physical: str = ""
    #: New with every write. Readers record these, so no clock is compared with another.
    token: str = ""
    #: The digest of the writes that it read; None if unknown.
    inputs: str | None = None


#: The entries of a table's date, by field.
Ledger = Callable[[Table, date], Mapping[str, Entry]]
#: Fetches the ledger of some tables from one date to another.
LedgerReader = Callable[[list[Table], date, date], Ledger]


def baseline_ledger(baseline: Mapping[str, Table]) -> Ledger:
    """A history in which every date was computed with these definitions, by DAG id."""
    entries = {dag_id: {n: Entry(f.stamp) for n, f in table.owned.items()} for dag_id, table in baseline.items()}
    return lambda table, day: entries.get(table.dag_id, {})


def inputs_digest(table: Table, field: Field, day: date, ledger: Ledger) -> str:
    window = table.node_of[field.name].window(day)
    return digest(
        sorted(
            (upstream.name, name, each, entry.token)
            for upstream, names in table.needs(field).items()
            for each in window
            for name in names
            if (entry := ledger(upstream, each).get(name))
        )
    )


class Staleness:
    def __init__(self, read: LedgerReader, tables: Iterable[Table], first: date, last: date) -> None:
        tables = list(tables)
        lookback = max((table.lookback for table in tables), default=0)
        related = list({ancestor: None for table in tables for ancestor in table.ancestry()})
        self.ledger = read(related, first - DAY * lookback, last)
        self.on = cache(self._on)

    def _on(self, table: Table, day: date) -> dict[str, Cause]:
        """The table's stale fields on a date, each with its cause."""
        entries = self.ledger(table, day)
        stale = {name: cause for name, field in table.owned.items() if (cause := self._cause(table, field, day))}
        if not entries or self.reframed(table, day):
            return {key.name: "changed" if entries else "missing" for key in table.keys} | stale
        return stale

    def _cause(self, table: Table, field: Field, day: date) -> Cause | None:
        if not (entry := self.ledger(table, day).get(field.name)):
            return "missing"
        if entry.stamp != field.stamp:
            return "changed"
        node = table.node_of[field.name]
        for upstream, names in table.needs(field).items():
            dates = {*node.required_dates(upstream, day), *(d for d in node.window(day) if self.ledger(upstream, d))}
            if any(not names.isdisjoint(self.on(upstream, each)) for each in dates):
                return "inputStale"
        if entry.inputs is not None and entry.inputs != inputs_digest(table, field, day, self.ledger):
            return "inputRewritten"
        return None

    def reframed(self, table: Table, day: date) -> bool:
        """Whether the date was computed with another key, or from another table than a source now names."""
        tables = {alias: source for field in table.owned.values() for alias, source in field.stamp.tables.items()}
        frame = next(iter(table.owned.values())).stamp.frame
        entries = self.ledger(table, day)
        # A removed field leaves its entry behind, so only those of present fields speak.
        current = [entry.stamp for name, entry in entries.items() if name in table.owned]
        return any(
            stamp.frame != frame or any(tables.get(alias, source) != source for alias, source in stamp.tables.items())
            for stamp in current
        )

    def by_field(self, table: Table, days: Iterable[date]) -> dict[str, dict[date, Cause]]:
        found: dict[str, dict[date, Cause]] = {name: {} for name in table.fields}
        for day in days:
            for name, cause in self.on(table, day).items():
                found[name][day] = cause
        return {name: dates for name, dates in found.items() if dates}
