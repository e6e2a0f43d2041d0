"""The tasks of a DAG: one builder for each type of activity, and for nodes and checkers."""

from __future__ import annotations

from collections.abc import Callable
from pkgutil import resolve_name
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
from airflow_jm_provider.sensors.checker import CheckerSensor

if TYPE_CHECKING:
    from airflow_jm_provider.core.tables.model.table import Node

#: An operator, and its arguments beside Airflow's own.
Recipe = tuple[Callable[..., BaseOperator], dict[str, Any]]


class TaskBuilder:
    def __init__(self, dag: DAG, pipeline: Pipeline) -> None:
        assert pipeline.document
        self.dag, self.pipeline, self.document = dag, pipeline, pipeline.document
        self.spec = self.document.model.spec
        self._waits = pipeline.waits_by_checker()
        #: What a checker takes over from the task that it stands in front of.
        self._handed_over: dict[str, dict[str, Any]] = {}
        self._prototypes: dict[tuple[str, RetryPolicy | None], BaseOperator] = {}
        self._groups: dict[str, TaskGroup] = {}
        for name, description in sorted(self.spec.groups.items()) if isinstance(self.spec, PipelineSpec) else ():
            parent, own = self._place(name)
            self._groups[name] = TaskGroup(own, parent_group=parent, dag=dag, tooltip=description or "")

    def add_all(self) -> list[Finding]:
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
                self._add(name, self._checker(name), self._handed_over.get(name, {}))
        # The graph is already checked, and `set_upstream` would cost as much again as making the tasks.
        for name, upstream in self.pipeline.tasks.items():
            tasks[name].upstream_task_ids.update(upstream)
            for other in upstream:
                tasks[other].downstream_task_ids.add(name)
        return []

    def _add(self, name: str, recipe: Recipe, arguments: dict[str, Any]) -> BaseOperator:
        group, own = self._place(name)
        return recipe[0](task_id=own, dag=self.dag, task_group=group, **{**arguments, **recipe[1]})

    def _place(self, name: str) -> tuple[TaskGroup, str]:
        """The innermost group whose name it starts with, and the rest of the name."""
        prefix = name
        while self._groups and (prefix := prefix.rpartition(".")[0]):
            if prefix in self._groups:
                return self._groups[prefix], name[len(prefix) + 1 :]
        return self.dag.task_group, name

    def _add_activity(self, activity: Activity) -> None:
        recipe, likeness = self._recipe(activity), (activity.type, activity.retry_policy)
        # These keep each argument as the attribute of that name, and do nothing else with it.
        plain = not activity.airflow and not isinstance(activity, Checker | Operator)
        if plain and (prototype := self._prototypes.get(likeness)):
            add_copy(
                prototype,
                self._place(activity.name)[0],
                task_id=activity.name,
                doc_md=activity.description,
                **recipe[1],
            )
            return
        arguments = task_arguments(activity.airflow, activity.retry_policy, self.spec)
        if activity.description:
            arguments["doc_md"] = activity.description
        if (guard := self.pipeline.guards.get(activity.name)) and "trigger_rule" in arguments:
            self._handed_over[guard] = {"trigger_rule": arguments.pop("trigger_rule")}
        task = self._add(activity.name, recipe, arguments)
        if plain:
            self._prototypes[likeness] = task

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
                return self._checker(activity.name)
            case Empty():
                return EmptyOperator, {}
            case Operator():
                return _any_operator(activity, self.spec.trigger.timezone)

    def _checker(self, name: str) -> Recipe:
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
        self._handed_over[node.checker] = arguments
        self._add(node.task, (MaterialiseOperator, {"node": node}), arguments)


def _any_operator(activity: Operator, timezone: str) -> Recipe:
    kind = resolve_name(activity.class_)
    if not (isinstance(kind, type) and issubclass(kind, BaseOperator)):
        raise JmError(f"`{activity.class_}` is not an operator; name a subclass of Airflow's BaseOperator")
    return with_our_templates(kind), converted_arguments(kind, activity.args, zone(timezone))
