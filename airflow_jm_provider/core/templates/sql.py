"""Values written into a query, as text."""

from __future__ import annotations

import re

from airflow_jm_provider.core.templates.programs import Reach, Use
from airflow_jm_provider.core.templates.render import Default, Rendered, Supplied, refusal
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
    """Within quotes a value is escaped. Outside them a number or a word of the author's is written as it is, and
    anything else as a string. `statement` is a part of the rendered text."""
    text = rendered.text if statement is None else statement
    if not rendered.slot.search(text):
        return text
    reach = _reach(rendered.text, syntax) if any(isinstance(v, Supplied) for v in rendered.values) else Reach()
    parts, position = [], 0
    for token in syntax.tokens(text):
        for slot in rendered.slot.finditer(text, token.start, token.start + len(token.text)):
            value = rendered.values[int(slot[1])]
            if token.kind != "comment":
                check_supplied(value, reach)
            parts += [text[position : slot.start()], _written(value, slot, token, syntax)]
            position = slot.end()
    return "".join([*parts, text[position:]])


def _written(value: str, slot: re.Match[str], token: Token, syntax: Syntax) -> str:
    if re.fullmatch(r"\w+(\.\w+)*" if isinstance(value, Default) else r"[0-9]+(\.[0-9]+)?", value):
        return value
    if not syntax.known and re.search(r"['\"`\\\n]", value):
        raise refusal(value, "we cannot quote it for this kind of connection; leave out quotes and backslashes")
    if token.kind == "comment":
        return re.sub(r"[^\w.:-]", " ", value)
    if token.kind == "word" and token.text == slot[0]:
        return f"({value})" if _SQL_NUMBER.fullmatch(value) else "'" + _escaped(value, "'", syntax.backslash) + "'"
    before = token.text[: slot.start() - token.start]
    after_backslash = token.kind == "escaped" and (len(before) - len(before.rstrip("\\"))) % 2
    if token.kind in ("string", "escaped", "name") and not after_backslash:
        return _escaped(value, token.text.lstrip("eE")[0], token.kind == "escaped")
    if not _WORD.fullmatch(value):
        raise refusal(value, "it cannot stand at this place of the query; put plain quotes around the `{{ }}`")
    return value


def _escaped(value: str, quote: str, backslash: bool) -> str:
    return (value.replace("\\", "\\\\") if backslash else value).replace(quote, quote * 2)


def _reach(script: str, syntax: Syntax) -> Reach:
    """Of any value in the script, since a variable or a table can carry it to another statement."""
    tokens = (token for token in syntax.tokens(script) if token.kind != "comment")
    code = " ".join("'" if token.kind in ("string", "escaped", "name") else token.text for token in tokens)
    found = _EVALUATES.search(code)
    return Reach(Use.CODE, found[0].split()[0].strip("(").upper()) if found else Reach()
