"""Writes values into a bash command, so that bash takes each of them as text."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from airflow_jm_provider.core.cycles.near_dates import find_near_dates
from airflow_jm_provider.core.templates.bash import Script
from airflow_jm_provider.core.templates.programs import ARITHMETIC, worst_use_in_script
from airflow_jm_provider.core.templates.render import Rendered, SuppliedValue, value_error
from airflow_jm_provider.core.templates.supplied import check_supplied

_SHELL_SAFE = re.compile(r"[\w.,:/@%+=-]+")
_ARITHMETIC_SAFE = re.compile(r"-?[0-9]+")
_LIVE_SUBSCRIPT = re.compile(r"\A(?=[^[]*\[).*?(?:\$[({]|`)", re.DOTALL)
#: These commands read their next argument as the name of a variable, or as an option that names one.
_NAMING = re.compile(r"(?:\b(?:printf|test|(?:read|declare|typeset|local|mapfile|wait)(?: +[-\w]+)*)|\[) +[\"']?\Z")
#: How to refer to a variable within each kind of quoting.
_REFERENCES = {"'": "'\"${}\"'", "$'": "'\"${}\"$'", '"': "${{{}}}", "<<": "${{{}}}"}


def fill_shell(rendered: Rendered, directory: Path | None = None) -> str:
    """The command with its values. Raise `JmError` for a value that could run as code.

    A plain word is written as it is. Any other value is first assigned to a variable, so that bash never parses it.

    :param directory: Where the command runs, if that is on this machine.
    """
    text, values = _fail_on_unset_date_names(rendered.text), rendered.values
    if not values:
        return text
    script, parts, assignments, position = Script(text), [], [], 0
    for match in rendered.slot.finditer(text):
        value, quoting = values[int(match[1])], script.quoting_at(match.start())
        if reason := _why_not_text(value, quoting, replace(rendered, text=text), match):
            raise value_error(value, reason)
        if isinstance(value, SuppliedValue):
            check_supplied(value, worst_use_in_script(script, match[0], directory), text[: match.start()])
        if quoting.startswith("<<'") or _SHELL_SAFE.fullmatch(value):
            written = value
        else:
            name = f"JM_VALUE_{match[1]}"
            assignments.append(f"{name}='" + value.replace("'", "'\\''") + "'\n")
            written = _REFERENCES.get(quoting, '"${}"').format(name)
        parts += [text[position : match.start()], written]
        position = match.end()
    return "".join([*assignments, *parts, text[position:]])


def _why_not_text(value: str, quoting: str, rendered: Rendered, slot: re.Match[str]) -> str | None:
    """Why bash itself would not take the value as text in this place, or None if it would."""
    text, before = rendered.text, rendered.text[: slot.start()]
    if quoting == "((" and not _ARITHMETIC_SAFE.fullmatch(value):
        return "the command does arithmetic on it; give a whole number"
    if _LIVE_SUBSCRIPT.search(value) and (ARITHMETIC.search(text) or _NAMING.search(before)):
        return "the command does arithmetic, in which bash would run its subscript"
    if quoting.startswith("<<'"):
        line = text[before.rfind("\n") + 1 :].partition("\n")[0]
        if quoting[3:] in map(str.strip, replace(rendered, text=line).plain().splitlines()):
            return f"its line `{quoting[3:]}` would end the command's here-document"
    return None


def _fail_on_unset_date_names(text: str) -> str:
    """Make bash fail on a misspelt date variable such as `${Date}`, which it would otherwise replace by nothing."""
    for written, _, name in set(find_near_dates(text)):
        script = Script(text)
        for match in reversed(list(re.finditer(rf"(?<!\\){re.escape(written)}", text))):
            if name and "'" not in script.quoting_at(match.start()):
                text = f"{text[: match.end() - 1]}?is neither set nor a date variable{text[match.end() - 1 :]}"
    return text
