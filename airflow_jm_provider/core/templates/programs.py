"""What the programs of a command may do with a value that it hands them.

A program counts as harmless only if it is known to be. The lists of those that evaluate text make the rule stricter
for them, but no other program is trusted for being absent there.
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


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_KEEPS = _set("cd declare export for getopts local mapfile read readarray readonly select set tee typeset")
_HARMLESS = _KEEPS | _set(
    """: (( [ [[ base64 basename break case cat chmod cmp continue cp curl cut date diff dirname echo exit expr false
    grep gunzip gzip head hostname id ln logger ls md5sum mkdir mktemp mv printenv printf pwd readlink realpath return
    rev rm rmdir seq sha256sum shift shopt sleep sort stat tail test touch tr true umask uniq unset wait wc whoami"""
)
_SHELLS = _set(". ash bash dash ksh sh source zsh")
_INTERPRETERS = _SHELLS | _set("Rscript node perl php pwsh python ruby")
#: Their arguments are code, and their input is data.
_FILTERS = _set("awk gawk jq mawk sed trap")
_EVALUATORS = _set(
    """alias beeline bq clickhouse-client csh duckdb eval expect fish hive make mariadb mongosh mysql parallel
    powershell presto psql redis-cli runuser scp snowsql spark-sql sqlcmd sqlite3 sqlplus ssh su tcsh trino watch
    xargs"""
)
_HARMLESS_MODULES = _set("argparse csv datetime json math os pathlib re sys time")
_RUNS_TEXT = re.compile(r"\b(?:system|popen|eval|exec\w*|getoutput|spawn\w*|__import__)\s*\(|shell\s*=\s*True")
_CODE_OPTION = re.compile(r"-[a-zA-Z]{0,3}[ce]|--(?:command|eval|execute|query|sql)")
_ASSIGNMENT = re.compile(r"\w+(?:\[.*])?\+?=")
_SHELL_HOOKS = re.compile(r"@P}|\b(?:PS4|BASH_ENV)=")
#: Wherever bash takes text for a number or a variable's name, even by way of a variable, it expands a subscript.
ARITHMETIC = re.compile(
    r"\(\(|\$\[|\s-(?:eq|ne|lt|le|gt|ge)\s|(?:\[|test|printf) -v\s|\b(?:let|unset)\s"
    r"|\b(?:declare|typeset|local)\s+-\w*[in]|\w\[(?![@*]]|[0-9]+])|\$\{(?:!|\w+:[^-=+?])"
)
_MAX_DEPTH = 5
_MAX_SCRIPT_BYTES = 200_000


class Use(IntEnum):
    DATA = 0
    UNKNOWN = 1
    CODE = 2


@dataclass(frozen=True, order=True)
class Reach:
    """The worst that may become of a value, and in which program."""

    use: Use = Use.DATA
    program: str = ""


def reach_of(script: Script, slot: str, directory: Path | None) -> Reach:
    """Of the value that stands at `slot`. Scripts that the command runs are read from `directory`."""
    holders = {c.statement for c in script.commands if any(slot in text for text in (*c.words, *c.redirected))}
    near = [command for command in script.commands if command.statement in holders]
    # Once it is in a variable or a file, any command can get it.
    kept = any(c.writes or (c.words and (c.words[0] in _KEEPS or _ASSIGNMENT.match(c.words[0]))) for c in near)
    everywhere = near and (kept or not script.flat or re.search(r"\$\{?_\b|\bexec\b|printf -v", script.text))
    return _Judge(script, slot, directory).worst(script.commands if everywhere else near)


def reach_of_words(words: list[str], slot: str) -> Reach:
    """Of a value in a command that is given as a list, and runs elsewhere."""
    script = Script("")
    return _Judge(script, slot, None).worst([Command(0, words)])


def reach_of_environment(command: list[str], directory: Path | None = None) -> Reach:
    """Of a value in a variable of the environment, which only counts if the command is known to evaluate text."""
    script = Script(command[0] if len(command) == 1 else shlex.join(command))
    reach = _Judge(script, "\0", directory).worst(script.commands)
    return reach if reach.use is Use.CODE else Reach()


@dataclass(frozen=True)
class _Judge:
    script: Script
    slot: str
    directory: Path | None
    depth: int = 0

    def worst(self, commands: Iterable[Command]) -> Reach:
        if _SHELL_HOOKS.search(self.script.text):
            return Reach(Use.CODE, "bash")
        return max(map(self._command, commands), default=Reach())

    def _holds(self, text: str) -> bool:
        return self.slot in text or "$" in _with_environment(text)

    def _command(self, command: Command) -> Reach:
        words = command.words
        while words and _ASSIGNMENT.match(words[0]):
            words = words[1:]
        if not words or words[0] in _HARMLESS or words[0] in self.script.functions:
            return Reach()
        program, name = _with_environment(words[0]), _name(words[0])
        if self._holds(basename(program)) and not re.search(r"\.\w+$", program):
            return Reach(Use.CODE, "the shell")
        if name in _EVALUATORS or (name in _FILTERS and any(map(self._holds, words[1:]))):
            return Reach(Use.CODE, name)
        if name in _FILTERS or (name in _HARMLESS and program.startswith(("/bin/", "/usr/bin/"))):
            return Reach()
        reach = self._interpreter(name, words[1:]) if name in _INTERPRETERS else self._file(program, None)
        if reach.use is not Use.UNKNOWN:
            return reach
        # A program such as `sudo` or `docker` runs the one that its arguments name.
        for n, word in enumerate(words[1:], 1):
            runs = _name(word) in (_INTERPRETERS | _EVALUATORS | _FILTERS) - {"."} or word.endswith(".sh")
            if runs and name not in _INTERPRETERS:
                return max(reach, self._command(Command(0, words[n:], command.redirected)))
            if self._holds(word) and (_is_code(word) or (" " in word and _CODE_OPTION.fullmatch(words[n - 1]))):
                return Reach(Use.CODE, name)
        return Reach(Use.CODE, name) if any(self._holds(t) and _is_code(t) for t in command.redirected) else reach

    def _interpreter(self, name: str, arguments: list[str]) -> Reach:
        takes_code = re.compile(r"-[a-zA-Z]*c[a-z]*" if name in _SHELLS else r"-\w*[ceEr]|--eval|-Command")
        for n, word in enumerate(arguments):
            previous = arguments[n - 1] if n else ""
            if word.startswith("-"):
                if self._holds(word) or word == "-" or (name in _SHELLS and re.fullmatch(r"-[a-z]*s[a-z]*", word)):
                    break
            elif any(map(takes_code.fullmatch, arguments[:n])):
                if self._holds(word):
                    break
                return self._source(word.translate(UNQUOTED), name, name)
            elif previous == "-m":
                return Reach(Use.UNKNOWN, word)
            elif not re.fullmatch(r"-[a-z]*o|-[WX]", previous):
                if word.startswith("/dev/") or (self._holds(basename(word)) and not re.search(r"\.\w+$", word)):
                    break
                return self._file(_with_environment(word), name)
        return Reach(Use.CODE, name)  # its code holds a value, or comes from its input

    def _file(self, path: str, interpreter: str | None) -> Reach:
        name = basename(path)
        if name in self.script.written or any(c.words[:1] == ["tee"] and path in c.words for c in self.script.commands):
            return Reach(Use.CODE, name)
        if self.directory:
            folders = [self.directory] if interpreter or "/" in path else map(Path, os.get_exec_path())
            for file in (folder / (name if "$" in path else path) for folder in folders):
                with suppress(OSError, ValueError):
                    if file.is_file() and file.stat().st_size <= _MAX_SCRIPT_BYTES:
                        text = file.read_text("utf-8")
                        first = re.match(r"#! *(?:\S*env +(?:-S +)?)?(\S+)", text)
                        language = interpreter or (_name(first[1]) if first else "sh")
                        return self._source(text, language, name)
        return Reach(Use.UNKNOWN, name)

    def _source(self, text: str, language: str, name: str) -> Reach:
        if self.depth >= _MAX_DEPTH:
            return Reach(Use.CODE, name)
        if language in _SHELLS:
            script = Script(text)
            inner = _Judge(script, self.slot, self.directory, self.depth + 1).worst(script.commands)
            return Reach(max(inner.use, Use.UNKNOWN if ARITHMETIC.search(text) else Use.DATA), name)
        if _RUNS_TEXT.search(text):
            return Reach(Use.CODE, name)
        return Reach(Use.DATA if language == "python" and _imports(text) <= _HARMLESS_MODULES else Use.UNKNOWN, name)


def _name(word: str) -> str:
    """`python` for `/usr/bin/python3.12`."""
    return re.sub(r"^python[0-9.]+$", "python", basename(_with_environment(word)))


def _with_environment(word: str) -> str:
    return os.path.expandvars(word)


def _is_code(text: str) -> bool:
    """Whether the author wrote a statement around the value, and not a name or a sentence."""
    return bool(re.search(r"""(?<!\w)['"]|['"](?!\w)|\w\(|[;|]| = """, text))


def _imports(code: str) -> set[str]:
    try:
        found = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Import | ast.ImportFrom)]
    except (SyntaxError, ValueError):
        return {""}
    names = (getattr(node, "module", None) or alias.name for node in found for alias in node.names)
    return {name.partition(".")[0] for name in names}
