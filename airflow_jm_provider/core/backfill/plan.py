"""A plan: frozen data that the preview shows and the controller runs."""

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
_INDEXES = ("waits", "set_off_by", "behind")


class Step(NamedTuple):
    """One cycle of one pipeline."""

    dag_id: str
    #: With the pipeline's own UTC offset, fixed.
    fire: datetime
    #: As ISO 8601, in the pipeline's zone.
    business_time: str
    group: int
    #: None is the whole run.
    tasks: tuple[str, ...] | None
    #: The indexes of the steps whose new success it needs, and of the one before it in its group.
    waits: tuple[int, ...]
    previous: int | None
    #: The cycle's start, its end and the run's logical date, in seconds from the firing.
    start: int
    end: int
    logical: int
    #: Whether it runs in one batch with the step before it in its group.
    joins: bool = False
    #: Whether a trigger or an asset starts runs of its pipeline, and those of `waits` that do so for this step.
    linked: bool = False
    set_off_by: tuple[int, ...] = ()
    #: The steps that end first, as `previous` does, so that the runs which this one triggers start in their turn.
    behind: tuple[int, ...] = ()

    @property
    def id(self) -> str:
        return f"{self.dag_id}@{self.fire.isoformat()}"

    @property
    def business_date(self) -> date:
        return date.fromisoformat(self.business_time[:10])

    @property
    def cycle(self) -> tuple[str, float]:
        """The same in two plans even if the cron's minute moved between them."""
        return self.dag_id, self.fire.timestamp() + self.start

    @property
    def after(self) -> list[int]:
        return sorted({*self.waits, *self.behind, *(() if self.previous is None else (self.previous,))})

    def moved(self, places: int) -> Step:
        """As it is with so many more steps at the start of its plan."""
        lists = {name: tuple(places + other for other in getattr(self, name)) for name in _INDEXES}
        return self._replace(previous=None if self.previous is None else places + self.previous, **lists)  # type: ignore[arg-type]

    def moment(self, seconds: int) -> datetime:
        return self.fire + timedelta(seconds=seconds)


class FieldChoice(NamedTuple):
    table: str
    field: str
    reason: Reason


@dataclass(frozen=True)
class Plan:
    #: With its dates filled in.
    request: Request
    #: Every step comes after its predecessors.
    steps: list[Step]
    #: For each pipeline, the defaults of its parameters, if known.
    parameters: dict[str, dict[str, Any] | None]
    fields: list[FieldChoice]
    notes: list[str]
    #: How many of the cycles that were asked for are no steps, since their waits would never end.
    left_out: int = 0

    @cached_property
    def groups(self) -> dict[tuple[str, int], list[int]]:
        """The steps of each group of each pipeline, in running order."""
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
        """The reverse of `Step.set_off_by`."""
        found: defaultdict[int, list[int]] = defaultdict(list)
        for index, step in enumerate(self.steps):
            for other in step.set_off_by:
                found[other].append(index)
        return dict(found)

    @cached_property
    def ids(self) -> list[str]:
        return [step.id for step in self.steps]

    @cached_property
    def fingerprint(self) -> str:
        """The same for two plans that run the same tasks in the same order."""
        work = [(s.dag_id, s.fire.timestamp(), s.group, s.tasks, s.waits, s.previous, s.joins) for s in self.steps]
        return hashlib.sha256(json.dumps(work).encode()).hexdigest()[:16]

    def describe_step(self, index: int) -> dict[str, Any]:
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
        """With `per_group`, only that many steps of each group are listed, after the number that `skip` gives it."""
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
        steps = [Step(dag, datetime.fromisoformat(fire), *map(_frozen, rest)) for dag, fire, *rest in data["steps"]]
        fields = [FieldChoice(*choice) for choice in data["fields"]]
        return cls(
            Request.parse(data["request"]), steps, data["parameters"], fields, data["notes"], data.get("leftOut", 0)
        )


def _frozen(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
