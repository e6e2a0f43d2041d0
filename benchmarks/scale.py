"""A whole deployment of 5,000 pipelines and 200 tables, in shards as the manual shows: wall seconds."""

import time

from benchmarks.commands import owed
from benchmarks.common import add_runs, real_airflow, report, seconds, tables_of, warehouse_of
from tests.support import write

SHARD = "from airflow_jm_provider import load_airflow_dags\nload_airflow_dags(globals(), shard=({}, {}))\n"
SPAN = {"from": "2026-03-01", "to": "2026-03-10", "groups": 4, "downstream": "all"}


def layer(first):
    return ",".join(f"p{first + n}" for n in range(25))


def run(directory, count=5000):
    with real_airflow(directory, dag_processor__parsing_processes="2") as airflow:
        load(airflow, count)
        measure(airflow, count)


def load(airflow, count):
    content, shards = owed({**warehouse_of(count, 20), **tables_of(count // 25)}), max(1, count // 500)
    write(airflow.stack.dags, content)
    write(airflow.stack.dags, {f"load{n}.py": SHARD.format(n, shards) for n in range(1, shards + 1)})

    def loaded():
        return airflow.hook.api("GET", "dags", params={"limit": 1})["total_entries"] == len(content) + 1

    spent = seconds(lambda: airflow.until(loaded, "the DAGs", 1500, 2), repeats=1)
    report(f"{count:,} pipelines x 20 and {count // 25} tables", all_in_airflow=spent)
    assert not airflow.hook.api("GET", "importErrors")["import_errors"]


def measure(airflow, count):
    hook = airflow.hook

    def get(path, repeats=5, **params):
        return seconds(lambda: hook.plugin("GET", path, params=params), repeats)

    first = max(0, count - 475)

    def plan():
        steps = hook.plugin("POST", "plan", json={"targets": layer(first), **SPAN})["steps"]
        assert len(steps) == 10 * (count - first)

    def explain():
        airflow.command("airflow-jm", "explain", "p25").check_returncode()

    def first_answers(when):
        """The page asks for its session, and then for the grid or the list."""
        report(f"first answers {when}", session=get("session", 1), list=get("pipelines", 1), grid=get("grid", 1))

    first_answers("as soon as the last DAG is in")
    airflow.stack.stop("api-server")
    airflow.stack.launch("api-server")
    airflow.until(airflow.stack.is_healthy, "the API server", 120)
    time.sleep(15)
    first_answers("15 s after the API server has started")
    for n in range(max(0, first - 25), first):  # a plan leaves out the steps whose upstream never ran
        fired = f"timestamptz '2026-03-01 {2 + n % 4}:{n % 60}Z' + n * interval '1 day'"
        add_runs(airflow, f"p{n}", f"SELECT n, {fired} AS at FROM generate_series(1, 10) AS n")
    report(
        "through the API",
        list=get("pipelines"),
        grid=get("grid"),
        explain=get("explain", dag=f"p{count - 1}"),
        lineage=get("lineage", field="t0.f1"),
        plan=seconds(plan, repeats=3),
        poll=get("active", dag="p0"),
    )
    report("airflow-jm explain", first=seconds(explain, repeats=1), later=seconds(explain))
