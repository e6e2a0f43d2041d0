"""Turns verdicts into JSON, with sentences for users."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cache
from typing import Any

from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.memory import gc_paused
from airflow_jm_provider.core.status.records import Cycle
from airflow_jm_provider.core.status.states import WRONG
from airflow_jm_provider.core.status.verdicts import Verdicts

Row = dict[str, Any]
ListRoots = Callable[["Report", Iterable[Cycle]], list[Row]]

_DOING = {
    "failed": "failed on {}",
    "missing": "has no run on {}",
    "blocked": "is blocked on {}",
    "stale": "is stale on {}",
    "waiting": "is waiting on {}",
    "running": "is running on {}",
    "ok": "was rerun on {}",
}


class Report:
    """Describes cycles and their roots. It leaves out the id, run and notes of any root whose DAG `is_hidden`."""

    def __init__(self, verdicts: Verdicts, is_hidden: Callable[[str], bool] = lambda dag_id: False) -> None:
        self.verdicts, self.is_hidden = verdicts, is_hidden
        self._times = cache(_times)
        self.cause, self._sentence = cache(self._cause), cache(self._say)

    @gc_paused()
    def describe(self, cycles: Iterable[Cycle], list_roots: ListRoots | None = None) -> Row:
        """Return the answer of `status`: whether all is well, each cycle, and the roots of what is wrong.

        `list_roots` makes the rows of the roots. By default each root has a row of its own.
        """
        verdicts = self.verdicts
        shown = list(filter(verdicts.exists, cycles))
        wrong = {cycle[0] for cycle in shown if verdicts.of(cycle).state in WRONG}
        roots = (list_roots or Report.single_roots)(self, shown)
        to_run = wrong | {root["dagId"] for root in roots if root["dagId"] and root["state"] in WRONG}
        return {
            "ok": not verdicts.stale.errors and not wrong,
            "errors": verdicts.stale.errors,
            "cycles": list(map(self.cycle, shown)),
            "roots": roots,
            "paused": sorted(filter(verdicts.history.records.is_paused, to_run)),
        }

    def single_roots(self, cycles: Iterable[Cycle]) -> list[Row]:
        """List the roots of these cycles. Those that hold up the most cycles come first."""
        roots = (self.root(root, own) for root, own in self.cycles_by_root(cycles).items())
        return sorted(roots, key=lambda root: (-root["holds"], root["dagId"] or "", root["businessTime"]))

    def cycles_by_root(self, cycles: Iterable[Cycle]) -> dict[Cycle, list[Cycle]]:
        """Map each root to the cycles that it holds up: those that are wrong, or wait for one that is.

        A cycle whose trouble starts with itself is its own root.
        """
        verdicts = self.verdicts
        held: defaultdict[Cycle, list[Cycle]] = defaultdict(list)
        for cycle in cycles:
            if (state := verdicts.of(cycle).state) != "ok":
                for root in verdicts.roots(cycle) or [cycle]:
                    if state in WRONG or verdicts.of(root).state in WRONG:
                        held[root].append(cycle)
        return held

    def cycle(self, cycle: Cycle) -> Row:
        """Describe one cycle: its times, state and run, and the reason if it is not ok."""
        verdict = self.verdicts.of(cycle)
        roots = self.verdicts.roots(cycle) if verdict.via else ()
        row = self._cause(cycle)
        row["task"], row["cause"] = verdict.task, self.cause(roots[0]) if roots else None
        row["reason"] = None if verdict.state == "ok" else self._reason(cycle, roots)
        return row

    def _cause(self, cycle: Cycle) -> Row:
        dag_id, fire = cycle
        run, hidden = self.verdicts.history.runs.get(cycle), self.is_hidden(dag_id)
        return {
            "dagId": None if hidden else dag_id,
            **self._times(self.verdicts.catalog.pipelines[dag_id].schedule, fire),
            "state": self.verdicts.of(cycle).state,
            "runId": run.run_id if run and not hidden else None,
        }

    def root(self, root: Cycle, held: list[Cycle]) -> Row:
        """Describe a root, with how many cycles it holds up and the repair that covers them."""
        verdict, hidden = self.verdicts.of(root), self.is_hidden(root[0])
        days = {self._times(self.verdicts.catalog[dag_id].schedule, fire)["businessDate"] for dag_id, fire in held}
        return {
            **self.cause(root),
            "reason": f"{self._sentence(root)}.",
            "task": None if hidden else verdict.task,
            "holds": sum(cycle != root for cycle in held),
            "repair": {"targets": sorted({dag_id for dag_id, _ in held}), "from": min(days), "to": max(days)},
        }

    def _reason(self, cycle: Cycle, roots: tuple[Cycle, ...]) -> str | None:
        verdict = self.verdicts.of(cycle)
        if roots:
            others = f", and {len(roots) - 1} more" if len(roots) > 1 else ""
            return f"{verdict.state.capitalize()}: {self._sentence(roots[0], noted=False)}{others}."
        note = verdict.note or ("it has no run" if verdict.state == "missing" else None)
        return note and f"{verdict.state.capitalize()}: {note}."

    def _say(self, cycle: Cycle, noted: bool = True) -> str:
        row, verdict = self.cause(cycle), self.verdicts.of(cycle)
        by_day = self.verdicts.catalog[cycle[0]].schedule.by_day
        when = row["businessDate"] if by_day else row["businessTime"][:16].replace("T", " ")
        note = f" ({verdict.note})" if noted and verdict.note and row["dagId"] else ""
        name = f"`{row['dagId']}`" if row["dagId"] else "a hidden DAG"
        return f"{name} {_DOING[verdict.state].format(when)}{note}"


def _times(schedule: Schedule, fire: datetime) -> dict[str, str]:
    business_time = schedule.business_time(fire).isoformat()
    return {
        "businessDate": business_time[:10],
        "businessTime": business_time,
        "fireTime": schedule.local(fire).isoformat(),
    }
