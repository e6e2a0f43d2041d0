import json
import subprocess
import sys

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_jm_provider.core.spec import documents
from airflow_jm_provider.core.spec.documents import Document
from airflow_jm_provider.core.spec.folder import Folder
from tests.retail import Retail
from tests.support import DATA, EXAMPLES, catalog_of, chain, checker, cli, cli_json, files, pipeline, utc, write

FIRST = """\
metadata: {name: first}
spec:
  trigger: {cronExpression: "0 2 * * *"}
  activities:
    - {name: hello, type: shell, command: echo $HOME}
"""


def problems(root, kind="errors"):
    return [f"{p['file']}:{p['line']} {p['message']}" for p in cli_json("validate", root)[kind]]


def test_a_first_file_needs_a_name_a_cron_and_one_activity(folder):
    assert cli("validate", folder({"first.pipeline.yml": FIRST})) == (0, "1 DAG, 0 errors, 0 warnings\n")


def test_an_error_shows_file_line_source_and_what_to_write(folder):
    text = FIRST + "    - name: wait\n      type: checker\n      dependsOn:\n        pipelines:\n"
    code, printed = cli(
        "validate", folder({"orders.pipeline.yml": text + "        - projectName: retail\n          name: x"})
    )
    assert code == 1
    assert printed.splitlines()[:3] == [
        "orders.pipeline.yml:10:11: `projectName` is not supported; write `projectId` (a number)",
        "   10 |         - projectName: retail",
        "      |           ^",
    ]


def test_all_of_a_files_errors_come_at_once(folder):
    text = """\
    metadata: {name: many}
    spec:
      shedule: daily
      trigger: {cronExpression: "61 2 * * *"}
      owner: a
      owner: b
      activities:
        - {name: a, type: shell, command: ls, retrys: 2}
        - {name: b, type: shel}
        - {name: c, type: empty, depend_on: {activities: [a]}}
        - {name: d, type: sql, connection: w, sql: "select ${Date}", dependsOn: {activities: [aa, b]}}
        - {name: e, type: shell}
    """
    found = problems(folder({"many.pipeline.yml": text}))
    expected = ["3 unknown key `shedule`", "4 `61 2 * * *` is not a cron", "6 `owner` is written twice", "8 `retrys`"]
    expected += [
        "9 unknown activity type `shel`; did you mean `shell`?",
        "10 unknown key `depend_on`; did you mean `dependsOn`?",
    ]
    expected += [
        "11 `${Date}` is not a date variable",
        "11 no activity is named `aa`; did you mean `a`?",
        "12 `command` is missing",
    ]
    assert len(found) == len(expected), found
    for message, start in zip(found, expected, strict=True):
        assert message.startswith(f"many.pipeline.yml:{start}")


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"checkerConfig": {"checks": []}}, "list the upstreams under `dependsOn`"),
        ({"timeout": 7200}, "`checkIntervalInSeconds` x `maxCheckTimes`"),
        ({"type": "sensor"}, "write `type: checker`"),
        ({"sensorType": "tos"}, "write `type: checker`"),
        ({"dependsOn": {"externalActivities": [{"pipelineName": "p", "activityName": "a"}]}}, "write `name`"),
        ({"dependsOn": {"pipelines": [{"pipelineName": "p"}]}}, "write `name` here"),
        ({"dependsOn": None}, "a checker needs `dependsOn`"),
        ({"dependsOn": ["up"]}, "`dependsOn` must be a mapping"),
        ({"dependsOn": {"pipelines": [{"name": "own"}]}}, "only wait for its own past"),
        ({"dependsOn": {"pipelines": [{"name": "own", "offsets": [-1, 0]}]}}, "only wait for its own past"),
        (
            {"dependsOn": {"pipelines": [{"name": "p", "offsetsType": "interval", "offsets": [0, -1]}]}},
            "the lower first",
        ),
        ({"dependsOn": {"pipelines": [{"name": "p", "offsetsType": "INTERVAL", "offsets": [-10000, 0]}]}}, "10,000"),
        ({"dependsOn": {"activities": ["wait"]}}, "wait for each other: wait > wait"),
        ({"maxCheckTimes": 0}, "greater than or equal to 1"),
        ({"maxCheckTimes": "many"}, "must be a whole number, not `many`"),
        ({"airflow": {"pol": "x"}}, "did you mean `pool`?"),
        ({"name": "a b"}, "cannot be a name"),
    ],
)
def test_a_refused_checker_is_told_what_to_write(folder, change, advice):
    (found,) = problems(folder(files(pipeline("own", activities=[{**checker("wait", "up"), **change}]))))
    assert advice in found


@pytest.mark.parametrize(
    ("trigger", "advice"),
    [
        ({"cronExpression": "0 30 5 * * ?"}, "has 6 fields; write five"),
        ({"cronExpression": "0 0 30 2 *"}, "not a cron that ever fires"),
        ({"cronExpression": None}, "`cronExpression` is missing"),
        ({"timezone": "Asia/Shangai"}, "`Asia/Shanghai`"),
        ({"startDate": "01/02/2026"}, "write the year first"),
        ({"startDate": "2026-02-01", "endDate": "2026-01-01"}, "swap them"),
        ({"catchup": True}, "needs a `startDate`"),
        ({"cronExpression": "0 * * * *", "frequency": "daily"}, "fires hourly, more often"),
    ],
)
def test_a_refused_trigger(folder, trigger, advice):
    (found,) = problems(folder(files(pipeline("p", trigger=trigger))))
    assert advice in found


def test_two_files_with_one_name_are_an_error_each(folder):
    found = problems(folder({"a.pipeline.yml": FIRST, "b/a.pipeline.yaml": FIRST}))
    assert [message.split(";")[0] for message in found] == [
        "a.pipeline.yml:1 `first` is also the name in b/a.pipeline.yaml",
        "b/a.pipeline.yaml:1 `first` is also the name in a.pipeline.yml",
    ]


@pytest.mark.parametrize(
    "written",
    [
        "2026-01-01",
        '"2026-01-01"',
        "2026/1/1",
        "20260101",
        "'20260101'",
        "2026-01-01T00:00:00+08:00",
        "2025-12-31 16:00:00Z",
    ],
)
def test_start_dates_mean_the_same_instant(folder, written):
    text = FIRST.replace('* *"}', f'* *", timezone: asia/shanghai, startDate: {written}}}')
    assert catalog_of(folder({"a.pipeline.yml": text}))["first"].timing.start == utc("2025-12-31T16:00")


@pytest.mark.parametrize("name", ["2024", "no", "007", "1.10", "每日报表"])
def test_a_file_is_read_as_its_author_meant(folder, name):
    text = f"""\
    kind: pipeline
    metadata: {{name: {name}, projectId: "123"}}
    spec:
      description:
      tags: one
      trigger: {{type: Scheduled, cronExpression: 0 2 * * *, endDate: ~}}
      activities:
        - &base
          name: {name}
          type: Checker
          maxCheckTimes: "5"
          retryPolicy:
          dependsOn:
            activities:
            pipelines: [{{name: up, offsetsType: nearest, offsets: ["0"]}}]
        - <<: *base
          name: on
    """.replace("\n    ", "\n")[4:]
    root = folder({"a.PIPELINE.YML": b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(), "._a.pipeline.yml": b"\0"})
    loaded = catalog_of(root)[f"123.{name}"]
    assert {task: budget.times for task, budget in loaded.budgets.items()} == {name: 5, "on": 5}
    assert [(wait.dag_id, str(wait.offsets)) for wait in loaded.waits] == [("123.up", "[0]")] * 2


def test_the_vendors_three_shapes(folder):
    root = folder({"report.pipeline.yml": (DATA / "dataleap.yml").read_bytes()})
    loaded = catalog_of(root)["9.report"]
    assert [(w.checker, w.label, str(w.offsets)) for w in loaded.waits] == [
        ("whole_pipeline", "12345.orders", "[0]"),
        ("one_activity", "12345.orders / transform", "[0]"),
        ("mixed", "123.orders", "[0]"),
        ("mixed", "9.users", "[0]"),
        ("mixed", "456.traffic / aggregate", "[0]"),
    ]
    assert [(b.interval, b.times) for b in loaded.budgets.values()] == [(60, 120), (60, 3000), (120, 90)]
    ignored = [message.split("`")[1] for message in problems(root, "warnings") if "is ignored" in message]
    assert ignored == ["runAs", "schedulingResourceGroupName", "source", "engineType", "engineQueue"]


def test_projects_nest_and_a_document_has_the_last_word(folder):
    own = pipeline("p", tags=["own"], retryPolicy={"maxRetries": 9}, waits=["up"])
    root = folder(
        {
            "project.yml": "timezone: Asia/Tokyo\ndefaults: {tags: [all], maxCheckTimes: 7, retryPolicy: {timeoutSeconds: 5}}",
            "team/project.yml": "projectId: 7\ndefaults: {owner: team, trigger: {startDate: 2026-01-01}}",
            "team/deep/p.pipeline.yml": own,
        }
    )
    loaded = catalog_of(root)["7.p"]
    spec = loaded.document.model.spec
    assert (spec.owner, spec.tags, spec.trigger.start) == ("team", ["own", "all"], utc("2026-01-01T00:00+09:00"))
    assert (spec.retry_policy.max_retries, spec.retry_policy.timeout_seconds, loaded.budgets["wait"].times) == (9, 5, 7)


def test_a_project_holds_from_whichever_root_it_is_seen(folder):
    root = folder({"project.yml": "name: another tool's", "a/project.yml": "projectId: 7", "a/b/p.pipeline.yml": FIRST})
    assert [list(catalog_of(root / below).pipelines) for below in ("a", "a/b")] == [["7.first"]] * 2


def test_a_broken_file_leaves_the_others_usable_but_may_hide_a_downstream(folder):
    root = folder({"a.pipeline.yml": FIRST, "b.pipeline.yml": "spec: ["})
    made = cli_json("backfill", "plan", "first", "--dir", root, "--to", "2026-01-01")
    assert len(made["steps"]) == 1
    call = ("backfill", "plan", "first", "--dir", root, "--to", "2026-01-01", "--downstream", "all")
    assert "b.pipeline.yml:2:1: not valid YAML" in cli_json(*call)["error"] and cli(*call)[0]


def test_a_broken_project_holds_back_only_its_own_folder(folder):
    root = folder({"a/project.yml": "projectID: x", "a/a.pipeline.yml": FIRST, **files(pipeline("other"))})
    report = cli_json("validate", root)
    assert (report["dags"], [error["file"] for error in report["errors"]]) == (["other"], ["a/project.yml"])


def test_no_external_dependency_is_dropped(folder):
    activities = chain("a", "b")
    activities[1]["dependsOn"]["pipelines"] = ["x"]
    loaded = catalog_of(folder(files(pipeline("p", activities=activities, dependsOn={"pipelines": ["y"]}))))["p"]
    assert loaded.tasks == {
        "wait_for_upstreams": (),
        "a": ("wait_for_upstreams",),
        "b__wait": ("a",),
        "b": ("b__wait",),
    }
    assert {wait.checker: wait.dag_id for wait in loaded.waits} == {"b__wait": "x", "wait_for_upstreams": "y"}


def test_variables_and_names_in_commands(folder):
    commands = {"a": "echo ${Date} ${HOME} ${#x[@]}", "b": "echo {{dtt}} {{ ds }}", "c": "docker ps -f '{{.Names}}'"}
    activities = [{"name": name, "type": "shell", "command": command} for name, command in commands.items()]
    root = folder(files(pipeline("p", activities=activities, parameters=[{"name": "dt"}])))
    assert ["${Date}" in message for message in problems(root, "warnings")] == [True]
    unknown, braces = problems(root)
    assert "did you mean `dt`?" in unknown and "{% raw %}" in braces


def test_checks_across_a_folder(folder):
    root = folder(
        files(
            pipeline("orders", activities=chain("transform")),
            pipeline("hourly", "10 * * * *"),
            pipeline("late", "0 23 * * *"),
            pipeline("typo", waits=[{"pipelineName": "orders", "name": "transfrom"}, "ordres"]),
            pipeline("nearest", waits=[{"name": "hourly", "offsets": [0]}]),
            pipeline("hasty", waits=["late"], maxCheckTimes=60),
            pipeline("ping", waits=["pong"]),
            pipeline("pong", waits=["ping"]),
            pipeline("left", activities=[*chain("first"), checker("then", "right")]),
            pipeline("right", waits=[{"pipelineName": "left", "name": "first"}]),
        )
    )
    loop, typo = problems(root)
    assert "ping > pong > ping" in loop or "pong > ping > pong" in loop
    assert "did you mean `transform`?" in typo
    hasty, nearest, unknown = problems(root, "warnings")
    assert "only due after 21:00:00" in hasty and "offsetsType: ALL" in nearest and "did you mean `orders`?" in unknown


def test_finding_one_document_reads_only_what_it_needs(folder, tmp_path, mocker):
    many = {f"team/{name}": document for name, document in files(*(pipeline(f"p{n}") for n in range(30))).items()}
    root = folder({**many, "team/odd.pipeline.yml": pipeline("hidden")})
    read = mocker.spy(documents, "read_source")
    assert [Folder(root, hints=tmp_path / "hints").find(name).dag_id for name in ("p7", "hidden")] == ["p7", "hidden"]
    assert [call.args[1] for call in read.call_args_list] == ["team/p7.pipeline.yml", "team/odd.pipeline.yml"]
    again = Folder(root, hints=tmp_path / "hints")
    assert again.find("hidden") and "names" not in vars(again)  # the folder was not even listed
    (root / "team/odd.pipeline.yml").rename(root / "moved.pipeline.yml")
    assert Folder(root, hints=tmp_path / "hints").find("hidden").source.name == "moved.pipeline.yml"


def test_documents_survive_the_trip_through_json():
    for document in Folder(EXAMPLES).load().documents:
        data = json.loads(json.dumps(document.dump()))
        restored = Document.restore(data)
        assert (restored.model, restored.text) == (document.model, (EXAMPLES / document.source.name).read_text())
        del data["text"]  # as the first release serialised it
        assert (Document.restore(data).model, Document.restore(data).text) == (document.model, "")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_documents_text_is_only_its_own(folder, newline):
    second, third = (FIRST.replace("first", name) for name in ("第二", "third"))
    text = f"# all three\n---\n{FIRST}\n# the second\n---\n{second}---\n--- # the third\n{third}# the end"
    found = Folder(folder({"a.pipeline.yml": text.replace("\n", newline).encode()})).load().documents
    assert [d.text for d in found] == [f"---\n{FIRST}", f"---\n{second}", f"--- # the third\n{third}# the end\n"]


def test_the_schema_accepts_the_examples_and_refuses_a_typo():
    validator = jsonschema.Draft202012Validator(cli_json("schema"))
    for path in [*EXAMPLES.rglob("*.yml"), DATA / "dataleap.yml"]:
        validator.validate(json.loads(json.dumps(yaml.safe_load(path.read_bytes()), default=str)))
    assert not validator.is_valid(pipeline("p", shedule="daily"))


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{f'*a{n - 1}, ' * 10}]\n" for n in range(1, 12)
)
CAPPED = "import resource as r, sys; r.setrlimit(r.RLIMIT_DATA, (400 << 20,) * 2); r.setrlimit(r.RLIMIT_CPU, (10, 10));"


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_each_limit_is_refused_under_a_cap_on_memory_and_time(folder):
    cases = {
        "big": (FIRST + "#" * (5 << 20), "larger than 5 MB"),
        "deep": ("[" * 1_000_000, "deeper than 64"),
        "deep_alias": ("a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 99)), "deeper than 64"),
        "bomb": (BOMB, "1,000,000 nodes"),
        "circle": ("a: &a [*a]", "no anchor `&a` ends"),
        "wide": (FIRST + "    - {name: a, type: empty}\n" * 5000, "more than 5,000 entries"),
        "gbk": ("# 报表\n".encode("gbk") + FIRST.encode(), "save it as UTF-8"),
        "tabs": (FIRST.replace("  trigger", "\ttrigger"), "spaces, not tabs"),
        "nbsp": (FIRST.replace("metadata: ", "metadata:\xa0"), "no-break spaces"),
        "nbsp_within": (FIRST.replace("{name: first}", "\n  name:\xa0first"), "no-break spaces"),
        "colon": (FIRST.replace("spec:", "spec："), "full-width colon"),
        "fence": (f"```yaml\n{FIRST}```", "Markdown fence"),
        "braces": (FIRST.replace("echo $HOME", "{{dt}}"), "put quotes around"),
        "tag": ("a: !!python/name:os.system ''", "tags are not supported"),
    }
    root = folder({f"{name}.pipeline.yml": text for name, (text, _) in cases.items()})
    plan = ["backfill", "plan", "m", "--dir", str(folder(files(pipeline("m", "* * * * *")), "minutely"))]
    reports = [
        subprocess.run(
            [
                sys.executable,
                "-c",
                f"{CAPPED} from airflow_jm_provider.cli.main import main; main()",
                *call,
                "-o",
                "json",
            ],
            capture_output=True,
        )
        for call in (["validate", str(root)], [*plan, "--from", "1971-01-01", "--to", "2020-01-01"])
    ]
    errors = json.loads(reports[0].stdout)["errors"]
    found = {name: str([e["message"] for e in errors if e["file"] == f"{name}.pipeline.yml"]) for name in cases}
    assert {name: cause in found[name] for name, (_, cause) in cases.items()} == dict.fromkeys(cases, True), found
    assert "more than 100,000 steps" in json.loads(reports[1].stdout)["error"]


def places(data):
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        yield data, key
        if isinstance(value, dict | list):
            yield from places(value)


JUNK = [
    None,
    "",
    " ",
    "x",
    "-1",
    0,
    10**30,
    1.5,
    True,
    [],
    [None],
    [[]],
    {},
    {"name": None},
    "${",
    "{{",
    "'",
    "1 +",
    "\0",
    "a.b.c.d.e",
]


@settings(max_examples=200)
@given(st.data())
def test_no_mangled_document_gives_a_traceback(tmp_path_factory, data):
    documents = {**Retail().files, "r.pipeline.yml": yaml.safe_load((DATA / "dataleap.yml").read_bytes())}
    name = data.draw(st.sampled_from(sorted(documents)))
    for _ in range(data.draw(st.integers(1, 3))):
        parent, key = data.draw(st.sampled_from(list(places(documents[name]))))
        parent[key] = json.loads(json.dumps(data.draw(st.sampled_from(JUNK))))
    text = yaml.safe_dump(documents[name], sort_keys=False)
    cut = data.draw(st.integers(0, len(text)))
    documents[name] = (
        text[:cut]
        + data.draw(st.sampled_from(["", "", "", "", ":", "\n", "*a", "&a ", "---\n", "? ", "<<: "]))
        + text[cut:]
    )
    report = cli_json("validate", write(tmp_path_factory.getbasetemp() / "mangled", documents))
    assert all(error["line"] >= 1 and error["message"] for error in report["errors"])


def test_a_folder_is_served_with_no_airflow_and_a_pipeline_with_no_sqlglot(folder):
    script = "import sys; from airflow_jm_provider.cli.main import main; main(); print({'airflow', 'sqlglot'} & set(sys.modules))"
    call = ["backfill", "plan", "first", "--dir", str(folder({"a.pipeline.yml": FIRST})), "--to", "2026-01-01"]
    assert subprocess.check_output([sys.executable, "-c", script, *call], text=True).endswith("set()\n")
