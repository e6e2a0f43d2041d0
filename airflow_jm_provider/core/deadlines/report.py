"""Deadlines as JSON, with sentences for people."""

from __future__ import annotations

import shlex
from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import datetime
from functools import cache, cached_property

from airflow_jm_provider.core.deadlines.causes import REPAIRABLE, Cause
from airflow_jm_provider.core.deadlines.outlook import DEADLINE_STATES, Assessment, Outlook
from airflow_jm_provider.core.deadlines.paths import Leg
from airflow_jm_provider.core.deadlines.task_graph import END, START
from airflow_jm_provider.core.deadlines.usual import FEWEST_RUNS
from airflow_jm_provider.core.memory import gc_paused
from airflow_jm_provider.core.status.records import Cycle
from airflow_jm_provider.core.status.report import Report, Row

_NO_CYCLE = dict.fromkeys(("businessDate", "businessTime", "fireTime", "state", "runId"))


class DeadlineReport:
    """Words an outlook for one reader, from whom some DAGs may be hidden."""

    def __init__(
        self,
        outlook: Outlook,
        owners: Callable[[str], list[str]] = lambda dag_id: [],
        is_hidden: Callable[[str], bool] = lambda dag_id: False,
    ) -> None:
        self.outlook, self.ancestry, self.forecast = outlook, outlook.ancestry, outlook.forecast
        self._owners, self._is_hidden = owners, cache(is_hidden)
        self._status = Report(self.ancestry.verdicts, self._is_hidden)
        self._cause, self._leg = cache(self._describe_cause), cache(self._describe_leg)
        self._repair = cache(self._find_repair)
        self._hidden_ids: dict[tuple[str, str], str] = {}

    @gc_paused()
    def describe(self, paths: bool = False) -> Row:
        """Every deadline, and each root cause once with all that it threatens."""
        assessments = self.outlook.assessments
        rows = [self._row(each) | ({"path": self._path(each)} if paths else {}) for each in assessments]
        found: dict[str, Row] = {}
        threatened: defaultdict[str, list[Row]] = defaultdict(list)
        for each, row in zip(assessments, rows, strict=True):
            for cause in map(self._cause, each.causes):
                found.setdefault(cause["id"], cause)
                threatened[cause["id"]].append({"dagId": row["dagId"], "fireTime": row["fireTime"]})
        counts = Counter(each.state for each in assessments)
        return {
            "now": self.ancestry.world.now.isoformat(timespec="seconds"),
            "ok": counts["onTime"] == len(rows),
            "counts": {state: counts[state] for state in DEADLINE_STATES},
            "deadlines": rows,
            "causes": [{**cause, "threatens": threatened[key]} for key, cause in found.items()],
        }

    def _row(self, each: Assessment) -> Row:
        cycle, deadline, end = each.due.cycle, each.due.deadline, each.end
        usual, causes = self.forecast.usual.get(cycle[0]), list(map(self._cause, each.causes))
        can_be_mended = not (each.estimate or end.unknown)
        can_be_saved = can_be_mended and end.blockers and end.at <= deadline.timestamp()
        return {
            **self._status.cause(cycle),
            "owners": self._owners(cycle[0]),
            "deadline": self._time(cycle, deadline.timestamp()),
            "state": each.state,
            "done": each.is_done,
            "estimate": each.estimate and self._time(cycle, each.estimate.timestamp()),
            "slackSeconds": each.estimate and round((deadline - each.estimate).total_seconds()),
            "estimateIfMended": self._time(cycle, end.at) if can_be_mended else None,
            "mendBy": self._time(cycle, deadline.timestamp() - end.after_mending) if can_be_saved else None,
            "usualEnd": self._after_firing(cycle, usual.ends_after if usual else None),
            "reason": self._reason(each, causes),
            "cause": causes[0] if causes else None,
            "causeIds": [cause["id"] for cause in causes],
        }

    def _reason(self, each: Assessment, causes: list[Row]) -> str | None:
        end = each.end
        if not causes and not each.estimate and end.unknown:
            return f"No estimate yet: the tasks of {self._name(end.unknown)} need {FEWEST_RUNS} recent successful runs."
        if not causes:
            return None
        reason: str = causes[0]["reason"]
        if len(causes) > 1:
            return f"{reason} There {'is 1 more cause' if len(causes) == 2 else f'are {len(causes) - 1} more causes'}."
        if end.gives_up and not end.blockers:
            return f"{reason} A checker of {self._name(end.gives_up.cycle[0])} will run out of checks first."
        return reason

    def _describe_cause(self, cause: Cause) -> Row:
        hidden, date = self._is_hidden(cause.dag_id), ""
        row = self._cycle((cause.dag_id, cause.fire)) if cause.fire else _NO_CYCLE
        if cause.fire:
            by_day = self.ancestry.catalog[cause.dag_id].schedule.by_day
            date = str(row["businessDate"]) if by_day else str(row["businessTime"])[:16].replace("T", " ")
        name = "A hidden DAG" if hidden else f"`{cause.dag_id}`"
        detail = f": {cause.detail}" if cause.detail and not hidden else ""
        own_id = "@".join(cause.identity)
        return {
            **row,
            "id": self._hidden_ids.setdefault(cause.identity, f"hidden@{len(self._hidden_ids)}") if hidden else own_id,
            "kind": cause.kind,
            "dagId": None if hidden else cause.dag_id,
            "task": None if hidden else cause.task,
            "owners": [] if hidden else self._owners(cause.dag_id),
            "reason": f"{name} {cause.says.format(date=date)}{detail}.",
            "repair": self._repair(cause.identity) if cause.kind in REPAIRABLE and cause.fire else None,
        }

    def _find_repair(self, identity: tuple[str, str]) -> Row | None:
        """It names the cycles that have yet to fire too, since they may have failed by the time that it is run."""
        ancestry, now = self.ancestry, self.ancestry.world.now
        held = {cycle for cycle in self._blocked[identity] if self._may_repair(cycle[0])}
        # `repair` finds the ancestors of a cycle only if it is due. A DAG that was never set off has no due cycle.
        due = (cycle for cycle in held if cycle[1] <= now and ancestry.verdicts.exists(cycle))
        reached = {other for cycle in due for _, other in ancestry.inputs(cycle)}
        if not (cycles := held - reached) or min(fire for _, fire in held) > now:
            return None
        days = sorted(str(ancestry.catalog[dag_id].schedule.business_date(fire)) for dag_id, fire in cycles)
        targets = sorted({dag_id for dag_id, _ in cycles})
        command = shlex.join(["airflow-jm", "repair", *targets, "--from", days[0], "--to", days[-1]])
        return {"targets": targets, "from": days[0], "to": days[-1], "command": command}

    @cached_property
    def _blocked(self) -> dict[tuple[str, str], set[Cycle]]:
        return self.forecast.blocked_cycles()

    def _may_repair(self, dag_id: str) -> bool:
        state = self.ancestry.world.dag(dag_id)
        return not (state.paused or state.broken or self._is_hidden(dag_id))

    def _path(self, each: Assessment) -> list[Row]:
        at_fault = {(cause.dag_id, cause.fire) for cause in each.causes}
        legs = self.outlook.paths.last_leg(each.end).path()
        return [{**self._leg(leg), "isCause": leg.cycle in at_fault} for leg in legs]

    def _describe_leg(self, leg: Leg) -> Row:
        cycle, last, checks = leg.cycle, leg.milestones[-1], self.forecast.graph.checks(leg.cycle[0])
        work = [each for each in leg.milestones if each.task not in (START, END, *checks)]
        first = self.forecast.usual_task(cycle, work[0].task) if work else None
        usual = self.forecast.usual.get(cycle[0]) if last.task == END else self.forecast.usual_task(cycle, last.task)
        usual_end = usual.ends_after if usual else None
        usual_start = first.ends_after - first.ran if first and first.ends_after is not None else usual_end
        longest, hidden = max(work, key=lambda each: each.at - each.began, default=None), self._is_hidden(cycle[0])
        is_notable = leg.delay > 0 and leg.delay >= 0.2 * (last.at - leg.milestones[0].turn)
        return {
            **self._cycle(cycle),
            "task": longest.task if longest and not hidden else None,
            "start": self._time(cycle, min(work[0].began, last.at) if work else last.at),
            "end": self._time(cycle, last.at),
            "usualStart": self._after_firing(cycle, usual_start),
            "usualEnd": self._after_firing(cycle, usual_end),
            "delaySeconds": round(leg.delay) if cycle[0] in self.forecast.usual else 0,
            "estimated": not last.is_reached,
            "known": not last.unknown,
            "reason": self._cause(self.outlook.paths.delay_in(leg))["reason"] if is_notable and usual else None,
        }

    def _cycle(self, cycle: Cycle) -> Row:
        """As `status` names it, with one more state for a cycle whose run is still to come."""
        row = self._status.cause(cycle)
        if self.ancestry.runs[cycle] or (cycle[1] <= self.ancestry.world.now and row["state"] != "missing"):
            return row
        is_ahead = cycle[1] > self.ancestry.world.now or self.forecast.graph.will_have_run(cycle)
        return {**row, "state": "notDue"} if is_ahead else row

    def _name(self, dag_id: str) -> str:
        return "a hidden DAG" if self._is_hidden(dag_id) else f"`{dag_id}`"

    def _after_firing(self, cycle: Cycle, seconds: float | None) -> str | None:
        return None if seconds is None else self._time(cycle, cycle[1].timestamp() + seconds)

    def _time(self, cycle: Cycle, moment: float) -> str:
        return datetime.fromtimestamp(round(moment), self.ancestry.catalog[cycle[0]].schedule.tz).isoformat()
