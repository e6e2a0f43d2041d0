import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support import write

# Before Airflow is imported: the tests must never touch a real deployment.
for name in [name for name in os.environ if name.startswith("AIRFLOW")]:
    del os.environ[name]
_home = tempfile.TemporaryDirectory(prefix="jm-tests-")
os.environ.update(AIRFLOW_HOME=_home.name, AIRFLOW__CORE__LOAD_EXAMPLES="False")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    """Marks the tests that need a server. Puts the quick tests first, and those that share one Airflow together."""
    for item in items:
        if hasattr(item, "callspec") and item.callspec.params.get("new_warehouse") in ("postgres", "mysql", "trino"):
            item.add_marker("server")
    order = ["unit", "in_airflow", "warehouse", "live", "deployment", "packaging"]
    items.sort(key=lambda item: order.index(item.path.parent.name))


@pytest.fixture
def folder(tmp_path):
    """Writes files, by name, and returns their folder."""

    def make(files, name="dags") -> Path:
        return write(tmp_path / name, files)

    return make
