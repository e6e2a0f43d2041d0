"""All pipelines together, and the waits between them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import cache, cached_property

from airflow_jm_provider.core.catalog import matching
from airflow_jm_provider.core.catalog.declared import Unresolved
from airflow_jm_provider.core.catalog.feeds import Feed, TaskGraph
from airflow_jm_provider.core.catalog.links import Links
from airflow_jm_provider.core.catalog.pipeline import Pipeline, pipeline_of
from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.cycles.offsets import Offsets
from airflow_jm_provider.core.errors import NotFound, nearest
from airflow_jm_provider.core.graph import loop_suspects, reachable
from airflow_jm_provider.core.spec.documents import Loaded
from airflow_jm_provider.core.spec.pipeline import PipelineDoc
from airflow_jm_provider.core.spec.renames import present_ids


def build_pipelines(loaded: Loaded) -> list[Pipeline]:
    """Make a pipeline of each document that becomes a DAG. Errors of logical tables are added to `loaded`."""
    pipelines = [pipeline_of(document) for document in loaded.documents if isinstance(document.model, PipelineDoc)]
    if len(pipelines) < len(loaded.documents):
        from airflow_jm_provider.core.catalog.table_pipelines import table_pipelines  # noqa: PLC0415 (loading)

        pipelines += table_pipelines(loaded)
    return _redirect_renamed_waits(pipelines)


def _redirect_renamed_waits(pipelines: list[Pipeline]) -> list[Pipeline]:
    """Redirect each wait for an old DAG id to the pipeline that is renamed from it."""
    if not (heirs := present_ids(pipeline.document for pipeline in pipelines if pipeline.document)):
        return pipelines
    return [
        replace(pipeline, waits=tuple(replace(w, dag_id=heirs.get(w.dag_id, w.dag_id)) for w in pipeline.waits))
        if any(wait.dag_id in heirs for wait in pipeline.waits)
        else pipeline
        for pipeline in pipelines
    ]


class Catalog:
    """All pipelines by DAG id, and the waits between them.

    `remote_projects` are those that run in another deployment. `broken_files` counts the files that failed to load.
    """

    def __init__(
        self, pipelines: Iterable[Pipeline], remote_projects: Collection[int] = (), broken_files: int = 0
    ) -> None:
        self.pipelines = {pipeline.dag_id: pipeline for pipeline in _redirect_renamed_waits(list(pipelines))}
        self.tables = {p.dag_id: p.table for p in self.pipelines.values() if p.table}
        self.remote_projects = remote_projects
        self.broken_files = broken_files
        self.work = cache(lambda dag_id: TaskGraph(self.pipelines[dag_id]))
        self.feeds = cache(self._feeds)
        self.loop_of = cache(self._loop_of)

    def __getitem__(self, dag_id: str) -> Pipeline:
        if dag_id in self.pipelines:
            return self.pipelines[dag_id]
        if heir := present_ids(p.document for p in self.pipelines.values() if p.document).get(dag_id):
            raise NotFound(f"`{dag_id}` is now named `{heir}`; write that")
        named = [pipeline.dag_id for pipeline in self.pipelines.values() if pipeline.name == dag_id]
        guess = named[0] if named else nearest(dag_id, self.pipelines)
        advice = f"did you mean `{guess}`?" if guess else "write its DAG id, which is `<projectId>.<name>` in a project"
        raise NotFound(f"no pipeline is named `{dag_id}`; {advice}")

    def upstream(self, wait: Wait) -> Pipeline | None:
        """Return the awaited pipeline, or None if it is not in this catalogue or has no schedule."""
        pipeline = None if wait.project_id in self.remote_projects else self.pipelines.get(wait.dag_id)
        return pipeline if pipeline and pipeline.timing else None

    @cached_property
    def readers(self) -> dict[str, dict[str, dict[str, frozenset[str]]]]:
        """Who reads which fields: pipeline -> logical table -> field -> the activities that read it."""
        if not self.tables:
            return {}
        from airflow_jm_provider.core.catalog.readers import readers_of  # noqa: PLC0415 (loading)

        return readers_of(self.pipelines.values())

    @cached_property
    def dependencies(self) -> dict[str, list[Wait]]:
        """Each pipeline's upstreams in this catalogue, as waits.

        Beside its own waits, they include its past if it depends on that, and the tables that it reads without waiting.
        """
        found = {}
        for dag_id, pipeline in self.pipelines.items():
            reads = self.readers.get(dag_id, {})
            waits = [replace(w, reads=reads[w.dag_id]) if w.dag_id in reads else w for w in pipeline.waits]
            unguarded = reads.keys() - {wait.dag_id for wait in waits}
            waits += [Wait("", table, reads=reads[table]) for table in sorted(unguarded)]
            if pipeline.depends_on_past:
                waits.append(Wait("", dag_id, offsets=Offsets(False, ((-1, -1),))))
            found[dag_id] = [wait for wait in waits if self.upstream(wait)]
        return found

    def _feeds(self, dag_id: str) -> list[Feed]:
        waits = self.dependencies[dag_id] if self.pipelines[dag_id].timing else ()
        return [Feed(wait, self.work(dag_id), self.work(wait.dag_id)) for wait in waits]

    @cached_property
    def children(self) -> dict[str, dict[str, None]]:
        """The DAG ids of each pipeline's direct downstreams. The inner dictionary is an ordered set."""
        found: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for dag_id, waits in self.dependencies.items():
            for wait in waits:
                found[wait.dag_id][dag_id] = None
        return dict(found)

    def _loop_of(self, dag_id: str) -> set[str]:
        """Return the pipeline's upstreams that wait for it in turn, directly or not. It may be one of them itself."""
        parents = {wait.dag_id for wait in self.dependencies[dag_id]}
        return parents & (reachable(self.children, [dag_id]) if dag_id in self._looping else {dag_id})

    @cached_property
    def _looping(self) -> set[str]:
        return loop_suspects({dag_id: below.keys() - {dag_id} for dag_id, below in self.children.items()})

    @cached_property
    def links(self) -> Links:
        """The links between all DAGs, including those to upstreams outside the catalogue."""
        outside = [(p.dag_id, wait) for p in self.pipelines.values() for wait in p.waits if not self.upstream(wait)]
        inside = ((dag_id, wait) for dag_id, waits in self.dependencies.items() for wait in waits)
        return Links([*inside, *outside], self.unresolved)

    @cached_property
    def unresolved(self) -> list[Unresolved]:
        """Every link that `status` and plans cannot follow, except a checker's missing upstream, which it reports."""
        return list(dict.fromkeys(each for pipeline in self.pipelines.values() for each in self._unresolved(pipeline)))

    def _unresolved(self, pipeline: Pipeline) -> Iterator[Unresolved]:
        yield from pipeline.unresolved
        for wait in pipeline.waits:
            up = None if wait.project_id in self.remote_projects else self.pipelines.get(wait.dag_id)
            if up and not (up.timing and pipeline.timing):
                why = f"`{(pipeline if up.timing else up).dag_id}` has no time schedule"
            elif not up and wait.kind != "checker":
                why = "Airflow has no such DAG"
            else:
                continue
            if wait.checker:
                yield Unresolved(pipeline.dag_id, wait.kind, wait.checker, wait.dag_id, why)
            else:
                yield Unresolved(wait.dag_id, wait.kind, str(wait.activity), pipeline.dag_id, why)

    def awaited(self, down: Pipeline, wait: Wait, fire: datetime) -> list[datetime]:
        """Return the upstream's cycles that this cycle of `down` waits for, in order."""
        up = self.pipelines[wait.dag_id].timing
        assert down.timing and up
        return matching.awaited(down.timing, up, wait, fire)

    def awaiting(self, down: Pipeline, wait: Wait, fire: datetime) -> list[datetime]:
        """Return the cycles of `down` that wait for this cycle of the upstream, in order."""
        up = self.pipelines[wait.dag_id].timing
        assert down.timing and up
        return matching.awaiting(down.timing, up, wait, fire)
