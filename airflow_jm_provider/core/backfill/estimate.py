"""How long a plan, or the rest of it, will take. Its steps are played through as the controller would start them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from heapq import heapify, heappop, heappush
from typing import NamedTuple

from airflow_jm_provider.core.backfill.pace import Pace
from airflow_jm_provider.core.backfill.plan import Plan
from airflow_jm_provider.core.backfill.progress import PENDING, Progress
from airflow_jm_provider.core.errors import short_list
from airflow_jm_provider.core.memory import gc_paused

#: Airflow starts the controller's task, which then defers to its trigger.
CONTROLLER_START_SECONDS = 2.0
#: A run that is overdue is expected to go on for this share of the time that it has taken so far.
_OVERDUE_SHARE = 0.2


class Estimate(NamedTuple):
    """The time that the steps which have yet to end will take."""

    #: None if there is no estimate.
    seconds: int | None
    #: What the estimate rests on, or why there is none. It continues a sentence such as "About 5 min: ".
    basis: str
    #: Whether it includes a batch far from any size that has run before.
    rough: bool = False


class Capacity(NamedTuple):
    """How many runs a backfill may have in flight, in all and of each pipeline that can run."""

    total: int
    by_pipeline: Mapping[str, int]


@dataclass(slots=True)
class _Work:
    """What one run does: a step, or the steps of a batch."""

    dag_id: str
    tasks: tuple[str, ...] | None
    cycles: int
    #: The other work that must end first, each by the index of its first step.
    after: set[int]
    seconds: float = 0.0


@gc_paused()
def estimate_duration(
    plan: Plan,
    paces: Mapping[str, Pace],
    capacity: Capacity,
    progress: Progress | None = None,
    running_for: Mapping[int, float] | None = None,
) -> Estimate:
    """Estimate a whole plan or, given its progress, the steps that are pending or running.

    :param running_for: For how many seconds the run of each of `progress.claims` has been running.
    """
    progress = progress or Progress([PENDING] * len(plan.steps))
    work = _remaining_work(plan, progress)
    kinds = {(each.dag_id, each.tasks, each.cycles) for each in work.values()}
    if halted := _list_pipelines({dag_id for dag_id, *_ in kinds} - capacity.by_pipeline.keys()):
        return Estimate(None, f"{halted} cannot run while paused or not loaded")
    costs = {kind: paces[kind[0]].cost(*kind[1:]) if kind[0] in paces else None for kind in kinds}
    known = {kind: cost for kind, cost in costs.items() if cost}
    if unknown := _list_pipelines({dag_id for dag_id, *_ in costs.keys() - known.keys()}):
        return Estimate(None, f"there is too little history of {unknown}")
    for each in work.values():
        each.seconds = known[each.dag_id, each.tasks, each.cycles].seconds
    for index, spent in (running_for or {}).items():
        work[index].seconds = max(work[index].seconds - spent, _OVERDUE_SHARE * spent)
    has_begun = bool(progress.splits) or progress.states.count(PENDING) < len(progress.states)
    start = CONTROLLER_START_SECONDS if work and not has_begun else 0
    seconds = round(start + _play_through(work, set(progress.claims), capacity))
    if guessed := _list_pipelines({dag_id for (dag_id, *_), cost in known.items() if cost.is_rough}):
        return Estimate(seconds, f"{guessed} has not run this many dates at once before", rough=True)
    sources = sorted({cost.source for cost in known.values()})
    return Estimate(seconds, f"it goes by {' and '.join(sources)}" if sources else "nothing is left to run")


def _list_pipelines(dag_ids: set[str]) -> str:
    return short_list((f"`{dag_id}`" for dag_id in sorted(dag_ids)), 3)


def _remaining_work(plan: Plan, progress: Progress) -> dict[int, _Work]:
    """The work that is running or pending, by the index of its first step."""
    work: dict[int, _Work] = {}
    first_of: dict[int | None, int] = {}
    for index, claim in progress.claims.items():
        work[index] = _Work(plan.steps[index].dag_id, plan.steps[index].tasks, 1 + len(claim.others), set())
        first_of.update(dict.fromkeys((index, *claim.others), index))
    splits, states = set(progress.splits), progress.states
    for index, (step, state) in enumerate(zip(plan.steps, states, strict=False)):
        if state != PENDING:
            continue
        if step.joins and step.previous is not None and states[step.previous] == PENDING and index not in splits:
            first = first_of[step.previous]
            work[first].cycles += 1
        else:
            first = index
            work[first] = _Work(step.dag_id, step.tasks, 1, set())
        before = (step.previous, *step.waits, *step.behind)
        work[first].after.update(first_of[other] for other in before if first_of.get(other, first) != first)
        first_of[index] = first
    return work


def _play_through(work: Mapping[int, _Work], started: set[int], capacity: Capacity) -> float:
    """The seconds until the last work ends. Of the work that may start, the earliest in the plan gets a free slot."""
    followers: defaultdict[int, list[int]] = defaultdict(list)
    for index, each in work.items():
        for other in each.after:
            followers[other].append(index)
    unmet = {index: len(each.after) for index, each in work.items()}
    ready = sorted(index for index, count in unmet.items() if not count and index not in started)
    without_slot: defaultdict[str, list[int]] = defaultdict(list)
    in_flight = Counter(work[index].dag_id for index in started)
    heapify(endings := [(work[index].seconds, index) for index in started])
    now = 0.0
    while ready or endings:
        if ready and len(endings) < capacity.total:
            each = work[index := heappop(ready)]
            if in_flight[each.dag_id] < capacity.by_pipeline[each.dag_id]:
                in_flight[each.dag_id] += 1
                heappush(endings, (now + each.seconds, index))
            else:
                heappush(without_slot[each.dag_id], index)
            continue
        now, index = heappop(endings)
        in_flight[dag_id := work[index].dag_id] -= 1
        if without_slot[dag_id]:
            heappush(ready, heappop(without_slot[dag_id]))
        for follower in followers.get(index, ()):
            unmet[follower] -= 1
            if not unmet[follower]:
                heappush(ready, follower)
    return now
