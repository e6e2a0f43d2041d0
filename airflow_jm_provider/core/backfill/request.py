"""The one request that the operator, the form, the command line and the page all make."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from airflow_jm_provider.core.cycles.times import parse_date
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.spec.base import Lower, Model
from airflow_jm_provider.core.spec.validation import validate

MAX_GROUPS = 12


def _names(value: Any) -> Any:
    """A list, or text with commas."""
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list | tuple) or not all(isinstance(item, str) for item in items):
        return value
    return list(dict.fromkeys(name.strip() for item in items for name in item.split(",") if name.strip()))


def _groups(count: int) -> int:
    if not 1 <= count <= MAX_GROUPS:
        raise JmError(f"`groups` must be 1 to {MAX_GROUPS}, not {count}")
    return count


def _downstream(value: Any) -> Any:
    names = ["all" if value else "none"] if isinstance(value, bool) else _names(value)
    keyword = names[0].lower() if isinstance(names, list) and len(names) == 1 and isinstance(names[0], str) else ""
    return {"all": ["all"], "none": []}.get(keyword, names)


Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
Day = Annotated[date, BeforeValidator(parse_date)]


class Request(Model):
    targets: Names = Field(min_length=1)
    first: Day | None = Field(None, alias="from")
    last: Day | None = Field(None, alias="to")
    groups: Annotated[int, AfterValidator(_groups)] = 1
    activities: Names = ()
    fields: Names = ()
    #: Exactly the stale fields, on their stale dates.
    stale: bool = False
    #: DAG ids, or just "all".
    downstream: Annotated[tuple[str, ...], BeforeValidator(_downstream)] = ()
    order: Annotated[Literal["ascending", "descending"], Lower] = "ascending"
    #: "incomplete" is the missing and the failed ones.
    dates: Annotated[Literal["all", "missing", "failed", "incomplete"], Lower] = "all"
    only_failed_tasks: bool = False
    continue_on_failure: bool = False
    max_active_runs: Annotated[int, Field(ge=1)] | None = None
    name: Annotated[str, Field(max_length=200)] | None = None

    @model_validator(mode="after")
    def _check(self) -> Request:
        if self.activities and (self.fields or self.stale):
            raise JmError("choose either `activities` or `fields`, not both")
        if self.only_failed_tasks and self.downstream:
            raise JmError("`onlyFailedTasks` cannot be combined with `downstream`, which reruns whole cycles")
        return self

    @classmethod
    def parse(cls, data: Any) -> Request:
        """Empty values, as a form sends them, are not set."""
        if isinstance(data, dict):
            data = {key: value for key, value in data.items() if value not in (None, "")}
        request, findings = validate(cls, data)
        if findings or not request:
            raise JmError("\n".join(finding.message.replace("the document", "request") for finding in findings))
        return request

    @classmethod
    def keyed(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Values that are named as the fields are, under the request's own keys."""
        return {str(field.alias): values[name] for name, field in cls.model_fields.items()}

    def dump(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True)
