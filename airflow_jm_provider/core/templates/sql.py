"""Values written into a query, as text."""

from __future__ import annotations

import re

from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.templates.render import Default, Rendered

_WORD = re.compile(r"\w+")
_SQL_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")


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
