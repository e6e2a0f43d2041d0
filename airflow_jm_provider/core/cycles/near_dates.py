"""Finds mistyped date variables in commands. A shell would expand them without an error: `${yyyy-ww}` gives `ww`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from airflow_jm_provider.core.cycles.variables import NAMED, explain_unknown_variable, is_date_variable

#: Matches `${name...}`, capturing the name that a shell would read and the rest; or `$[yyyy...]`.
_EXPANSION = re.compile(r"\$(?=\{( *([A-Za-z_]\w*|%[YymdF])([^}\n]{0,200})))|\$\[((?i:yy)[^]\n]{0,80})]", re.ASCII)
_LETTERS = "(?:y{2,}|m{2,}|d{2,}|hh(?:24|12)?|mi|s{2,})"
_ONE_PART = re.compile("|".join([*NAMED, "mm", "dd", "hh", "ss"]), re.IGNORECASE)
_SEVERAL_PARTS = re.compile(
    rf"yyy|yy(?:\b|[_mdwq])|%|{_LETTERS}(?:[-/:._ T]?{_LETTERS})+\b|[mdh]{{1,2}}[-/.][mdh]{{1,3}}[-/.]yy", re.IGNORECASE
)
_WITH_END = re.compile(r"(?:from|to|first)\.", re.IGNORECASE)
_SOURCES = re.compile(r"(?:^|[;&|(])\s*(?:source|\.)\s", re.MULTILINE)


class NearDate(NamedTuple):
    """A piece of a command that looks like a date variable but is not one, with advice for the user."""

    written: str
    message: str
    #: Set if the name could just as well be an environment variable, as in `${YEAR}`.
    variable: str | None = None


def find_near_dates(text: str) -> Iterator[NearDate]:
    """Yield each piece of a shell command that looks like a mistyped date variable."""
    for match in _EXPANSION.finditer(text):
        expression, name, rest, bracketed = match.groups()
        if bracketed:
            yield NearDate(match[0], f"`{match[0]}` is not a date variable; write one such as `${{yyyyMMdd}}`")
            continue
        is_pattern = _SEVERAL_PARTS.match(name + rest) or _WITH_END.match(name + rest)
        if not (is_pattern or _ONE_PART.fullmatch(name)) or is_date_variable(expression):
            continue
        if rest.startswith((":-", ":=", ":?", ":+", "?", "[")) or (_assigns_variable(text, name) and rest[:1] != "."):
            continue
        written = f"${{{expression}}}"
        if "{{" in rest:
            advice = 'for a shift that varies, write `{{ macros.jm.date("DATE-" ~ days) }}`'
            yield NearDate(f"${{{name}", f"a date variable cannot hold a `{{{{ }}}}`; {advice}")
        elif is_pattern or re.match(r" *[-+]|, *[-+0-9'\"y]| +$", rest):
            yield NearDate(
                written, f"{explain_unknown_variable(expression)}{'' if rest else f', or `${name}` for the shell'}"
            )
        elif not rest:
            yield NearDate(written, explain_unknown_variable(expression), name)
        elif rest[0] in ":/%#^," and not _SOURCES.search(text):
            yield NearDate(written, f"{explain_unknown_variable(expression)}, or set the shell's `{name}` first")


def _assigns_variable(text: str, name: str) -> bool:
    """Return whether the script itself assigns the shell variable."""
    builtins = "for|read|select|local|declare|export|getopts|mapfile|printf -v"
    return bool(re.search(rf"(?<![\w/-]){name}:?=|\b(?:{builtins})\s(?:[-\w ]*\s)?{name}\b", text))
