"""An empty warehouse on any engine."""

from contextlib import contextmanager
from importlib.util import find_spec
from uuid import uuid4

from tests.support import scratch_database, unavailable
from tests.trino_server import trino_port


@contextmanager
def scratch_warehouse(engine, directory, quick=True):
    """Yields an Airflow connection to it."""
    if not find_spec(f"airflow.providers.{engine}"):
        unavailable(f"apache-airflow-providers-{engine} is not installed")
    name = f"jm_test_{uuid4().hex[:10]}"
    if engine == "duckdb":
        yield {"conn_type": engine, "host": str(directory / f"{name}.duckdb")}
    elif engine == "trino":
        from trino.dbapi import connect

        server = {"host": "127.0.0.1", "port": trino_port(quick)}
        cursor = connect(**server, user="jm").cursor()
        cursor.execute(f"CREATE SCHEMA iceberg.{name}").fetchall()
        yield {"conn_type": engine, **server, "login": "jm", "schema": name, "extra": {"catalog": "iceberg"}}
    else:
        with scratch_database(engine, directory) as connection:
            yield connection
