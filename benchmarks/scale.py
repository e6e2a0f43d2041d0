"""A whole deployment of 500 pipelines, and one of 5,000, in shards as the manual shows: wall seconds."""

from benchmarks.common import real_airflow, report, seconds, tables_of, warehouse_of
from tests.live.harness import NOT_YET
from tests.support import chain, files, pipeline, write

SHARD = "from airflow_jm_provider import load_airflow_dags\nload_airflow_dags(globals(), shard=({}, {}))\n"
SPAN = {"from": "2026-03-01", "to": "2026-03-10", "groups": 4, "downstream": "all"}


def run(directory):
    for count in (500, 5000):
        with real_airflow(directory / str(count), dag_processor__parsing_processes="2") as airflow:
            measure(airflow, count)


def measure(airflow, count):
    hook, shards, work = airflow.hook, count // 500, chain("work", type="shell", command="true")
    first = pipeline("first", activities=work, trigger=NOT_YET)
    second = pipeline("second", activities=work, waits=["first"], trigger=NOT_YET)
    content = {**warehouse_of(count, 20), **tables_of(count // 25), **files(first, second)}
    write(airflow.stack.dags, content)
    write(airflow.stack.dags, {f"load{n}.py": SHARD.format(n, shards) for n in range(1, shards + 1)})

    def loaded():
        return hook.api("GET", "dags", params={"limit": 1})["total_entries"] == len(content) + 1

    def backfill():
        options = [part for key, value in SPAN.items() for part in (f"--{key}", value)]
        airflow.command("airflow-jm", "backfill", "run", "first", *options, "--yes").check_returncode()

    def get(path, **params):
        return seconds(lambda: hook.plugin("GET", path, params=params))

    report(
        f"{count:,} pipelines x 20 and {count // 25} tables",
        all_in_airflow=seconds(lambda: airflow.until(loaded, "the DAGs", 1500, 2), repeats=1),
        first_answer=seconds(lambda: hook.plugin("GET", "pipelines"), repeats=1),
    )
    assert not hook.api("GET", "importErrors")["import_errors"]
    report(
        "through the API",
        list=get("pipelines"),
        explain=get("explain", dag=f"p{count - 1}"),
        lineage=get("lineage", field="t0.f1"),
        plan=seconds(lambda: hook.plugin("POST", "plan", json={"targets": f"p{count - 475}", **SPAN})),
        poll=get("active", dag="first"),
    )
    report(
        "through the command line",
        explain=seconds(lambda: airflow.command("airflow-jm", "explain", "p25").check_returncode(), repeats=3),
        backfill_of_20_steps=seconds(backfill, repeats=1),
    )
