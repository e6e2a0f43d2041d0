"""`notify` through Airflow's own DagBag and serialiser, and the SMTP provider's notifier."""

import json
import sys
from dataclasses import replace

import pytest
from airflow.dag_processing.dagbag import BundleDagBag
from airflow.sdk import BaseNotifier
from airflow.sdk._shared.secrets_masker import redact
from airflow.serialization.serialized_objects import DagSerialization

from airflow_jm_provider.core.notifications.message import Message
from airflow_jm_provider.core.notifications.wording import word_message
from airflow_jm_provider.core.spec.settings import Notifier
from airflow_jm_provider.factory.notifiers import build_destination
from airflow_jm_provider.runtime.destinations import Destination
from tests.mailbox import SMTP_NOTIFIER, mailbox
from tests.support import LOADER, cli_json, files, pipeline
from tests.unit.test_notifications import cause, row

MAIL = {"class": SMTP_NOTIFIER, "args": {"to": "oncall@example.com"}}
ALERTS = """
    from airflow.sdk import BaseNotifier
    SEEN = []

    def page(context):
        SEEN.append(context["jm"]["subject"])

    async def page_later(context):
        page(context)

    def hook(url, api_key):
        raise ValueError(f"cannot post to {url} with {api_key}")

    class Hook(BaseNotifier):
        def __init__(self, url: str, headers: dict):
            super().__init__()
            self.url, self.headers = url, headers
        def notify(self, context):
            raise ConnectionError(f"{self.url} refused {self.headers}")

    def takes_two(context, message):
        pass

    class Chat(BaseNotifier):
        template_fields = ("text",)
        def __init__(self, text: str, channel: str = "ops"):
            super().__init__()
            self.text, self.channel = text, channel
        async def async_notify(self, context):
            SEEN.append(self.text)
"""
ODD = "<b>{{ 6 * 7 }}</b> & {% raw %}"
WORDING = word_message(
    Message(kind="warning", causes=(cause(reason=ODD),), deadlines=(row("atRisk", owners=(ODD,)),)),
    "http://airflow",
)


@pytest.fixture
def deploy(folder, monkeypatch):
    def make(contents):
        root = folder({"notify_alerts.py": ALERTS, **contents})
        monkeypatch.setattr(sys, "path", [*sys.path, str(root)])
        return root

    yield make
    sys.modules.pop("notify_alerts", None)


def senders(root):
    """For the file of each sender DAG, its routes as the API server reads them."""
    bag = BundleDagBag(dag_folder=root, bundle_path=root, bundle_name="main")
    assert not bag.import_errors
    stored = [DagSerialization.to_dict(dag)["dag"] for dag in bag.dags.values() if dag.dag_id.startswith("jm_notify.")]
    assert len({dag["dag_id"] for dag in stored}) == len(stored)
    return {dag["relative_fileloc"]: routes_of(dag) for dag in stored}


def routes_of(stored):
    return {key: ids for task in stored["tasks"] for key, ids in json.loads(task["__var"]["jm_routes"]).items()}


def test_there_is_no_sender_without_a_deadline_or_without_notify(deploy):
    documents = files(pipeline("a", notify=MAIL), pipeline("b", deadline="2h"))
    assert senders(deploy({"load.py": LOADER, **documents})) == {}


def test_a_document_replaces_its_project_s_notify_or_switches_it_off(deploy):
    own = {"class": "notify_alerts.Chat", "args": {"channel": "sales"}}
    documents = files(
        *(pipeline(n, deadline="2h", **k) for n, k in {"a": {}, "b": {"notify": own}, "c": {"notify": []}}.items())
    )
    routes = senders(deploy({"load.py": LOADER, "project.yml": {"defaults": {"notify": MAIL}}, **documents}))
    assert sorted(routes["load.py"].values()) == [["a"], ["b"]]


def test_one_destination_has_one_key_in_every_loader_and_in_python(deploy):
    python = """
        from airflow.providers.smtp.notifications.smtp import SmtpNotifier
        from airflow.sdk import DAG, TaskGroup
        from airflow_jm_provider import notify
        from notify_alerts import page

        def local(context): ...

        for name in "pq":
            with DAG(name, schedule="@daily", tags=["jm-deadline:2h"]) as dag, TaskGroup("group"):
                notify(dag, SmtpNotifier(to="oncall@example.com"), [page, local])
        notify(dag, lambda context: 1)
        notify(dag, lambda context: 2)
    """
    loader = LOADER.replace("globals()", "globals(), backfill_dag=False")
    contents = {"own.py": python, "x/load.py": loader, "y/load.py": loader}
    for name in "xy":
        contents[f"{name}/a.pipeline.yml"] = pipeline(name, deadline="2h", notify=[MAIL, "notify_alerts.page"])
    routes = senders(deploy(contents))
    assert routes["x/load.py"].keys() == routes["y/load.py"].keys() < routes["own.py"].keys()
    assert sorted(routes["own.py"].values()) == [["p", "q"]] * 3 + [["q"]] * 2


@pytest.mark.parametrize(
    ("notify", "message"),
    [
        ("notify_alerts.pager", "`notify` cannot use `notify_alerts.pager`: module 'notify_alerts' has no attribute"),
        ("notify_alerts.takes_two", "it must take one argument, the context"),
        (SMTP_NOTIFIER, "missing 1 required positional argument: 'to'"),
        ({"class": "notify_alerts.Chat", "args": {"chanel": "x"}}, "unexpected keyword argument 'chanel'"),
        ({"class": "notify_alerts.Chat", "args": {"text": "{{ jm.txt }}"}}, "did you mean `text`?"),
        ({"class": "notify_alerts.Chat", "args": {"text": "{{ jm.text"}}, "`text` is not a valid template"),
        ({"class": "notify_alerts.Chat", "args": {"text": "${DATE}"}}, "it has no date variables"),
    ],
)
def test_validate_names_a_bad_notifier(deploy, notify, message):
    [error] = cli_json("validate", deploy(files(pipeline("a", deadline="2h", notify=notify))))["errors"]
    assert message in error["message"] and error["line"] > 1


def test_a_notifier_s_secrets_are_in_no_stored_sender_no_error_and_no_log(deploy):
    url = "https://hooks.example.com/services/s3cret-path"
    works = {"class": "notify_alerts.Hook", "args": {"url": url, "headers": {"Authorization": "s3cret-token"}}}
    fails = {"class": "notify_alerts.hook", "args": {"url": url, "api_key": "s3cret-key"}}
    documents = (pipeline(n, deadline="2h", notify=k) for n, k in {"a": works, "b": fails, "c": url}.items())
    root = deploy({"load.py": LOADER, **files(*documents)})
    bag = BundleDagBag(dag_folder=root, bundle_path=root, bundle_name="main")
    [sender] = (dag for dag in bag.dags.values() if dag.dag_id.startswith("jm_notify."))
    assert "s3cret" not in json.dumps(DagSerialization.to_dict(sender))
    errors = [dag.doc_md for dag in bag.dags.values() if dag.dag_id.startswith("jm_broken.")]
    assert len(errors) == 2 and "s3cret" not in str(errors) and "https://hooks.example.com*** with ***" in str(errors)
    with pytest.raises(ConnectionError) as raised:
        build_destination(Notifier.model_validate(works)).send(WORDING, {})
    assert redact(str(raised.value)) == "https://hooks.example.com*** refused {'Authorization': '***'}"


def test_a_provider_that_is_not_installed_here_is_only_a_warning(deploy):
    found = cli_json("validate", deploy(files(pipeline("a", notify="airflow.providers.pigeon.notifications.Pigeon"))))
    assert not found["errors"] and "No module named 'airflow.providers.pigeon'" in found["warnings"][0]["message"]


@pytest.mark.parametrize(
    ("provider", "kind", "shown"),
    [
        ("slack", "warning", "Cause: &lt;b&gt;{{ 6 * 7 }}&lt;/b&gt; &amp; {% raw %}"),
        ("pagerduty", "warning", "trigger jm/feed"),
        ("pagerduty", "clear", "resolve jm/feed"),
    ],
)
def test_some_providers_get_defaults_of_their_own(provider, kind, shown):
    sent = []

    class Service(BaseNotifier):
        __module__ = f"airflow.providers.{provider}.notifications"
        template_fields = ("text", "action", "dedup_key")

        def __init__(self, text="This is a default message", action="trigger", dedup_key=None):
            super().__init__()
            self.text, self.action, self.dedup_key = text, action, dedup_key

        def notify(self, context):
            sent.append(f"{self.text} {self.action} {self.dedup_key}")

    Destination.of(Service(), None).send(replace(WORDING, kind=kind), {})
    assert shown in sent[0]


def test_mail_needs_only_an_address_and_text_stays_text(monkeypatch):
    own = {
        "to": "own@example.com",
        "subject": "[{{ jm.kind }}]",
        "html_content": "<i>{{ jm.cause.reason }}</i>{{ jm.html }}",
    }
    with mailbox() as (connection, mails):
        monkeypatch.setenv("AIRFLOW_CONN_SMTP_DEFAULT", json.dumps(connection))
        for args in (MAIL["args"], own, MAIL["args"]):
            build_destination(Notifier.model_validate({**MAIL, "args": args})).send(WORDING, {})
    escaped = "&lt;b&gt;{{ 6 * 7 }}&lt;/b&gt; &amp; {% raw %}"
    assert mails[0] == mails[2] == ("oncall@example.com", "Deadline at risk: report, because of feed", WORDING.html)
    assert mails[1] == ("own@example.com", "[warning]", f"<i>{escaped}</i>{WORDING.html}")
    assert WORDING.html.count(escaped) == 2 and "<b>" not in WORDING.html


def test_functions_and_asynchronous_notifiers_get_the_message(deploy):
    deploy({})
    for name in ("page", "page_later", "Chat"):
        build_destination(f"notify_alerts.{name}").send(WORDING, {})
    assert [WORDING.subject, WORDING.subject, WORDING.text] == sys.modules["notify_alerts"].SEEN
