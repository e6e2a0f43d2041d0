"""The DAG factory beside dag-factory: CPU seconds in a fresh process that has imported Airflow's task runner."""

import json
import os
import shutil
import subprocess
import sys
from statistics import median

from benchmarks.common import report, tables_of, warehouse_of
from tests.support import ROOT, files, pipeline, write

PROBE = """
import json, sys, time
import airflow.sdk.execution_time.task_runner
from airflow.sdk import DAG
{before}
start = time.process_time()
{timed}
spent = time.process_time() - start
dags = [dag for dag in list(globals().values()) if isinstance(dag, DAG)]
print(json.dumps([spent, sum(len(dag.tasks) for dag in dags)]))
"""
OURS = (
    "from airflow_jm_provider import load_airflow_dags",
    "load_airflow_dags(globals(), sys.argv[1], backfill_dag=False)",
)
PEER = "from dagfactory import load_yaml_dags", "load_yaml_dags(globals(), dags_folder=sys.argv[1])"
SERIALISE = """
from airflow.serialization.serialized_objects import DagSerialization
for dag in load_airflow_dags(globals(), sys.argv[1], backfill_dag=False, shard=(1, 10)).values():
    DagSerialization.to_dict(dag)
"""
PLAIN = (
    "from airflow.providers.standard.operators.empty import EmptyOperator\n"
    "with DAG('plain', schedule='@daily') as dag: task = EmptyOperator(task_id='a')"
)
#: What the provider adds to work that is not a document's.
ON_THE_SIDE = {
    "the plugin and the policies, at any task's start": (
        "",
        "from airflow_jm_provider.entry_points import plugin, policy",
    ),
    "the policies, at the parse of a plain Python DAG": (
        PLAIN,
        "from airflow_jm_provider.entry_points import policy; policy.task_policy(task); policy.dag_policy(dag)",
    ),
    "what a `sql` activity imports to run": (
        OURS[0],
        "import airflow_jm_provider.hooks.scripts, airflow_jm_provider.core.templates.sql",
    ),
}


def measure(folder, before, timed, dag_id=None, repeats=3):
    environment = {**os.environ, "DO_NOT_TRACK": "1", **({"_AIRFLOW_PARSING_CONTEXT_DAG_ID": dag_id} if dag_id else {})}
    if "dagfactory" in before:
        environment["PYTHONPATH"] = str(ROOT / ".venv-peer")
    command = [sys.executable, "-W", "ignore", "-c", PROBE.format(before=before, timed=timed), folder]
    results = [json.loads(subprocess.check_output(command, env=environment).splitlines()[-1]) for _ in range(repeats)]
    return median(spent for spent, _ in results), results[0][1]


def same_for_both(directory, count):
    """Chains of 20 shell tasks, one file each."""
    ours, theirs = {}, {}
    for n in range(count):
        commands = {f"t{m}": (f"echo {n} {m}", [f"t{m - 1}"] if m else []) for m in range(20)}
        activities = [
            {
                "name": name,
                "type": "shell",
                "command": command,
                **({"dependsOn": {"activities": after}} if after else {}),
            }
            for name, (command, after) in commands.items()
        ]
        ours |= files(pipeline(f"p{n}", f"{n % 60} 2 * * *", activities, trigger={"startDate": "2026-01-01"}))
        bash = "airflow.providers.standard.operators.bash.BashOperator"
        tasks = [
            {"task_id": name, "operator": bash, "bash_command": command, **({"dependencies": after} if after else {})}
            for name, (command, after) in commands.items()
        ]
        theirs[f"p{n}.yml"] = {f"p{n}": {"schedule": f"{n % 60} 2 * * *", "start_date": "2026-01-01", "tasks": tasks}}
    return write(directory / "ours", ours), write(directory / "theirs", theirs)


def run(directory):
    for name, probe in ON_THE_SIDE.items():
        report(name, seconds=measure(directory, *probe, repeats=7)[0])
    ours, theirs = same_for_both(directory, 500)
    (own, own_tasks), (peer, peer_tasks) = measure(ours, *OURS), measure(theirs, *PEER)
    assert own_tasks == peer_tasks == 10_000
    report("500 x 20, full load, the package's first import aside", ours=own, peer=peer, ratio=peer / own)
    own, tasks = measure(ours, "", "\n".join(OURS), "p250", repeats=7)
    peer = measure(theirs, *PEER, "p250")[0]
    assert tasks == 20
    report("500 x 20, a task's start, only our imports counted", ours=own, peer=peer, ratio=peer / own)
    for count in (50, 5000):
        folder = write(directory / f"warehouse{count}", warehouse_of(count, 20))
        first = measure(folder, "", "\n".join(OURS), f"p{count - 1}", repeats=1)[0]
        later = measure(folder, "", "\n".join(OURS), f"p{count - 1}", repeats=7)[0]
        report(
            f"{count} x 20 with checkers, in sub-folders",
            full=measure(folder, *OURS, repeats=1)[0],
            first_start=first,
            start=later,
        )
        write(folder / "tables", tables_of(3))
        first, later = (measure(folder, "", "\n".join(OURS), "t2", repeats=repeats)[0] for repeats in (1, 7))
        report("a logical table among them", start_after_an_edit=first, start=later)
        shutil.rmtree(folder / "tables")
    report(
        "one of 10 shards of those 5,000, loaded and serialised",
        seconds=measure(folder, OURS[0], SERIALISE, repeats=1)[0],
    )
