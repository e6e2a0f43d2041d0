"""Makes in advance the checks that Airflow makes after it has imported the loader file.

If one DAG failed them in Airflow's hands, every DAG of the loader would stop. Cluster policies are left to Airflow, so
that they run only once; `entry_points/policy.py` catches their rejections.
"""

from __future__ import annotations

import inspect
from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from typing import Any

from airflow.sdk import DAG, conf

from airflow_jm_provider.core.errors import JmError, suggest
from airflow_jm_provider.core.spec.common import DagSpec
from airflow_jm_provider.core.spec.pipeline import Operator, PipelineSpec
from airflow_jm_provider.core.spec.problems import Finding, Location
from airflow_jm_provider.core.spec.settings import DagSettings, TaskSettings
from airflow_jm_provider.parsing.faults import FAULTS, cause_of

_LONGEST_OWNERS = 2000


class StorageCheck:
    """Checks that Airflow can validate and serialise a DAG. This needs no deployment, so `validate` does it too."""

    def __init__(self) -> None:
        self._passed: set[Hashable] = set()

    def findings(self, dag: DAG, spec: DagSpec) -> Iterator[Finding]:
        """Yield what is wrong with the DAG, each at its place in the document."""
        if spec.notify:
            from airflow_jm_provider.factory.notifiers import notifier_findings  # noqa: PLC0415 (loading)

            yield from notifier_findings(spec.notify)
        # Serialising costs several times as much as building, so each kind of unusual part is tried once.
        if not (kinds := dict(_unusual_parts(spec))).keys() - self._passed:
            return
        from airflow.serialization.serialized_objects import DagSerialization  # noqa: PLC0415 (loading)

        try:
            dag.validate()
            dag.check_cycle()
            DagSerialization.to_dict(dag)
        except FAULTS as error:
            places = [at for kind, at in kinds.items() if kind not in self._passed]
            yield Finding(places[0] if len(places) == 1 else ("spec",), f"Airflow cannot store it: {cause_of(error)}")
        else:
            self._passed.update(kinds)


class DeploymentCheck(StorageCheck):
    """Also checks what depends on this deployment: other DAGs' ids, executors, rights and listeners."""

    def __init__(self, namespace: Mapping[str, Any]) -> None:
        super().__init__()
        self._loader_dags = {dag.dag_id: dag for dag in namespace.values() if isinstance(dag, DAG)}
        self._loader = namespace.get("__file__")

    @cached_property
    def _bag(self) -> Any:
        return importing_bag()

    def findings(self, dag: DAG, spec: DagSpec) -> Iterator[Finding]:
        """Yield what Airflow would refuse here, and then the findings of `StorageCheck`."""
        if other := self._other_file_with_id(dag):
            yield Finding(("metadata", "name"), f"`{dag.dag_id}` is also a DAG in {other}; rename one")
        if len(dag.owner) > _LONGEST_OWNERS:
            yield Finding(("spec",), f"Airflow cannot store more than {_LONGEST_OWNERS:,} characters of owners")
        if parts := dict(_unusual_parts(spec)):
            checks = {
                "executor": self._check_executors,
                "access_control": _check_rights,
                "end_from_trigger": _check_triggers,
            }
            for key, check in checks.items():
                try:
                    check(dag)
                except FAULTS as error:
                    at = next((at for kind, at in parts.items() if repr(key) in str(kind)), ("spec",))
                    yield Finding((*at, key), cause_of(error))
        yield from super().findings(dag, spec)

    def _other_file_with_id(self, dag: DAG) -> str | None:
        if (beside := self._loader_dags.get(dag.dag_id)) and _file_of(beside) != _file_of(dag):
            return _file_of(beside) or "the loader file"
        bagged = self._bag and self._bag.dags.get(dag.dag_id)
        return str(bagged.relative_fileloc) if bagged and bagged.fileloc != self._loader else None

    def _check_executors(self, dag: DAG) -> None:
        if any(task.executor for task in dag.tasks):
            from airflow.dag_processing.dagbag import _validate_executor_fields  # noqa: PLC0415 (loading)

            _validate_executor_fields(dag, self._bag and self._bag.bundle_name)


def importing_bag() -> Any:
    """The DagBag that is importing the DAG file, or None. Only it knows the file's bundle."""
    frame = inspect.currentframe()
    while frame and not hasattr(type(frame.f_locals.get("self")), "bag_dag"):
        frame = frame.f_back
    return frame and frame.f_locals["self"]


def _file_of(dag: DAG) -> str | None:
    origin = getattr(dag.timetable, "origin", None)
    return origin and str(origin.root / origin.documents[0].source.name)


def _check_rights(dag: DAG) -> None:
    if dag.access_control and "FabAuthManager" in conf.get("core", "auth_manager", fallback=""):
        from airflow.providers.fab.www.security.permissions import RESOURCE_DETAILS_MAP as RESOURCES  # noqa: PLC0415 (optional package)

        for resource, actions in (pair for rights in dag.access_control.values() for pair in rights.items()):
            if resource not in RESOURCES:
                raise JmError(f"`{resource}` is no resource{suggest(resource, RESOURCES)}")
            for action in set(actions) - RESOURCES[resource]["actions"]:
                raise JmError(f"`{action}` is no right on {resource}{suggest(action, RESOURCES[resource]['actions'])}")


def _check_triggers(dag: DAG) -> None:
    for task in dag.tasks:
        if getattr(task, "end_from_trigger", False):
            from airflow.listeners.listener import get_listener_manager  # noqa: PLC0415 (loading)

            if get_listener_manager().has_listeners:
                raise JmError(f"Airflow refuses `end_from_trigger` on `{task.task_id}`, as it has listeners; remove it")


def _unusual_parts(spec: DagSpec) -> Iterator[tuple[Hashable, Location]]:
    """The settings and arguments that go to Airflow unchanged. Yields the shape of each, and its place."""

    def of_settings(settings: TaskSettings | None, at: Location) -> Iterator[tuple[Hashable, Location]]:
        if settings:
            yield (_shape(settings.model_dump(exclude_none=True, exclude={"default_args"})), settings.weight_rule), at
        if isinstance(settings, DagSettings):
            yield from of_settings(settings.default_args, (*at, "default_args"))

    yield from of_settings(spec.airflow, ("spec", "airflow"))
    for n, activity in enumerate(spec.activities if isinstance(spec, PipelineSpec) else ()):
        if activity.airflow:
            yield from of_settings(activity.airflow, ("spec", "activities", n, "airflow"))
        if isinstance(activity, Operator):
            yield (activity.class_, _shape(activity.args)), ("spec", "activities", n, "args")


def _shape(data: Any) -> Hashable:
    """The keys and types of some data, without its values."""
    if isinstance(data, dict):
        return tuple((key, _shape(value)) for key, value in data.items())
    return frozenset(map(_shape, data)) if isinstance(data, list) else type(data).__name__
