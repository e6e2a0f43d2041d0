import re
import subprocess

import pytest

from airflow_jm_provider.core.cycles.variables import has_fixed_part
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.templates.shell import fill_shell
from tests.support import files, pipeline
from tests.unit.test_documents import FIRST, problems
from tests.unit.test_templates import CLOCK, rendered

VALUES = {
    "yyyy-MM-01": "2026-03-01",
    "yyyyMM01": "20260301",
    "yyyy/MM/15": "2026/03/15",
    "yyyy-01-01": "2026-01-01",
    "yyyy-12-31": "2026-12-31",
    "yyyy-MM-01-1": "2026-02-01",
    "yyyy-MM-01+1M": "2026-04-01",
    "yyyy-MM-1": "2026-02",
    "yyyy-MM-12": "2025-03",
    "yyyy-MM-15M": "2024-12",
    "yyyy-MM-9d": "2026-02",
    "yyMMdd": "260309",
    "dd/MM/yy": "09/03/26",
    "yyyyMMdd-1d": "20260308",
    "yyyyMMdd - 2w": "20260223",
    "DATE-1y": "2025-03-09",
    "date-1h": "20260308",
    "HH:mm-30min": "23:30",
    "last_DATE-1M": "2026-02-28",
    "yyyy-MM-dd 00:00:00": "2026-03-09 00:00:00",
    "yyyy-MM-dd 23:59:59.999-1": "2026-03-08 23:59:59.999",
    "yyyy-MM-ddTHH:00:00+1": "2026-03-09T01:00:00",
    "yyyymmddhh24miss": "20260309000000",
    "mm:ss": "00:00",
}
REFUSED = [
    *"yyyy-ww yyyyww yyyyQ YYYYMMDD YYYY-MM-DD yyyy-M-d dd/MMM/yyyy d/M/yyyy hh:mm HH:MM:ss yyyy-MM-15".split(),  # noqa: SIM905
    *"Date-1 DATE-1m DATE-1day DATE-$n DATE,-1 DATE:0:4 DATE//-/ yyyy-MM-01-1d last_DATE+1d DATE-{{v}}".split(),  # noqa: SIM905
    "yyyy-MM-dd HH:mm:ss+0800",
]


def run(command):
    return subprocess.run(["bash", "-c", fill_shell(rendered(command, "x"))], capture_output=True, text=True)


def test_patterns_give_their_values():
    assert {pattern: CLOCK.value(pattern) for pattern in VALUES} == VALUES
    assert run('echo "' + "|".join(f"${{{p}}}" for p in VALUES) + '"').stdout == "|".join(VALUES.values()) + "\n"
    assert [has_fixed_part(f"${{{p}}}") for p in ("yyyy-MM-01", "yyyy-MM-1", "yyyyMMddhh24")] == [True, False, False]


@pytest.mark.parametrize("written", [*(f"${{{pattern}}}" for pattern in REFUSED), "$[yyyymmdd-1]"])
def test_what_is_no_pattern_is_an_error_wherever_it_stands(folder, written):
    activities = [
        {"name": "a", "type": "shell", "command": f"echo {written}"},
        {"name": "b", "type": "sql", "connection": "w", "sql": f"SELECT '{written}'"},
        {"name": "c", "type": "python", "callable": "m.f", "args": {"days": [written]}},
    ]
    found = problems(
        folder(files(pipeline("p", activities=activities, parameters=[{"name": "v"}], variables={"w": written})))
    )
    assert len(found) == 4 and all(re.search("date variable|shifts|unit|two things", message) for message in found), (
        found
    )
    with pytest.raises(JmError):
        run(f"echo {written}")


def test_the_shells_own_expansions_reach_it(folder):
    command = (
        "a=(1 2); YYYYMM=ym; for DD in 5; do :; done; DATE=2020-01; HOME=h; dd01=z\n"
        "echo ${HOME} ${x:-1d} ${#a[@]} ${day:-1} ${YYYYMM} ${DD} ${DATE//-/} ${dd01} ${address-none} ${DATE_DIR-d}"
    )
    assert run(command).stdout == "h 1d 2 1 ym 5 202001 z none d\n"
    root = folder(files(pipeline("p", activities=[{"name": "a", "type": "shell", "command": command}])))
    assert problems(root) == problems(root, "warnings") == []


def test_a_name_like_ours_must_be_set_in_the_environment(monkeypatch):
    monkeypatch.setenv("YEAR", "1999")
    assert run("echo ${YEAR} '${Date}'").stdout == "1999 ${Date}\n"
    unset = run('echo "${Date}"')
    assert unset.returncode and "Date: is neither set nor a date variable" in unset.stderr


def test_an_error_points_into_a_long_command_or_a_file(folder):
    text = FIRST + "    - name: b\n      type: shell\n      command: |\n        ls\n        echo ${yyyy-MM-15}\n"
    text += "    - {name: c, type: sql, connection: w, path: q.sql}\n"
    command, query = problems(folder({"a.pipeline.yml": text, "q.sql": "SELECT 1,\n'${yyyy-ww}'"}))
    assert command.startswith("a.pipeline.yml:10 `${yyyy-MM-15}` could mean two things; write `${yyyy-MM}-15` for")
    assert query.startswith("a.pipeline.yml:11 q.sql:2: `${yyyy-ww}` is not a date variable")
