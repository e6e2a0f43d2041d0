"""Which fields a backfill of a table takes, and why."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from datetime import date
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:  # a plan of plain pipelines starts without sqlglot (commands)
    from airflow_jm_provider.core.tables.model.table import Table
    from airflow_jm_provider.core.tables.records.entries import Staleness

Reason = Literal["wholeTable", "changed", "selected", "sharedFilter", "sharedMetric", "downstream", "sameNode"]
LOCKED = ("wholeTable", "changed")


def choose_fields(
    table: Table, days: Collection[date], selected: Collection[str], staleness: Staleness
) -> dict[str, Reason]:
    """The fields that a backfill of these dates must compute, each with its reason. They include the `selected`."""
    if any(staleness.has_new_key_or_source(table, day) for day in days):
        return dict.fromkeys(table.fields, "wholeTable")
    # A date that was never computed says nothing about what has changed.
    computed = [entries for day in days if (entries := staleness.records(table, day))]
    chosen: dict[str, Reason] = dict.fromkeys(selected, "selected")
    if table.spec.sources:
        for name, field in table.owned.items():
            if any(name not in entries or entries[name].fingerprint != field.fingerprint for entries in computed):
                chosen[name] = "changed"
        return with_node_mates(table, chosen)
    recorded = [entry.fingerprint for entries in computed for name, entry in entries.items() if name in table.owned]
    groups: list[tuple[Reason, list[str]]] = [
        *(
            ("sharedFilter", names)
            for names in _sharing(table, "filter", {fingerprint.filter for fingerprint in recorded})
        ),
        *(
            ("sharedMetric", names)
            for names in _sharing(table, "metric", {fingerprint.metric for fingerprint in recorded})
        ),
    ]
    while True:
        size = len(chosen)
        for reason, names in groups:
            if any(name in chosen for name in names):
                chosen = dict.fromkeys(names, reason) | chosen
        if len(chosen) == size and len(chosen := with_node_mates(table, chosen)) == size:
            return chosen


def with_node_mates(table: Table, chosen: dict[str, Reason]) -> dict[str, Reason]:
    """Adds the other fields of the chosen nodes. The node with the table's tests brings all the others along."""
    nodes = table.nodes_holding(chosen)
    mates = (
        field.name for node in (table.nodes if any(node.tests for node in nodes) else nodes) for field in node.fields
    )
    same_node: dict[str, Reason] = dict.fromkeys(mates, "sameNode")
    return same_node | chosen


def _sharing(table: Table, part: str, recorded: set[str]) -> Iterable[list[str]]:
    """The fields that use each filter or metric that has changed. Such a part has `name:digest` for each."""
    users: dict[str, list[str]] = {}
    for name, field in table.owned.items():
        for fingerprint in getattr(field.fingerprint, part).split():
            users.setdefault(fingerprint, []).append(name)
    before = " ".join(recorded).split()
    for fingerprint, names in users.items():
        if any(old != fingerprint and old.partition(":")[0] == fingerprint.partition(":")[0] for old in before):
            yield names
