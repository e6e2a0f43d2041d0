"""What puts a deadline at risk."""

from __future__ import annotations

from datetime import datetime
from typing import Literal, NamedTuple

from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.deadlines.ancestry import Ancestry
from airflow_jm_provider.core.status.records import Cycle

Kind = Literal["failed", "missing", "gaveUp", "stale", "broken", "paused", "slow", "late", "tight"]

#: A rerun of the right tasks mends these.
REPAIRABLE: tuple[Kind, ...] = ("failed", "missing", "gaveUp", "stale")


class Cause(NamedTuple):
    """The cycle, or the whole DAG, at which the trouble starts."""

    kind: Kind
    dag_id: str
    #: None for a DAG that Airflow does not have.
    fire: datetime | None
    task: str | None = None
    #: What follows the DAG's name in a sentence. `{date}` stands for its cycle.
    says: str = ""
    #: What follows that sentence, for those who may read the DAG.
    detail: str = ""

    @property
    def identity(self) -> tuple[str, str]:
        """It stays the same while one cycle goes from slow to failed to rerun, and over all cycles of a paused DAG."""
        of_the_dag = self.kind in ("broken", "paused", "tight") or not self.fire
        return self.dag_id, self.kind if of_the_dag or not self.fire else self.fire.isoformat()


def stopped_dag(ancestry: Ancestry, cycle: Cycle) -> Cause | None:
    """A cause if the cycle's DAG starts no tasks."""
    state = ancestry.world.dag(cycle[0])
    if state.broken:
        return Cause("broken", *cycle, says="is not loaded, since its file is broken")
    return Cause("paused", *cycle, says="is paused") if state.paused else None


def absent_dag(ancestry: Ancestry, wait: Wait) -> Cause | None:
    """A cause if the wait is for a DAG of this Airflow that is not there."""
    if wait.project_id in ancestry.catalog.remote_projects or not ancestry.world.dag(wait.dag_id).broken:
        return None
    if wait.broken:
        return Cause("broken", wait.dag_id, None, says="is not loaded, since its file is broken")
    return Cause("missing", wait.dag_id, None, says="is awaited, but Airflow has not loaded such a DAG")


def missing_run(cycle: Cycle) -> Cause:
    """For a cycle whose run nothing is going to make."""
    return Cause("missing", *cycle, says="has no run on {date}")


def failure(ancestry: Ancestry, cycle: Cycle, task: str | None = None) -> Cause:
    """Of this task, or of whatever `status` blames in the cycle."""
    verdict = ancestry.verdicts.of(cycle)
    detail = f"`{task}` failed" if task else verdict.note or ""
    return Cause("failed", *cycle, task or verdict.task, "failed on {date}", detail)


def roots_of(ancestry: Ancestry, cycle: Cycle, kind: Literal["gaveUp", "stale"]) -> list[Cause]:
    """The roots that `status` finds for a cycle whose checker has failed, or that is stale."""
    verdicts = ancestry.verdicts
    if kind == "gaveUp":
        says, roots = "was not ready on {date} when a checker gave up waiting for it", verdicts.roots(cycle)
    else:
        says = "was rerun on {date} after its data had been read"
        roots = tuple(_first_reruns(ancestry, cycle))
    return [
        failure(ancestry, root)
        if verdicts.of(root).state == "failed"
        else stopped_dag(ancestry, root) or missing_run(root)
        if verdicts.of(root).state == "missing"
        else Cause(kind, *root, says=says)
        for root in roots
    ]


def _first_reruns(ancestry: Ancestry, cycle: Cycle) -> list[Cycle]:
    """Also for a run in flight, whose verdict does not speak of staleness."""
    found: list[Cycle] = []
    for other in ancestry.verdicts.stale.of[cycle].via:
        is_stale_too = ancestry.verdicts.of(other).state == "stale"
        found += (is_stale_too and ancestry.verdicts.roots(other)) or [other]
    return found
