"""Why a command is parsed before values go into it, and that bash parses it as we do."""

import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.templates.bash import UNQUOTED, Script
from airflow_jm_provider.core.templates.shell import fill_shell
from tests.unit.test_templates import rendered

VALUE = "it's  $HOME"


def bash(command, **variables):
    environment = {"PATH": os.environ["PATH"], **variables}
    return subprocess.run(["bash", "-c", command], env=environment, capture_output=True, text=True).stdout


@pytest.mark.parametrize("reference", ["$V", '"$V"', "'\"$V\"'"])
def test_no_one_way_to_write_an_environment_variable_suits_every_place(reference):
    commands = [
        "printf '<%s>\n' {{v}}",
        'printf "%s\n" "<{{v}}>"',
        "printf '%s\n' '<{{v}}>'",
        "cat <<'END'\n<{{v}}>\nEND",
    ]
    right = [f"<{VALUE}>\n"] * len(commands)
    assert [bash(command.replace("{{v}}", reference), V=VALUE) for command in commands] != right
    assert [bash(fill_shell(rendered(command, VALUE))) for command in commands] == right


def test_an_environment_variable_does_not_keep_a_value_from_running_in_a_second_shell():
    value = "x; echo ran"
    assert bash('sh -c "echo $V"', V=value) == "x\nran\n"
    with pytest.raises(JmError, match="would evaluate it as code"):
        fill_shell(rendered('sh -c "echo {{v}}"', value))


def quoted(opening, parts, closing):
    return st.lists(st.sampled_from(parts), max_size=4).map(lambda chosen: opening + "".join(chosen) + closing)


PIECES = st.one_of(
    st.sampled_from(["x", "x#", "=", "\\'", '\\"', "\\ ", "\\\\", "\\$", "\\;", "x\\\n"]),
    quoted("'", ["x", " ", '"', "\\", "$x", "`", "#", ";", "(", "\n", "<<E"], "'"),
    quoted('"', ["x", " ", "'", '\\"', "\\\\", "\\$", "\\`", "\\x", "#", ";", ")", "\n", "\\\n"], '"'),
)
WORDS = st.lists(PIECES, min_size=1, max_size=4).map("".join)


@settings(max_examples=100)
@given(st.lists(WORDS, min_size=1, max_size=6))
def test_bash_finds_the_words_that_we_find(words):
    command = "printf '%s@' " + " ".join(words) + " # it's over"
    assert bash(command).split("@")[:-1] == [word.translate(UNQUOTED) for word in Script(command).commands[0].words[2:]]


@settings(max_examples=100)
@given(
    st.lists(WORDS, max_size=3).map(" ".join),
    st.sampled_from(["{{v}}", '"{{v}}"', "'{{v}}'", "$'{{v}}'", '"$(printf %s {{v}})"', "\"$(echo '{{v}}')\""]),
)
def test_bash_gets_a_value_whole_whatever_quotes_come_before_it(before, place):
    assert bash(fill_shell(rendered(f": {before}; printf '<%s>' {place}", VALUE))) == f"<{VALUE}>"
