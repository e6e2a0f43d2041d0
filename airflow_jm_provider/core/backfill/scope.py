"""Which cycles a request covers and how much of each: its targets, then whatever waits for them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import date, datetime
from itertools import islice
from typing import get_args

from airflow_jm_provider.core.backfill.plan import MAX_STEPS, FieldChoice
from airflow_jm_provider.core.backfill.request import Request
from airflow_jm_provider.core.backfill.world import World
from airflow_jm_provider.core.catalog.catalog import Catalog
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.cycles.times import date_spans
from airflow_jm_provider.core.errors import JmError, some, suggest
from airflow_jm_provider.core.graph import between, reachable
from airflow_jm_provider.core.tables.choice import Reason, choose_fields, with_node_mates

#: The tasks of a cycle that run again; None is all of them.
Tasks = frozenset[str] | None

TOO_MANY_STEPS = f"the plan has more than {MAX_STEPS:,} steps; backfill fewer dates or pipelines at a time"
_WANTED = {"missing": ("missing",), "failed": ("failed",), "incomplete": ("missing", "failed")}


@dataclass
class Scope:
    catalog: Catalog
    request: Request
    world: World
    cycles: dict[str, dict[datetime, Tasks]] = field(default_factory=lambda: defaultdict(dict))
    #: Business dates by the sentence that explains them.
    remarks: dict[str, set[date]] = field(default_factory=lambda: defaultdict(set))
    _reasons: dict[tuple[str, str], Reason] = field(default_factory=dict)
    _changed: dict[tuple[str, datetime], None] = field(default_factory=dict)
    _size: int = 0

    def add_targets(self, first: date, last: date) -> None:
        targets = [self.catalog[dag_id] for dag_id in self.request.targets]
        for pipeline in targets:
            if not pipeline.timing:
                raise JmError(
                    f"`{pipeline.dag_id}` has no time schedule, so it has no business dates; trigger it instead"
                )
        activities = _distribute("activity", self.request.activities, {p.dag_id: p.tasks for p in targets})
        fields = _distribute(
            "field", self.request.fields, {p.dag_id: p.table.fields if p.table else () for p in targets}
        )
        for pipeline in targets:
            fires = self._due(pipeline, first, last)
            names = activities.get(pipeline.dag_id)
            tasks = _with_guards(pipeline, between(pipeline.tasks, names, names)) if names else None
            if wanted := _WANTED.get(self.request.dates):
                fires = [fire for fire in fires if self.world.state(pipeline, fire, tasks) in wanted]
            if self.request.stale and not pipeline.table:
                raise JmError(f"`{pipeline.dag_id}` is no logical table, so it has no stale fields; leave out `stale`")
            if pipeline.table and fires and not names:
                self._add_table(pipeline, fires, fields.get(pipeline.dag_id))
            else:
                for fire in fires:
                    self._add(pipeline, fire, tasks)

    def add_downstream(self, chosen: Collection[str] | None) -> None:
        """Every cycle that waits for one in scope. With `chosen`, only in those pipelines and on the way to them."""
        targets, children = self.request.targets, self.catalog.children
        allowed = reachable(children, targets)
        if chosen is not None:
            for dag_id in chosen:
                if self.catalog[dag_id].dag_id not in allowed:
                    raise JmError(f"`{dag_id}` does not wait for {some(targets)}; add it as a target instead")
            allowed &= between(children, targets, chosen)
        while self._changed:
            dag_id, fire = self._changed.popitem()[0]
            for down, wait in self.catalog.dependents.get(dag_id, ()):
                if down.dag_id in allowed and down.timing and self.touches(wait, self.cycles[dag_id][fire]):
                    self._follow(down, wait, fire)

    def touches(self, wait: Wait, tasks: Tasks) -> bool:
        """Whether rerunning these tasks of the upstream changes what the wait stands for."""
        if tasks is None:
            return True
        if wait.activity and wait.activity not in tasks:
            return False
        table = self.catalog.tables.get(wait.dag_id)
        if not table or wait.reads is None:
            return True
        nodes = [node for node in table.nodes if node.task in tasks]
        return len(nodes) == len(table.nodes) or any(f.name in wait.reads for node in nodes for f in node.fields)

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
        return [text.replace("{dates}", some(date_spans(sorted(days)), 6)) for text, days in self.remarks.items()]

    def _due(self, pipeline: Pipeline, first: date, last: date) -> list[datetime]:
        schedule, now = pipeline.schedule, self.world.now
        fires = list(islice(schedule.cycles_of_dates(first, last), MAX_STEPS + 1))
        if not fires:
            raise JmError(f"`{pipeline.dag_id}` ({schedule}) has no cycle with a business date from {first} to {last}")
        if fires[-1] > now:
            early = next(fire for fire in fires if fire > now)
            raise JmError(
                f"{schedule.business_date(early)} of `{pipeline.dag_id}` is not due until "
                f"{schedule.local(early).isoformat()}; end the range before that date"
            )
        if len(fires) > MAX_STEPS:
            raise JmError(TOO_MANY_STEPS)
        return fires

    def _add_table(self, pipeline: Pipeline, fires: list[datetime], selected: set[str] | None) -> None:
        from airflow_jm_provider.core.tables.ledger import Staleness

        table = pipeline.table
        assert table
        days = {fire: pipeline.schedule.business_date(fire) for fire in fires}
        staleness = Staleness(self.world.ledger, [table], min(days.values()), max(days.values()))
        chosen = choose_fields(table, days.values(), selected or table.fields, staleness)
        for fire, day in days.items():
            if self.request.stale:
                stale = {
                    name: cause for name, cause in staleness.on(table, day).items() if name in (selected or [name])
                }
                if not stale:
                    continue
                if "inputStale" in stale.values():
                    remark = (
                        f"`{table.dag_id}` reads fields that are stale themselves on {{dates}}: backfill those first."
                    )
                    self.remarks[remark].add(day)
                chosen = choose_fields(table, [day], stale, staleness)
            whole = "wholeTable" in chosen.values() or not (selected or self.request.stale)
            self._note_fields(pipeline, chosen)
            self._add(pipeline, fire, None if whole else _node_tasks(pipeline, chosen))

    def _follow(self, down: Pipeline, wait: Wait, fire: datetime) -> None:
        assert down.timing
        chosen: dict[str, Reason] = {}
        tasks: Tasks = None
        if table := down.table:
            node = next((node for node in table.nodes if node.checker == wait.checker), None)
            readers = {name for names in wait.reads.values() for name in names} if wait.reads else None
            names = readers or [field.name for field in (node.fields if node else table.fields.values())]
            chosen = with_node_mates(table, dict.fromkeys(names, "downstream"))
            tasks = _node_tasks(down, chosen) if node else None
        for cycle in self.catalog.awaiting(down, wait, fire):
            if cycle > self.world.now:
                self._not_due(down, cycle, tasks)
                continue
            retired = down.timing.end is not None and cycle > down.timing.end
            idle = self.world.dag(down.dag_id).paused and down.dag_id not in self.request.downstream
            # What never ran holds nothing stale, so it is no reason to refuse the rest.
            if not down.has_tasks_on(cycle) or ((retired or idle) and not self.world.run(down, cycle)):
                why = "it is paused and never ran there" if idle else "that is outside its own dates"
                remark = f"`{down.dag_id}` is left out on {{dates}}: {why}."
                self.remarks[remark].add(down.schedule.business_date(cycle))
            else:
                self._note_fields(down, chosen)
                self._add(down, cycle, tasks)

    def _not_due(self, down: Pipeline, cycle: datetime, tasks: Tasks) -> None:
        """It may fall due while the backfill runs."""

    def _add(self, pipeline: Pipeline, fire: datetime, tasks: Tasks) -> None:
        cycles = self.cycles[pipeline.dag_id]
        if tasks is not None and not self.world.run(pipeline, fire):
            remark = f"`{pipeline.dag_id}` never ran on {{dates}}, so there it runs whole."
            self.remarks[remark].add(pipeline.schedule.business_date(fire))
            tasks = None
        if fire in cycles:
            before = cycles[fire]
            if (tasks := None if before is None or tasks is None else before | tasks) == before:
                return
        elif (size := self._size + 1) > MAX_STEPS:
            raise JmError(TOO_MANY_STEPS)
        else:
            self._size = size
        cycles[fire] = tasks
        self._changed[pipeline.dag_id, fire] = None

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
            raise JmError(f"{some(f'`{dag_id}`' for dag_id in known)} has no {kind} `{name}`{advice}")
        for dag_id, own in owners:
            found[dag_id].add(own)
    if idle := [dag_id for dag_id, own in found.items() if not own]:
        raise JmError(f"no chosen {kind} belongs to `{idle[0]}`; choose one of its own, or leave that target out")
    return found
