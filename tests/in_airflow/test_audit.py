"""The audit's findings, and its replacements when they are pasted."""

import textwrap

import pytest

from airflow_jm_provider.core.audit.audit import audit
from airflow_jm_provider.core.cycles.times import DAY, utcnow
from tests import estate
from tests.in_airflow.links import catalog_from

STAGES = """
with DAG("stages", schedule="0 3 * * *", default_args={"poke_interval": 5, "timeout": 50}, **LATER):
    first = sensor("es_daily", "first", execution_delta=HOUR, external_task_id="load", allowed_states=["success", "skipped"])
    second = sensor("es_1_hourly", "second", execution_date_fn=lambda date: [date.set(hour=h, minute=1) for h in (0, 1, 2)])
    idle("start") >> first >> idle("middle") >> second >> idle("end")
with DAG("monthly", schedule="0 5 2 * *", **LATER):
    def last_month(date):
        first = date.subtract(months=1).set(hour=2)
        return [first.add(days=n) for n in range(first.days_in_month)]
    sensor("es_daily", execution_date_fn=last_month) >> idle()
"""
LOOPS = """
with DAG("parent", schedule="0 2 * * *", **LATER):
    TriggerDagRunOperator(task_id="go", trigger_dag_id="kid", logical_date="{{ ts }}", wait_for_completion=True)
with DAG("kid"):
    sensor("parent")
for own, other in ("ab", "ba"):
    with DAG(own, schedule=[Asset(other)]):
        idle(outlets=[Asset(own)])
for own, other in ("cd", "dc"):
    with DAG(own, schedule="0 2 * * *", **LATER):
        idle("early") >> sensor(other, external_task_id="early") >> idle()
with DAG("caller", schedule="0 2 * * *", **LATER):
    TriggerDagRunOperator(task_id="go", trigger_dag_id="called", logical_date="{{ var.value.day }}")
with DAG("called"):
    TriggerDagRunOperator(task_id="restate", trigger_dag_id="jm_backfill")
with DAG("hopeful", schedule="0 2 * * *", **LATER):
    sensor("called")
with DAG("same_zone", schedule=CronTriggerTimetable("0 8 * * *", timezone="Europe/Berlin"), **LATER):
    sensor("night", execution_delta=7 * HOUR)
with DAG("night", schedule=CronTriggerTimetable("0 1 * * *", timezone="Europe/Berlin"), **LATER):
    idle()
"""


def audited(catalog):
    return audit(catalog, catalog.pipelines, {"es_asleep"}, {"es_small": 2, "default_pool": 128}, utcnow())


@pytest.fixture(scope="module")
def files():
    return {name: text for name, text in estate.estate().items() if name in ("mistakes.py", "team_1.py")} | {
        "stages.py": estate.HEAD + STAGES
    }


@pytest.fixture(scope="module")
def catalog(tmp_path_factory, files):
    return catalog_from(tmp_path_factory.mktemp("dags"), files)


@pytest.fixture(scope="module")
def report(catalog):
    return audited(catalog)


def test_each_seeded_mistake_is_found_and_nothing_else(report):
    assert {(f["dagId"], f["taskId"], f["kind"]) for f in report["findings"]} == estate.FINDINGS
    by_dag = {finding["dagId"]: finding for finding in report["findings"]}
    harmless = {dag_id for dag_id, finding in by_dag.items() if not finding["hangs"]}
    assert harmless == {"es_timeout", "es_failure", "es_earlier_failure", "es_no_target"}
    assert "on 217 of 366 days" in by_dag["es_zones"]["message"]
    assert "did you mean `load`?" in by_dag["es_no_task"]["message"]


def test_loops_are_found_among_tasks_and_misses_at_a_clock_change(tmp_path):
    found = audited(catalog_from(tmp_path, {"dags.py": estate.HEAD + LOOPS}))["findings"]
    assert {(f["dagId"], f["taskId"], f["kind"], f["hangs"]) for f in found} == {
        ("parent", "go", "loop", True),
        ("kid", "wait", "loop", True),
        ("a", None, "loop", False),
        ("b", None, "loop", False),
        ("same_zone", "wait", "sometimes-misses", True),
    }


def test_a_replacement_says_where_it_differs(report):
    codes = {each["dagId"]: each for each in report["replacements"]}
    assert not codes["es_zones"]["equivalent"] and "differ on 217 of 366 days" in codes["es_zones"]["code"]
    assert not codes["es_variable"]["equivalent"] and codes["es_variable"]["code"].startswith("# Keep `wait`")
    assert '"offsetsType": "LAST_MONTH"' in codes["monthly"]["code"]


def test_a_pasted_replacement_awaits_the_same_runs_before_the_same_tasks(tmp_path, files, catalog, report):
    """Each DAG is written again without its sensors, and with the printed code at its end."""
    pasted, source = [each for each in report["replacements"] if each["equivalent"]], estate.HEAD
    pasted = [each for each in pasted if each["dagId"] != "es_own_past"]  # the copy has another id
    for each in pasted:
        old = catalog[each["dagId"]]
        kept = [task for task in old.tasks if task not in {wait.checker for wait in old.waits}]
        cron = f"CronTriggerTimetable({str(old.schedule)!r}, timezone={old.schedule.tz.key!r})"
        body = "".join(f"idle({task!r})\n" for task in kept) + each["code"]
        source += f"with DAG('new_{old.dag_id}', schedule={cron}, default_args={{'timeout': 9}}, **LATER):\n"
        source += textwrap.indent(body, "    ")
    both = catalog_from(tmp_path, {**files, "pasted.py": source})
    assert len(pasted) > 15
    for each in pasted:
        old, new = both[each["dagId"]], both[f"new_{each['dagId']}"]
        start = old.timing.start + 70 * DAY
        for fire in list(old.schedule.firings(start, start + (300 if old.schedule.by_day else 2) * DAY)):
            sensors, checker = ({(w.label, f) for w in p.waits for f in both.awaited(p, w, fire)} for p in (old, new))
            assert sensors == checker, (old.dag_id, fire)
    assert both["new_stages"].tasks == {
        "start": (),
        "wait_for_upstreams": ("start",),
        "middle": ("wait_for_upstreams",),
        "end": ("middle", "wait_for_upstreams"),
    }
    assert 'on_skipped="succeed"' in next(each["code"] for each in pasted if each["dagId"] == "stages")
