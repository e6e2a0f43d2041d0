"""Values written into a bash command, as text."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from airflow_jm_provider.core.cycles.near_dates import near_dates
from airflow_jm_provider.core.templates.bash import Script
from airflow_jm_provider.core.templates.programs import ARITHMETIC, reach_of
from airflow_jm_provider.core.templates.render import Rendered, Supplied, refusal
from airflow_jm_provider.core.templates.supplied import check_supplied

_SHELL_SAFE = re.compile(r"[\w.,:/@%+=-]+")
_ARITHMETIC_SAFE = re.compile(r"-?[0-9]+")
_LIVE_SUBSCRIPT = re.compile(r"\A(?=[^[]*\[).*?(?:\$[({]|`)", re.DOTALL)
#: These take their arguments for names of variables, or for options that name one.
_NAMING = re.compile(r"(?:\b(?:printf|test|(?:read|declare|typeset|local|mapfile|wait)(?: +[-\w]+)*)|\[) +[\"']?\Z")
_REFERENCES = {"'": "'\"${}\"'", "$'": "'\"${}\"$'", '"': "${{{}}}", "<<": "${{{}}}"}


def fill_shell(rendered: Rendered, directory: Path | None = None) -> str:
    """Values other than plain words are set as variables first, so bash expands them once and parses none.

    `directory` is where the command runs, if that is on this machine.
    """
    text, values = _insisting(rendered.text), rendered.values
    if not values:
        return text
    script, parts, assignments, position = Script(text), [], [], 0
    for match in rendered.slot.finditer(text):
        value, place = values[int(match[1])], script.place(match.start())
        if reason := _misfit(value, place, replace(rendered, text=text), match):
            raise refusal(value, reason)
        if isinstance(value, Supplied):
            check_supplied(value, reach_of(script, match[0], directory), text[: match.start()])
        if place.startswith("<<'") or _SHELL_SAFE.fullmatch(value):
            written = value
        else:
            name = f"JM_VALUE_{match[1]}"
            assignments.append(f"{name}='" + value.replace("'", "'\\''") + "'\n")
            written = _REFERENCES.get(place, '"${}"').format(name)
        parts += [text[position : match.start()], written]
        position = match.end()
    return "".join([*assignments, *parts, text[position:]])


def _misfit(value: str, place: str, rendered: Rendered, slot: re.Match[str]) -> str | None:
    """Why bash itself would not take the value as text."""
    text, before = rendered.text, rendered.text[: slot.start()]
    if place == "((" and not _ARITHMETIC_SAFE.fullmatch(value):
        return "the command does arithmetic on it; give a whole number"
    if _LIVE_SUBSCRIPT.search(value) and (ARITHMETIC.search(text) or _NAMING.search(before)):
        return "the command does arithmetic, in which bash would run its subscript"
    if place.startswith("<<'"):
        line = text[before.rfind("\n") + 1 :].partition("\n")[0]
        if place[3:] in map(str.strip, replace(rendered, text=line).plain().splitlines()):
            return f"its line `{place[3:]}` would end the command's here-document"
    return None


def _insisting(text: str) -> str:
    """Make bash fail on a `${Date}` that the environment does not set, where it would write nothing."""
    for written, _, name in set(near_dates(text)):
        script = Script(text)
        for match in reversed(list(re.finditer(rf"(?<!\\){re.escape(written)}", text))):
            if name and "'" not in script.place(match.start()):
                text = f"{text[: match.end() - 1]}?is neither set nor a date variable{text[match.end() - 1 :]}"
    return text
