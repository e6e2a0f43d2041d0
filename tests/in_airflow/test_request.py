"""The options, the operator's arguments, the trigger form and the API all come from `request_keys.py`."""

import inspect
import json
import re
import shutil
import subprocess
import sys
from argparse import ArgumentParser
from datetime import date
from pathlib import Path

import pytest
from airflow.sdk import DAG
from airflow.serialization.serialized_objects import DagSerialization

from airflow_jm_provider import BackfillOperator
from airflow_jm_provider.cli.mount import airflow_commands
from airflow_jm_provider.core.backfill import request_keys
from airflow_jm_provider.core.backfill.request import Request, request_data
from airflow_jm_provider.core.backfill.request_keys import KEYS
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.factory.controller import controller_dag
from tests.stubs import STUB, stub_text
from tests.support import ROOT

#: Each released key in its three spellings: in JSON, as the operator's argument, and on the command line.
SPELLINGS = [
    ("from", "from_date", "2026-03-01T05:00:00", "--from 2026-03-01T05:00"),
    ("to", "to_date", "2026-03-02", "--to 2026-03-02"),
    ("datesIn", "dates_in", ["2026-03-01", "2026-03-03..2026-03-04"], "--dates-in 2026-03-01,2026-03-03..2026-03-04"),
    ("groups", "groups", 3, "--groups 3"),
    ("batch", "batch", 7, "--batch 7"),
    ("downstream", "downstream", ["b", "c"], "--downstream b,c"),
    ("upstream", "upstream", "needed", "--upstream needed"),
    ("activities", "activities", ["x", "y"], "--activities x,y"),
    ("fields", "fields", ["f"], "--fields f"),
    ("stale", "stale", True, "--stale"),
    ("dates", "dates", "wrong", "--dates wrong"),
    ("parameters", "parameters", {"p": "1", "q": "a=b"}, "--parameter p=1 --parameters q=a=b"),
    ("allowLoss", "allow_loss", True, "--allow-loss"),
    ("order", "order", "descending", "--order descending"),
    ("continueOnFailure", "continue_on_failure", True, "--continue-on-failure"),
    ("onlyFailedTasks", "only_failed_tasks", True, "--only-failed-tasks"),
    ("maxActiveRuns", "max_active_runs", 5, "--max-active-runs 5"),
    ("name", "name", "march", "--name march"),
]


def four_requests(conf, arguments, options):
    """What the API, the form, the operator and `airflow jm backfill run` each make of the same wish."""
    form = controller_dag().params
    form.update({"targets": ["a"], **conf})
    (jm,), parser = airflow_commands(), ArgumentParser()
    (backfill,) = (command for command in jm.subcommands if command.name == "backfill")
    for argument in next(command for command in backfill.subcommands if command.name == "run").args:
        argument.add_to_parser(parser)
    assert parser.format_help()
    sent = [
        {"targets": ["a"], **conf},
        form.validate(),
        BackfillOperator(task_id="b", targets="a", **arguments).request,
        request_data(vars(parser.parse_args(["a", *options.split()]))),
    ]
    return [Request.parse(data).dump() for data in sent]


def test_all_four_have_the_same_defaults():
    api, *others = four_requests({}, {}, "")
    assert others == [api] * 3
    assert set(api) == set(controller_dag().params) == set(BackfillOperator(task_id="b", targets="a").request)


@pytest.mark.parametrize(("key", "argument", "value", "options"), SPELLINGS, ids=[each[0] for each in SPELLINGS])
def test_all_four_mean_the_same_by_a_key(key, argument, value, options):
    defaults = Request.parse({"targets": "a"}).dump()
    assert defaults[key] != value
    assert four_requests({key: value}, {argument: value}, options) == [{**defaults, key: value}] * 4


def test_a_new_key_appears_in_all_four(tmp_path):
    """One line is added to a copy of the package."""
    shutil.copytree(ROOT / "airflow_jm_provider", tmp_path / "airflow_jm_provider")
    keys = tmp_path / Path(request_keys.__file__).relative_to(ROOT)
    line = '    spare_slots: Annotated[int, About("Spare slots", "keep 10% free", least=0)] = 2\n'
    keys.write_text(keys.read_text().replace("    allow_loss:", f"{line}    allow_loss:"))
    script = f"""
import json, sys
sys.path[:0] = [{str(tmp_path)!r}, {str(ROOT)!r}]
from tests.in_airflow.test_request import BackfillOperator, four_requests
found = four_requests({{}}, {{}}, "") + four_requests({{"spareSlots": 0}}, {{"spare_slots": 0}}, "--spare-slots 0")
print(json.dumps([[request["spareSlots"] for request in found], BackfillOperator.__init__.__doc__]))
"""
    values, docstring = json.loads(subprocess.check_output([sys.executable, "-c", script]).splitlines()[-1])
    assert values == [2] * 4 + [0] * 4
    assert ":param spare_slots: Keep 10% free. Default: 2." in docstring


def test_the_stub_for_editors_is_up_to_date():
    assert STUB.read_text("utf-8") == stub_text(), "run `python -m tests.stubs`"


def test_the_manual_describes_every_key():
    table = (ROOT / "docs/backfill.md").read_text("utf-8").partition("\n| Key |")[2].partition("\n\n")[0]
    described = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|([^|]*)\|", table, re.MULTILINE)))
    assert sorted(described) == sorted(key.json_name for key in KEYS.values())


def test_airflow_treats_the_operators_arguments_as_any_others():
    class Subclass(BackfillOperator):
        def __init__(self, **kwargs):
            super().__init__(order="descending", **kwargs)

    with DAG("own", default_args={"groups": 4, "conn_id": "warehouse"}) as dag:
        task = Subclass(task_id="one", targets="a", from_date="{{ ds }}", to_date=date(2026, 3, 2))
        mapped = BackfillOperator.partial(task_id="many", batch=2).expand(targets=["a", "b"])
    with pytest.raises(TypeError, match="group_count"):
        BackfillOperator(task_id="typo", targets="a", group_count=2)
    task.render_template_fields({"ds": "2026-03-01"})
    request = Request.parse(task.request)
    assert (request.groups, request.order, str(request.spans[0])) == (4, "descending", "2026-03-01..2026-03-02")
    assert task.jm_conn_id == "jm_default"
    assert [mapped.unmap({"targets": "b"}).request[key] for key in ("targets", "batch", "groups")] == ["b", 2, 4]
    assert DagSerialization.from_dict(DagSerialization.to_dict(dag)).task_ids == ["one", "many"]
    assert "from_date" in inspect.signature(BackfillOperator.__init__).parameters


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"groups": 13}, "`groups` must be 1 to 12, not 13"),
        ({"batch": 0}, "`batch` must be at least 1, not 0"),
        ({"name": "x" * 201}, "`name` has more than 200 characters"),
        ({"targets": []}, "`targets` is empty"),
        ({"parameters": "p"}, "`parameters` must be a mapping"),
        ({"parameters": {"p": {1}}}, "`p` was not a valid JSON value"),
        ({"order": "up"}, "`order` must be `ascending` or `descending`, not `up`"),
        ({"dates_in": "2026-03-01"}, "did you mean `datesIn`"),
    ],
)
def test_a_bad_value_is_refused_by_the_name_of_its_key(data, message):
    with pytest.raises(JmError, match=message):
        Request.parse({"targets": "a", **data})


def test_the_operator_refuses_too_many_groups_when_its_file_is_parsed():
    with pytest.raises(JmError, match="1 to 12"):
        BackfillOperator(task_id="b", targets="a", groups=13)


def test_the_command_tree_imports_only_the_standard_library():
    """Every `airflow` command builds it."""
    script = (
        "import sys; before = set(sys.modules); import airflow_jm_provider.cli.main; print(*set(sys.modules) - before)"
    )
    imported = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert {name.partition(".")[0] for name in imported} - sys.stdlib_module_names == {"airflow_jm_provider"}
