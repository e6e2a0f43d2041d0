"""A value set at trigger time is text or is refused. Each command really runs, and may only make marker files."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.templates.bash import Script
from airflow_jm_provider.core.templates.programs import worst_use_in_script
from airflow_jm_provider.core.templates.shell import fill_shell
from airflow_jm_provider.core.templates.sql import fill_sql
from airflow_jm_provider.core.templates.statements import Syntax
from tests.support import write
from tests.unit.test_templates import TRICKY, rendered

NAME = "O'Brien & Sons"
SCRIPTS = {
    "show.sh": '#!/bin/bash\nset -eu\nsay() { printf "<%s>" "$1"; }\ncase $# in 1|2) say "$1";; *) exit 1;; esac\n',
    "show.py": "import sys\nprint(f'<{sys.argv[1]}>')\n",
    "job.py": "import logging, sys\nprint(f'<{sys.argv[1]}>')\n",
    "wrap.sh": '#!/bin/sh\neval "echo $1"\n',
    "outer.sh": '#!/bin/sh\n"$(dirname "$0")/wrap.sh" "$@"\n',
    "wrap.py": "import os, sys\nos.system('echo ' + sys.argv[1])\n",
    # Stand-ins for programs that we cannot look into: a remote shell, and one that nobody has heard of.
    "bin/ssh": '#!/bin/sh\nshift; exec sh -c "$*"\n',
    "bin/opaque": b'#!/bin/sh\n# \xff\nsh -c "$1"; sh -c "echo $1"; sh -c "echo \'$1\'"; sh -c "echo \\"$1\\""; true\n',
}
EVALUATING = [
    'bash -c "echo {{v}}"',
    "sh -ec 'echo {{v}}'",
    "/bin/bash -o pipefail -c \"echo '{{v}}'\"",
    "eval echo {{v}}",
    "ssh host echo {{v}}",
    "timeout 5 env A=1 sh -c 'echo {{v}}'",
    "python3 -c \"print('{{v}}')\"",
    "echo {{v}} | xargs -I@ sh -c 'echo @'",
    "echo echo {{v}} | sh",
    "echo echo {{v}} |\n  bash -s x",
    "{ echo echo {{v}}; } | sh",
    "bash <<END\necho {{v}}\nEND",
    "bash <<'END'\necho {{v}}\nEND",
    "cat <<END | sh\necho {{v}}\nEND",
    'bash <<< "echo {{v}}"',
    "source <(echo echo {{v}})",
    "echo echo {{v}} > made.sh; bash made.sh",
    'x={{v}}\nbash -c "echo $x"',
    "export x={{v}}; sh -c 'eval echo $x'",
    'run() { eval "echo $1"; }; run {{v}}',
    'echo "$(eval echo {{v}})"',
    "echo `sh -c 'echo {{v}}'`",
    "trap 'echo {{v}}' EXIT",
    "awk 'BEGIN { print \"{{v}}\" }'",
    "find . -maxdepth 0 -exec sh -c 'echo {{v}}' ';'",
    "./wrap.sh {{v}}",
    "sh outer.sh {{v}}",
    "python3 wrap.py {{v}}",
    'bash -c "echo {{ params.v }}"',
    "bash -c \"echo {{ dag_run.conf['v'] | trim }}\"",
    "{% set w = v ~ '' %}eval echo {{ w }}",
    "{% macro m(x) %}{{ x }}{% endmacro %}eval echo {{ m(v) }}",
]
HARMFUL = [
    "x; touch marker",
    "touch marker",
    " A=1 /usr/bin/touc? marker",
    "--use-program=touch marker",
    "x & touch marker",
    "x&touch marker",
    "x & A=1 touch marker",
    "x & command touch marker",
    "x'&touch marker&'x",
    "$(touch marker)",
    "`touch marker`",
    "x\ntouch marker",
    "x >marker",
    "'; touch marker; '",
    '"; touch marker; "',
    "'); open('marker', 'w'); ('",
    '"; system("touch marker"); "',
]


@pytest.fixture
def run(tmp_path, monkeypatch):
    for name in SCRIPTS:
        write(tmp_path, {name: SCRIPTS[name]}).joinpath(name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}")

    def execute(command, value, **options):
        filled = fill_shell(rendered(command, value, **options), tmp_path)
        result = subprocess.run(["bash", "-c", filled], cwd=tmp_path, capture_output=True, text=True, input="")
        assert not (tmp_path / "marker").exists()
        return result.stdout.removesuffix("\n")

    return execute


@pytest.mark.parametrize("command", EVALUATING)
def test_what_evaluates_text_gets_only_words_and_dates(run, command):
    for value in [*HARMFUL, NAME, "two words", "-oOption=x"]:
        with pytest.raises(JmError, match="of the parameter `v` is refused"):
            run(command, value)
    assert [run(command, value) for value in ("north", "2026-01-05 08:00:00")] == ["north", "2026-01-05 08:00:00"]


@pytest.mark.parametrize(
    "command",
    [
        "psql -c \"select '{{v}}'\"",
        "mysql -e \"select '{{v}}'\"",
        "psql <<END\nselect {{v}}\nEND",
        "docker exec db psql -c 'select {{v}}'",
        "unheard-of --query 'select {{v}}'",
        "unheard-of \"select '{{v}}'\"",
    ],
)
def test_a_databases_client_evaluates_text(command):
    for value in ("1 or true", "x' or 'a", "1--", "1=1"):
        with pytest.raises(JmError, match="parameter `v`"):
            fill_shell(rendered(command, value))
    assert "2026-01-05" in fill_shell(rendered(command, "2026-01-05"))


@pytest.mark.parametrize(
    "command", ["{{v}}", "bash -c {{v}}", "eval '{{v}}'", "ssh host {{v}}", "echo {{v}} | sh", "x={{v}}; $x"]
)
def test_a_word_is_not_run_as_a_command(run, command):
    with pytest.raises(JmError, match="would run it as a command"):
        run(command, "./show.sh")


@pytest.mark.parametrize("value", HARMFUL)
def test_a_program_that_we_cannot_read_gets_nothing_that_could_run(run, value):
    with pytest.raises(JmError, match=r"parameter `v`.*`opaque` might evaluate"):
        run("opaque {{v}}", value)


@settings(max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(["x", " ", "&", "'", "touch marker", "t'ouch marker", "A=1", "?", "eval", ",", "\t"])))
def test_no_value_that_passes_for_prose_runs_anything(tmp_path_factory, parts):
    home = write(tmp_path_factory.getbasetemp() / "prose", {"opaque": SCRIPTS["bin/opaque"]})
    (home / "opaque").chmod(0o755)
    with contextlib.suppress(JmError):
        command = fill_shell(rendered("./opaque {{v}}", "".join(parts)), home)
        subprocess.run(["bash", "-c", command], cwd=home, capture_output=True)
    assert [path.name for path in home.iterdir()] == ["opaque"]


@pytest.mark.parametrize(
    "command",
    [
        "./show.sh {{v}}",
        "bash show.sh '{{v}}' && sh -c 'true' && eval true",
        "python3 show.py {{v}}",
        'bash -c \'printf "<%s>" "$1"\' _ {{v}}',
        'python3 -c \'import sys; print("<" + sys.argv[1] + ">")\' {{v}}',
        "printf '<%s>' {{v}} | sed s/zzz/y/ > out; cat out",
        "if [[ -d . && {{v}} != q ]]; then printf %s $'<{{v}}>'; fi",
        "python3 job.py {{ v | safe }}",
    ],
)
def test_any_value_reaches_what_is_known_to_take_it_as_data(run, command):
    for value in (NAME, *TRICKY[:4], HARMFUL[0]):
        assert run(command, value) == f"<{value}>"


@pytest.mark.parametrize(
    "value", [NAME, "salt & pepper", "AT&T", "订单（华东）", "https://h/p?a=1&b=2", "test run", "/data/my file"]
)
def test_names_and_sentences_reach_any_ordinary_program(run, value):
    assert run("nice python3 job.py {{v}}", value) == f"<{value}>"
    assert run('python3 job.py "Report for {{v}}"', value) == f"<Report for {value}>"


def test_what_the_author_wrote_is_not_held_to_it(run):
    command = "bash -c \"echo '{{own}}' '{{ params.own | upper }}' ${yyyy-MM-dd HH:mm} {{columns}} {{v}}\""
    assert run(command, "x") == "a; b 2026-03-09 A; B 2026-03-09 2026-03-09 00:00 1, 2 x"
    assert run("eval {{v}}", "echo a; echo b", default="echo a; echo b") == "a\nb"


def test_pieces_cannot_end_a_here_document(run):
    with pytest.raises(JmError, match="here-document"):
        run("cat <<'END'\nE{{v}}\nEND", "ND\ntouch marker")


@pytest.mark.parametrize(
    ("engine", "query"),
    [
        ("mysql", "SET @q = 'SELECT ''{{v}}'''; PREPARE s FROM @q"),
        ("postgres", "DO 'BEGIN PERFORM ''{{v}}''; END'"),
        ("postgres", "DO $$ BEGIN EXECUTE 'SELECT {{v}}'; END $$"),
        ("postgres", "SELECT dblink_exec('other', 'SELECT {{v}}')"),
        ("postgres", "COPY t TO PROGRAM 'gzip > {{v}}'"),
        ("duckdb", "FROM query('SELECT {{v}}')"),
        ("trino", "EXECUTE IMMEDIATE 'SELECT {{v}}'"),
        ("trino", "SELECT * FROM TABLE(shop.system.query(query => 'SELECT {{v}}'))"),
        ("mysql", "SELECT 1 /*! , {{v}} */"),
        ("mysql", "SELECT '\\{{v}}'"),
    ],
)
def test_sql_that_evaluates_a_string_refuses_it_too(engine, query):
    with pytest.raises(JmError, match="parameter `v`"):
        fill_sql(rendered(query, "' or '"), Syntax.of(engine))
    assert "north" in fill_sql(rendered(query, "north"), Syntax.of(engine))


@settings(max_examples=400)
@given(st.lists(st.sampled_from([*"'\"`()\\\n;|&<>#$ x=", "$(", "((", "<<E\n", "E\n", "case ", "[[ ", "sh ", "SLOT"])))
def test_any_text_can_be_judged(parts):
    assert worst_use_in_script(Script("".join(parts)), "SLOT", None).use in (0, 1, 2)
