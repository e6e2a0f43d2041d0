import pytest

from airflow_jm_provider.cli.stack import Stack, free_port
from tests.estate import PLUGIN
from tests.live.harness import SETTINGS, Airflow
from tests.support import write


@pytest.fixture(scope="package")
def airflow(tmp_path_factory):
    """One stack for all of these tests, under a URL prefix. Projects 456 and 789 count as elsewhere."""
    home = tmp_path_factory.mktemp("airflow")
    settings = {**SETTINGS, "jm.project_connections": '{"456": "jm_default", "789": "service"}'}
    stack = Stack(
        home, free_port(), {**settings, "jm.edit_url": "https://git.example.com/edit/{path}"}, prefix="/airflow"
    )
    try:
        stack.prepare(
            {"warehouse": {"conn_type": "sqlite", "host": str(home / "warehouse.db")}},
            users=("admin", "user", "viewer"),
        )
        write(home, {"plugins/workdays.py": PLUGIN})  # Airflow reads its plugins only when it starts
        stack.start()
        running = Airflow(stack)
        running.deploy("controller", {}, with_controller=True)
        yield running
    finally:
        stack.stop(grace=3)
