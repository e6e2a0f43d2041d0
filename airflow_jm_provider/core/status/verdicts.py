"""Gives each cycle its state, and finds its roots (root causes): the cycles at which its trouble starts."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from airflow_jm_provider.core.catalog.catalog import Catalog
from airflow_jm_provider.core.catalog.feeds import Feed
from airflow_jm_provider.core.checks.judge import Instance, quoted_names
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.checks.states import FINISHED_TASK
from airflow_jm_provider.core.cycles.times import EPOCH, MINUTE
from airflow_jm_provider.core.memory import gc_paused
from airflow_jm_provider.core.status.history import History
from airflow_jm_provider.core.status.records import Cycle, Records
from airflow_jm_provider.core.status.staleness import Stale, StaleTasks
from airflow_jm_provider.core.status.states import STATES, WRONG, State

_KEPT_ROOTS = 100
#: How long the scheduler may take to make the run that an asset has queued.
_TO_START = MINUTE


class Verdict(NamedTuple):
    """The state of one cycle, and the reason for it."""

    state: State
    #: The upstream cycles that cause this state.
    via: tuple[Cycle, ...] = ()
    #: A phrase for users about any cause within the cycle itself.
    note: str | None = None
    #: The task whose log best explains the state.
    task: str | None = None


_OK = Verdict("ok")


class Verdicts:
    """Judges cycles and caches the results. Call `load` with the cycles before asking about them."""

    def __init__(self, catalog: Catalog, records: Records) -> None:
        self.catalog, self.history = catalog, History(catalog, records)
        self.stale = StaleTasks(self.history)
        self._verdicts: dict[Cycle, Verdict] = {}
        self._roots: dict[Cycle, tuple[Cycle, ...]] = {}

    @gc_paused()
    def load(self, cycles: Iterable[Cycle]) -> None:
        """Read all that is needed to judge these cycles and their ancestors, in a few queries."""
        history = self.history
        if new := history.load(cycles):
            self.stale.add(new)
            open_ = [cycle for cycle in new if (run := history.runs[cycle]) and run.state != "success"]
            unstarted = [cycle for cycle in new if not history.runs[cycle] and self.catalog[cycle[0]].set_off_links]
            named_tasks = (
                other for cycle in open_ + unstarted for feed, other in history.inputs(cycle) if feed.awaited_tasks
            )
            history.load_instances([*open_, *named_tasks])

    def exists(self, cycle: Cycle) -> bool:
        """Return whether the cycle has a run or should have one. Any other cycle is neither right nor wrong."""
        return self.history.runs.get(cycle) is not None or self.history.is_owed(cycle)

    def of(self, cycle: Cycle) -> Verdict:
        """Return the verdict on a loaded cycle."""
        if cycle not in self._verdicts:
            self._verdicts[cycle] = self._judge(cycle)
        return self._verdicts[cycle]

    def roots(self, cycle: Cycle) -> tuple[Cycle, ...]:
        """Return the ancestors at which the cycle's trouble starts, the worst first. Empty if it starts here."""
        # This does not recurse, since a pipeline's own past can be thousands of cycles deep.
        todo, entered = [] if cycle in self._roots else [cycle], set()
        while todo:
            via = self.of(top := todo[-1]).via
            if top not in self._roots and top not in entered:
                entered.add(top)
                todo += [other for other in via if other not in entered and other not in self._roots]
            elif todo.pop() not in self._roots:
                found = {root for other in via for root in self._roots.get(other) or (other,)} - {top}
                ranked = sorted(found, key=lambda root: (STATES.index(self.of(root).state), root[1], root[0]))
                self._roots[top] = tuple(ranked[:_KEPT_ROOTS])
        return self._roots[cycle]

    def unready(self, cycle: Cycle, checkers: Collection[str]) -> Iterator[tuple[Feed, Cycle]]:
        """Yield the upstream cycles that would keep these checkers from passing now, each with its feed."""
        for feed in self.catalog.feeds(cycle[0]):
            for other in self.history.awaited(cycle, feed) if feed.wait.checker in checkers else ():
                state = result.state if (result := self.history.result(feed, other)) else None
                passes = {"success": True, "skipped": feed.wait.on_skipped != "fail", "absent": bool(feed.wait.days)}
                if not passes.get(state or ""):
                    yield feed, other

    def _judge(self, cycle: Cycle) -> Verdict:
        if not (run := self.history.runs.get(cycle)):
            if self.catalog[cycle[0]].is_set_off and (held := self._judge_unstarted(cycle)):
                return held
            return Verdict("missing", note="its DAG is paused" if self.history.records.is_paused(cycle[0]) else None)
        if run.state == "success":
            return self._judge_stale(stale) if (stale := self.stale.of.get(cycle)) else _OK
        instances = self.history.instances(cycle)
        return self._judge_failed(cycle, instances) if run.finished else self._judge_unfinished(cycle, run, instances)

    def _judge_unstarted(self, cycle: Cycle) -> Verdict | None:
        """Return the verdict on a cycle with no run, if the DAGs that should have set it off are the cause."""
        history = self.history
        sources = [(feed, other) for feed, other in history.inputs(cycle) if feed.wait.sets_off]
        results = {other: history.result(feed, other) for feed, other in sources if self.exists(other)}
        via = tuple(other for other, result in results.items() if not result or result.state in ("failed", "running"))
        if wrong := tuple(other for other in via if self.of(other).state in WRONG):
            return Verdict("blocked", wrong)
        ends = (run.ended or history.records.now for other in results if (run := history.runs.get(other)))
        if via or (
            max(ends, default=EPOCH) > history.records.now - _TO_START and not history.records.is_paused(cycle[0])
        ):
            return Verdict("waiting", via, None if via else "Airflow has yet to start it")
        return None

    def _judge_stale(self, stale: Stale) -> Verdict:
        note = f"{quoted_names(stale.fields)} must be computed again" if stale.fields else None
        return Verdict("stale", tuple(stale.via), note, min(stale.tasks))

    def _judge_failed(self, cycle: Cycle, instances: list[Instance]) -> Verdict:
        failed = [instance for instance in instances if instance.state == "failed"]
        checkers = {instance.task for instance in failed} & self.catalog.work(cycle[0]).checkers
        if own := [instance.task for instance in failed if instance.task not in checkers]:
            return Verdict("failed", (), f"{quoted_names(own)} failed", min(own))
        if not checkers:
            return Verdict("failed", (), "its run timed out or was marked failed")
        via = self._due(other for _, other in self.unready(cycle, checkers))
        if not via:  # the upstream has been repaired since, but the checker was not rerun
            gave_up = min(instance.ended or EPOCH for instance in failed)
            awaited = (other for feed, other in self.history.inputs(cycle) if feed.wait.checker in checkers)
            runs = self.history.runs
            via = self._due(other for other in awaited if (run := runs.get(other)) and (run.ended or EPOCH) > gave_up)
        return Verdict("blocked", via, None if via else f"its checker {quoted_names(checkers)} failed", min(checkers))

    def _judge_unfinished(self, cycle: Cycle, run: Run, instances: list[Instance]) -> Verdict:
        active = {instance.task for instance in instances if instance.state and instance.state not in FINISHED_TASK}
        paused = "its DAG is paused" if self.history.records.is_paused(cycle[0]) else None
        if working := active - self.catalog.work(cycle[0]).checkers:
            return Verdict("running", (), paused, min(working))
        # With no task active, only `depends_on_past` can hold it, which has no checker.
        holding = active or ([""] if self.catalog[cycle[0]].depends_on_past and run.state == "running" else [])
        via = self._due(other for feed, other in self.unready(cycle, holding) if active or feed.up is feed.down)
        return Verdict("waiting" if active or via else "running", via, paused, min(active, default=None))

    def _due(self, cycles: Iterable[Cycle]) -> tuple[Cycle, ...]:
        return tuple(dict.fromkeys(cycle for cycle in cycles if cycle[1] <= self.history.records.now))
