"""Decides which values that were set at trigger time may go to a program that might evaluate them."""

from __future__ import annotations

import re
import subprocess

from airflow_jm_provider.core.templates.programs import Use, WorstUse
from airflow_jm_provider.core.templates.render import SuppliedValue, value_error

_NUMBERS = re.compile(r"(?!.*--)(?:[-+]?[0-9]+(?:(?:[-+/:.,T ]|, )[0-9]+)*Z?)?")
_WORD = re.compile(r"(?!.*--)[\w./][\w.,:/@%+-]*")
#: Punctuation beyond ASCII means nothing to any language, except for curly quotes, which PowerShell takes as quotes.
_PROSE = re.compile(r"(?:[\w .,:/@%+=?&-]|(?<=\w)'|[^\0-\xa0\u2018-\u201e\u2028\u2029])*")
_AFTER_AMPERSAND = re.compile(r" *(\w[\w'-]*)(?:[.,]?(?: .*)?|=\S*)")
#: Matches the text before a value if the value would be read as the name of a command, or of a Python variable.
_START_OF_CODE = re.compile(
    r"""(?:(?:\A|[;&|\n`])\s*|\w\(|\$\(\s*|(?:\s-[a-z]{0,3}[ce]|\beval|\bssh\s+\S+|\bxargs)\s+["']?\s*)\Z"""
)
_WHOLE_INPUT = re.compile(r"""(?:\b(?:echo|printf\s+\S+)\s|<<<|=)\s*["']?\Z""")
_ONE_WORD = "give one word of letters, digits and `_.,:/@%+-`, or a date"
_HOW_TO_ALLOW = "If it is only ever data there, the document can say so: `{{ name | safe }}`"


def check_supplied(value: str, worst: WorstUse, before: str | None = None) -> None:
    """Raise `JmError` if a supplied value could run as code. `before` is the command up to the value."""
    if not isinstance(value, SuppliedValue) or worst.use is Use.DATA or _NUMBERS.fullmatch(value):
        return
    if worst.use is Use.UNKNOWN:
        if not _is_prose(value):
            allowed = "letters, digits, spaces, `_.,:/@%+=?-`, one apostrophe and `&`, and start with no command"
            raise value_error(value, f"`{worst.program}` might evaluate it as code; keep to {allowed}. {_HOW_TO_ALLOW}")
    elif not _WORD.fullmatch(value):
        raise value_error(value, f"`{worst.program}` would evaluate it as code; {_ONE_WORD}. {_HOW_TO_ALLOW}")
    elif before is not None and (_START_OF_CODE.search(before) or (_WHOLE_INPUT.search(before) and _is_command(value))):
        raise value_error(
            value, f"`{worst.program}` would run it as a command; write that in the document. {_HOW_TO_ALLOW}"
        )


def _is_prose(value: str) -> bool:
    """Whether the value is harmless even in a shell: it is no command line, and cannot start one by a quote or `&`."""
    words = value.replace("'", "").split()
    first = next((word for word in words if not re.match(r"\w+\+?=", word)), "test")
    if len(words) > 1 and first != "test" and (re.match(r"-.*=|.*/.*\?", first) or _is_command(first)):
        return False
    if not _PROSE.fullmatch(value) or value.count("'") > 1 or ("'" in value and "--" in value):
        return False
    parts = [_AFTER_AMPERSAND.fullmatch(part) for part in value.split("&")[1:]]
    return all(part and not _is_command(part[1].replace("'", "")) for part in parts)


def _is_command(word: str) -> bool:
    """Whether bash would find a program or a built-in command of this name."""
    probe = ["bash", "-c", 'type -- "$1"', "bash", word]
    return word.startswith(("./", "../")) or subprocess.run(probe, capture_output=True, check=False).returncode == 0
