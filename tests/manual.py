"""The manual's pages, read as files to write and commands to run."""

import re
from typing import NamedTuple

from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"


class File(NamedTuple):
    """A YAML or Python block, whose first line is a comment with its path."""

    path: str
    text: str


class Command(NamedTuple):
    """A `$` line of a console block, and the output that the page shows for it."""

    line: str
    shown: str

    def matches(self, printed):
        """A line of only `...` stands for any lines, and `...` within a line for any text there."""
        patterns = (
            r"(?:.*\n)*" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + "\n"
            for line in self.shown.splitlines()
        )
        return re.fullmatch("".join(patterns), printed) is not None


def blocks(text, languages):
    return re.findall(rf"^```(?:{languages})\n(.*?)^```", text, re.M | re.S)


def steps(text):
    """The files and the console commands of a page, in order."""
    for block in blocks(text, "yaml|python|console"):
        if block.startswith("$ "):
            yield from (Command(*found) for found in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M))
        else:
            yield File(re.match(r"# (\S+)\n", block)[1], block)


def tutorial_parts():
    """The steps that install the package, and those that follow."""
    install, heading, rest = TUTORIAL.read_text("utf-8").partition("## 2. ")
    assert heading
    return list(steps(install)), list(steps(rest))
