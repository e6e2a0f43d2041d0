"""A DAG as the planner, the checker and the factory see it."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from airflow_jm_provider.core.catalog.declared import Declared, Traits, Unresolved
from airflow_jm_provider.core.catalog.waits import Wait, waits_of
from airflow_jm_provider.core.cycles.deadline import Deadline
from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.spec.common import DagSpec
from airflow_jm_provider.core.spec.depends import CHECK_INTERVAL, MAX_CHECK_TIMES, CheckSettings
from airflow_jm_provider.core.spec.documents import Document
from airflow_jm_provider.core.spec.pipeline import Checker, Operator, PipelineDoc, PipelineSpec
from airflow_jm_provider.core.spec.pipeline_rules import GATE, GUARD_SUFFIX
from airflow_jm_provider.core.spec.settings import TaskSettings

if TYPE_CHECKING:
    from airflow_jm_provider.core.tables.model.table import Table


class Dates(Protocol):
    """Converts between firings and logical dates where the two are no fixed time apart."""

    def logical_date(self, fire: datetime) -> datetime:
        """Return the logical date of the run that this firing makes."""

    def cycle_holding(self, logical: datetime) -> datetime:
        """Return the fire time of the cycle that a run with this logical date belongs to."""


@dataclass(frozen=True)
class Timing:
    """When a DAG fires, and what makes one of its runs count for a cycle."""

    schedule: Schedule
    start: datetime | None = None
    end: datetime | None = None
    manual: bool = False
    #: How far a run's logical date lies before its firing: a fixed time, or the whole previous cycle.
    interval: timedelta | Literal["cycle"] = timedelta()
    #: The defaults of its parameters. None if unknown, so that any configuration of a manual run may change one.
    parameters: dict[str, Any] | None = None
    catchup: bool = False
    #: If set, it gives the logical dates in place of `interval`.
    dates: Dates | None = None
    #: The longest that its timetable lets a run wait after its firing.
    delay: timedelta = timedelta()

    def logical_date(self, fire: datetime) -> datetime:
        """Return the logical date that Airflow gives the run of this cycle."""
        if self.dates:
            return self.dates.logical_date(fire)
        return self.schedule.before(fire) if self.interval == "cycle" else fire - self.interval

    def cycle_holding(self, logical: datetime) -> datetime:
        """Return the fire time of the cycle that a run with this logical date belongs to."""
        if self.dates:
            return self.dates.cycle_holding(logical)
        if self.interval == "cycle":
            return self.schedule.after(self.schedule.cycle_at(logical))
        return self.schedule.cycle_at(logical + self.interval)

    def cycle_with(self, logical: datetime) -> datetime | None:
        """Return the fire time of the cycle that has exactly this logical date, or None."""
        if self.dates or self.interval == "cycle":
            fire = self.cycle_holding(logical)
        else:
            fire = self.schedule.at_or_after(logical + self.interval)
        return fire if self.logical_date(fire) == logical else None

    def is_before_start(self, fire: datetime) -> bool:
        """Return whether the cycle's logical date is before the DAG's start date."""
        return self.start is not None and self.logical_date(fire) < self.start

    def is_after_end(self, fire: datetime) -> bool:
        """Return whether the cycle's logical date is after the DAG's end date."""
        return self.end is not None and self.logical_date(fire) > self.end


@dataclass(frozen=True)
class Budget:
    """How a checker waits: the seconds between checks, the most checks, and whether it defers."""

    interval: int = CHECK_INTERVAL
    times: int = MAX_CHECK_TIMES
    deferrable: bool | None = None

    @classmethod
    def of(cls, *levels: CheckSettings) -> Budget:
        """Take each value from the first of these levels that sets it, or else use the default."""
        return cls(
            next(filter(None, (level.check_interval_in_seconds for level in levels)), CHECK_INTERVAL),
            next(filter(None, (level.max_check_times for level in levels)), MAX_CHECK_TIMES),
            next((level.deferrable for level in levels if level.deferrable is not None), None),
        )


class SetOffLink(NamedTuple):
    """Another pipeline's task that sets a pipeline off, through a trigger or an asset."""

    wait: Wait
    source: Pipeline
    declared: Declared
    #: The pipeline cannot start without it.
    needed: bool


@dataclass
class Pipeline:
    """Any DAG with its timing, tasks and waits. It has a `document` unless it is a Python DAG."""

    dag_id: str
    #: None for a Python DAG that has no time schedule, and is not set off by a DAG that has one.
    timing: Timing | None
    #: Maps each task to its direct upstream tasks.
    tasks: dict[str, tuple[str, ...]] = field(default_factory=dict)
    waits: tuple[Wait, ...] = ()
    budgets: dict[str, Budget] = field(default_factory=dict)
    #: Maps a task to the checker that was added in front of it, and that reruns with it.
    guards: dict[str, str] = field(default_factory=dict)
    #: The setup and teardown tasks that a task cannot run without.
    setups: dict[str, frozenset[str]] = field(default_factory=dict)
    #: Each task group with its tasks, those of the groups within it included.
    groups: dict[str, frozenset[str]] = field(default_factory=dict)
    depends_on_past: bool = False
    #: The tasks that have `depends_on_past`. Empty if all of them have it, or none.
    past_tasks: frozenset[str] = frozenset()
    #: The logical dates outside which Airflow gives a run no tasks.
    task_dates: tuple[datetime | None, datetime | None] = (None, None)
    unresolved: tuple[Unresolved, ...] = ()
    declared: tuple[Declared, ...] = ()
    #: What an audit needs to know of each task of a Python DAG.
    traits: dict[str, Traits] = field(default_factory=dict)
    set_off_links: tuple[SetOffLink, ...] = ()
    #: The pipeline whose schedule it shares, if it is a copy of that one or is set off by it.
    paced_by: Pipeline | None = None
    #: Its runs have no logical date, or just the time at which they were triggered.
    undated: bool = False
    deadline: Deadline | None = None
    #: Why the deadline in a Python DAG's tags cannot be used.
    deadline_error: str | None = None
    document: Document[Any] | None = None
    table: Table | None = None

    @property
    def schedule(self) -> Schedule:
        assert self.timing, f"{self.dag_id} has no schedule"
        return self.timing.schedule

    @property
    def name(self) -> str:
        """The document's name without its project, or a Python DAG's id."""
        return str(self.document.model.metadata.name) if self.document else self.dag_id

    @property
    def is_set_off(self) -> bool:
        """Whether it runs only when other DAGs set it off, and has no time schedule of its own."""
        return bool(self.set_off_links and self.timing and self.timing.manual)

    def waits_by_checker(self) -> dict[str, list[Wait]]:
        """Group its waits by the checker or sensor that does the waiting. Waits that have none come under ""."""
        found: dict[str, list[Wait]] = {}
        for wait in self.waits:
            found.setdefault(wait.checker, []).append(wait)
        return found

    def has_tasks_on(self, fire: datetime) -> bool:
        """Return whether Airflow would give the run of this cycle any tasks."""
        assert self.timing
        (first, last), logical = self.task_dates, self.timing.logical_date(fire)
        return (first is None or first <= logical) and (last is None or logical <= last)

    def add_checker(self, task: str, waits: tuple[Wait, ...], budget: Budget) -> None:
        """Record that this task is a checker with these waits, and add the task if it is new."""
        self.tasks.setdefault(task, ())
        self.waits += waits
        self.budgets[task] = budget

    def add_guard(self, task: str, checker: str, waits: tuple[Wait, ...], budget: Budget) -> None:
        """Insert a checker right before the task, so that it starts counting checks only at the task's turn."""
        self.tasks[checker], self.tasks[task] = self.tasks[task], (checker,)
        self.guards[task] = checker
        self.add_checker(checker, waits, budget)

    def add_gate(self, spec: DagSpec, project: int | None) -> None:
        """Add a checker in front of all tasks, if the document has a `dependsOn` of its own."""
        if spec.depends_on and spec.depends_on.upstreams:
            self.tasks = {task: upstream or (GATE,) for task, upstream in self.tasks.items()}
            waits = waits_of(GATE, spec.depends_on, project, spec.on_skipped or "fail", ("spec", "dependsOn"))
            self.add_checker(GATE, waits, Budget.of(spec))


def timing_of(spec: DagSpec) -> Timing:
    """Return the timing that a document's `trigger` and parameters describe."""
    trigger = spec.trigger
    parameters = spec.defaults if isinstance(spec, PipelineSpec) else {}
    return Timing(
        trigger.schedule, trigger.start, trigger.end, trigger.manual, parameters=parameters, catchup=trigger.catchup
    )


def start_pipeline(document: Document[Any]) -> Pipeline:
    """Make the pipeline of a Pipeline or LogicalTable document, with no tasks yet."""
    spec: DagSpec = document.model.spec
    past = bool(spec.airflow and (_depends_on_past(spec.airflow) or _depends_on_past(spec.airflow.default_args)))
    timing = timing_of(spec)
    deadline = Deadline.parse(spec.deadline, timing.schedule.tz) if spec.deadline else None
    return Pipeline(document.dag_id, timing, depends_on_past=past, deadline=deadline, document=document)


def pipeline_of(document: Document[PipelineDoc]) -> Pipeline:
    """Make the pipeline of a Pipeline document: a task for each activity, and the checkers that `dependsOn` adds."""
    spec, project = document.model.spec, document.model.metadata.project_id
    pipeline, looking_back = start_pipeline(document), set()
    for n, activity in enumerate(spec.activities):
        name, depends_on, at = activity.name, activity.depends_on, ("spec", "activities", n, "dependsOn")
        pipeline.tasks[name] = tuple([sibling.name for sibling in depends_on.activities]) if depends_on else ()
        if _depends_on_past(activity.airflow) or (
            isinstance(activity, Operator) and activity.args.get("depends_on_past")
        ):
            looking_back.add(name)
        if not depends_on:
            continue
        if isinstance(activity, Checker):
            waits = waits_of(name, depends_on, project, activity.on_skipped or spec.on_skipped or "fail", at)
            pipeline.add_checker(name, waits, Budget.of(activity, spec))
        elif depends_on.pipelines or depends_on.external_activities:
            guard = name + GUARD_SUFFIX
            waits = waits_of(guard, depends_on, project, spec.on_skipped or "fail", at)
            pipeline.add_guard(name, guard, waits, Budget.of(spec))
    if looking_back and not pipeline.depends_on_past:
        pipeline.depends_on_past, pipeline.past_tasks = True, frozenset(looking_back)
    pipeline.add_gate(spec, project)
    for group in spec.groups:
        pipeline.groups[group] = frozenset(task for task in pipeline.tasks if task.startswith(f"{group}."))
    return pipeline


def _depends_on_past(settings: TaskSettings | None) -> bool:
    return bool(settings and (settings.depends_on_past or settings.wait_for_downstream))
