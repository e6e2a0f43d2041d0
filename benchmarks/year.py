"""365 dates in batches, beside one run for each date: ours with `--batch 1`, and `airflow backfill create`."""

from datetime import date

from benchmarks.common import real_airflow, report
from benchmarks.marts import ORDERS
from benchmarks.timed_backfills import deploy_marts, loaded, native, of_mart, ours
from tests.live.harness import NOT_YET
from tests.support import chain, files, pipeline

DATES, AT_ONCE = 365, 4
AIRFLOWS_DEFAULT_AT_ONCE = 10
#: Writes a line for each of its dates, so that both sides can be compared.
WORK = """\
for day in $(seq ${from.timestamp} 86400 ${to.timestamp}); do echo "$AIRFLOW_CTX_TASK_ID $day"; done >> "$AIRFLOW_HOME/done"
"""


def run(directory):
    with real_airflow(directory) as airflow:
        deploy_marts(airflow)
        three_tasks(airflow)
        mart(airflow, directory)


def three_tasks(airflow):
    activities = chain("a", "b", "c", type="shell", command=WORK)
    names = ("warm", "batched", "single")
    airflow.deploy("year", files(*(pipeline(n, activities=activities, trigger=NOT_YET, batch=DATES) for n in names)))
    ours(airflow, ["warm"], date(2021, 1, 1), AT_ONCE, "--groups", AT_ONCE)  # a new Airflow's first tasks are slow
    done = airflow.stack.home / "done"

    def lines(backfill):
        done.write_text("")
        return backfill(), sorted(done.read_text().splitlines())

    own, written = lines(lambda: ours(airflow, ["batched"], date(2021, 1, 1), DATES))
    peer, theirs = lines(lambda: native(airflow, ["single"], date(2021, 1, 2), DATES, AIRFLOWS_DEFAULT_AT_ONCE))
    assert written == theirs and len(written) == 3 * DATES, "the two did different work"
    report(f"{DATES} dates x 3 tasks", ours=own, native=peer, faster=peer / own)


def mart(airflow, directory):
    def backfill(*options):
        with loaded(airflow, directory, ORDERS, "postgres", DATES) as warehouse:
            return of_mart(airflow, ORDERS, DATES, "--groups", AT_ONCE, *options), ORDERS.checksum(warehouse)

    (own, rows), (peer, theirs) = backfill(), backfill("--batch", 1)
    assert rows == theirs, "batches give other rows"
    report(f"orders, {DATES} dates, {AT_ONCE} groups", batches=own, single=peer, faster=peer / own)
