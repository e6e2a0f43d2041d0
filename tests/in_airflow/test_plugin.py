import sys
from importlib import import_module
from pkgutil import walk_packages

from airflow.dag_processing.dagbag import DagBag

from airflow_jm_provider import web
from tests.support import write

SENSOR = """
from datetime import time
from airflow.providers.standard.sensors.time import TimeSensor
from airflow.sdk import DAG

with DAG("ends_in_the_triggerer"):
    TimeSensor(task_id="wait", target_time=time(1), deferrable=True, end_from_trigger=True)
"""


def test_the_plugin_does_not_make_airflow_refuse_tasks_that_end_from_a_trigger(tmp_path):
    bag = DagBag(write(tmp_path, {"sensor.py": SENSOR}))
    assert list(bag.dags) == ["ends_in_the_triggerer"] and not bag.import_errors


def test_the_app_imports_on_this_airflow():
    """Airflow only logs a plugin's app that fails, so the page and its routes would be gone in silence."""
    for module in walk_packages(web.__path__, f"{web.__name__}."):
        import_module(module.name)
    assert "airflow_jm_provider.web.app" in sys.modules
