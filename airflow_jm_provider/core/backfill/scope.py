"""The cycles that a plan will run and the tasks of each, while the planner is still collecting them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import TYPE_CHECKING, get_args

from airflow_jm_provider.core.backfill.plan import MAX_STEPS, FieldChoice
from airflow_jm_provider.core.backfill.request import Request
from airflow_jm_provider.core.catalog.catalog import Catalog
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.cycles.times import date_spans
from airflow_jm_provider.core.errors import JmError, short_list
from airflow_jm_provider.core.status.mending import Tasks
from airflow_jm_provider.core.status.records import Cycle, is_scheduled
from airflow_jm_provider.core.status.verdicts import Verdicts
from airflow_jm_provider.core.status.world import World
from airflow_jm_provider.core.tables.records.choice import Reason

if TYPE_CHECKING:
    from airflow_jm_provider.core.tables.records.entries import Staleness

TOO_MANY_STEPS = f"the plan has more than {MAX_STEPS:,} steps; backfill fewer dates or pipelines at a time"


@dataclass
class Scope:
    """The planner's working state. `targets`, `downstream` and `upstream` each add cycles to it."""

    catalog: Catalog
    #: The request, with its dates filled in.
    request: Request
    world: World
    targets: list[Pipeline]
    #: The tasks to run, by DAG id and fire time.
    cycles: dict[str, dict[datetime, Tasks]] = field(default_factory=lambda: defaultdict(dict))
    #: The targets' own cycles.
    asked: set[Cycle] = field(default_factory=set)
    #: The targets' cycles that a repair found in flight. They go on, but what they wait for may need mending.
    under_way: list[Cycle] = field(default_factory=list)
    #: Cycles that are needed but cannot be rerun now.
    unrunnable: set[Cycle] = field(default_factory=set)
    #: Each note, with the business dates that it is about.
    dates_by_note: dict[str, set[date]] = field(default_factory=lambda: defaultdict(set))
    #: The cycles that have grown since their downstream was last followed. The dict serves as an ordered set.
    unfollowed: dict[Cycle, None] = field(default_factory=dict)
    _reasons: dict[tuple[str, str], Reason] = field(default_factory=dict)
    _size: int = 0

    @cached_property
    def verdicts(self) -> Verdicts:
        """The present state of any cycle. Each is worked out once."""
        return Verdicts(self.catalog, self.world)

    def __contains__(self, cycle: Cycle) -> bool:
        return cycle[1] in self.cycles.get(cycle[0], ())

    def items(self) -> Iterator[tuple[Cycle, Tasks]]:
        """Each cycle in scope, with its tasks."""
        return (((dag_id, fire), tasks) for dag_id, own in self.cycles.items() for fire, tasks in own.items())

    def widen_locked_tables(self) -> None:
        """Run a table whole on the dates where its key or a source table has changed."""
        for dag_id, own in self.cycles.items():
            pipeline = self.catalog[dag_id]
            days = {fire: pipeline.schedule.business_date(fire) for fire in own if pipeline.table and own[fire]}
            if pipeline.table and days:
                staleness = self.staleness_of(pipeline, days.values())
                for fire in (
                    fire for fire, day in days.items() if staleness.has_new_key_or_source(pipeline.table, day)
                ):
                    self.record_fields(pipeline, dict.fromkeys(pipeline.table.fields, "wholeTable"))
                    self.add((dag_id, fire), None)

    def add(self, cycle: Cycle, tasks: Tasks) -> bool:
        """Add a cycle, or more tasks to one. `None` is the whole run. Returns whether the scope has grown."""
        pipeline, fire = self.catalog[cycle[0]], cycle[1]
        cycles = self.cycles[pipeline.dag_id]
        if tasks is not None and not self.world.run(pipeline, fire):
            self.add_note(cycle, "never ran on {dates}, so there it runs whole.")
            tasks = None
        if tasks and pipeline.setups:
            tasks = tasks.union(*(pipeline.setups[task] for task in tasks))
        if fire in cycles:
            before = cycles[fire]
            if (tasks := None if before is None or tasks is None else before | tasks) == before:
                return False
        elif (size := self._size + 1) > MAX_STEPS:
            raise JmError(TOO_MANY_STEPS)
        else:
            self._size = size
        cycles[fire] = tasks
        self.unfollowed[cycle] = None
        return True

    def add_if_runnable(self, cycle: Cycle, tasks: Tasks) -> bool:
        """Like `add`, for a cycle that the user did not name: if it cannot run, it is only left out, with a note."""
        return (cycle in self or self.check_runnable(cycle)) and self.add(cycle, tasks)

    def add_note(self, cycle: Cycle, sentence: str) -> None:
        """Add a note to the plan. The sentence follows the pipeline's name.

        Cycles with the same sentence share one note, and `{dates}` in it stands for all their dates.
        """
        self.dates_by_note[f"`{cycle[0]}` {sentence}"].add(self.catalog[cycle[0]].schedule.business_date(cycle[1]))

    @property
    def fields(self) -> list[FieldChoice]:
        """The fields of logical tables that the plan computes, each with the reason."""
        return [
            FieldChoice(dag_id, name, reason)
            for dag_id in self.cycles
            if (table := self.catalog.tables.get(dag_id))
            for name in table.fields
            if (reason := self._reasons.get((dag_id, name)))
        ]

    @property
    def notes(self) -> list[str]:
        """The notes as people read them, with their dates filled in."""
        return [
            text.replace("{dates}", short_list(date_spans(sorted(days)), 6))
            for text, days in self.dates_by_note.items()
        ]

    def check_runnable(self, cycle: Cycle) -> bool:
        """Whether the cycle can run now. If it cannot, this notes why and adds it to `unrunnable`."""
        pipeline, fire = self.catalog[cycle[0]], cycle[1]
        if self.world.is_paused(pipeline.dag_id):
            why = f"it is paused; run `airflow dags unpause {pipeline.dag_id}`"
        elif self.world.dag(pipeline.dag_id).broken:
            why = "its file is broken"
        elif self.world.is_promised(pipeline, fire):
            why = "an active backfill has yet to run it"
        elif not pipeline.has_tasks_on(fire):
            why = "that is outside its own dates"
        else:
            return True
        self.add_note(cycle, f"is left out on {{dates}}: {why}.")
        self.unrunnable.add(cycle)
        return False

    def staleness_of(self, pipeline: Pipeline, days: Collection[date]) -> Staleness:
        """Which fields of a logical table are stale on these dates."""
        from airflow_jm_provider.core.tables.records.entries import Staleness  # noqa: PLC0415 (commands)

        assert pipeline.table
        return Staleness(self.world.table_records, [pipeline.table], min(days), max(days))

    def is_scheduled_or_has_run(self, pipeline: Pipeline, fire: datetime) -> bool:
        """Whether the cycle counts at all. A manual pipeline, for one, has only the cycles that someone ran."""
        return is_scheduled(pipeline, fire) or self.world.has_run(pipeline, fire)

    def record_fields(self, pipeline: Pipeline, chosen: dict[str, Reason]) -> None:
        """Remember why these fields are computed. Of two reasons for one field, the stronger is kept."""
        for name, reason in chosen.items():
            known = self._reasons.get((pipeline.dag_id, name), reason)
            self._reasons[pipeline.dag_id, name] = min(known, reason, key=get_args(Reason).index)


def with_guards(pipeline: Pipeline, tasks: Iterable[str]) -> frozenset[str]:
    """These tasks, and the checker that stands in front of each."""
    return frozenset(name for task in tasks for name in (task, pipeline.guards.get(task, task)))


def node_tasks(pipeline: Pipeline, fields: Iterable[str]) -> frozenset[str]:
    """The tasks of the nodes that hold these fields of a logical table, with their checkers."""
    assert pipeline.table
    return with_guards(pipeline, (node.task for node in pipeline.table.nodes_holding(fields)))
