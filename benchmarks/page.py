"""The page's API beside Airflow's own DAG list, on one Airflow, and large plans through it."""

import psutil

from benchmarks.commands import owed
from benchmarks.common import add_runs, real_airflow, report, seconds, warehouse_of
from benchmarks.scale import SHARD, layer
from tests.live.harness import NOT_YET
from tests.support import files, pipeline, write

COUNTER = """
from contextvars import ContextVar
from airflow.plugins_manager import AirflowPlugin
from sqlalchemy import Engine, event

queries = ContextVar("queries")
event.listen(Engine, "before_cursor_execute", lambda *arguments: queries.get([]).append(1))

def counting(app):
    async def counted(scope, receive, send):
        async def with_count(message):
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"x-queries", b"%d" % len(made))]
            await send(message)
        queries.set(made := [])
        await app(scope, receive, with_count)
    return counted

class Counter(AirflowPlugin):
    name = "counter"
    fastapi_root_middlewares = [{"name": "counter", "middleware": counting}]
"""
LAST_100_DAYS = "SELECT n, current_date - n + time '03:00' AS at FROM generate_series(1, 100) AS n"


def run(directory):
    write(directory / "airflow/plugins", {"counter.py": COUNTER})
    with real_airflow(directory) as airflow:
        stack, hook = airflow.stack, airflow.hook
        long = files(
            pipeline("hourly", "10 * * * *", trigger=NOT_YET),
            pipeline("daily", waits=["hourly"], trigger={"startDate": "2010-01-01"}),
        )
        stack.stop("scheduler")  # plans are stored and shown here, but not run
        hook.api("GET", "version")
        backfill = None
        for count in (100, 1000):
            write(stack.dags, {**owed(warehouse_of(count, 5)), **long})
            write(stack.dags, {f"load{n}.py": SHARD.format(n, 4) + f"# {count}" for n in range(1, 5)})
            airflow.until(
                lambda c=count: hook.api("GET", "dags", params={"limit": 1})["total_entries"] == c + 3,
                "the DAGs",
                600,
                2,
            )
            add_runs(airflow, "p%", LAST_100_DAYS, "CASE WHEN n % 17 = 0 THEN 'failed' ELSE 'success' END")
            backfill = airflow.backfill(layer(count - 100), 1, 30, groups=4, downstream="all")
            views = {
                "Airflow's DAG list": "/ui/dags?limit=50&dag_runs_limit=14&order_by=dag_display_name&exclude_stale=true",
                "our grid, 7 dates": "/jm/api/grid",
                "our list": "/jm/api/pipelines?limit=50&broken=true",
                "our list's recent cycles": "/jm/api/recent?" + "&".join(f"dag=p{count - n}" for n in range(1, 51)),
                "our waiting checkers": "/jm/api/waiting",
                "our graph, 3 levels each way": f"/jm/api/graph?dag=p{count // 2}&up=3&down=3",
                "our list of backfills": "/jm/api/backfills",
                "our progress of a backfill": f"/jm/api/backfills/{backfill}?perLane=60",
                "our explain": f"/jm/api/explain?dag=p{count // 2}",
            }
            for name, path in views.items():

                def fetch(path=path):
                    response = hook.send("GET", path, hook._token)
                    response.raise_for_status()
                    return response

                queries = int(fetch().headers["x-queries"])
                report(
                    f"{count} pipelines, {count * 100:,} runs: {name}", ms=1000 * seconds(fetch, 21), queries=queries
                )
        server = psutil.Process(stack.processes["api-server"].pid)
        for steps, first, last in ((10_000, "2010-01-01", "2011-02-04"), (100_000, "2015-01-19", "2025-12-31")):
            request, started = {"targets": "hourly", "from": first, "to": last, "groups": 12, "downstream": "all"}, []
            stored = seconds(lambda r=request, s=started: s.append(hook.plugin("POST", "backfills", json=r)), repeats=1)
            path = f"backfills/{started[0]['id']}"
            assert sum(started[0]["counts"].values()) == steps
            report(
                f"a plan of {steps:,} steps, seconds",
                made_and_stored=stored,
                all_steps=seconds(lambda p=path: hook.plugin("GET", p), repeats=1),
                page=seconds(lambda p=path: hook.plugin("GET", p, params={"perLane": 60})),
                server_megabytes=server.memory_info().rss / 2**20,
            )
