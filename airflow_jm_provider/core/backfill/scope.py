"""Which cycles a request covers and how much of each: its targets, then whatever waits for them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, get_args

from airflow_jm_provider.core.backfill.plan import MAX_STEPS, FieldChoice
from airflow_jm_provider.core.backfill.request import EVERYTHING, Request
from airflow_jm_provider.core.catalog.catalog import Catalog
from airflow_jm_provider.core.catalog.feeds import Feed
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.cycles.times import date_spans
from airflow_jm_provider.core.errors import JmError, short_list, suggest
from airflow_jm_provider.core.graph import between, reachable
from airflow_jm_provider.core.status.mending import Tasks, mending
from airflow_jm_provider.core.status.records import Cycle, is_scheduled
from airflow_jm_provider.core.status.selection import due_cycles
from airflow_jm_provider.core.status.states import WRONG
from airflow_jm_provider.core.status.verdicts import Verdicts
from airflow_jm_provider.core.status.world import World
from airflow_jm_provider.core.tables.records.choice import Reason, choose_fields, with_node_mates

if TYPE_CHECKING:
    from airflow_jm_provider.core.tables.records.entries import Staleness

TOO_MANY_STEPS = f"the plan has more than {MAX_STEPS:,} steps; backfill fewer dates or pipelines at a time"
_WANTED = {
    "missing": ("missing",),
    "failed": ("failed",),
    "incomplete": ("missing", "failed"),
    "stale": ("stale",),
    "wrong": WRONG,
}


@dataclass
class Scope:
    catalog: Catalog
    #: With its dates filled in.
    request: Request
    world: World
    targets: list[Pipeline]
    cycles: dict[str, dict[datetime, Tasks]] = field(default_factory=lambda: defaultdict(dict))
    #: The cycles that were asked for; those of them that are in flight, and left to go on; and needed cycles that
    #: cannot be rerun now.
    asked: set[Cycle] = field(default_factory=set)
    under_way: list[Cycle] = field(default_factory=list)
    unable: set[Cycle] = field(default_factory=set)
    #: Business dates by the sentence that explains them.
    remarks: dict[str, set[date]] = field(default_factory=lambda: defaultdict(set))
    _reasons: dict[tuple[str, str], Reason] = field(default_factory=dict)
    _changed: dict[Cycle, None] = field(default_factory=dict)
    _size: int = 0

    @cached_property
    def verdicts(self) -> Verdicts:
        return Verdicts(self.catalog, self.world)

    def __contains__(self, cycle: Cycle) -> bool:
        return cycle[1] in self.cycles.get(cycle[0], ())

    def items(self) -> Iterator[tuple[Cycle, Tasks]]:
        return (((dag_id, fire), tasks) for dag_id, own in self.cycles.items() for fire, tasks in own.items())

    def add_targets(self) -> None:
        request, targets = self.request, self.targets
        activities = _distribute("activity", request.activities, {p.dag_id: p.tasks for p in targets})
        fields = _distribute("field", request.fields, {p.dag_id: p.table.fields if p.table else () for p in targets})
        judged = self._judged() if request.mends else None
        for pipeline in targets:
            dag_id, names = pipeline.dag_id, activities.get(pipeline.dag_id)
            fires = self._due(pipeline) if judged is None else judged[dag_id]
            tasks = _with_guards(pipeline, between(pipeline.tasks, names, names)) if names else None
            if judged is None and (wanted := _WANTED.get(request.dates)):
                fires = [fire for fire in fires if self.world.state(pipeline, fire, tasks) in wanted]
            if request.stale and not pipeline.table:
                raise JmError(
                    f"`{dag_id}` is no logical table, so it has no stale fields; write `dates: stale` instead"
                )
            if request.mends and not (names or request.fields or request.stale):
                for fire in fires:
                    self.add((dag_id, fire), mending(self.verdicts, (dag_id, fire)))
            elif pipeline.table and fires and not names:
                self._add_table(pipeline, fires, fields.get(dag_id))
            else:
                for fire in fires:
                    self.add((dag_id, fire), tasks)
        self.asked = {cycle for cycle, _ in self.items()}
        self.lock_tables()

    def add_downstream(self, chosen: Collection[str] | None) -> None:
        """Every cycle that waits for one in scope. With `chosen`, only in those pipelines and on the way to them."""
        targets, children = [pipeline.dag_id for pipeline in self.targets], self.catalog.children
        allowed = reachable(children, targets)
        if chosen is not None:
            for dag_id in chosen:
                if self.catalog[dag_id].dag_id not in allowed:
                    raise JmError(f"`{dag_id}` does not wait for {short_list(targets)}; add it as a target instead")
            allowed &= between(children, targets, chosen)
        feeds: defaultdict[str, list[Feed]] = defaultdict(list)
        for feed in (feed for dag_id in sorted(allowed) for feed in self.catalog.feeds(dag_id)):
            feeds[feed.wait.dag_id].append(feed)
        while self._changed:
            dag_id, fire = self._changed.popitem()[0]
            for feed in feeds[dag_id]:
                if feed.touched_by(self.cycles[dag_id][fire]):
                    self._follow(feed, fire)
            if not self._changed:
                self.lock_tables()

    def lock_tables(self) -> None:
        """Where a table's key or a source table has changed, none of its nodes runs without the others."""
        for dag_id, own in self.cycles.items():
            pipeline = self.catalog[dag_id]
            days = {fire: pipeline.schedule.business_date(fire) for fire in own if pipeline.table and own[fire]}
            if pipeline.table and days:
                staleness = self._staleness(pipeline, days.values())
                for fire in (
                    fire for fire, day in days.items() if staleness.has_new_key_or_source(pipeline.table, day)
                ):
                    self._note_fields(pipeline, dict.fromkeys(pipeline.table.fields, "wholeTable"))
                    self.add((dag_id, fire), None)

    def add(self, cycle: Cycle, tasks: Tasks) -> bool:
        """True if the scope has grown."""
        pipeline, fire = self.catalog[cycle[0]], cycle[1]
        cycles = self.cycles[pipeline.dag_id]
        if tasks is not None and not self.world.run(pipeline, fire):
            self.remark(cycle, "never ran on {dates}, so there it runs whole.")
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
        self._changed[cycle] = None
        return True

    def add_if_able(self, cycle: Cycle, tasks: Tasks) -> bool:
        """For a cycle that nobody named, which is no reason to refuse the rest."""
        return (cycle in self or self._is_able(cycle)) and self.add(cycle, tasks)

    def remark(self, cycle: Cycle, sentence: str) -> None:
        """What follows the pipeline's name in a note. Its `{dates}` are those of all cycles with this sentence."""
        self.remarks[f"`{cycle[0]}` {sentence}"].add(self.catalog[cycle[0]].schedule.business_date(cycle[1]))

    @property
    def fields(self) -> list[FieldChoice]:
        return [
            FieldChoice(dag_id, name, reason)
            for dag_id in self.cycles
            if (table := self.catalog.tables.get(dag_id))
            for name in table.fields
            if (reason := self._reasons.get((dag_id, name)))
        ]

    @property
    def notes(self) -> list[str]:
        return [text.replace("{dates}", short_list(date_spans(sorted(days)), 6)) for text, days in self.remarks.items()]

    def _is_able(self, cycle: Cycle) -> bool:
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
        self.remark(cycle, f"is left out on {{dates}}: {why}.")
        self.unable.add(cycle)
        return False

    def _judged(self) -> dict[str, list[datetime]]:
        """The targets' cycles whose verdict the request asks for."""
        verdicts, found = self.verdicts, defaultdict(list)
        verdicts.load(cycles := due_cycles(self.targets, self.request.spans, self.world.now))
        for cycle in filter(verdicts.exists, cycles):
            state = verdicts.of(cycle).state
            if state in ("running", "waiting") and self.request.dates == "wrong":
                self.under_way.append(cycle)
            elif state in _WANTED[self.request.dates]:
                # A pipeline that was asked for by name is refused if it is paused, as in any backfill.
                insisted = self.world.is_paused(cycle[0]) and EVERYTHING not in self.request.targets
                if insisted or self._is_able(cycle):
                    found[cycle[0]].append(cycle[1])
        return found

    def _due(self, pipeline: Pipeline) -> list[datetime]:
        schedule, now, spans = pipeline.schedule, self.world.now, self.request.spans
        fires = sorted(set(islice((fire for span in spans for fire in span.cycles(schedule)), MAX_STEPS + 1)))
        if EVERYTHING in self.request.targets:
            return [
                f
                for f in fires
                if f <= now and self._is_due_to_run(pipeline, f) and self._is_able((pipeline.dag_id, f))
            ]
        if not fires:
            raise JmError(f"`{pipeline.dag_id}` ({schedule}) has no cycle with a business date in {short_list(spans)}")
        if fires[-1] > now:
            early = next(fire for fire in fires if fire > now)
            when = f"{schedule.business_time(early):{'%Y-%m-%d' if schedule.by_day else '%Y-%m-%dT%H:%M'}}"
            raise JmError(
                f"{when} of `{pipeline.dag_id}` is not due until "
                f"{schedule.local(early).isoformat()}; end the range before that date"
            )
        if len(fires) > MAX_STEPS:
            raise JmError(TOO_MANY_STEPS)
        return fires

    def _add_table(self, pipeline: Pipeline, fires: list[datetime], selected: set[str] | None) -> None:
        table = pipeline.table
        assert table
        days = {fire: pipeline.schedule.business_date(fire) for fire in fires}
        staleness = self._staleness(pipeline, days.values())
        chosen = choose_fields(table, days.values(), selected or table.fields, staleness)
        for fire, day in days.items():
            if self.request.stale:
                stale = {
                    name: cause for name, cause in staleness.on(table, day).items() if name in (selected or [name])
                }
                if not stale:
                    continue
                if "inputStale" in stale.values() and self.request.upstream == "none":
                    advice = "`--upstream needed` computes those first"
                    self.remark((table.dag_id, fire), f"reads fields that are stale themselves on {{dates}}; {advice}.")
                chosen = choose_fields(table, [day], stale, staleness)
            whole = "wholeTable" in chosen.values() or not (selected or self.request.stale)
            self._note_fields(pipeline, chosen)
            self.add((table.dag_id, fire), None if whole else _node_tasks(pipeline, chosen))

    def _staleness(self, pipeline: Pipeline, days: Collection[date]) -> Staleness:
        from airflow_jm_provider.core.tables.records.entries import Staleness  # noqa: PLC0415 (commands)

        assert pipeline.table
        return Staleness(self.world.table_records, [pipeline.table], min(days), max(days))

    def _is_due_to_run(self, pipeline: Pipeline, fire: datetime) -> bool:
        return is_scheduled(pipeline, fire) or self.world.has_run(pipeline, fire)

    def _follow(self, feed: Feed, fire: datetime) -> None:
        down, wait = feed.down.pipeline, feed.wait
        chosen: dict[str, Reason] = {}
        tasks: Tasks = None
        if table := down.table:
            node = next((node for node in table.nodes if node.checker == wait.checker), None)
            readers = {name for names in wait.reads.values() for name in names} if wait.reads else None
            names = readers or [field.name for field in (node.fields if node else table.fields.values())]
            chosen = with_node_mates(table, dict.fromkeys(names, "downstream"))
            tasks = _node_tasks(down, chosen) if node else None
        idle = self.world.is_paused(down.dag_id) and down.dag_id not in self.request.downstream
        for later in self.catalog.awaiting(down, wait, fire):
            if later > self.world.now:
                break
            cycle = down.dag_id, later
            if not down.has_tasks_on(later) or not (self._is_due_to_run(down, later) or down.follows):
                why = (
                    "it is manual and never ran there"
                    if down.timing and down.timing.manual
                    else "that is outside its own dates"
                )
                self.remark(cycle, f"is left out on {{dates}}: {why}.")
            elif idle and not self.world.run(down, later):  # it holds nothing stale, so the rest need not be refused
                self.remark(cycle, "is left out on {dates}: it is paused and never ran there.")
            else:
                self._note_fields(down, chosen)
                self.add(cycle, tasks)

    def _note_fields(self, pipeline: Pipeline, chosen: dict[str, Reason]) -> None:
        for name, reason in chosen.items():
            known = self._reasons.get((pipeline.dag_id, name), reason)
            self._reasons[pipeline.dag_id, name] = min(known, reason, key=get_args(Reason).index)


def _with_guards(pipeline: Pipeline, tasks: Iterable[str]) -> frozenset[str]:
    return frozenset(name for task in tasks for name in (task, pipeline.guards.get(task, task)))


def _node_tasks(pipeline: Pipeline, fields: Iterable[str]) -> frozenset[str]:
    assert pipeline.table
    return _with_guards(pipeline, (node.task for node in pipeline.table.nodes_holding(fields)))


def _distribute(kind: str, names: Collection[str], known: dict[str, Collection[str]]) -> dict[str, set[str]]:
    """Each name to the targets that have it; `dag_id.name` means one target's."""
    found: dict[str, set[str]] = {dag_id: set() for dag_id in known} if names else {}
    for name in names:
        owners = [(d, own) for d in known for own in (name, name.removeprefix(f"{d}.")) if own in known[d]]
        if not owners:
            choices = {own for owned in known.values() for own in owned}
            advice = suggest(name, choices) or "; only logical tables have fields"
            raise JmError(f"{short_list(f'`{dag_id}`' for dag_id in known)} has no {kind} `{name}`{advice}")
        for dag_id, own in owners:
            found[dag_id].add(own)
    if idle := [dag_id for dag_id, own in found.items() if not own]:
        raise JmError(f"no chosen {kind} belongs to `{idle[0]}`; choose one of its own, or leave that target out")
    return found
