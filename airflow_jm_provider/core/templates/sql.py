"""Writes values into a query, so that the database takes each of them as a value and never as SQL."""

from __future__ import annotations

import re

from airflow_jm_provider.core.templates.programs import Use, WorstUse
from airflow_jm_provider.core.templates.render import DefaultValue, Rendered, SuppliedValue, value_error
from airflow_jm_provider.core.templates.statements import Syntax, Token
from airflow_jm_provider.core.templates.supplied import check_supplied

_WORD = re.compile(r"\w+")
_SQL_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
#: These run a string as SQL or as a command.
_EVALUATES = re.compile(
    r"\b(?:exec(?:ute)?\b(?!\s+(?:function|procedure|on)\b)|prepare\b|(?:to|from)\s+program\b|sp_executesql\b"
    r"|(?:dblink\w*|query_to_xml\w*|crosstab|ts_stat|openquery|query|json_execute_serialized_sql)\s*\(|do\s+e?'|(?:function|procedure)\b[^;]*?\bas\s+e?')",
    re.IGNORECASE,
)


def fill_sql(rendered: Rendered, syntax: Syntax, statement: str | None = None) -> str:
    """The query with its values. Raise `JmError` for a value that cannot be written safely.

    Within quotes, a value is escaped. Outside them, a number or an unchanged default that is one word is written as it
    is, and anything else becomes a string.

    :param statement: Fill only this part of the rendered text.
    """
    text = rendered.text if statement is None else statement
    if not rendered.slot.search(text):
        return text
    worst = (
        _worst_use(rendered.text, syntax) if any(isinstance(v, SuppliedValue) for v in rendered.values) else WorstUse()
    )
    parts, position = [], 0
    for token in syntax.tokens(text):
        for slot in rendered.slot.finditer(text, token.start, token.start + len(token.text)):
            value = rendered.values[int(slot[1])]
            if token.kind != "comment":
                check_supplied(value, worst)
            parts += [text[position : slot.start()], _as_sql(value, slot, token, syntax)]
            position = slot.end()
    return "".join([*parts, text[position:]])


def _as_sql(value: str, slot: re.Match[str], token: Token, syntax: Syntax) -> str:
    if re.fullmatch(r"\w+(\.\w+)*" if isinstance(value, DefaultValue) else r"[0-9]+(\.[0-9]+)?", value):
        return value
    if not syntax.known and re.search(r"['\"`\\\n]", value):
        raise value_error(value, "we cannot quote it for this kind of connection; leave out quotes and backslashes")
    if token.kind == "comment":
        return re.sub(r"[^\w.:-]", " ", value)
    if token.kind == "word" and token.text == slot[0]:
        return f"({value})" if _SQL_NUMBER.fullmatch(value) else "'" + _escaped(value, "'", syntax.backslash) + "'"
    before = token.text[: slot.start() - token.start]
    after_backslash = token.kind == "escaped" and (len(before) - len(before.rstrip("\\"))) % 2
    if token.kind in ("string", "escaped", "name") and not after_backslash:
        return _escaped(value, token.text.lstrip("eE")[0], token.kind == "escaped")
    if not _WORD.fullmatch(value):
        raise value_error(value, "it cannot stand at this place of the query; put plain quotes around the `{{ }}`")
    return value


def _escaped(value: str, quote: str, backslash: bool) -> str:
    return (value.replace("\\", "\\\\") if backslash else value).replace(quote, quote * 2)


def _worst_use(script: str, syntax: Syntax) -> WorstUse:
    """The worst use of any value in the script. A variable or a table can carry one to any other statement."""
    tokens = (token for token in syntax.tokens(script) if token.kind != "comment")
    code = " ".join("'" if token.kind in ("string", "escaped", "name") else token.text for token in tokens)
    found = _EVALUATES.search(code)
    return WorstUse(Use.CODE, found[0].split()[0].strip("(").upper()) if found else WorstUse()
