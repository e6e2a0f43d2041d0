"""What looks like a date variable but is none. A shell would make something of it: `${yyyy-ww}` gives `ww`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from airflow_jm_provider.core.cycles.variables import NAMED, is_date_variable, unknown_message

#: The name that a shell would read, and what follows it.
_EXPANSION = re.compile(r"\$(?=\{( *([A-Za-z_]\w*|%[YymdF])([^}\n]{0,200})))|\$\[((?i:yy)[^]\n]{0,80})]", re.ASCII)
_LETTERS = "(?:y{2,}|m{2,}|d{2,}|hh(?:24|12)?|mi|s{2,})"
_ONE_PART = re.compile("|".join([*NAMED, "mm", "dd", "hh", "ss"]), re.IGNORECASE)
_SEVERAL_PARTS = re.compile(
    rf"yyy|yy(?:\b|[_mdwq])|%|{_LETTERS}(?:[-/:._ T]?{_LETTERS})+\b|[mdh]{{1,2}}[-/.][mdh]{{1,3}}[-/.]yy", re.IGNORECASE
)
_WITH_END = re.compile(r"(?:from|to|first)\.", re.IGNORECASE)
_SOURCES = re.compile(r"(?:^|[;&|(])\s*(?:source|\.)\s", re.MULTILINE)


class NearDate(NamedTuple):
    written: str
    message: str
    #: The name, if it may well be a variable of the environment, as `${YEAR}` may.
    variable: str | None = None


def near_dates(text: str) -> Iterator[NearDate]:
    for match in _EXPANSION.finditer(text):
        expression, name, rest, bracketed = match.groups()
        if bracketed:
            yield NearDate(match[0], f"`{match[0]}` is not a date variable; write one such as `${{yyyyMMdd}}`")
            continue
        is_pattern = _SEVERAL_PARTS.match(name + rest) or _WITH_END.match(name + rest)
        if not (is_pattern or _ONE_PART.fullmatch(name)) or is_date_variable(expression):
            continue
        if rest.startswith((":-", ":=", ":?", ":+", "?", "[")) or (_sets(text, name) and rest[:1] != "."):
            continue
        written = f"${{{expression}}}"
        if "{{" in rest:
            advice = 'for a shift that varies, write `{{ macros.jm.date("DATE-" ~ days) }}`'
            yield NearDate(f"${{{name}", f"a date variable cannot hold a `{{{{ }}}}`; {advice}")
        elif is_pattern or re.match(r" *[-+]|, *[-+0-9'\"y]| +$", rest):
            yield NearDate(written, f"{unknown_message(expression)}{'' if rest else f', or `${name}` for the shell'}")
        elif not rest:
            yield NearDate(written, unknown_message(expression), name)
        elif rest[0] in ":/%#^," and not _SOURCES.search(text):
            yield NearDate(written, f"{unknown_message(expression)}, or set the shell's `{name}` first")


def _sets(text: str, name: str) -> bool:
    builtins = "for|read|select|local|declare|export|getopts|mapfile|printf -v"
    return bool(re.search(rf"(?<![\w/-]){name}:?=|\b(?:{builtins})\s(?:[-\w ]*\s)?{name}\b", text))
