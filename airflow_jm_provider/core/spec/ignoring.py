"""Applies `.airflowignore` files as Airflow does."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from posixpath import dirname

IGNORE_FILE = ".airflowignore"

#: Given a path, which ends in a slash if it is a folder, says whether to ignore it. None if the rule does not match.
Rule = Callable[[str], "bool | None"]


class IgnoreRules:
    """The ignore rules for a folder. Files above the root count too, so the choice of root changes nothing."""

    def __init__(self, root: Path, syntax: str, top: Path | None = None) -> None:
        """`top` is the DAG folder. Regular expressions match paths relative to it, or else to their own file."""
        self._root, self._syntax, self._top = root.as_posix().rstrip("/"), syntax, top
        self._rules, self._ignores = cache(self._rules_in), cache(self._judge)

    def ignores(self, name: str, is_folder: bool = False) -> bool:
        """Return whether a path below the root is ignored, itself or through a folder that it is in."""
        return self._ignores(f"{self._root}/{name}", is_folder)

    def _judge(self, path: str, is_folder: bool) -> bool:
        if not (rules := self._rules(folder := dirname(path))):
            return False
        verdicts = (rule(path + "/" * is_folder) for rule in reversed(rules))
        own = next((verdict for verdict in verdicts if verdict is not None), False)
        return own or (folder != path and self._ignores(folder, True))

    def _rules_in(self, folder: str) -> list[Rule]:
        rules = [] if dirname(folder) == folder else list(self._rules(dirname(folder)))
        with suppress(OSError):
            for line in Path(folder, IGNORE_FILE).read_text("utf-8-sig", "replace").splitlines():
                with suppress(re.error, ValueError):  # Airflow passes over a pattern that is not valid
                    if pattern := re.sub(r"\s*#.*", "", line):
                        rules.append(self._rule(pattern, folder.rstrip("/")))
        return rules

    def _rule(self, pattern: str, folder: str) -> Rule:
        if self._syntax == "regexp":
            base = self._top.as_posix() if self._top and Path(folder).is_relative_to(self._top) else folder
            expression = re.compile(pattern)
            return lambda path: True if expression.search(path[len(base) + 1 :].rstrip("/")) else None
        from pathspec import GitIgnoreSpec  # noqa: PLC0415 (commands)

        glob = GitIgnoreSpec.from_lines([pattern])
        return lambda path: glob.check_file(path[len(folder) + 1 :]).include
