"""The one request that the operator, the form, the command line and the page all make."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from datetime import date
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, PlainSerializer, PlainValidator, model_validator

from airflow_jm_provider.core.cycles.dates import Bound, Span, day_of, parse_bound
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.spec.base import Lower, Model
from airflow_jm_provider.core.spec.validation import validate

if TYPE_CHECKING:
    from typing_extensions import Self

MAX_GROUPS = 12
#: As the only target: every pipeline that the user may read.
EVERYTHING = "*"


def _names(value: Any) -> Any:
    """A list, or text with commas or line breaks."""
    items = [value] if isinstance(value, str | date) else value
    if not isinstance(items, list | tuple) or not all(isinstance(item, str | date) for item in items):
        return value
    names = (name.strip() for item in items for name in re.split(r"[,\n]", str(item)))
    return list(dict.fromkeys(filter(None, names)))


def _parameters(value: Any) -> Any:
    """A mapping, or a list of `name=value`."""
    if not isinstance(value, list | tuple):
        return value
    if odd := [item for item in value if not isinstance(item, str) or "=" not in item]:
        raise JmError(f"cannot read the parameter {json.dumps(odd[0], default=str)}; write it as name=value")
    return dict(item.split("=", 1) for item in value)


def _groups(count: int) -> int:
    if not 1 <= count <= MAX_GROUPS:
        raise JmError(f"`groups` must be 1 to {MAX_GROUPS}, not {count}")
    return count


def _downstream(value: Any) -> Any:
    names = ["all" if value else "none"] if isinstance(value, bool) else _names(value)
    keyword = names[0].lower() if isinstance(names, list) and len(names) == 1 and isinstance(names[0], str) else ""
    return {"all": ["all"], "none": []}.get(keyword, names)


Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
Day = Annotated[Bound, PlainValidator(parse_bound), PlainSerializer(lambda bound: bound.isoformat())]
Spans = Annotated[
    tuple[Annotated[str, AfterValidator(lambda text: str(Span.parse(text)))], ...], BeforeValidator(_names)
]


class DatedRequest(Model):
    first: Day | None = Field(None, alias="from")
    last: Day | None = Field(None, alias="to")
    #: Dates and ranges, as in `2026-03-05..2026-03-07`.
    dates_in: Spans = ()

    @model_validator(mode="after")
    def _check_dates(self) -> Self:
        for span in self.spans:
            first, last = day_of(span.first), day_of(span.last)
            if first < day_of(self.first or first) or last > day_of(self.last or last):
                raise JmError(f"{span} of `datesIn` lies outside `from` and `to`; give only one or the other")
        return self

    @property
    def spans(self) -> list[Span]:
        """Empty while its dates are not filled in."""
        if self.dates_in or not (self.first and self.last):
            return list(map(Span.parse, self.dates_in))
        return [Span.of(self.first, self.last)]

    @classmethod
    def parse(cls, data: Any) -> Self:
        """Empty values, as a form sends them, are not set."""
        if isinstance(data, dict):
            data = {key: value for key, value in data.items() if value not in (None, "")}
        request, findings = validate(cls, data)
        if findings or not request:
            raise JmError("\n".join(finding.message.replace("the document", "request") for finding in findings))
        return request


class Request(DatedRequest):
    targets: Names = Field(min_length=1)
    groups: Annotated[int, AfterValidator(_groups)] = 1
    #: The most cycles that one run does.
    batch: Annotated[int, Field(ge=1)] | None = None
    activities: Names = ()
    fields: Names = ()
    #: Exactly the stale fields, on their stale dates.
    stale: bool = False
    #: DAG ids, or just "all".
    downstream: Annotated[tuple[str, ...], BeforeValidator(_downstream)] = ()
    upstream: Annotated[Literal["none", "needed", "all"], Lower] = "none"
    order: Annotated[Literal["ascending", "descending"], Lower] = "ascending"
    #: "incomplete" is the missing and the failed ones. "wrong" is those and the stale ones, with only the tasks
    #: that need it.
    dates: Annotated[Literal["all", "missing", "failed", "incomplete", "stale", "wrong"], Lower] = "all"
    #: For the targets, in this rerun only.
    parameters: Annotated[dict[str, JsonValue], BeforeValidator(_parameters)] = {}
    allow_loss: bool = False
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
        if self.only_failed_tasks and self.upstream != "none":
            raise JmError(
                "`onlyFailedTasks` cannot be combined with `upstream`; `dates: wrong` reruns just what needs it"
            )
        if EVERYTHING in self.targets and (len(self.targets) > 1 or self.activities or self.fields or self.parameters):
            raise JmError(f"`{EVERYTHING}` stands alone: name the targets, to choose activities, fields or parameters")
        return self

    @property
    def mends(self) -> bool:
        """Whether it picks its cycles by their verdict."""
        return self.dates in ("stale", "wrong")

    @classmethod
    def to_repair(cls, data: Any) -> Request:
        """The least that makes the cycles right. With no targets, of everything."""
        if isinstance(data, dict):
            ours = {"dates": "wrong", "upstream": "needed", "continueOnFailure": True}
            data = {**ours, **data, "targets": data.get("targets") or EVERYTHING}
        return cls.parse(data)

    @classmethod
    def keyed(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Values that are named as the fields are, under the request's own keys."""
        return {str(field.alias): values[name] for name, field in cls.model_fields.items()}

    def dump(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True)
