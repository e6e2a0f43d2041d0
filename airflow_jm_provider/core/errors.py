"""The errors that are shown to users as they are, and the wording that they share."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable
from difflib import get_close_matches

HIDDEN = "a hidden DAG"
_WORD = re.compile(r"[\w-]+(?:\.[\w-]+)*")


class JmError(ValueError):
    """Bad input or a refusal. The message names the cause and the way out."""


class Refused(JmError):
    """A server declined a call, or the user may not make it."""


class Conflict(Refused):
    """The request is sound, but clashes with a backfill's present state."""


class NotFound(Refused):
    """No pipeline, table or backfill has this name."""


class Unavailable(Exception):
    """A server cannot answer now. A check waits on this and a backfill tries again; neither passes or fails."""


def words(text: str) -> set[str]:
    """Whatever in a text could be a DAG id."""
    return set(_WORD.findall(text))


def redact_names(text: str, hidden: Container[str]) -> str:
    """The text without these DAG ids, be they quoted, in a command or in front of a field's name."""

    def is_hidden(word: str) -> bool:
        parts = word.split(".")
        return any(".".join(parts[:n]) in hidden for n in range(1, len(parts) + 1))

    text = re.sub(r"; did you mean `([^`]+)`\?", lambda hint: "" if is_hidden(hint[1]) else hint[0], text)
    text = re.sub(rf"`({_WORD.pattern})`", lambda name: HIDDEN if is_hidden(name[1]) else name[0], text)
    return _WORD.sub(lambda word: f"<{HIDDEN}>" if is_hidden(word[0]) else word[0], text)


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    folded = {candidate.lower().replace("_", ""): candidate for candidate in known}
    matches = get_close_matches(name.lower().replace("_", ""), folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def suggest(name: str, known: Iterable[str]) -> str:
    """The tail of a message about an unknown name: the nearest known one, or else the choices."""
    choices = sorted(known)
    if match := nearest(name, choices):
        return f"; did you mean `{match}`?"
    return f"; write one of {short_list(f'`{choice}`' for choice in choices)}" if choices else ""


def short_list(items: Iterable[object], limit: int = 12) -> str:
    """A list for a message, cut short when it is long."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest


def cause_in_one_line(error: Exception) -> str:
    """A driver's own words, without the statement that it quotes."""
    text = str(getattr(error, "message", None) or error).strip()
    return " ".join(re.split(r"\n+LINE \d+:", text)[0].split())[:500] or type(error).__name__
