"""Condenses verdicts for the page: cycles by business date, and consecutive roots into one."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime
from functools import cache

from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.status.records import Cycle
from airflow_jm_provider.core.status.report import Report, Row
from airflow_jm_provider.core.status.states import STATES
from airflow_jm_provider.core.status.verdicts import Verdicts


def count_states_by_date(verdicts: Verdicts, cycles: Iterable[Cycle]) -> dict[str, dict[str, Counter[str]]]:
    """Count the cycles in each state, for each pipeline and business date."""

    @cache
    def day(schedule: Schedule, fire: datetime) -> str:
        return str(schedule.business_date(fire))

    cells: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for dag_id, fire in cycles:
        cells[dag_id][day(verdicts.catalog[dag_id].schedule, fire)][verdicts.of((dag_id, fire)).state] += 1
    return cells


def folded_roots(report: Report, cycles: Iterable[Cycle]) -> list[Row]:
    """List the roots of these cycles, joining a pipeline's consecutive roots that are in the same state.

    Those that hold up the most cycles come first. Each has the note, run and log of its first cycle.
    """
    verdicts, held = report.verdicts, report.cycles_by_root(cycles)
    stretches: list[list[Cycle]] = []
    for root in sorted(held):
        before = root[0], verdicts.catalog[root[0]].schedule.before(root[1])
        if before in held and verdicts.of(before).state == verdicts.of(root).state:
            stretches[-1].append(root)
        else:
            stretches.append([root])
    rows = []
    for own in stretches:
        affected = {cycle for root in own for cycle in held[root]}
        key = "businessDate" if verdicts.catalog[own[0][0]].schedule.by_day else "businessTime"
        span = {"from": report.cause(own[0])[key], "to": report.cause(own[-1])[key], "cycles": len(own)}
        row = {**report.root(own[0], list(affected)), **span, "holds": len(affected.difference(own))}
        rows.append({**row, "note": row["dagId"] and verdicts.of(own[0]).note})
    return sorted(rows, key=lambda row: (-row["holds"], STATES.index(row["state"])))
