"""Lists what a deferred checker's trigger must poll in order to notice any change of the verdict."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.checks.verdict import Outcome, Verdict

#: A connection id, or None for this Airflow, and a DAG id.
Probe = tuple[str | None, str]
#: No real count of runs equals this, so the trigger wakes the task as soon as the source answers.
UNKNOWN = -1


def probes_of(verdict: Verdict, probe_of: Callable[[Wait], Probe], counts: Mapping[Probe, int | None]) -> list[Any]:
    """Return `[connection, DAG id, count of runs]` for each DAG still awaited. A new run changes the count."""
    waiting = verdict.with_outcome(Outcome.WAITING)
    found = {probe_of(row.wait): counts[probe_of(row.wait)] for row in waiting}
    found |= {probe_of(row.wait): UNKNOWN for row in waiting if row.unwatched and found[probe_of(row.wait)] is not None}
    return [[*probe, count] for probe, count in found.items()]


def watches_of(verdict: Verdict, probe_of: Callable[[Wait], Probe]) -> list[Any]:
    """Return `[connection, DAG id, activity, ready, run ids]` for the runs whose states the trigger polls.

    They are polled by id, because a count would not change if one run ended just as another was cleared.
    """
    unfinished = {probe_of(row.wait) for row in verdict.with_outcome(Outcome.WAITING)}
    found: defaultdict[tuple[Any, ...], set[str]] = defaultdict(set)
    for row in verdict.observations:
        if row.run_id and (probe := probe_of(row.wait)) in unfinished:
            waiting = row.outcome is Outcome.WAITING
            found[(*probe, row.wait.part, not waiting)].add(row.run_id)
            if waiting:  # a run can end without the activity
                found[(*probe, None, False)].add(row.run_id)
    return [[*watch, sorted(run_ids)] for watch, run_ids in found.items()]
