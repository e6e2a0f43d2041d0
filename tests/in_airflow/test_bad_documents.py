"""What Airflow checks after the import breaks one file only, with its own DagBag, policies and serialiser."""

import json
import sys
from datetime import time, timedelta
from importlib.util import find_spec
from types import SimpleNamespace

import pytest
from airflow import settings
from airflow.dag_processing.dagbag import DagBag
from airflow.exceptions import AirflowClusterPolicySkipDag, AirflowClusterPolicyViolation
from airflow.policies import hookimpl
from airflow.serialization.serialized_objects import DagSerialization

from airflow_jm_provider import load_airflow_dags
from airflow_jm_provider.core.catalog.declared import restore
from airflow_jm_provider.core.spec.documents import Document
from tests.retail import Retail
from tests.support import LOADER, chain, cli_json, files, pipeline, unavailable, utc, write
from tests.unit.test_documents import problems

STANDARD = "airflow.providers.standard"
MODULES = {
    "quits.py": "import sys\nsys.exit(3)\n",
    "raises.py": "raise RuntimeError('no luck')\n",
    "own.py": """
        import datetime, enum
        from typing import Optional
        from airflow.sdk import BaseNotifier, BaseOperator

        class Mode(enum.Enum):
            FAST = "fast"

        class Typed(BaseOperator):
            def __init__(self, day: datetime.date, mode: Mode, names: set[str], pause: Optional[datetime.timedelta], code: str, **kwargs):
                super().__init__(**kwargs)
                self.given = day, mode.name, names, pause, code

        class Unstorable(BaseOperator):
            template_fields = ("execution_timeout",)

        class Unprepared(BaseOperator):
            def prepare_template(self):
                raise OSError("no template")

        class Note(BaseNotifier):
            template_fields = ("text",)
            def __init__(self, text: str = "plain", pause: datetime.timedelta | None = None):
                super().__init__()
                self.text, self.pause = text, pause
    """,
}


def operator(path, **args):
    return {"activities": [{"name": "a", "type": "operator", "class": path, "args": args}]}


@pytest.fixture(autouse=True)
def modules(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(write(tmp_path / "modules", MODULES))
    yield
    sys.modules.pop("own", None)


@pytest.fixture
def bag(folder):
    """The stored DAGs by display name, as the DAG processor makes them."""

    def make(content):
        found = DagBag(folder({"load.py": LOADER, **content}))
        assert found.import_errors == {}
        for dag in found.dags.values():
            DagSerialization.from_dict(json.loads(json.dumps(DagSerialization.to_dict(dag))))
        return {dag.dag_display_name: dag for dag in found.dags.values()}

    return make


@pytest.fixture
def policies():
    manager, plugins = settings.get_policy_plugin_manager(), []

    def add(**hooks):
        plugins.append(type("Policies", (), {name: staticmethod(hookimpl(hook)) for name, hook in hooks.items()}))
        manager.register(plugins[-1])

    yield add
    for plugin in plugins:
        manager.unregister(plugin)


#: The spec, a part of the cause, and whether `validate` can know.
BAD = {
    "executor": ({"airflow": {"executor": "KubernetesExecutor"}}, "executor 'KubernetesExecutor'", False),
    "own_executor": (operator(f"{STANDARD}.operators.empty.EmptyOperator", executor="Gone"), "'Gone'", False),
    "exit": (operator("quits.Operator"), "sys.exit(3)", True),
    "exit_in_callback": ({"airflow": {"on_failure_callback": "quits.tell"}}, "sys.exit(3)", True),
    "raise": ({"airflow": {"default_args": {"on_retry_callback": "raises.tell"}}}, "no luck", True),
    "no_function": ({"airflow": {"on_failure_callback": "os.sep"}}, "cannot be called", True),
    "notifier": ({"airflow": {"on_failure_callback": {"class": "own.Note", "args": {"txt": 1}}}}, "'txt'", True),
    "notifier_key": ({"airflow": {"on_failure_callback": {"class": "own.Note", "arg": {}}}}, "mean `args`?", True),
    "unstorable": (operator("own.Unstorable"), "cannot store", True),
    "unprepared": (operator("own.Unprepared"), "no template", False),
    "pool": (operator(f"{STANDARD}.operators.empty.EmptyOperator", pool=["a"]), "'pool'", True),
    "weight": ({"airflow": {"weight_rule": "own.Note"}}, "own.Note", False),
    "links": ({"airflow": {"owner_links": {"me": "nowhere"}}}, "link", False),
    "runs": ({"airflow": {"max_active_runs": 2**31}}, "2147483647", True),
    "nul": ({"description": "a\0b"}, "NUL", True),
    "tag": ({"tags": ["t" * 101]}, "100", True),
    "time": (operator(f"{STANDARD}.sensors.time.TimeSensor", target_time="noon"), "a time of day", True),
    "delta": (operator(f"{STANDARD}.sensors.time_delta.TimeDeltaSensor", delta="1:30"), "seconds", True),
}


def test_each_fault_breaks_its_own_file_and_validate_agrees(bag, tmp_path):
    dags = bag(files(pipeline("good"), *(pipeline(name, **spec) for name, (spec, _, _) in BAD.items())))
    assert dags.keys() == {"good", "jm_backfill", *(f"Broken: {name}.pipeline.yml" for name in BAD)}
    for name, (_, cause, _) in BAD.items():
        assert cause in dags[f"Broken: {name}.pipeline.yml"].description
    assert dags["Broken: executor.pipeline.yml"].description.startswith("executor.pipeline.yml:11:5: ")
    found = {error["file"].split(".")[0] for error in cli_json("validate", tmp_path / "dags")["errors"]}
    assert found == {name for name, (_, _, known) in BAD.items() if known}


def test_a_tables_settings_break_only_it(bag):
    retail = Retail()
    retail.summary["spec"]["airflow"] = {"weight_rule": "nowhere.Rule"}
    assert bag(retail.files).keys() == {"dim_user", "fct_order", "jm_backfill", "Broken: dws_user.table.yml"}


def test_rights_that_fab_does_not_know(bag, monkeypatch):
    if not find_spec("airflow.providers.fab"):
        unavailable("apache-airflow-providers-fab is not installed")
    monkeypatch.setenv(
        "AIRFLOW__CORE__AUTH_MANAGER", "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager"
    )
    rights = {"a": ["can_read"], "b": {"DAG Runs": ["can_create"]}, "c": ["can_reed"], "d": {"Runs": ["can_read"]}}
    dags = bag(files(*(pipeline(name, airflow={"access_control": {"Viewer": own}}) for name, own in rights.items())))
    assert dags.keys() == {"a", "b", "jm_backfill", "Broken: c.pipeline.yml", "Broken: d.pipeline.yml"}
    assert dags["Broken: c.pipeline.yml"].description.endswith("is no right on DAGs; did you mean `can_read`?")


def test_ending_from_a_trigger_beside_a_listener(bag, mocker):
    mocker.patch("airflow.listeners.listener.ListenerManager.has_listeners", True)
    sensor = operator(f"{STANDARD}.sensors.time.TimeSensor", target_time="1:00", end_from_trigger=True)
    assert "it has listeners" in bag(files(pipeline("p", **sensor)))["Broken: p.pipeline.yml"].description


def test_validate_only_warns_of_a_module_that_this_machine_lacks(folder):
    root = folder(files(pipeline("p", **operator("elsewhere.Operator"))))
    assert problems(root) == [] and "must be installed where Airflow runs" in problems(root, "warnings")[0]


def test_a_policy_runs_once_and_breaks_only_what_it_rejects(bag, policies):
    def dag_policy(dag):
        if dag.dag_id == "skipped":
            raise AirflowClusterPolicySkipDag
        if "team" not in dag.tags:  # nor has a placeholder
            raise AirflowClusterPolicyViolation("it needs a team")
        dag.description = f"{dag.description}!"

    def task_policy(task):
        task.retries += 1
        assert task.task_id not in ("b", "c", "show_errors"), "a bad name"

    policies(dag_policy=dag_policy, task_policy=task_policy)
    good, named = (
        pipeline(n, activities=chain(*t), tags=["team"], description="d") for n, t in (("good", "ax"), ("named", "abc"))
    )
    dags = bag({**files(pipeline("skipped"), named), "two.pipeline.yml": [good, pipeline("bare")], "x.table.yml": "["})
    assert (dags["good"].description, [task.retries for task in dags.pop("good").tasks]) == ("d!", [1, 1])
    assert {name: dag.description.partition(": ")[2][:52] for name, dag in dags.items()} == {
        "Broken: named.pipeline.yml": "a cluster policy rejects `b`: a bad name\nassert 'b' ",
        "Broken: two.pipeline.yml": "a cluster policy rejects it: it needs a team",
        "Broken: load.py": "`jm_backfill`: a cluster policy rejects it: it needs",
        "Broken: x.table.yml": dags["Broken: x.table.yml"].description.partition(": ")[2][:52],
    }
    assert all(dag.task_ids == ["show_errors"] and dag.tasks[0].dag is dag for dag in dags.values())


def test_the_task_of_a_rejected_dags_placeholder_finds_it(bag, policies, monkeypatch):
    policies(dag_policy=lambda dag: sys.exit() if dag.dag_id == "p" else None)
    content = files(pipeline("p"), pipeline("q"))
    monkeypatch.setenv("_AIRFLOW_PARSING_CONTEXT_DAG_ID", bag(content)["Broken: p.pipeline.yml"].dag_id)
    assert list(bag(content)) == ["Broken: p.pipeline.yml"]


def test_a_python_dag_is_still_rejected_by_airflow(folder, policies):
    policies(dag_policy=lambda dag: 1 / 0)
    assert list(DagBag(folder({"d.py": "from airflow.sdk import DAG\nd = DAG('d')"})).import_errors)


def test_the_id_of_a_python_dag_is_not_taken_from_it(bag, folder):
    python = "from airflow.sdk import DAG\nd = DAG('{}')\n"
    dags = bag({**files(pipeline("p"), pipeline("q")), "load.py": python.format("p") + LOADER})
    assert dags.keys() == {"p", "q", "jm_backfill", "Broken: p.pipeline.yml"} and not dags["p"].tasks
    earlier = DagBag(folder({"d.py": python.format("q")}, "other"))
    earlier.collect_dags(folder({}))
    assert earlier.import_errors == {} and len(earlier.dags) == 5


def test_args_are_converted_by_the_operators_annotations(bag):
    cases = {
        "sensor": operator(
            f"{STANDARD}.sensors.external_task.ExternalTaskSensor",
            external_dag_id="up",
            execution_delta=3600,
            poke_interval="30",
            retry_delay="PT5M",
            on_failure_callback="json.dumps",
        ),
        "time": operator(f"{STANDARD}.sensors.time.TimeSensor", target_time="14:30", end_date="2030-01-02"),
        "trigger": operator(
            f"{STANDARD}.operators.trigger_dagrun.TriggerDagRunOperator",
            trigger_dag_id=7,
            logical_date="${DATE}",
            wait_for_completion="false",
        ),
        "own": operator("own.Typed", day="2026/1/2", mode="fast", names=["a"], pause=1.5, code=7),
    }
    dags = bag(files(*(pipeline(name, trigger={"timezone": "Asia/Shanghai"}, **spec) for name, spec in cases.items())))
    sensor, at, trigger, own = (dags[name].tasks[0] for name in cases)
    assert (sensor.execution_delta, sensor.poke_interval) == (timedelta(hours=1), 30)
    assert str(restore(sensor.jm_links)[0].pairing) == "delta 3600 s"
    assert (sensor.retry_delay, sensor.on_failure_callback) == (timedelta(minutes=5), [json.dumps])
    assert (at.target_datetime.time(), at.end_date) == (time(6, 30), utc("2030-01-01T16:00"))
    assert (trigger.trigger_dag_id, trigger.logical_date, trigger.wait_for_completion) == ("7", "${DATE}", False)
    assert own.given == (utc("2026-01-02").date(), "FAST", {"a"}, timedelta(seconds=1.5), "7")


def test_a_notifier_takes_arguments(folder):
    note = {"class": "own.Note", "args": {"text": "late on ${DATE}", "pause": 2}}
    project = {"defaults": {"airflow": {"on_failure_callback": {"class": "json.Other", "args": {"more": 1}}}}}
    activities = chain("a", airflow={"on_retry_callback": ["json.dumps", "own.Note", note]})
    root = folder(
        {"project.yml": project, **files(pipeline("p", activities=activities, airflow={"on_failure_callback": note}))}
    )
    dag = load_airflow_dags({}, root)["p"]
    function, plain, full = dag.tasks[0].on_retry_callback
    assert (function, plain.text, full.pause) == (json.dumps, "plain", timedelta(seconds=2))
    assert dag.on_failure_callback[0].text == 'late on {{ macros.jm.date("DATE") }}'
    document = dag.timetable.origin.documents[0]
    assert Document.restore(json.loads(json.dumps(document.dump()))).model == document.model


@pytest.mark.parametrize(
    ("args", "refused"),
    [
        ({"bash_command": ["sh", "-c", "echo {{v}}"]}, True),
        ({"bash_command": 'eval "echo $V"', "env": {"V": "{{v}}"}}, True),
        ({"bash_command": 'report "$V"', "env": {"V": "{{v}}"}}, False),
    ],
)
def test_an_operators_other_fields_keep_a_value_text(folder, args, refused):
    spec = operator(f"{STANDARD}.operators.bash.BashOperator", **args)
    dag = load_airflow_dags({}, folder(files(pipeline("p", parameters=[{"name": "v"}], **spec))))["p"]
    conf = {"v": "a; b"}
    context = {"dag": dag, "params": conf, "dag_run": SimpleNamespace(conf=conf, logical_date=utc("2026-03-10T02:00"))}
    if refused:
        with pytest.raises(ValueError, match="parameter `v`"):
            dag.tasks[0].render_template_fields(context)
    else:
        dag.tasks[0].render_template_fields(context)
        assert dag.tasks[0].env == {"V": "a; b"}
