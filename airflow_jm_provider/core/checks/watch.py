"""What a deferred checker's trigger has to poll, so that it sees any change of the verdict."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.checks.verdict import Outcome, Verdict

#: A connection (None for this Airflow) and a DAG.
Probe = tuple[str | None, str]
#: No count of runs equals it, so the task is woken as soon as the source answers.
UNKNOWN = -1


def probes_of(verdict: Verdict, probe_of: Callable[[Wait], Probe], counts: Mapping[Probe, int | None]) -> list[Any]:
    """A new run changes the count of an awaited DAG's runs."""
    waiting = verdict.having(Outcome.WAITING)
    found = {probe_of(row.wait): counts[probe_of(row.wait)] for row in waiting}
    found |= {probe_of(row.wait): UNKNOWN for row in waiting if row.unwatched and found[probe_of(row.wait)] is not None}
    return [[*probe, count] for probe, count in found.items()]


def watches_of(verdict: Verdict, probe_of: Callable[[Wait], Probe]) -> list[Any]:
    """The runs that decide are watched one by one: a count would miss one that ends as another is cleared."""
    unfinished = {probe_of(row.wait) for row in verdict.having(Outcome.WAITING)}
    found: defaultdict[tuple[Any, ...], set[str]] = defaultdict(set)
    for row in verdict.observations:
        if row.run_id and (probe := probe_of(row.wait)) in unfinished:
            waiting = row.outcome is Outcome.WAITING
            found[(*probe, row.wait.part, not waiting)].add(row.run_id)
            if waiting:  # a run can end without the activity
                found[(*probe, None, False)].add(row.run_id)
    return [[*watch, sorted(run_ids)] for watch, run_ids in found.items()]
