"""Python DAGs as the API server knows them, with no database: parsed, serialised and read back."""

import json
import sys
from types import ModuleType
from unittest.mock import patch

from airflow.dag_processing.dagbag import DagBag
from airflow.serialization.encoders import coerce_to_core_timetable
from airflow.serialization.serialized_objects import DagSerialization

from airflow_jm_provider.core.catalog.assets import Assets, Outlet
from airflow_jm_provider.core.catalog.catalog import Catalog
from airflow_jm_provider.core.catalog.joining import join_pipelines
from airflow_jm_provider.web.store.python_dags import read_python_dag
from tests.estate import PLUGIN
from tests.support import write

sys.modules["workdays"] = workdays = ModuleType("workdays")
exec(PLUGIN, vars(workdays))


def serialised(root, files):
    bag = DagBag(write(root, files), bundle_path=root)
    assert not bag.import_errors
    with patch("airflow.plugins_manager.get_timetables_plugins", return_value={"workdays.Workdays": workdays.Workdays}):
        return bag.dags, {name: json.loads(json.dumps(DagSerialization.to_dict(dag))) for name, dag in bag.dags.items()}


def catalog_from(root, files):
    """The plugin is not there when the DAGs are read back."""
    dags, stored = serialised(root, files)
    pipelines = [read_python_dag(data)[0] for data in stored.values()]
    scheduled = {name: dag.timetable for name, dag in dags.items() if "Asset" in type(dag.timetable).__name__}
    conditions = {
        name: coerce_to_core_timetable(own).asset_condition.as_expression() for name, own in scheduled.items()
    }
    outlets = [Outlet(p.dag_id, d.task, d.asset) for p in pipelines for d in p.declared if d.kind == "asset"]
    outlets += [
        Outlet(name, task.task_id, f"name:{asset.name}")
        for name, dag in dags.items()
        for task in dag.tasks
        for asset in task.outlets
        if type(asset).__name__ == "Asset"
    ]
    return Catalog(join_pipelines(pipelines, Assets(conditions, outlets)))
