"""Parses enough of bash to tell how each part of a script is quoted, and which programs it runs.

Environment variables cannot replace this. A `$NAME` must be written differently inside each kind of quotes, and
`sh -c "echo $NAME"` runs its value all the same. tests/unit/test_bash.py shows both, and compares us with bash.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from posixpath import basename

#: In a parsed word, control characters replace a quoted `$` or backtick. So any `$` that is left is an expansion.
_QUOTED = str.maketrans("$`", "\1\2")
UNQUOTED = str.maketrans("\1\2", "$`")

_BLANK = re.compile(r"(?:[ \t]|\\\n)+|#.*")
_HEREDOC = re.compile(r"[0-9]*<<(?!<)(-?)[ \t]*((?:'[^']*'|\"[^\"]*\"|\\.|[^\s;&|<>()])+)")
_REDIRECT = re.compile(r"(?:[0-9]*(?:<<<|>>|[<>][&|>]?)|&>>?)(?![(<>])[ \t]*")
_SEPARATOR = re.compile(r"&&|\|\||\|&?|[;&\n()]")
_ARRAY = re.compile(r"\w+\+?=")
_KEYWORDS = frozenset("! { } if then elif else fi while until do done esac time".split())  # noqa: SIM905


@dataclass
class Command:
    """One simple command: a program with its arguments. Quotes are removed, and a substitution is just `$`."""

    #: Commands that are joined by pipes or substitutions share this number.
    statement: int
    words: list[str] = field(default_factory=list)
    #: Its here-documents, here-strings and the names of the files that it is redirected to.
    redirected: list[str] = field(default_factory=list)
    #: Whether it redirects output to a file.
    writes: bool = False


class Script:
    """A parsed bash script. Any text is accepted, since bash itself reports syntax errors."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.commands: list[Command] = []
        self.functions: set[str] = set()
        #: The base names of the files that it redirects output to.
        self.written: set[str] = set()
        #: Whether it is only a list of pipelines, with no loop, condition, group or function.
        self.flat = True
        self._position = self._statement = 0
        self._starts, self._quotings = [0], [""]
        self._heredocs: list[tuple[re.Match[str], Command]] = []
        self._read_list("")

    def quoting_at(self, position: int) -> str:
        """What is open at a position: a quote, `((`, a here-document (`<<`, or `<<'END` if quoted), or nothing."""
        return self._quotings[bisect_right(self._starts, position) - 1]

    def _set_quoting(self, quoting: str) -> None:
        self._starts.append(self._position)
        self._quotings.append(quoting)

    def _take(self, pattern: re.Pattern[str] | str) -> re.Match[str] | None:
        """Move past the pattern, if it comes next."""
        match = (re.compile(re.escape(pattern)) if isinstance(pattern, str) else pattern).match(
            self.text, self._position
        )
        self._position = match.end() if match else self._position
        return match

    def _start_command(self) -> Command:
        self.commands.append(Command(self._statement))
        return self.commands[-1]

    def _read_list(self, closer: str) -> None:
        """Read commands up to the closer of a substitution, or with no closer up to the end."""
        self._set_quoting("")
        command, groups, cases = self._start_command(), 0, 0
        while self._position < len(self.text):
            words = command.words
            if closer and not groups and not (cases and closer == ")") and self._take(closer):
                return
            if self._take(_BLANK):
                continue
            if self._take("(("):
                words += (
                    ["((", self._read_expandable_text("((", "))")]
                    if not words
                    else [self._read_expandable_text("((", "))")]
                )
                self._set_quoting("")
            elif words[:1] == ["[["] and words[-1] != "]]" and self._take(re.compile(r"[&|<>()\n]+")):
                continue
            elif heredoc := self._take(_HEREDOC):
                self._heredocs.append((heredoc, command))
            elif redirect := self._take(_REDIRECT):
                command.redirected.append(target := self._read_word(closer))
                if ">" in redirect[0] and not re.fullmatch(r"[12-]|/dev/(?:null|stdout|stderr)", target):
                    command.writes = True
                    self.written.add(basename(target))
            elif separator := self._take(_SEPARATOR):
                if separator[0] == "(":
                    groups, self.flat = groups + 1, False
                    if words and self.text[self._position :].lstrip().startswith(")"):
                        self.functions.add(words.pop())
                elif separator[0] == ")" and groups:
                    groups -= 1
                elif separator[0] == ")":  # a pattern of `case`
                    words[:] = ["case", *words]
                elif separator[0] == "\n":
                    self._read_heredocs()
                if not closer and (words or command.redirected) and separator[0] not in ("|", "|&"):
                    self._statement += 1
                command = self._start_command()
            elif self.text[self._position] in (closer, "<", ">") and not self.text.startswith(
                ("<(", ">("), self._position
            ):
                self._position += 1  # a syntax error, which bash will report
            elif (word := self._read_word(closer)) in _KEYWORDS and not words:
                self.flat, cases = False, cases - (word == "esac")
            elif words == ["function"]:
                self.functions.add(word)
                words.clear()
            else:
                cases += word == "case" and not words
                words.append(word)

    def _read_word(self, closer: str) -> str:
        word = ""
        while char := self.text[self._position : self._position + 1]:
            if self._take("<(") or self._take(">("):
                self._read_list(")")
                word += "$"
            elif char == "(" and _ARRAY.fullmatch(word):
                word += self._read_array()
            elif char in " \t\n;&|<>()" or char == closer:
                break
            elif opener := self._take("'") or self._take("$'"):
                self._set_quoting(opener[0])
                body = self._take(re.compile(r"([^']*)'?" if opener[0] == "'" else r"((?:\\.|[^'])*)'?", re.DOTALL))
                word += body[1].translate(_QUOTED) if body else ""
            elif self._take('"'):
                word += self._read_expandable_text('"', '"')
            else:
                word += self._read_piece(escapes=None)
            self._set_quoting("")
        return word

    def _read_array(self) -> str:
        words = []
        while self._position < len(self.text) and not self._take(")"):
            if not self._take(_BLANK) and not self._take(re.compile(r"[\n(;&|]|[<>](?!\()")):
                words.append(self._read_word(""))
        return " ".join(words)

    def _read_expandable_text(self, quoting: str, closer: str | None, end: int | None = None) -> str:
        """Read text in which only expansions have a meaning, as in double quotes, up to the closer or the end."""
        text, depth = "", 0
        self._set_quoting(quoting)
        while self._position < (len(self.text) if end is None else end):
            if closer and depth <= 0 and self._take(closer):
                break
            piece = self._read_piece(escapes='$`"\\\n')
            depth += (piece == "(") - (piece == ")") if quoting == "((" else 0
            text += piece
            self._set_quoting(quoting)
        return text

    def _read_piece(self, escapes: str | None) -> str:
        """Read one character or one expansion. `escapes` are what a backslash quotes here; None is everything."""
        char, following = self.text[self._position], self.text[self._position + 1 : self._position + 2]
        if char == "\\" and (escapes is None or following in escapes):
            self._position += 2
            return following.translate(_QUOTED).strip("\n")
        if char in "$`" and self._take("$(("):
            return "$" + self._read_expandable_text("((", "))")
        if char in "$`" and (self._take("$(") or self._take("`")):
            self._read_list(")" if char == "$" else "`")
            return "$"
        self._position += 1
        return char

    def _read_heredocs(self) -> None:
        heredocs, self._heredocs = self._heredocs, []
        for heredoc, command in heredocs:
            name = re.sub(r"['\"\\]", "", heredoc[2])
            indent = "\t*" if heredoc[1] else ""
            last = re.compile(rf"^{indent}{re.escape(name)}$|\Z", re.MULTILINE).search(self.text, self._position)
            assert last
            if name == heredoc[2]:
                command.redirected.append(self._read_expandable_text("<<", None, last.start()))
            else:
                self._set_quoting(f"<<'{name}")
                command.redirected.append(self.text[self._position : last.start()].translate(_QUOTED))
            self._position = last.end()
            self._set_quoting("")
