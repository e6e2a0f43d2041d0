"""Builds the tasks of a DAG: one for each activity, node and checker."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, BaseOperator, TaskGroup

from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.cycles.times import zone
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.spec.common import RetryPolicy
from airflow_jm_provider.core.spec.pipeline import Activity, Checker, Empty, Operator, PipelineSpec, Python, Shell, Sql
from airflow_jm_provider.core.spec.problems import Finding, Location
from airflow_jm_provider.factory.arguments import task_arguments
from airflow_jm_provider.factory.conversion import BadArgument, converted_arguments
from airflow_jm_provider.factory.copying import add_copy
from airflow_jm_provider.operators.activities import PythonActivity, ShellActivity, SqlActivity
from airflow_jm_provider.operators.templated import with_our_templates
from airflow_jm_provider.parsing.faults import FAULTS, cause_of
from airflow_jm_provider.parsing.importing import import_object
from airflow_jm_provider.sensors.checker import CheckerSensor

if TYPE_CHECKING:
    from airflow_jm_provider.core.tables.model.table import Node

#: An operator's class, and those of its arguments that are not `BaseOperator`'s.
Recipe = tuple[Callable[..., BaseOperator], dict[str, Any]]


class TaskBuilder:
    """Adds a pipeline's task groups and tasks to its DAG."""

    def __init__(self, dag: DAG, pipeline: Pipeline) -> None:
        assert pipeline.document
        self.dag, self.pipeline, self.document = dag, pipeline, pipeline.document
        self.spec = self.document.model.spec
        self._waits = pipeline.waits_by_checker()
        #: The arguments that a checker takes over from the task that it stands in front of.
        self._checker_arguments: dict[str, dict[str, Any]] = {}
        #: The first task of each type and retry policy. Later ones are copied from it.
        self._prototypes: dict[tuple[str, RetryPolicy | None], BaseOperator] = {}
        self._groups: dict[str, TaskGroup] = {}
        for name, description in sorted(self.spec.groups.items()) if isinstance(self.spec, PipelineSpec) else ():
            parent, own = self._group_and_own_name(name)
            self._groups[name] = TaskGroup(own, parent_group=parent, dag=dag, tooltip=description or "")

    def add_all(self) -> list[Finding]:
        """Add every task and edge. Returns a finding for each activity that cannot be built."""
        findings = []
        for n, activity in enumerate(self.spec.activities if isinstance(self.spec, PipelineSpec) else ()):
            try:
                self._add_activity(activity)
            except FAULTS as error:
                at: Location = ("spec", "activities", n)
                at += ("args", error.key) if isinstance(error, BadArgument) else ()
                findings.append(Finding(at, f"cannot build `{activity.name}`: {cause_of(error)}"))
        if findings:
            return findings
        for node in self.pipeline.table.nodes if self.pipeline.table else ():
            self._add_node(node)
        tasks = self.dag.task_dict
        for name in self.pipeline.budgets:
            if name not in tasks:
                self._add(name, self._checker_recipe(name), self._checker_arguments.get(name, {}))
        # The graph is already checked, and `set_upstream` would cost as much again as making the tasks.
        for name, upstream in self.pipeline.tasks.items():
            tasks[name].upstream_task_ids.update(upstream)
            for other in upstream:
                tasks[other].downstream_task_ids.add(name)
        return []

    def _add(self, name: str, recipe: Recipe, arguments: dict[str, Any]) -> BaseOperator:
        group, own = self._group_and_own_name(name)
        return recipe[0](task_id=own, dag=self.dag, task_group=group, **{**arguments, **recipe[1]})

    def _group_and_own_name(self, name: str) -> tuple[TaskGroup, str]:
        """The innermost task group that the task's name starts with, and the rest of that name."""
        prefix = name
        while self._groups and (prefix := prefix.rpartition(".")[0]):
            if prefix in self._groups:
                return self._groups[prefix], name[len(prefix) + 1 :]
        return self.dag.task_group, name

    def _add_activity(self, activity: Activity) -> None:
        recipe, prototype_key = self._recipe(activity), (activity.type, activity.retry_policy)
        # The constructors of these types only store each argument under its own name, so a copy can set it too.
        is_copyable = not activity.airflow and not isinstance(activity, Checker | Operator)
        if is_copyable and (prototype := self._prototypes.get(prototype_key)):
            add_copy(
                prototype,
                self._group_and_own_name(activity.name)[0],
                task_id=activity.name,
                doc_md=activity.description,
                **recipe[1],
            )
            return
        arguments = task_arguments(activity.airflow, activity.retry_policy, self.spec)
        if activity.description:
            arguments["doc_md"] = activity.description
        if (guard := self.pipeline.guards.get(activity.name)) and "trigger_rule" in arguments:
            self._checker_arguments[guard] = {"trigger_rule": arguments.pop("trigger_rule")}
        task = self._add(activity.name, recipe, arguments)
        if is_copyable:
            self._prototypes[prototype_key] = task

    def _recipe(self, activity: Activity) -> Recipe:
        match activity:
            case Shell():
                return ShellActivity, {
                    "bash_command": activity.command,
                    "env": activity.env or None,
                    "append_env": True,
                }
            case Sql():
                connection = self.spec.connection_of(activity)
                return SqlActivity, {"sql": self.document.sql_of(activity), "conn_id": connection}
            case Python():
                return PythonActivity, {"function": activity.callable, "args": activity.args}
            case Checker():
                return self._checker_recipe(activity.name)
            case Empty():
                return EmptyOperator, {}
            case Operator():
                return _operator_recipe(activity, self.spec.trigger.timezone)

    def _checker_recipe(self, name: str) -> Recipe:
        budget = self.pipeline.budgets[name]
        return CheckerSensor, {
            "waits": self._waits.get(name, []),
            "check_interval_in_seconds": budget.interval,
            "max_check_times": budget.times,
            "deferrable": budget.deferrable,
        }

    def _add_node(self, node: Node) -> None:
        from airflow_jm_provider.operators.materialise import MaterialiseOperator  # noqa: PLC0415 (loading)

        arguments: dict[str, Any] = {} if node.priority is None else {"priority_weight": node.priority}
        if owners := sorted({field.owner for field in node.fields if field.owner}):
            arguments["owner"] = ", ".join(owners)
        self._checker_arguments[node.checker] = arguments
        self._add(node.task, (MaterialiseOperator, {"node": node}), arguments)


def _operator_recipe(activity: Operator, timezone: str) -> Recipe:
    kind = import_object(activity.class_)
    if not (isinstance(kind, type) and issubclass(kind, BaseOperator)):
        raise JmError(f"`{activity.class_}` is not an operator; name a subclass of Airflow's BaseOperator")
    return with_our_templates(kind), converted_arguments(kind, activity.args, zone(timezone))
