"""`audit`, `status` and a plan on the estate of 200 plain Python DAGs."""

import json

from benchmarks.common import real_airflow, report, seconds
from tests import estate
from tests.support import write


def run(directory):
    write(directory / "airflow/plugins", {"workdays.py": estate.PLUGIN})
    with real_airflow(directory) as airflow:
        estate.deploy(airflow)
        airflow.stack.stop("scheduler")
        answers = []

        def audit():
            answers.append(json.loads(airflow.command("airflow-jm", "audit", "-o", "json").stdout))

        report("audit, the first command after the DAGs were parsed", seconds=seconds(audit, 1))
        report("audit, again", seconds=seconds(audit, 3), **{key: len(rows) for key, rows in answers[0].items()})
        assert {(f["dagId"], f["taskId"], f["kind"]) for f in answers[0]["findings"]} == estate.FINDINGS
        report("status of the last 7 dates, the request", seconds=seconds(lambda: airflow.hook.plugin("GET", "status")))
        plan = ("backfill", "plan", "es_source", "--from", "2026-03-02", "--to", "2026-03-29", "--downstream", "all")
        report(
            "a plan of 28 dates through every kind of link",
            seconds=seconds(lambda: airflow.command("airflow-jm", *plan), 3),
        )
