"""`status` and the plan of a repair, at 100 and at 1,000 pipelines with 100 runs each."""

from benchmarks.common import add_runs, execute, real_airflow, report, seconds, warehouse_of
from benchmarks.page import COUNTER
from benchmarks.scale import SHARD
from tests.support import write

#: Each layer of 25 pipelines runs ten minutes after the one before, so that nothing is stale at first.
FIRINGS = """
SELECT n, current_date - n + time '02:00' + substr(dag_id, 2)::int % 4 * interval '1 hour'
    + substr(dag_id, 2)::int % 60 * interval '1 minute' AS at FROM generate_series(1, 100) AS n
"""
TASKS = """
INSERT INTO task_instance (id, dag_id, run_id, task_id, map_index, state, try_number, max_tries, operator, start_date,
    end_date, updated_at, pool, pool_slots, dag_version_id, hostname, unixname, queue, priority_weight, executor_config,
    custom_operator_name)
SELECT gen_random_uuid(), dag_id, run_id, 't' || m, -1, 'success', 1, 0,
    CASE WHEN m = 0 AND substr(dag_id, 2)::int >= 25 THEN 'CheckerSensor' ELSE 'ShellActivity' END,
    at, at + interval '50 seconds', at, 'default_pool', 1, created_dag_version_id, '', '', 'default', 1, '', ''
FROM dag_run, generate_series(0, 4) AS m, LATERAL (SELECT logical_date::date + time '06:00'
    + substr(dag_id, 2)::int / 25 * interval '10 minutes' + m * interval '1 minute' AS at) AS times
ON CONFLICT DO NOTHING
"""
ON_DAYS = "dag_id IN ({dags}) AND run_id IN (SELECT 'scheduled__' || n FROM generate_series(1, {days}) AS n)"
RERUN = f"""
UPDATE task_instance SET start_date = now(), end_date = now(), try_number = 2 WHERE {ON_DAYS};
UPDATE dag_run SET clear_number = 1 WHERE {ON_DAYS}
"""


def run(directory):
    write(directory / "airflow/plugins", {"counter.py": COUNTER})
    with real_airflow(directory) as airflow:
        stack, hook = airflow.stack, airflow.hook
        stack.stop("scheduler")

        def measure(what):
            def fetch():
                response = hook.send("GET", "/jm/api/status", hook._token, params=dates)
                response.raise_for_status()
                return response

            answer, body = fetch(), {**dates, "groups": 4}
            cycles = answer.json()["cycles"]
            wrong = sum(cycle["state"] != "ok" for cycle in cycles)
            queries = int(answer.headers["x-queries"])
            report(what, seconds=seconds(fetch), queries=queries, cycles=len(cycles), wrong=wrong)

            def plan():
                return hook.plugin("POST", "repair", params={"dryRun": True, "perLane": 1}, json=body)

            report("  the plan of its repair", seconds=seconds(plan, 3), steps=plan()["stepCount"])

        for count in (100, 1000):
            write(stack.dags, warehouse_of(count, 5))
            write(stack.dags, {f"load{n}.py": SHARD.format(n, 4) + f"# {count}" for n in range(1, 5)})
            airflow.until(
                lambda c=count: hook.api("GET", "dags", params={"limit": 1})["total_entries"] == c + 1, "DAGs", 600, 2
            )
            execute(airflow, "DELETE FROM dag_run")
            add_runs(airflow, "p%", FIRINGS)
            execute(airflow, TASKS)
            [dates] = [
                {"from": str(a), "to": str(b)}
                for a, b in execute(airflow, "SELECT current_date - 31, current_date - 2")
            ]
            measure(f"{count} pipelines, 30 dates, all ok")
            execute(airflow, RERUN.format(dags="'p0'", days=1))
            measure(f"{count} pipelines, one rerun at the top")
            execute(airflow, RERUN.format(dags="'p0'", days=30))
            measure(f"{count} pipelines, 30 reruns at the top")
        command = ("airflow-jm", "status", "--from", dates["from"], "--to", dates["to"])
        report("the command, on the last of these", seconds=seconds(lambda: airflow.command(*command), 3))
