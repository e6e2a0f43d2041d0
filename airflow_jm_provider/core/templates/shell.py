"""Values written into a bash command, as text."""

from __future__ import annotations

import re

from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.templates.render import Rendered

_SHELL_SAFE = re.compile(r"[\w.,:/@%+=-]+")
_ARITHMETIC_SAFE = re.compile(r"-?[0-9]+")
# Wherever bash takes text for a number or a variable's name, even by way of a variable, it expands a subscript.
_EVALUATES = re.compile(
    r"\(\(|\$\[|\s-(?:eq|ne|lt|le|gt|ge)\s|(?:\[|test) -v\s|\blet\s|\b(?:declare|typeset|local)\s+-\w*[in]"
    r"|\w\[(?![@*]]|[0-9]+])|\$\{(?:!|\w+:[^-=+?])"
)
_LIVE_SUBSCRIPT = re.compile(r"\A(?=[^[]*\[).*?(?:\$[({]|`)", re.DOTALL)
_HEREDOC = re.compile(r"<<-?[ \t]*(['\"\\]?)([\w.-]+)['\"]?")


def fill_shell(rendered: Rendered) -> str:
    """Values other than plain words are set as variables first, so bash expands them once and parses none."""
    text, values = rendered.text, rendered.values
    parts, assignments, position = [], [], 0
    for match in rendered.slot.finditer(text):
        value, place = values[int(match[1])], _shell_place(text[: match.start()])
        name = f"JM_VALUE_{match[1]}"
        if place == "((" and not _ARITHMETIC_SAFE.fullmatch(value):
            raise JmError(f"the command does arithmetic on {value!r}; give a whole number")
        if _LIVE_SUBSCRIPT.search(value) and _EVALUATES.search(text):
            raise JmError(f"the command does arithmetic, in which bash would run the subscript of {value!r}")
        if place.startswith("<<'"):
            if place[3:] in (line.strip() for line in value.splitlines()):
                raise JmError(f"a value holds the line `{place[3:]}`, which would end the command's here-document")
            written = value
        elif _SHELL_SAFE.fullmatch(value):
            written = value
        else:
            assignments.append(f"{name}='" + value.replace("'", "'\\''") + "'\n")
            written = {"'": f"'\"${name}\"'", '"': f"${{{name}}}", "<<": f"${{{name}}}"}.get(place, f'"${name}"')
        parts += [text[position : match.start()], written]
        position = match.end()
    return "".join([*assignments, *parts, text[position:]])


def _shell_place(before: str) -> str:
    """What is open at the end of the text: a quote, `((`, a here-document (`<<`, or `<<'END` if quoted) or nothing."""
    stack, heredocs, i = [""], list[re.Match[str]](), 0
    while i < len(before):
        char, top = before[i], stack[-1]
        if top == "'":
            if char == "'":
                stack.pop()
        elif char == "\\":
            i += 1
        elif top == "((" and before.startswith("))", i):
            stack.pop()
            i += 1
        elif before.startswith("$((", i) or (top != '"' and before.startswith("((", i)):
            stack.append("((")
            i = before.index("((", i) + 1
        elif before.startswith("$(", i) or (char == "(" and top in ("", "(")):
            stack.append("(")
            i = before.index("(", i)
        elif char == {"(": ")"}.get(top, top):
            stack.pop()
        elif top == '"':
            if char == "`":
                stack.append(char)
        elif top == "((":
            pass
        elif char in "'\"`":
            stack.append(char)
        elif char == "#" and (i == 0 or before[i - 1] in " \t\n;"):
            i = (before + "\n").index("\n", i) - 1
        elif before.startswith("<<<", i):
            i += 2
        elif heredoc := _HEREDOC.match(before, i):
            heredocs.append(heredoc)
            i = heredoc.end() - 1
        elif char == "\n":
            for heredoc in heredocs:
                if not (end := re.compile(rf"\n\t*{re.escape(heredoc[2])}(?=\n)").search(before, i)):
                    return f"<<'{heredoc[2]}" if heredoc[1] else "<<"
                i = end.end()
            heredocs.clear()
        i += 1
    return stack[-1]
