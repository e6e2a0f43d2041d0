"""A backfill's estimated duration beside the time that it then takes, in seconds."""

import time
from datetime import date, timedelta

from benchmarks.common import real_airflow, report
from tests.live.harness import NOT_YET, fire_of
from tests.support import chain, files, pipeline

#: Three seconds, and a fifth of a second for each date.
BATCHED = "sleep 3; for day in $(seq ${from.dd} ${to.dd}); do sleep 0.2; done"


def run(directory):
    with real_airflow(directory) as airflow:
        feed = pipeline("feed", activities=chain("a", "b", type="shell", command="sleep 2"), trigger=NOT_YET)
        work = chain("work", type="shell", command="sleep 4")
        sums = pipeline("sums", activities=work, waits=["feed"], trigger=NOT_YET, checkIntervalInSeconds=6)
        batched = pipeline(
            "batched", activities=chain("work", type="shell", command=BATCHED), trigger=NOT_YET, batch=31
        )
        airflow.deploy("estimates", files(feed, sums, batched), with_controller=True)
        for dag_id in ("feed", "sums", "batched"):
            airflow.run(dag_id, *map(fire_of, (1, 2, 3)))

        def compare(what, targets, month, dates, **request):
            first = date(2025, month, 1)
            request |= {"targets": targets, "from": str(first), "to": str(first + timedelta(days=dates - 1))}
            estimate = airflow.hook.plugin("POST", "plan", json=request)["estimate"]["seconds"]
            backfill, totals = airflow.hook.plugin("POST", "backfills", json=request)["id"], []
            while (status := airflow.status(backfill))["active"]:
                totals.append(status["secondsSpent"] + status["estimate"]["seconds"])
                time.sleep(1)
            assert status["state"] == "success"
            report(what, preview=estimate, halfway=totals[len(totals) // 2], took=status["secondsSpent"])

        compare("2 pipelines x 4 dates, 2 groups, by usual durations", ["feed", "sums"], 1, 4, groups=2)
        compare("2 pipelines x 8 dates, 2 groups, by that backfill", ["feed", "sums"], 2, 8, groups=2)
        compare("a first batch, of 10 dates (rough)", "batched", 3, 10)
        compare("a second batch, of 30 dates (rough)", "batched", 4, 30)
        compare("a third batch, of 20 dates", "batched", 5, 20)
