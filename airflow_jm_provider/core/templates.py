"""Commands and queries as templates in which a value can never become code.

Rendering leaves a numbered slot where each `{{ }}` stood. A filler then writes every value as text, in the way that
the slot's surroundings need.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from airflow_jm_provider.core.checks.runs import as_text
from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.spec.pipeline_rules import JINJA_SYNTAX

if TYPE_CHECKING:
    from jinja2 import Environment

_WORD = re.compile(r"\w+")
_SHELL_SAFE = re.compile(r"[\w.,:/@%+=-]+")
_ARITHMETIC_SAFE = re.compile(r"-?[0-9]+")
_HEREDOC = re.compile(r"<<-?[ \t]*(['\"\\]?)([\w.-]+)['\"]?")
_SQL_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")


class Authored(str):
    """A variable: part of the document, so it is written in as it stands."""

    __slots__ = ()


class Default(str):
    """A parameter's untouched default."""

    __slots__ = ()


@dataclass(frozen=True)
class Rendered:
    text: str
    values: list[str]
    slot: re.Pattern[str]

    def plain(self) -> str:
        return self.slot.sub(lambda match: self.values[int(match[1])], self.text)


def template_values(
    clock: Clock, variables: Mapping[str, str], defaults: Mapping[str, str], params: Mapping[str, Any]
) -> dict[str, Any]:
    """Date variables are filled in what the author wrote, never in what was typed at trigger time."""
    values: dict[str, Any] = {name: Authored(clock.expand(text)) for name, text in variables.items()}
    for name, default in defaults.items():
        given = as_text(params.get(name, default))
        values[name] = Default(clock.expand(default)) if given == default else given
    return values


def render(source: str, clock: Clock, environment: Environment, names: Mapping[str, Any]) -> Rendered:
    token, values = f"jm{uuid4().hex[:12]}x", list[str]()

    def keep_aside(value: Any) -> str:
        if isinstance(value, Authored):
            return value
        values.append(value if isinstance(value, str) else str(value))
        return f"{token}{len(values) - 1}x"

    text = clock.expand(source)
    if "{{" in text or "{%" in text:
        template = environment.overlay(finalize=keep_aside, **JINJA_SYNTAX).from_string(text)
        text = "".join(map(str, template.generate(names)))
    return Rendered(text, values, re.compile(rf"{token}([0-9]+)x"))


def fill_shell(rendered: Rendered) -> str:
    """Values other than plain words are set as variables first, so bash expands them once and parses none."""
    text, values = rendered.text, rendered.values
    parts, assignments, position = [], [], 0
    for match in rendered.slot.finditer(text):
        value, place = values[int(match[1])], _shell_place(text[: match.start()])
        name = f"JM_VALUE_{match[1]}"
        if place == "((" and not _ARITHMETIC_SAFE.fullmatch(value):
            raise JmError(f"the command does arithmetic on {value!r}; give a whole number")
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


def fill_sql(rendered: Rendered, dialect: str | None, statement: str | None = None) -> str:
    """Within quotes a value is escaped. Outside them a number or a word of the author's is written as it is, and
    anything else as a string. `statement` is a part of the rendered text; `dialect` is sqlglot's, if known."""
    text, values = rendered.text if statement is None else statement, rendered.values
    slots = list(rendered.slot.finditer(text))
    if all(_is_bare(values[int(slot[1])]) for slot in slots):
        return rendered.slot.sub(lambda slot: values[int(slot[1])], text)
    from sqlglot import TokenType, exp, tokenize

    parts, position = [], 0
    tokens = tokenize(text, dialect)
    for slot in slots:
        value = values[int(slot[1])]
        token = next((token for token in tokens if token.start <= slot.start() <= token.end), None)
        if dialect is None and re.search(r"['\"`\\\n]", value):
            raise JmError(f"cannot quote {value!r} for this kind of connection; leave out quotes and backslashes")
        literal = exp.Literal.string(value).sql(dialect)
        opener = text[token.start] if token else ""
        if token is None:  # in a comment
            written = re.sub(r"[^\w.:-]", " ", value)
        elif _is_bare(value):
            written = value
        elif token.token_type in (TokenType.STRING, TokenType.NATIONAL_STRING):
            written = literal[1:-1].replace("''", "'").replace('"', '""') if opener == '"' else literal[1:-1]
        elif token.token_type is TokenType.IDENTIFIER and opener in '"`':
            written = value.replace(opener, opener * 2)
        elif token.token_type is TokenType.VAR and token.text == slot[0]:
            written = f"({value})" if _SQL_NUMBER.fullmatch(value) else literal
        elif _WORD.fullmatch(value):
            written = value
        else:
            raise JmError(f"{value!r} cannot stand at this place of the query; put plain quotes around the `{{{{ }}}}`")
        parts += [text[position : slot.start()], written]
        position = slot.end()
    return "".join([*parts, text[position:]])


def _is_bare(value: str) -> bool:
    return bool(re.fullmatch(r"\w+(\.\w+)*" if isinstance(value, Default) else r"[0-9]+(\.[0-9]+)?", value))
