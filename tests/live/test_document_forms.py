"""Groups, lists, environments, assets and calendar waits, on a real Airflow."""

from tests.live.harness import NOT_YET, fire_of, idle, work
from tests.support import checker, files, pipeline

PYTHON = """
    import pendulum
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow_jm_provider import CheckerSensor

    dates = {"schedule": "0 2 * * *", "start_date": pendulum.datetime(2020, 1, 1), "end_date": pendulum.datetime(2026, 4, 1)}
    with DAG("forms_soft", default_args={"poke_interval": 1, "timeout": 1, "soft_fail": True}, **dates):
        CheckerSensor(task_id="missing", pipelines=[{"name": "forms_up", "offsets": [-1]}])
        CheckerSensor(task_id="failed", external_activities=[{"pipelineName": "forms_up", "group": "bad"}])
        CheckerSensor(task_id="asset", pipelines=["forms_asset"], timeout=60, poke_interval=2)
        CheckerSensor(task_id="remote", external_activities=[{"dagId": "forms_up", "projectId": 456, "group": "good"}])
"""
SAY = 'echo "$TEXT" > "$AIRFLOW_HOME/work/$AIRFLOW_CTX_TASK_ID"'


def test_documents_say_what_python_dags_say(airflow):
    say = {"name": "say", "type": "shell", "command": SAY, "forEach": ["eu", "us"]}
    say["env"] = {"TEXT": "{{item}} {{ item | upper }} ${first.DATE} {{note}}"}
    good = {"name": "good", "type": "group", "activities": [say, work(after="say", airflow={"outlets": "jm://forms"})]}
    bad = {"name": "bad", "type": "group", "activities": [{"name": "exit", "type": "shell", "command": "exit 1"}]}
    up = idle("forms_up", activities=[good, bad], parameters=[{"name": "note", "default": "it's $HOME"}])
    wait = checker("wait", deferrable=True)
    wait["dependsOn"] = {"externalActivities": [{"pipelineName": "forms_up", "group": "good"}]}
    late = idle("forms_late", activities=[wait, work(after="wait")], trigger={**NOT_YET, "lagDays": 2})
    on_asset = pipeline("forms_asset", None, [work()], trigger={"assets": "jm://forms"})
    ignored = {".airflowignore": "drafts/", "drafts/forms_draft.pipeline.yml": idle("forms_draft")}
    airflow.mark("hold", "forms_up", 9, task="good.work")
    airflow.deploy("forms", {**files(up, late, on_asset), **ignored, "load.py": PYTHON})
    listed = airflow.api("GET", "dags", params={"dag_id_pattern": "forms_"})["dags"]
    assert sorted(dag["dag_id"] for dag in listed) == ["forms_asset", "forms_late", "forms_soft", "forms_up"]

    upstream, lagging = airflow.trigger("forms_up", fire_of(9)), airflow.trigger("forms_late", fire_of(11))
    airflow.until(lambda: "good.work.09 start" in str(airflow.rows("forms_up")), "the group's last task")
    airflow.until(lambda: "`good.*` is running" in airflow.log("forms_late", lagging, "wait"), "a check", 90)
    airflow.mark("hold", "forms_up", 9, task="good.work", on=False)
    assert airflow.ended("forms_up", upstream) == "failed"
    assert (airflow.stack.home / "work/good.say.us").read_text() == "us US 2026-03-09 it's $HOME\n"

    (soft,) = airflow.run("forms_soft", fire_of(9))
    assert airflow.states("forms_soft", soft) == {
        "missing": "skipped",
        "failed": "failed",
        "remote": "success",
        "asset": "success",
    }
    assert (airflow.ended("forms_late", lagging), airflow.days("forms_late")) == ("success", [9])
    (by_asset,) = airflow.until(lambda: airflow.runs("forms_asset"), "the asset's run")
    assert (by_asset["run_type"], airflow.ended("forms_asset", by_asset["dag_run_id"])) == (
        "asset_triggered",
        "success",
    )
    assert airflow.days("forms_asset") == [9]
