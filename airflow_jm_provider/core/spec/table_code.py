"""Writes SQL files and variables into the table's document that names them, so that it is complete by itself."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from airflow_jm_provider.core.errors import JmError, suggest
from airflow_jm_provider.core.spec.base import Model
from airflow_jm_provider.core.spec.code_rules import JINJA_SYNTAX, check_variables
from airflow_jm_provider.core.spec.problems import Findings, Location
from airflow_jm_provider.core.spec.table import MetricsDoc, Source, TableDoc, TableSpec

#: The alias of the one source of a table that is a query.
WHOLE_QUERY = "query"
_CODE_KEYS = ("table", "sql", "where", "join", "expression", "condition", "references")
#: Matches the start of a template. Other braces belong to the SQL, as in '{{1,2},{3,4}}' or LIKE '{%'.
_TEMPLATE = re.compile(r"\{\{-?\s*([^\W\d]\w*)\s*(-?\}\}|[|.(\[])|\{%-?\s*(for|if|set|raw|macro)\b")

Part = TypeVar("Part", bound=Model)
Doc = TypeVar("Doc", bound=TableDoc | MetricsDoc)


def inline_code(doc: Doc, read: Callable[[str], str], findings: Findings) -> Doc:
    """Return the document with its SQL files and variables written in. `read` gives the text of a file.

    A table that is one query gets that query as its only source.
    """
    variables = doc.spec.variables
    for name, value in variables.items():
        findings += check_variables(value, ("spec", "variables", name))
    spec: Any = _Filler(variables, read, findings).filled(doc.spec, ())
    update: dict[str, Any] = {"variables": {}} if variables else {}
    if isinstance(spec, TableSpec) and spec.sql:
        if spec.sources:
            findings.add(("sources",), "a table that is one query has no `sources`; make the query one of them instead")
        update["sources"] = (Source(name=WHOLE_QUERY, sql=spec.sql).model_copy(update={"path": spec.path}),)
    return cast(Doc, doc.model_copy(update={"spec": spec.model_copy(update=update)}))


class _Filler:
    def __init__(self, variables: Mapping[str, str], read: Callable[[str], str], findings: Findings) -> None:
        self.variables, self.read, self.findings = variables, read, findings

    def filled(self, part: Part, at: Location) -> Part:
        given, update = dict(part), dict[str, Any]()
        stated = [key for key in ("table", "sql", "path") if given.get(key)]
        if len(stated) > 1 or (isinstance(part, Source) and not stated):
            self.findings.add(at, f"write just one of {'`table`, ' * isinstance(part, Source)}`sql` and `path`")
        elif path := given.get("path"):
            with self.findings.at(*at, "path"):
                update["sql"] = self._rendered(self.read(path), (*at, "path"))
                if not update["sql"].strip():
                    raise JmError(f"`{path}` is empty; write a SELECT in it")
        for key, value in given.items():
            here = (*at, type(part).model_fields[key].alias or key)
            if isinstance(value, str) and key in _CODE_KEYS and "{" in value:
                with self.findings.at(*here):
                    update[key] = self._rendered(value, here)
            elif isinstance(value, tuple) and value and isinstance(value[0], Model):
                update[key] = tuple(self.filled(each, (*here, n)) for n, each in enumerate(value))
        return part.model_copy(update=update) if update else part

    def _rendered(self, text: str, at: Location) -> str:
        if not (template := _TEMPLATE.search(text)):
            return text
        if not self.variables and at[-1] not in ("sql", "path") and template[1] not in (None, "business_date"):
            self.findings.add(at, f"`{template[1]}` is not a variable, so these braces stay as they are", warning=True)
            return text
        import jinja2.meta  # noqa: PLC0415 (commands)
        import jinja2.sandbox  # noqa: PLC0415 (commands)

        names = {"business_date": "${DATE}", **self.variables}
        environment = jinja2.sandbox.SandboxedEnvironment(undefined=jinja2.StrictUndefined, **JINJA_SYNTAX)
        try:
            unknown = jinja2.meta.find_undeclared_variables(environment.parse(text)) - names.keys()
            if not unknown:
                return environment.from_string(text).render(names)
        except Exception as error:  # a template's own expressions can raise anything
            advice = "put `{% raw %}` and `{% endraw %}` around braces that are not a template"
            raise JmError(f"not a valid template ({error}); {advice}") from None
        name = min(unknown)
        if name in ("ref", "source"):
            raise JmError(f"there is no `{name}()`; write the table's plain name")
        raise JmError(f"`{{{{{name}}}}}` is not a variable{suggest(name, names) or '; declare it under `variables`'}")
