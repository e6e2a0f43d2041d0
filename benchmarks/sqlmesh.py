"""A mart as a SQLMesh project on PostgreSQL. SQLMesh pins its own sqlglot, so it has an environment of its own."""

import os
import subprocess
from datetime import timedelta
from uuid import uuid4

import yaml

from benchmarks.common import seconds
from benchmarks.marts import days_of
from tests.support import ROOT, write

PROGRAM = os.environ.get("JM_SQLMESH", ROOT / ".venv-sqlmesh/bin/sqlmesh")
MODEL = """
MODEL (name {name}, kind INCREMENTAL_BY_TIME_RANGE (time_column ds), cron '@daily', start '{first}');
SELECT * FROM ({query}) AS q WHERE ds BETWEEN @start_date AND @end_date
"""
#: The dates of the interval, and those before it that a window looks back on.
CALENDAR = """(SELECT CAST(day AS DATE) AS ds
FROM generate_series(CAST(@start_ds AS DATE) - {back}, CAST(@end_ds AS DATE), INTERVAL '1 day') AS days (day))"""


def backfill(warehouse, mart, dates, summary_sql, back=0):
    """The seconds of its first plan, and the checksum of what that built."""
    schema, days = f"mesh_{uuid4().hex[:8]}", days_of(dates)
    fact, summary = f"{schema}.{mart.fact}", f"{schema}.{mart.summary}"
    server = {"host": "127.0.0.1", "port": 5432, "user": "postgres", "password": ""}
    connection = {"type": "postgres", **server, "database": warehouse.connection["schema"]}
    config = {
        "gateways": {"local": {"connection": connection, "state_schema": f"{schema}_state"}},
        "model_defaults": {"dialect": "postgres"},
        "disable_anonymized_analytics": True,
    }
    queries = {fact: mart.fact_sql, summary: summary_sql(fact, CALENDAR.format(back=back))}
    models = {
        f"models/{name}.sql": MODEL.format(name=name, first=days[0], query=query) for name, query in queries.items()
    }
    project = write(warehouse.root / schema, {"config.yaml": yaml.safe_dump(config), **models})

    def plan():
        now = str(days[-1] + timedelta(days=1))
        command = [PROGRAM, "plan", "--auto-apply", "--no-prompts", "--execution-time", now]
        result = subprocess.run(command, cwd=project, capture_output=True, text=True)
        assert not result.returncode, result.stdout[-3000:] + result.stderr[-3000:]

    return seconds(plan, repeats=1), mart.checksum(warehouse, fact, summary)
