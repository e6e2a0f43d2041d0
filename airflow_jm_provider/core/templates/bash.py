"""Enough of bash's grammar to tell how each part of a script is quoted, and which programs it runs."""

from __future__ import annotations

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from posixpath import basename

#: In a word, these stand for a `$` and a backtick that are quoted, so that a `$` is always a live expansion.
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
    #: Commands that are joined by pipes or substitutions share this number.
    statement: int
    words: list[str] = field(default_factory=list)
    #: Its here-documents, here-strings and the names of the files that it is redirected to.
    redirected: list[str] = field(default_factory=list)
    writes: bool = False


class Script:
    def __init__(self, text: str) -> None:
        self.text = text
        self.commands: list[Command] = []
        self.functions: set[str] = set()
        #: The base names of the files that it redirects output to.
        self.written: set[str] = set()
        #: Whether it is only a list of pipelines, with no loop, condition, group or function.
        self.flat = True
        self._at = self._statement = 0
        self._starts, self._places = [0], [""]
        self._heredocs: list[tuple[re.Match[str], Command]] = []
        self._list("")

    def place(self, position: int) -> str:
        """What is open there: a quote, `((`, a here-document (`<<`, or `<<'END` if it is quoted) or nothing."""
        return self._places[bisect_right(self._starts, position) - 1]

    def _enter(self, place: str) -> None:
        self._starts.append(self._at)
        self._places.append(place)

    def _take(self, pattern: re.Pattern[str] | str) -> re.Match[str] | None:
        match = (re.compile(re.escape(pattern)) if isinstance(pattern, str) else pattern).match(self.text, self._at)
        self._at = match.end() if match else self._at
        return match

    def _begin(self) -> Command:
        self.commands.append(Command(self._statement))
        return self.commands[-1]

    def _list(self, closer: str) -> None:
        self._enter("")
        command, groups, cases = self._begin(), 0, 0
        while self._at < len(self.text):
            words = command.words
            if closer and not groups and not (cases and closer == ")") and self._take(closer):
                return
            if self._take(_BLANK):
                continue
            if self._take("(("):
                words += ["((", self._expanding("((", "))")] if not words else [self._expanding("((", "))")]
                self._enter("")
            elif words[:1] == ["[["] and words[-1] != "]]" and self._take(re.compile(r"[&|<>()\n]+")):
                continue
            elif heredoc := self._take(_HEREDOC):
                self._heredocs.append((heredoc, command))
            elif redirect := self._take(_REDIRECT):
                command.redirected.append(target := self._word(closer))
                if ">" in redirect[0] and not re.fullmatch(r"[12-]|/dev/(?:null|stdout|stderr)", target):
                    command.writes = True
                    self.written.add(basename(target))
            elif separator := self._take(_SEPARATOR):
                if separator[0] == "(":
                    groups, self.flat = groups + 1, False
                    if words and self.text[self._at :].lstrip().startswith(")"):
                        self.functions.add(words.pop())
                elif separator[0] == ")" and groups:
                    groups -= 1
                elif separator[0] == ")":  # a pattern of `case`
                    words[:] = ["case", *words]
                elif separator[0] == "\n":
                    self._read_heredocs()
                if not closer and (words or command.redirected) and separator[0] not in ("|", "|&"):
                    self._statement += 1
                command = self._begin()
            elif self.text[self._at] in (closer, "<", ">") and not self.text.startswith(("<(", ">("), self._at):
                self._at += 1  # a syntax error, which bash will report
            elif (word := self._word(closer)) in _KEYWORDS and not words:
                self.flat, cases = False, cases - (word == "esac")
            elif words == ["function"]:
                self.functions.add(word)
                words.clear()
            else:
                cases += word == "case" and not words
                words.append(word)

    def _word(self, closer: str) -> str:
        word = ""
        while char := self.text[self._at : self._at + 1]:
            if self._take("<(") or self._take(">("):
                self._list(")")
                word += "$"
            elif char == "(" and _ARRAY.fullmatch(word):
                word += self._array()
            elif char in " \t\n;&|<>()" or char == closer:
                break
            elif opener := self._take("'") or self._take("$'"):
                self._enter(opener[0])
                body = self._take(re.compile(r"([^']*)'?" if opener[0] == "'" else r"((?:\\.|[^'])*)'?", re.DOTALL))
                word += body[1].translate(_QUOTED) if body else ""
            elif self._take('"'):
                word += self._expanding('"', '"')
            else:
                word += self._piece(escapes=None)
            self._enter("")
        return word

    def _array(self) -> str:
        words = []
        while self._at < len(self.text) and not self._take(")"):
            if not self._take(_BLANK) and not self._take(re.compile(r"[\n(;&|]|[<>](?!\()")):
                words.append(self._word(""))
        return " ".join(words)

    def _expanding(self, place: str, closer: str | None, end: int | None = None) -> str:
        """Text in which only expansions are live, up to the closer or the end."""
        text, depth = "", 0
        self._enter(place)
        while self._at < (len(self.text) if end is None else end):
            if closer and depth <= 0 and self._take(closer):
                break
            piece = self._piece(escapes='$`"\\\n')
            depth += (piece == "(") - (piece == ")") if place == "((" else 0
            text += piece
            self._enter(place)
        return text

    def _piece(self, escapes: str | None) -> str:
        """One character or one expansion. `escapes` are what a backslash quotes here; None is everything."""
        char, following = self.text[self._at], self.text[self._at + 1 : self._at + 2]
        if char == "\\" and (escapes is None or following in escapes):
            self._at += 2
            return following.translate(_QUOTED).strip("\n")
        if char in "$`" and self._take("$(("):
            return "$" + self._expanding("((", "))")
        if char in "$`" and (self._take("$(") or self._take("`")):
            self._list(")" if char == "$" else "`")
            return "$"
        self._at += 1
        return char

    def _read_heredocs(self) -> None:
        heredocs, self._heredocs = self._heredocs, []
        for heredoc, command in heredocs:
            name = re.sub(r"['\"\\]", "", heredoc[2])
            indent = "\t*" if heredoc[1] else ""
            last = re.compile(rf"^{indent}{re.escape(name)}$|\Z", re.MULTILINE).search(self.text, self._at)
            assert last
            if name == heredoc[2]:
                command.redirected.append(self._expanding("<<", None, last.start()))
            else:
                self._enter(f"<<'{name}")
                command.redirected.append(self.text[self._at : last.start()].translate(_QUOTED))
            self._at = last.end()
            self._enter("")
