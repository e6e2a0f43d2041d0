"""Works out what the programs of a command may do with a value that it hands them.

A program counts as harmless only if it is known to be. Programs that are known to evaluate text get a stricter rule.
A program that is on no list, and whose source we cannot read, gets the rule for unknown programs.
"""

from __future__ import annotations

import ast
import os
import re
import shlex
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from posixpath import basename

from airflow_jm_provider.core.templates.bash import UNQUOTED, Command, Script


def _word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


#: These keep a value where any later command can get it.
_STORE_VALUES = _word_set("cd declare export for getopts local mapfile read readarray readonly select set tee typeset")
_HARMLESS = _STORE_VALUES | _word_set(
    """: (( [ [[ base64 basename break case cat chmod cmp continue cp curl cut date diff dirname echo exit expr false
    grep gunzip gzip head hostname id ln logger ls md5sum mkdir mktemp mv printenv printf pwd readlink realpath return
    rev rm rmdir seq sha256sum shift shopt sleep sort stat tail test touch tr true umask uniq unset wait wc whoami"""
)
_SHELLS = _word_set(". ash bash dash ksh sh source zsh")
_INTERPRETERS = _SHELLS | _word_set("Rscript node perl php pwsh python ruby")
#: These take their arguments as code, and their input as data.
_FILTERS = _word_set("awk gawk jq mawk sed trap")
_EVALUATORS = _word_set(
    """alias beeline bq clickhouse-client csh duckdb eval expect fish hive make mariadb mongosh mysql parallel
    powershell presto psql redis-cli runuser scp snowsql spark-sql sqlcmd sqlite3 sqlplus ssh su tcsh trino watch
    xargs"""
)
_HARMLESS_MODULES = _word_set("argparse csv datetime json math os pathlib re sys time")
_RUNS_TEXT = re.compile(r"\b(?:system|popen|eval|exec\w*|getoutput|spawn\w*|__import__)\s*\(|shell\s*=\s*True")
_CODE_OPTION = re.compile(r"-[a-zA-Z]{0,3}[ce]|--(?:command|eval|execute|query|sql)")
_ASSIGNMENT = re.compile(r"\w+(?:\[.*])?\+?=")
_SHELL_HOOKS = re.compile(r"@P}|\b(?:PS4|BASH_ENV)=")
#: Where bash reads text as a number or as a variable's name. There it runs the command in a value like `a[$(command)]`.
ARITHMETIC = re.compile(
    r"\(\(|\$\[|\s-(?:eq|ne|lt|le|gt|ge)\s|(?:\[|test|printf) -v\s|\b(?:let|unset)\s"
    r"|\b(?:declare|typeset|local)\s+-\w*[in]|\w\[(?![@*]]|[0-9]+])|\$\{(?:!|\w+:[^-=+?])"
)
_MAX_DEPTH = 5
_MAX_SCRIPT_BYTES = 200_000


class Use(IntEnum):
    """What a program does with a value, from the safest to the most dangerous."""

    DATA = 0
    UNKNOWN = 1
    CODE = 2


@dataclass(frozen=True, order=True)
class WorstUse:
    """The most dangerous use that a value may be put to, and the program that would do it."""

    use: Use = Use.DATA
    program: str = ""


def worst_use_in_script(script: Script, slot: str, directory: Path | None) -> WorstUse:
    """The worst use of the value that stands at `slot`. Scripts that the command runs are read from `directory`."""
    holders = {c.statement for c in script.commands if any(slot in text for text in (*c.words, *c.redirected))}
    near = [command for command in script.commands if command.statement in holders]
    # Once it is in a variable or a file, any command can get it.
    kept = any(c.writes or (c.words and (c.words[0] in _STORE_VALUES or _ASSIGNMENT.match(c.words[0]))) for c in near)
    everywhere = near and (kept or not script.flat or re.search(r"\$\{?_\b|\bexec\b|printf -v", script.text))
    return _UseFinder(script, slot, directory).worst(script.commands if everywhere else near)


def worst_use_in_words(words: list[str], slot: str) -> WorstUse:
    """The worst use of a value in a command that is given as a list of words, and runs on another machine."""
    script = Script("")
    return _UseFinder(script, slot, None).worst([Command(0, words)])


def worst_use_in_environment(command: list[str], directory: Path | None = None) -> WorstUse:
    """The worst use of a value in an environment variable. Only programs that are known to evaluate text count."""
    script = Script(command[0] if len(command) == 1 else shlex.join(command))
    worst = _UseFinder(script, "\0", directory).worst(script.commands)
    return worst if worst.use is Use.CODE else WorstUse()


@dataclass(frozen=True)
class _UseFinder:
    """Follows a value through the commands of a script, and into the scripts that they run."""

    script: Script
    slot: str
    directory: Path | None
    depth: int = 0

    def worst(self, commands: Iterable[Command]) -> WorstUse:
        if _SHELL_HOOKS.search(self.script.text):
            return WorstUse(Use.CODE, "bash")
        return max(map(self._use_by_command, commands), default=WorstUse())

    def _may_hold_value(self, text: str) -> bool:
        return self.slot in text or "$" in _expand_variables(text)

    def _use_by_command(self, command: Command) -> WorstUse:
        words = command.words
        while words and _ASSIGNMENT.match(words[0]):
            words = words[1:]
        if not words or words[0] in _HARMLESS or words[0] in self.script.functions:
            return WorstUse()
        program, name = _expand_variables(words[0]), _program_name(words[0])
        if self._may_hold_value(basename(program)) and not re.search(r"\.\w+$", program):
            return WorstUse(Use.CODE, "the shell")
        if name in _EVALUATORS or (name in _FILTERS and any(map(self._may_hold_value, words[1:]))):
            return WorstUse(Use.CODE, name)
        if name in _FILTERS or (name in _HARMLESS and program.startswith(("/bin/", "/usr/bin/"))):
            return WorstUse()
        worst = self._use_by_interpreter(name, words[1:]) if name in _INTERPRETERS else self._use_by_file(program, None)
        if worst.use is not Use.UNKNOWN:
            return worst
        # A program such as `sudo` or `docker` runs the one that its arguments name.
        for n, word in enumerate(words[1:], 1):
            runs = _program_name(word) in (_INTERPRETERS | _EVALUATORS | _FILTERS) - {"."} or word.endswith(".sh")
            if runs and name not in _INTERPRETERS:
                return max(worst, self._use_by_command(Command(0, words[n:], command.redirected)))
            if self._may_hold_value(word) and (
                _is_code(word) or (" " in word and _CODE_OPTION.fullmatch(words[n - 1]))
            ):
                return WorstUse(Use.CODE, name)
        return (
            WorstUse(Use.CODE, name)
            if any(self._may_hold_value(t) and _is_code(t) for t in command.redirected)
            else worst
        )

    def _use_by_interpreter(self, name: str, arguments: list[str]) -> WorstUse:
        takes_code = re.compile(r"-[a-zA-Z]*c[a-z]*" if name in _SHELLS else r"-\w*[ceEr]|--eval|-Command")
        for n, word in enumerate(arguments):
            previous = arguments[n - 1] if n else ""
            if word.startswith("-"):
                if (
                    self._may_hold_value(word)
                    or word == "-"
                    or (name in _SHELLS and re.fullmatch(r"-[a-z]*s[a-z]*", word))
                ):
                    break
            elif any(map(takes_code.fullmatch, arguments[:n])):
                if self._may_hold_value(word):
                    break
                return self._use_by_source(word.translate(UNQUOTED), name, name)
            elif previous == "-m":
                return WorstUse(Use.UNKNOWN, word)
            elif not re.fullmatch(r"-[a-z]*o|-[WX]", previous):
                if word.startswith("/dev/") or (
                    self._may_hold_value(basename(word)) and not re.search(r"\.\w+$", word)
                ):
                    break
                return self._use_by_file(_expand_variables(word), name)
        return WorstUse(Use.CODE, name)  # its code holds a value, or comes from its input

    def _use_by_file(self, path: str, interpreter: str | None) -> WorstUse:
        name = basename(path)
        if name in self.script.written or any(c.words[:1] == ["tee"] and path in c.words for c in self.script.commands):
            return WorstUse(Use.CODE, name)
        if self.directory:
            folders = [self.directory] if interpreter or "/" in path else map(Path, os.get_exec_path())
            for file in (folder / (name if "$" in path else path) for folder in folders):
                with suppress(OSError, ValueError):
                    if file.is_file() and file.stat().st_size <= _MAX_SCRIPT_BYTES:
                        text = file.read_text("utf-8")
                        first = re.match(r"#! *(?:\S*env +(?:-S +)?)?(\S+)", text)
                        language = interpreter or (_program_name(first[1]) if first else "sh")
                        return self._use_by_source(text, language, name)
        return WorstUse(Use.UNKNOWN, name)

    def _use_by_source(self, text: str, language: str, name: str) -> WorstUse:
        if self.depth >= _MAX_DEPTH:
            return WorstUse(Use.CODE, name)
        if language in _SHELLS:
            script = Script(text)
            inner = _UseFinder(script, self.slot, self.directory, self.depth + 1).worst(script.commands)
            return WorstUse(max(inner.use, Use.UNKNOWN if ARITHMETIC.search(text) else Use.DATA), name)
        if _RUNS_TEXT.search(text):
            return WorstUse(Use.CODE, name)
        return WorstUse(
            Use.DATA if language == "python" and _imported_modules(text) <= _HARMLESS_MODULES else Use.UNKNOWN, name
        )


def _program_name(word: str) -> str:
    """`python` for `/usr/bin/python3.12`."""
    return re.sub(r"^python[0-9.]+$", "python", basename(_expand_variables(word)))


def _expand_variables(word: str) -> str:
    return os.path.expandvars(word)


def _is_code(text: str) -> bool:
    """Whether the text around the value looks like a statement, and not like a name or a sentence."""
    return bool(re.search(r"""(?<!\w)['"]|['"](?!\w)|\w\(|[;|]| = """, text))


def _imported_modules(code: str) -> set[str]:
    try:
        found = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Import | ast.ImportFrom)]
    except (SyntaxError, ValueError):
        return {""}
    names = (getattr(node, "module", None) or alias.name for node in found for alias in node.names)
    return {name.partition(".")[0] for name in names}
