"""A plan is frozen data. The preview shows it and the controller runs it."""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

from airflow_jm_provider.core.backfill.request import Request
from airflow_jm_provider.core.tables.records.choice import LOCKED, Reason

MAX_STEPS = 100_000
_INDEX_ATTRIBUTES = ("waits", "set_off_by", "behind")


class Step(NamedTuple):
    """One cycle of one pipeline. A record stores its attributes by position, so add new ones at the end."""

    dag_id: str
    #: The fire time, with the UTC offset that the pipeline's zone has at that moment.
    fire: datetime
    #: As ISO 8601, in the pipeline's zone.
    business_time: str
    group: int
    #: The tasks to run. None is the whole run.
    tasks: tuple[str, ...] | None
    #: The indexes of the steps that must succeed first.
    waits: tuple[int, ...]
    #: The index of the step before it in its group.
    previous: int | None
    #: The cycle's start, its end and the run's logical date, in seconds from the firing.
    start: int
    end: int
    logical: int
    #: Whether it runs in one batch with the step before it in its group.
    joins: bool = False
    #: Whether other DAGs start runs of its pipeline, by a trigger or an asset.
    linked: bool = False
    #: The steps among `waits` that start this step's run in that way.
    set_off_by: tuple[int, ...] = ()
    #: More steps that must end first, as `previous` must, so that the runs which this step triggers start in order.
    behind: tuple[int, ...] = ()

    @property
    def id(self) -> str:
        """Its DAG id and fire time, by which the API names it."""
        return f"{self.dag_id}@{self.fire.isoformat()}"

    @property
    def business_date(self) -> date:
        """The date of its business time, in the pipeline's zone."""
        return date.fromisoformat(self.business_time[:10])

    @property
    def cycle(self) -> tuple[str, float]:
        """A key for its cycle. It is the same in two plans, even if the cron's minute was changed between them."""
        return self.dag_id, self.fire.timestamp() + self.start

    @property
    def after(self) -> list[int]:
        """The indexes of all the steps that end before it starts."""
        return sorted({*self.waits, *self.behind, *(() if self.previous is None else (self.previous,))})

    def with_indexes_shifted(self, places: int) -> Step:
        """The same step in a plan that has so many more steps at its start."""
        lists = {name: tuple(places + other for other in getattr(self, name)) for name in _INDEX_ATTRIBUTES}
        return self._replace(previous=None if self.previous is None else places + self.previous, **lists)  # type: ignore[arg-type]

    def moment(self, seconds: int) -> datetime:
        """The time so many seconds after the firing. Pass it `start`, `end` or `logical`."""
        return self.fire + timedelta(seconds=seconds)


class FieldChoice(NamedTuple):
    """A field of a logical table that the plan computes, and why."""

    table: str
    field: str
    reason: Reason


@dataclass(frozen=True)
class Plan:
    """The steps that a request comes to, and what the user should know about them."""

    #: The request, with its dates filled in.
    request: Request
    #: Every step comes after its predecessors.
    steps: list[Step]
    #: For each pipeline, the defaults of its parameters, if known.
    parameters: dict[str, dict[str, Any] | None]
    fields: list[FieldChoice]
    notes: list[str]
    #: How many of the targets' cycles were left out, because what they wait for would never run.
    left_out: int = 0

    @cached_property
    def groups(self) -> dict[tuple[str, int], list[int]]:
        """The indexes of the steps of each group, by DAG id and group number, in running order."""
        groups: defaultdict[tuple[str, int], list[int]] = defaultdict(list)
        for index, step in enumerate(self.steps):
            groups[step.dag_id, step.group].append(index)
        rank = {dag_id: n for n, dag_id in enumerate(self.parameters)}
        return dict(sorted(groups.items(), key=lambda group: (rank[group[0][0]], group[0][1])))

    @cached_property
    def batches(self) -> dict[int, list[int]]:
        """For each step that is in a batch, all the steps of that batch, in running order."""
        batches: dict[int, list[int]] = {}
        for index, step in enumerate(self.steps):
            if step.joins and step.previous is not None:
                batches[index] = batches.setdefault(step.previous, [step.previous])
                batches[index].append(index)
        return batches

    @cached_property
    def sets_off(self) -> dict[int, list[int]]:
        """For each step, the steps whose runs it starts. This is the reverse of `Step.set_off_by`."""
        found: defaultdict[int, list[int]] = defaultdict(list)
        for index, step in enumerate(self.steps):
            for other in step.set_off_by:
                found[other].append(index)
        return dict(found)

    @cached_property
    def ids(self) -> list[str]:
        """The id of each step, by its index."""
        return [step.id for step in self.steps]

    @cached_property
    def fingerprint(self) -> str:
        """A hash that is the same for two plans that run the same tasks in the same order."""
        work = [(s.dag_id, s.fire.timestamp(), s.group, s.tasks, s.waits, s.previous, s.joins) for s in self.steps]
        return hashlib.sha256(json.dumps(work).encode()).hexdigest()[:16]

    def describe_step(self, index: int) -> dict[str, Any]:
        """One step as the API gives it."""
        step = self.steps[index]
        return {
            "id": self.ids[index],
            "index": index,
            "dagId": step.dag_id,
            "businessDate": step.business_time[:10],
            "businessTime": step.business_time,
            "fireTime": step.fire.isoformat(),
            "group": step.group,
            "batch": self.ids[self.batches[index][0]] if index in self.batches else None,
            "tasks": step.tasks and list(step.tasks),
            "after": [self.ids[other] for other in step.after],
        }

    def describe(self, per_group: int | None = None, skip: dict[tuple[str, int], int] | None = None) -> dict[str, Any]:
        """The plan as the API gives it.

        :param per_group: List only this many steps of each group.
        :param skip: How many steps to pass over first, by group.
        """
        skip = skip or {}
        shown = {key: group[skip.get(key, 0) :][:per_group] for key, group in self.groups.items()}
        return {
            "request": self.request.dump(),
            "fingerprint": self.fingerprint,
            "stepCount": len(self.steps),
            "lanes": [
                {**self._describe_steps(group), "skipped": skip.get(key, 0)} for key, group in self.groups.items()
            ],
            "batches": [
                {"id": self.ids[index], **self._describe_steps(batch)}
                for index, batch in sorted(self.batches.items())
                if index == batch[0]
            ],
            "steps": [self.describe_step(index) for index in sorted(i for group in shown.values() for i in group)],
            "fields": [{**choice._asdict(), "locked": choice.reason in LOCKED} for choice in self.fields],
            "notes": self.notes,
            "leftOut": self.left_out,
        }

    def _describe_steps(self, indexes: list[int]) -> dict[str, Any]:
        first, last = self.steps[indexes[0]], self.steps[indexes[-1]]
        dates = {"from": first.business_date.isoformat(), "to": last.business_date.isoformat()}
        return {"dagId": first.dag_id, "group": first.group, **dates, "stepCount": len(indexes)}

    def dump(self) -> dict[str, Any]:
        """The plan as it is stored."""
        return {
            "request": self.request.dump(),
            "steps": [[s.dag_id, s.fire.isoformat(), *s[2:]] for s in self.steps],
            "parameters": self.parameters,
            "fields": self.fields,
            "notes": self.notes,
            "leftOut": self.left_out,
        }

    @classmethod
    def restore(cls, data: dict[str, Any]) -> Plan:
        """Read what `dump` wrote, in this release or an earlier one."""
        steps = [Step(dag, datetime.fromisoformat(fire), *map(_as_tuple, rest)) for dag, fire, *rest in data["steps"]]
        fields = [FieldChoice(*choice) for choice in data["fields"]]
        return cls(
            Request.parse(data["request"]), steps, data["parameters"], fields, data["notes"], data.get("leftOut", 0)
        )


def _as_tuple(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
