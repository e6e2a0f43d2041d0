import re
import time
from contextlib import contextmanager, suppress
from statistics import median

import psutil
import psycopg

from airflow_jm_provider.cli.stack import Stack, free_port
from tests.live.harness import NOT_YET, Airflow
from tests.retail import field, table
from tests.support import checker, files, pipeline, scratch_database

RUNS = """
INSERT INTO dag_run (dag_id, run_id, logical_date, run_after, data_interval_start, data_interval_end, start_date,
    end_date, state, run_type, clear_number, log_template_id, created_dag_version_id, conf)
SELECT dag_id, 'scheduled__' || n, at, at, at, at, at, at + interval '5 minutes', {state}, 'scheduled', 0,
    (SELECT max(id) FROM log_template), id, '{{}}'
FROM dag_version, LATERAL ({times}) AS fired WHERE dag_id LIKE '{dags}' ON CONFLICT DO NOTHING
"""


def report(what, **figures):
    shown = (f"{name} {value:,.3g}" if 0 < value < 100 else f"{name} {value:,.0f}" for name, value in figures.items())
    print(f"{what:<58} {'   '.join(shown)}", flush=True)


def seconds(action, repeats=5):
    """The median wall time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return median(times)


def cpu(stack, *components):
    """Of the components and every process that they have run so far."""
    total = 0.0
    for process in {process for name in components for process in stack.family(name)}:
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def warehouse_of(count, activities):
    """Pipelines in layers of 25 that each wait for two of the layer before, in folders of 100."""
    content = {}
    for n in range(count):
        steps = [
            {"name": f"t{m}", "type": "shell", "command": f"./step.sh {n} {m} ${{date}}"}
            | ({"dependsOn": {"activities": [f"t{m - 1}"]}} if m else {})
            for m in range(activities)
        ]
        if n >= 25:
            steps[0] = checker("t0", f"p{n - 25}", f"p{n - 25 - n % 25 + (n + 1) % 25}")
        document = pipeline(f"p{n}", f"{n % 60} {2 + n % 4} * * *", steps, trigger=NOT_YET, owner=f"team{n % 9}")
        content |= {f"part{n // 100}/{name}": text for name, text in files(document).items()}
    return content


def tables_of(count):
    """Chains of ten tables of 30 fields, each with a report that reads it."""
    documents = []
    for n in range(count):
        source = f"t{n - 1}" if n % 10 else "raw"
        fields = [field("id", "s.id"), *(field(f"f{m}", f"s.f{m} + s.f{(m + 1) % 30} * {n}") for m in range(30))]
        sql = f"INSERT INTO r{n} WITH c AS (SELECT * FROM t{n}) SELECT id, sum(f1) FROM c WHERE f2 > {n} GROUP BY id"
        reader = [{"name": "read", "type": "sql", "connection": "warehouse", "sql": sql}]
        trigger = {"cronExpression": "0 2 * * *", **NOT_YET}
        documents += [table(f"t{n}", "fact", ["id"], fields, [{"name": "s", "table": source}], trigger=trigger)]
        documents += [pipeline(f"r{n}", activities=reader, waits=[f"t{n}"], trigger=NOT_YET)]
    return files(*documents)


def add_runs(airflow, dags, times, state="'success'"):
    """Finished scheduled runs, straight into the database. `times` is a query for `n` and `at`."""
    execute(airflow, RUNS.format(dags=dags, times=times, state=state))


def execute(airflow, sql, analyse=True):
    """On Airflow's own database, whose statistics are then brought up to date."""
    settings = (airflow.stack.home / "airflow.cfg").read_text()
    url = re.search(r"postgresql\S+", settings)[0].replace("+psycopg2", "")
    with psycopg.connect(url, autocommit=True) as database:
        cursor = database.execute(sql)
        if analyse:
            database.execute("ANALYZE")
        return cursor.fetchall() if cursor.description else None


@contextmanager
def real_airflow(directory, **settings):
    """LocalExecutor on PostgreSQL, with Airflow's own defaults for scheduling."""
    with scratch_database("postgres", directory) as database:
        settings = {
            "database.sql_alchemy_conn": f"postgresql+psycopg2://postgres@127.0.0.1/{database['schema']}",
            "core.parallelism": "32",
            "core.dags_are_paused_at_creation": "False",
            "dag_processor.refresh_interval": "2",
            "dag_processor.min_file_process_interval": "86400",
            **{name.replace("__", "."): value for name, value in settings.items()},
        }
        stack = Stack(directory / "airflow", free_port(), settings)
        try:
            stack.prepare({})
            stack.start()
            yield Airflow(stack)
        finally:
            stack.stop(grace=3)
