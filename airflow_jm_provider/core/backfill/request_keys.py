"""The keys of a backfill request. This is the one place that lists them.

Four things are derived from this file: the API's model (`Request`), the options of the command line, the arguments of
`BackfillOperator` and the trigger form of `jm_backfill`. To add a key, add an attribute to `RequestKeys`.

Every `airflow` command imports this file, so it imports only the standard library.
"""

from datetime import date, datetime
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

MAX_GROUPS = 12

#: The sort of value that a key takes. It follows from the key's type, and decides how each interface asks for it.
Kind = Literal["flag", "number", "text", "choice", "date", "list", "mapping"]


class About(NamedTuple):
    """What people are told about a key, and the limits of its value."""

    #: The label on the form.
    title: str
    #: A phrase with no capital and no full stop, as in `--help`.
    help: str
    #: The default in words, where the value itself does not say it.
    default: str = ""
    #: What stands for the value in `--help`.
    metavar: str = ""
    #: The limits of a number, or of the length of a text.
    least: int | None = None
    most: int | None = None
    #: Whether the form shows it at the top, and not under "More".
    is_common: bool = False


class DateKeys:
    """The keys that choose business dates. The request to mark cycles has them too."""

    first: Annotated[
        datetime | date | None,
        About(
            "First business date",
            "the first business date, as 2026-03-10, or with an hour as 2026-03-10T05:00",
            default="yesterday",
            is_common=True,
        ),
    ] = None
    last: Annotated[
        datetime | date | None,
        About("Last business date", "the last business date or hour, included", default="yesterday", is_common=True),
    ] = None
    dates_in: Annotated[
        tuple[str, ...],
        About(
            "Listed dates",
            "dates, and ranges such as 2026-03-05..2026-03-07, in place of a first and a last date",
            metavar="D,D..D",
        ),
    ] = ()


class RequestKeys:
    """The other keys: what to run on those dates, and how."""

    targets: Annotated[
        tuple[str, ...], About("Targets", "the DAG ids to backfill, or `*` for all", metavar="NAME", is_common=True)
    ]
    groups: Annotated[
        int,
        About(
            "Concurrency groups",
            f"how many groups run side by side, 1 to {MAX_GROUPS}; the dates of a group run in order",
            least=1,
            most=MAX_GROUPS,
            is_common=True,
        ),
    ] = 1
    batch: Annotated[
        int | None,
        About(
            "Most cycles in a batch",
            "the most cycles that one run does; 1 runs each cycle alone",
            default="what each document allows",
            least=1,
        ),
    ] = None
    downstream: Annotated[
        tuple[str, ...],
        About(
            "Downstream",
            "also rerun what waits for the targets: `all`, or DAG ids",
            default="none",
            metavar="all|A,B",
            is_common=True,
        ),
    ] = ()
    upstream: Annotated[
        Literal["none", "needed", "all"],
        About(
            "Upstream",
            "first run what the targets wait for; `needed` runs only the cycles that are missing, failed or stale",
            is_common=True,
        ),
    ] = "none"
    activities: Annotated[
        tuple[str, ...], About("Activities", "run only these activities, and those between them")
    ] = ()
    fields: Annotated[
        tuple[str, ...], About("Fields", "compute only these fields of a logical table, with their companions")
    ] = ()
    stale: Annotated[
        bool, About("Stale fields", "compute exactly the stale fields of a logical table, on their stale dates")
    ] = False
    dates: Annotated[
        Literal["all", "missing", "failed", "incomplete", "stale", "wrong"],
        About(
            "Which dates",
            "run only the dates in this state; `incomplete` is missing or failed, and `wrong` adds stale and blocked",
        ),
    ] = "all"
    parameters: Annotated[
        dict[str, Any], About("Parameters", "values for the targets' parameters, in this backfill only")
    ] = {}
    allow_loss: Annotated[
        bool, About("Allow loss", "let a logical table lose stored rows whose source rows are gone")
    ] = False
    order: Annotated[
        Literal["ascending", "descending"], About("Order", "whether the oldest or the newest date runs first")
    ] = "ascending"
    continue_on_failure: Annotated[bool, About("Continue on failure", "let a group go on after a date fails")] = False
    only_failed_tasks: Annotated[
        bool, About("Only failed tasks", "in a run that exists, keep the tasks that succeeded")
    ] = False
    max_active_runs: Annotated[
        int | None, About("Most runs in flight", "the most runs in flight across the plan", least=1)
    ] = None
    name: Annotated[
        str | None, About("Name", "a name for the backfill", default="`<node>_<run date>_<number>`", most=200)
    ] = None


class Key(NamedTuple):
    """One key of the request, as the four interfaces need it."""

    attribute: str
    kind: Kind
    #: The values that a key of the kind "choice" may have.
    choices: tuple[str, ...]
    is_required: bool
    default: Any
    about: About

    @property
    def json_name(self) -> str:
        """Its name in the API, on the form and in stored records, such as `datesIn`."""
        return json_name_of(self.attribute)

    @property
    def argument(self) -> str:
        """Its name in the operator. `from` is a keyword of Python, so the two ends are `from_date` and `to_date`."""
        return f"{self.json_name}_date" if self.attribute in _RENAMED else self.attribute

    @property
    def option(self) -> str:
        """Its name on the command line, such as `--dates-in`."""
        return "--" + _RENAMED.get(self.attribute, self.attribute).replace("_", "-")

    @property
    def default_in_words(self) -> str:
        """Empty if the default is just "off" or "not set"."""
        return self.about.default or str(self.default or "")

    @property
    def description(self) -> str:
        """Its help and its default, as sentences."""
        default = f" Default: {self.default_in_words}." if self.default_in_words else ""
        return f"{self.about.help[0].upper()}{self.about.help[1:]}.{default}"


def json_name_of(attribute: str) -> str:
    """The name that an attribute of a request has in JSON."""
    first, *others = _RENAMED.get(attribute, attribute).split("_")
    return first + "".join(map(str.capitalize, others))


def _read_key(holder: type, attribute: str) -> Key:
    hint, about = get_args(holder.__annotations__[attribute])
    kind = _KINDS.get(get_origin(hint) or hint) or _KINDS[get_args(hint)[0]]  # the second is for `X | None`
    choices = get_args(hint) if kind == "choice" else ()
    return Key(attribute, kind, choices, not hasattr(holder, attribute), getattr(holder, attribute, None), about)


_RENAMED = {"first": "from", "last": "to"}
_KINDS: dict[object, Kind] = {
    bool: "flag",
    int: "number",
    str: "text",
    Literal: "choice",
    datetime: "date",
    tuple: "list",
    dict: "mapping",
}
_DECLARED = [_read_key(holder, attribute) for holder in (DateKeys, RequestKeys) for attribute in holder.__annotations__]
#: By attribute, in the order in which people see them: the required ones first.
KEYS = {key.attribute: key for key in sorted(_DECLARED, key=lambda key: not key.is_required)}
