import sqlite3
import subprocess

import pytest
from jinja2.sandbox import SandboxedEnvironment

from airflow_jm_provider.core.cycles.schedule import cron_schedule
from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.templates.render import render, supplied_names, template_values
from airflow_jm_provider.core.templates.shell import fill_shell
from airflow_jm_provider.core.templates.sql import fill_sql
from airflow_jm_provider.core.templates.statements import Syntax
from tests.support import utc

CLOCK = Clock.of(cron_schedule("0 2 * * *", "UTC"), utc("2026-03-10T02:00"))
SQLITE, OTHER = Syntax.of("sqlite"), Syntax.of("oracle")
TRICKY = [
    "it's",
    'say "hi"',
    "$(echo no) `echo no` $HOME",
    "a\nb",
    "{{ 7 * 7 }} ${date}",
    "\\",
    "'; --",
    "*  ?",
    "",
    "订单",
    "a[$(echo no)]",
]


def rendered(source, value, default="${date}"):
    names = template_values(CLOCK, {"columns": "1, 2"}, {"v": default, "own": "a; b ${DATE}"}, {"v": value})
    names |= {"params": {name: names[name] for name in ("v", "own")}, "dag_run": {"conf": {"v": value}}}
    return render(source, CLOCK, SandboxedEnvironment(), names, supplied_names({"v": default}, {"v": value}))


@pytest.mark.parametrize("value", TRICKY)
@pytest.mark.parametrize(
    "command",
    [
        "printf '<%s>' {{v}}",
        'printf %s "<{{ v }}>"',
        "printf %s '<{{v}}>'",
        "# it's {{v}}\nx=(a); : ${#x[@]} ${x[0]} ${HOME:-x}; printf %s \"$(printf '<%s>' {{v}})\"",
        "cat <<END\n<{{v}}>\nEND",
        "cat <<'END'\n<{{v}}>\nEND",
        ": <<END\nit's\nEND\nprintf '<%s>' {{v}}",
    ],
)
def test_a_value_stays_text_in_a_command(command, value):
    printed = subprocess.check_output(["bash", "-c", fill_shell(rendered(command, value))], text=True)
    assert printed.removesuffix("\n") == f"<{value}>"


@pytest.mark.parametrize(
    ("command", "value"), [("echo $(( {{v}} ))", "a[$(id)]"), ("cat <<'END'\n{{v}}\nEND", "END\nid")]
)
def test_a_value_that_cannot_stay_text_is_refused(command, value):
    with pytest.raises(JmError):
        fill_shell(rendered(command, value))


@pytest.mark.parametrize(
    "command",
    [
        "[[ {{v}} -gt 5 ]]",
        "n={{v}}; (( n > 5 ))",
        "let n={{v}}",
        "declare -i n={{v}}",
        "s=abc; echo ${s:{{v}}}",
        "s=(a); echo ${s[{{v}}]}",
        "echo $[ {{v}} ]",
        "[[ -v {{v}} ]]",
    ],
)
def test_no_arithmetic_runs_a_command_in_a_subscript(command):
    with pytest.raises(JmError, match="subscript"):
        fill_shell(rendered(command, "a[$(id)]"))
    assert "7" in fill_shell(rendered(command, "7"))


@pytest.mark.parametrize("value", [*TRICKY, "1 OR 1", "name", "2026-01-01"])
@pytest.mark.parametrize("query", ["SELECT '{{v}}'", "SELECT {{v}}", "SELECT /* {{v}} it's */ '' || '{{v}}' -- {{v}}"])
def test_a_value_stays_text_in_a_query(query, value):
    assert sqlite3.connect(":memory:").execute(fill_sql(rendered(query, value), SQLITE)).fetchall() == [(value,)]


def test_numbers_defaults_and_variables_are_written_as_they_are():
    assert fill_sql(rendered("SELECT {{columns}} FROM t_{{v}}", "${date}"), OTHER) == "SELECT 1, 2 FROM t_20260309"
    assert fill_sql(rendered("SELECT 1 FROM {{v}}", "s.t", "s.t"), OTHER) == "SELECT 1 FROM s.t"
    assert fill_sql(rendered("SELECT 1-{{v}}", -5), SQLITE) == "SELECT 1-(-5)"
    with pytest.raises(JmError, match="cannot stand at this place"):
        fill_sql(rendered("SELECT 1 FROM t_{{v}}", "x; DROP TABLE y"), SQLITE)
    with pytest.raises(JmError, match=r"parameter `v`.*cannot quote"):
        fill_sql(rendered("SELECT '{{v}}'", "it's"), OTHER)
