"""Which values, set at trigger time, may go to a program that might evaluate them."""

from __future__ import annotations

import re
import subprocess

from airflow_jm_provider.core.templates.programs import Reach, Use
from airflow_jm_provider.core.templates.render import Supplied, refusal

_NUMBERS = re.compile(r"(?!.*--)(?:[-+]?[0-9]+(?:(?:[-+/:.,T ]|, )[0-9]+)*Z?)?")
_WORD = re.compile(r"(?!.*--)[\w./][\w.,:/@%+-]*")
#: No shell, SQL or programming language gives a meaning to other letters' punctuation, but PowerShell does to quotes.
_PROSE = re.compile(r"(?:[\w .,:/@%+=?&-]|(?<=\w)'|[^\0-\xa0\u2018-\u201e\u2028\u2029])*")
_AFTER_AMPERSAND = re.compile(r" *(\w[\w'-]*)(?:[.,]?(?: .*)?|=\S*)")
#: Where a shell or a program's `-c` would take the value for a command's name, or Python for a variable's.
_START_OF_CODE = re.compile(
    r"""(?:(?:\A|[;&|\n`])\s*|\w\(|\$\(\s*|(?:\s-[a-z]{0,3}[ce]|\beval|\bssh\s+\S+|\bxargs)\s+["']?\s*)\Z"""
)
_WHOLE_INPUT = re.compile(r"""(?:\b(?:echo|printf\s+\S+)\s|<<<|=)\s*["']?\Z""")
_ONE_WORD = "give one word of letters, digits and `_.,:/@%+-`, or a date"
_VOUCH = "If it is only ever data there, the document can say so: `{{ name | safe }}`"


def check_supplied(value: str, reach: Reach, before: str | None = None) -> None:
    """Refuse a value that could be code within its reach. `before` is the command up to the value."""
    if not isinstance(value, Supplied) or reach.use is Use.DATA or _NUMBERS.fullmatch(value):
        return
    if reach.use is Use.UNKNOWN:
        if not _is_prose(value):
            allowed = "letters, digits, spaces, `_.,:/@%+=?-`, one apostrophe and `&`, and start with no command"
            raise refusal(value, f"`{reach.program}` might evaluate it as code; keep to {allowed}. {_VOUCH}")
    elif not _WORD.fullmatch(value):
        raise refusal(value, f"`{reach.program}` would evaluate it as code; {_ONE_WORD}. {_VOUCH}")
    elif before is not None and (_START_OF_CODE.search(before) or (_WHOLE_INPUT.search(before) and _is_command(value))):
        raise refusal(value, f"`{reach.program}` would run it as a command; write that in the document. {_VOUCH}")


def _is_prose(value: str) -> bool:
    """Whether the value is no command line, and can neither leave quotes and go on nor start a second command."""
    words = value.replace("'", "").split()
    first = next((word for word in words if not re.match(r"\w+\+?=", word)), "test")
    if len(words) > 1 and first != "test" and (re.match(r"-.*=|.*/.*\?", first) or _is_command(first)):
        return False
    if not _PROSE.fullmatch(value) or value.count("'") > 1 or ("'" in value and "--" in value):
        return False
    parts = [_AFTER_AMPERSAND.fullmatch(part) for part in value.split("&")[1:]]
    return all(part and not _is_command(part[1].replace("'", "")) for part in parts)


def _is_command(word: str) -> bool:
    probe = ["bash", "-c", 'type -- "$1"', "bash", word]
    return word.startswith(("./", "../")) or subprocess.run(probe, capture_output=True, check=False).returncode == 0
