"""The errors whose messages are shown to users unchanged, and helpers for wording those messages."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable
from difflib import get_close_matches

HIDDEN = "a hidden DAG"
_WORD = re.compile(r"[\w-]+(?:\.[\w-]+)*")


class JmError(ValueError):
    """The input is bad or the request was refused. The message says what happened and what to do."""


class Refused(JmError):
    """A server declined a call, or the user may not make it."""


class Conflict(Refused):
    """The request is valid, but the present state of a backfill does not allow it."""


class NotFound(Refused):
    """No pipeline, table or backfill has this name."""


class Unavailable(Exception):
    """A server cannot answer now. A checker keeps waiting and a backfill tries again; neither passes or fails."""


def possible_dag_ids(text: str) -> set[str]:
    """Return every word of the text that could be a DAG id."""
    return set(_WORD.findall(text))


def redact_names(text: str, hidden: Container[str]) -> str:
    """Replace the hidden DAG ids in a message with "a hidden DAG".

    An id is found whether it is quoted, part of a command, or the prefix of a field's name.
    """

    def is_hidden(word: str) -> bool:
        parts = word.split(".")
        return any(".".join(parts[:n]) in hidden for n in range(1, len(parts) + 1))

    text = re.sub(r"; did you mean `([^`]+)`\?", lambda hint: "" if is_hidden(hint[1]) else hint[0], text)
    text = re.sub(rf"`({_WORD.pattern})`", lambda name: HIDDEN if is_hidden(name[1]) else name[0], text)
    return _WORD.sub(lambda word: f"<{HIDDEN}>" if is_hidden(word[0]) else word[0], text)


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Return the known name that looks most like `name`, ignoring case and underscores. None if none is close."""
    folded = {candidate.lower().replace("_", ""): candidate for candidate in known}
    matches = get_close_matches(name.lower().replace("_", ""), folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def suggest(name: str, known: Iterable[str]) -> str:
    """Return the advice that ends a message about an unknown name: the nearest known name, or else the choices."""
    choices = sorted(known)
    if match := nearest(name, choices):
        return f"; did you mean `{match}`?"
    return f"; write one of {short_list(f'`{choice}`' for choice in choices)}" if choices else ""


def short_list(items: Iterable[object], limit: int = 12) -> str:
    """Join items with commas for a message. Those past the limit become "and 3 more"."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest


def plural(count: int, noun: str) -> str:
    """Return a count with its noun for a message: "1 step", "2 steps"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def cause_in_one_line(error: Exception) -> str:
    """Return a database driver's error message on one line, without the SQL statement that it quotes."""
    text = str(getattr(error, "message", None) or error).strip()
    return " ".join(re.split(r"\n+LINE \d+:", text)[0].split())[:500] or type(error).__name__
