"""One evaluation of deadlines through the API, at 100 and at 1,000 pipelines. Each has a deadline and 100 past runs."""

from benchmarks.common import add_runs, execute, real_airflow, report, seconds, warehouse_of
from benchmarks.page import COUNTER
from benchmarks.scale import SHARD
from benchmarks.status import TASKS
from tests.support import write

#: Today's runs too, whether or not it is their time yet.
FIRINGS = """
SELECT n, current_date - n + time '00:00' AS at FROM generate_series(0, 100) AS n
"""
#: As the tasks of `benchmarks.status` have it: each layer of 25 ends ten minutes after the one before.
ENDS = "UPDATE dag_run SET end_date = logical_date + interval '5 minutes' + substr(dag_id, 2)::int / 25 * interval '10 minutes'"
TODAY = "run_id = 'scheduled__0'"
#: Only the first layer is at work, and every other pipeline waits in its checker.
UNDER_WAY = f"""
UPDATE dag_run SET state = 'running', end_date = NULL WHERE {TODAY};
UPDATE task_instance SET state = NULL, try_number = 0, start_date = NULL, end_date = NULL WHERE {TODAY} AND task_id <> 't0';
UPDATE task_instance SET start_date = now(), end_date = NULL,
    state = CASE WHEN operator = 'CheckerSensor' THEN 'up_for_reschedule' ELSE 'running' END WHERE {TODAY} AND task_id = 't0'
"""
FAILED = f"""
UPDATE dag_run SET state = 'failed', end_date = now() WHERE {TODAY} AND dag_id IN ('p0', 'p9', 'p17');
UPDATE task_instance SET state = CASE WHEN task_id = 't0' THEN 'failed' ELSE 'upstream_failed' END
WHERE {TODAY} AND dag_id IN ('p0', 'p9', 'p17')
"""


def documents_of(count):
    """All fire at midnight. With a deadline at the end of the day, one cycle of each is listed at any hour."""
    documents = warehouse_of(count, 5)
    for document in documents.values():
        document["spec"] |= {"deadline": "23:59", "trigger": {"cronExpression": "0 0 * * *"}}
    return documents


def run(directory):
    write(directory / "airflow/plugins", {"counter.py": COUNTER})
    with real_airflow(directory) as airflow:
        stack, hook = airflow.stack, airflow.hook
        stack.stop("scheduler")

        def fetch(**params):
            response = hook.send("GET", "/jm/api/deadlines", hook._token, params=params)
            response.raise_for_status()
            return response

        def measure(what, **params):
            answer = fetch(**params)
            queries, counts = int(answer.headers["x-queries"]), answer.json()["counts"]
            report(what, seconds=seconds(lambda: fetch(**params)), queries=queries, **counts)

        for count in (100, 1000):
            write(stack.dags, documents_of(count))
            write(stack.dags, {f"load{n}.py": SHARD.format(n, 4) + f"# {count}" for n in range(1, 5)})
            airflow.until(
                lambda c=count: hook.api("GET", "dags", params={"limit": 1})["total_entries"] == c + 1, "DAGs", 600, 2
            )
            execute(airflow, "DELETE FROM dag_run")
            add_runs(airflow, "p%", FIRINGS)
            execute(airflow, f"{TASKS.replace('06:00', '00:00')}; {ENDS}")
            report(f"{count} pipelines, the first request after a change", seconds=seconds(fetch, 1))
            measure(f"{count} pipelines, all done")
            execute(airflow, UNDER_WAY)
            measure(f"{count} pipelines, all under way")
            execute(airflow, FAILED)
            measure(f"{count} pipelines, three failures at the top")
            measure("  the last pipeline alone, with its path", dag=f"p{count - 1}", paths=True)
