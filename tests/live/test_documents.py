"""One bad document among good ones, and text that stays text, on a real Airflow."""

import json

import pytest

from tests.live.harness import fire_of, idle
from tests.support import files

#: A cluster policy, registered where the DAG processor and the workers both meet it.
POLICY = """
    from airflow import settings
    from airflow.exceptions import AirflowClusterPolicyViolation
    from airflow.policies import hookimpl

    class Policy:
        @hookimpl
        def dag_policy(dag):
            if "forbidden" in dag.tags:
                raise AirflowClusterPolicyViolation("that tag is forbidden")

        @hookimpl
        def task_policy(task):
            task.priority_weight += 1

    settings.get_policy_plugin_manager().register(Policy)
"""
NOTES = """
    import os, pathlib
    from airflow.sdk import BaseNotifier

    class Note(BaseNotifier):
        template_fields = ("text",)
        def __init__(self, name: str, text: str):
            super().__init__()
            self.name, self.text = name, text
        def notify(self, context):
            pathlib.Path(os.environ["AIRFLOW_HOME"], "work", self.name).write_text(self.text)
"""
BAD = {
    "no_executor": ({"airflow": {"executor": "KubernetesExecutor"}}, "'KubernetesExecutor', which is not available"),
    "rejected": ({"tags": ["forbidden"]}, "a cluster policy rejects it: that tag is forbidden"),
    "quitter": ({"airflow": {"on_failure_callback": "bad_documents.quits.tell"}}, "sys.exit(1)"),
}
NAME = "O'Brien & Sons"


def shell(name, command):
    return {"name": name, "type": "shell", "command": f'cd "$AIRFLOW_HOME/work"; {command} > {name}.out'}


def notifier(name):
    return {"class": "bad_documents.notes.Note", "args": {"name": name, "text": "failed on ${DATE}"}}


@pytest.fixture(scope="module", autouse=True)
def deployed(airflow):
    def placeholders():
        dags = airflow.api("GET", "dags", params={"tags": "jm-broken"})["dags"]
        return {dag["dag_display_name"]: dag for dag in dags if dag["relative_fileloc"] == "bad_documents/load.py"}

    activities = [
        shell("ordinary", "nice printf %s {{ who }} ${yyyy-MM-01}"),
        {**shell("evaluated", 'bash -c "echo {{ who }}"'), "airflow": {"on_failure_callback": notifier("task.note")}},
        {
            "name": "pause",
            "type": "operator",
            "class": "airflow.providers.standard.sensors.time_delta.TimeDeltaSensor",
            "args": {"delta": 3600},
        },
    ]
    spec = {"parameters": [{"name": "who"}], "airflow": {"on_failure_callback": notifier("dag.note")}}
    sound = json.dumps(idle("sound", activities=activities, **spec)) + " # a-secret-comment\n"
    content = {"sound.pipeline.yml": sound, "notes.py": NOTES, "quits.py": "raise SystemExit(1)", "load.py": POLICY}
    airflow.deploy("bad_documents", {**content, **files(*(idle(name, **spec) for name, (spec, _) in BAD.items()))})
    yield placeholders()
    for name in BAD:
        (airflow.stack.dags / f"bad_documents/{name}.pipeline.yml").unlink()
    # Airflow only drops a DAG at a parse that comes some seconds after the last one that had it.
    airflow.until(lambda: airflow.deploy("bad_documents", content) or not placeholders(), "the placeholders to go", 150)


def test_only_the_bad_files_are_broken_and_each_is_named(airflow, deployed):
    assert deployed.keys() == {f"Broken: {name}.pipeline.yml" for name in BAD}
    for name, (_, cause) in BAD.items():
        assert cause in deployed[f"Broken: {name}.pipeline.yml"]["description"]
    sound = airflow.api("GET", "dags/sound")
    assert (sound["is_stale"], sound["has_import_errors"]) == (False, False)
    assert airflow.api("GET", "dags/sound/tasks/ordinary")["priority_weight"] == 2  # the policy ran once


def test_a_value_stays_text_or_is_refused_by_name_and_notifiers_tell(airflow):
    (run_id,) = airflow.run("sound", fire_of(9), conf={"who": NAME})
    work = airflow.stack.home / "work"
    assert airflow.states("sound", run_id) == {"ordinary": "success", "evaluated": "failed", "pause": "success"}
    assert (work / "ordinary.out").read_text() == f"{NAME}2026-03-01" and not (work / "evaluated.out").exists()
    assert "of the parameter `who` is refused: `bash` would evaluate it" in airflow.log("sound", run_id, "evaluated")
    airflow.until(lambda: sum(note.stat().st_size > 0 for note in work.glob("*.note")) == 2, "the notifiers", 60)
    assert {(work / name).read_text() for name in ("task.note", "dag.note")} == {"failed on 2026-03-09"}


def test_airflows_own_api_shows_no_source(airflow):
    """Every route that takes only a DAG's id."""
    hook, shown = airflow.hook, {}
    login = {"username": "admin", "password": airflow.stack.passwords["admin"]}
    token = hook.send("POST", "/auth/token", json=login).json()["access_token"]
    routes = [path for path, methods in hook.send("GET", "/openapi.json").json()["paths"].items() if "get" in methods]
    routes += ["/ui/dags", "/ui/structure/structure_data", "/ui/grid/structure/{dag_id}", "/ui/dependencies"]
    for route in routes:
        path = route.replace("{dag_id}", "sound").replace("{version_number}", "1").replace("{task_id}", "ordinary")
        if "{" not in path and ("dag" in path or path.startswith("/ui")):
            shown[route] = hook.send("GET", path, token, params={"dag_id": "sound"}).text
    assert "Defined in `sound.pipeline.yml`" in shown["/api/v2/dags/{dag_id}/details"] and len(shown) > 12
    assert [route for route, text in shown.items() if "a-secret-comment" in text or "printf" in text] == []
