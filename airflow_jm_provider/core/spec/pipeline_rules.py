"""Checks the rules of a pipeline that its models cannot: names, dependencies, templates and date variables."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import accumulate

from pydantic.alias_generators import to_camel

from airflow_jm_provider.core.errors import suggest
from airflow_jm_provider.core.graph import find_loop
from airflow_jm_provider.core.spec.batch_rules import check_batched
from airflow_jm_provider.core.spec.code_rules import check_arguments, check_code, check_variables
from airflow_jm_provider.core.spec.depends import ExternalDependsOn
from airflow_jm_provider.core.spec.pipeline import (
    Activity,
    Checker,
    Ignored,
    Operator,
    PipelineDoc,
    PipelineSpec,
    Python,
    Shell,
    Sql,
)
from airflow_jm_provider.core.spec.problems import Finding, Location

#: The name of the checker that is added in front of a whole run, and the suffix of one in front of an activity.
GATE = "wait_for_upstreams"
GUARD_SUFFIX = "__wait"

_IGNORED = frozenset(Ignored.model_fields)


def check_pipeline(doc: PipelineDoc) -> Iterator[Finding]:
    """Yield the errors and warnings of a pipeline whose keys have been validated."""
    spec = doc.spec
    yield from _ignored(spec, ("spec",))
    yield from check_self_waits(doc.dag_id, doc.metadata.project_id, spec.depends_on, ("spec", "dependsOn"))
    known = set(spec.variables)
    for name, value in spec.variables.items():
        yield from check_variables(value, ("spec", "variables", name))
    for n, parameter in enumerate(spec.parameters):
        if parameter.name in known:
            yield Finding(("spec", "parameters", n), f"`{parameter.name}` is already a parameter or a variable")
        known.add(parameter.name)
        yield from check_variables(parameter.default, ("spec", "parameters", n, "default"), strict=True)
    yield from _check_graph(spec)
    for n, activity in enumerate(spec.activities):
        yield from _check_activity(doc, activity, ("spec", "activities", n), known)


def check_self_waits(
    dag_id: str, own_project: int | None, depends_on: ExternalDependsOn | None, at: Location
) -> Iterator[Finding]:
    """Report each wait of a pipeline for its own present or future cycles, which would never end."""
    for place, upstream in depends_on.located() if depends_on else ():
        if upstream.target(own_project)[0] == dag_id and upstream.awaited.spans[-1][1] >= 0:
            yield Finding(
                (*at, *place),
                "a pipeline can only wait for its own past; write `offsets: [-1]`, or for an activity of the same "
                "run, list it under `activities`",
            )


def _check_graph(spec: PipelineSpec) -> Iterator[Finding]:
    index: dict[str, int] = {}
    for n, activity in enumerate(spec.activities):
        name, at = activity.name, ("spec", "activities", n, "name")
        if index.setdefault(name, n) != n:
            yield Finding(at, f"two activities are named `{name}`; rename one")
        if name.endswith(GUARD_SUFFIX) or (name == GATE and spec.depends_on):
            yield Finding(at, f"`{name}` is reserved for the checker that `dependsOn` adds; rename it")
    graph: dict[str, list[str]] = {}
    in_order = True
    for n, activity in enumerate(spec.activities):
        if not activity.depends_on:
            continue
        graph[activity.name] = [sibling.name for sibling in activity.depends_on.activities]
        for m, name in enumerate(graph[activity.name]):
            if name not in index:
                yield Finding(
                    ("spec", "activities", n, "dependsOn", "activities", m),
                    f"no activity is named `{name}`{suggest(name, index.keys() - {activity.name})}",
                )
            in_order = in_order and index.get(name, 0) < n
    if not in_order and (loop := find_loop(graph)):
        yield Finding(
            ("spec", "activities", index[loop[0]], "dependsOn"),
            f"these activities wait for each other: {' > '.join(loop)}; remove one dependency",
        )
    elif spec.groups and (loop := find_loop(_between_groups(graph, spec.groups))):
        n = next(n for name, n in index.items() if f"{name}.".startswith(f"{loop[0]}.") and graph.get(name))
        yield Finding(
            ("spec", "activities", n, "dependsOn"),
            f"Airflow cannot show a group that waits for what follows it: {' > '.join(loop)}; move an activity",
        )


def _between_groups(graph: dict[str, list[str]], groups: Collection[str]) -> dict[str, set[str]]:
    """Lift each dependency to the level where both ends are members of one group. Members may be groups."""

    def way_to(name: str) -> list[str]:
        return [*(prefix for prefix in accumulate(name.split("."), "{}.{}".format) if prefix in groups), name]

    found: dict[str, set[str]] = {}
    for name, upstream in graph.items():
        for other in upstream:
            pairs = zip(way_to(name), way_to(other), strict=False)
            if pair := next((pair for pair in pairs if pair[0] != pair[1]), None):
                found.setdefault(pair[0], set()).add(pair[1])
    return found


def _check_activity(doc: PipelineDoc, activity: Activity, at: Location, known: set[str]) -> Iterator[Finding]:
    depends_on = activity.depends_on
    if activity.items:
        for name in activity.items.keys() & known:
            yield Finding((*at, "forEach"), f"`{name}` is a parameter or a variable too; name the entry with `as`")
        known = known | activity.items.keys()
    if "as_" in activity.model_fields_set:
        yield Finding((*at, "as"), "`as` names the entry of a `forEach`; add one, or remove `as`")
    if not _IGNORED.isdisjoint(activity.model_fields_set):
        yield from _ignored(activity, at)
    if depends_on and (depends_on.pipelines or depends_on.external_activities):
        yield from check_self_waits(doc.dag_id, doc.metadata.project_id, depends_on, (*at, "dependsOn"))
    elif isinstance(activity, Checker) and not (depends_on and depends_on.activities):
        yield Finding(at, "a checker needs `dependsOn` with `pipelines`, `externalActivities` or `activities`")
    if isinstance(activity, Shell):
        found = check_code(activity.command, (*at, "command"), known)
        yield from (finding for finding in found if not (finding.warning and finding.near[2:-1] in activity.env))
        for name, value in activity.env.items():
            yield from check_code(value, (*at, "env", name), known)
            yield from check_batched(doc.spec, value, (*at, "env", name))
        yield from check_batched(doc.spec, activity.command, (*at, "command"))
    elif isinstance(activity, Sql):
        if not doc.spec.connection_of(activity):
            yield Finding(at, "`connection` is missing; add the id of an Airflow connection")
        if bool(activity.sql) == bool(activity.path):
            yield Finding(at, "write either `sql` or `path`")
        yield from check_code(activity.sql or "", (*at, "sql"), known, strict=True)
        yield from check_batched(doc.spec, activity.sql, (*at, "sql"))
    elif isinstance(activity, Python | Operator):
        yield from check_arguments(activity.args, (*at, "args"))
        yield from check_batched(doc.spec, activity.args, (*at, "args"))
    elif isinstance(activity, Checker) and activity.retry_policy and activity.retry_policy.timeout_seconds:
        message = "`timeoutSeconds` is ignored on a checker: it waits for `checkIntervalInSeconds` x `maxCheckTimes`"
        yield Finding((*at, "retryPolicy"), message, warning=True)


def _ignored(model: Ignored, at: Location) -> Iterator[Finding]:
    for key in sorted(map(to_camel, _IGNORED & model.model_fields_set)):
        yield Finding((*at, key), f"`{key}` has no meaning in Airflow and is ignored", warning=True)
