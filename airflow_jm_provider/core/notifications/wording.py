"""A message in words: its subject, its text, and the same text as HTML."""

from __future__ import annotations

import shlex
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from html import escape
from typing import Any
from urllib.parse import urlencode

from airflow_jm_provider.core.cycles.times import format_duration
from airflow_jm_provider.core.errors import plural, short_list
from airflow_jm_provider.core.notifications.message import DeadlineRow, Kind, Message

#: Chat services cut a long message short, or refuse it.
_LISTED_DEADLINES, _LISTED_CAUSES = 50, 5
_HEADLINES: dict[Kind, str] = {
    "clear": "All clear",
    "late": "Finished late",
    "unwatched": "No longer watched",
    "test": "Test of deadline messages",
}


@dataclass(frozen=True)
class Wording:
    """A message as a notifier sees it, under the name `jm`."""

    kind: Kind
    subject: str
    text: str
    html: str
    link: str
    repair: str | None
    cause: dict[str, Any]
    deadlines: list[dict[str, Any]]


def word_message(message: Message, view_url: str) -> Wording:
    """Put the message into words. Its link opens the page's Deadlines view, at `view_url`, on the first deadline."""
    first = message.deadlines[0]
    link = f"{view_url}?{urlencode({'select': first.dag_id, 'fire': first.fire_time.isoformat()})}"
    repair, subject = _repair_command(message), _subject(message)
    causes, deadlines = _cause_lines(message), [_deadline_line(each) for each in message.deadlines[:_LISTED_DEADLINES]]
    if (rest := len(message.deadlines) - len(deadlines)) > 0:
        deadlines.append(f"and {rest} more")
    text = [subject, "", *causes, *(f"- {line}" for line in deadlines), ""]
    html = [f"<p>{escape(line)}</p>" for line in causes]
    html.append(f"<ul>{''.join(f'<li>{escape(line)}</li>' for line in deadlines)}</ul>")
    if repair:
        text.append(f"To mend it: {repair}")
        html.append(f"<p>To mend it: <code>{escape(repair)}</code></p>")
    text.append(link)
    html.append(f'<p><a href="{escape(link)}">{escape(link)}</a></p>')
    data = message.model_dump(mode="json", by_alias=True)
    cause = {key: value for key, value in data["causes"][0].items() if key != "repair"}
    return Wording(message.kind, subject, "\n".join(text), "\n".join(html), link, repair, cause, data["deadlines"])


def _subject(message: Message) -> str:
    named = [each for each in message.deadlines if _is_headlined(each, message.kind)]
    dag_ids = list(dict.fromkeys(each.dag_id for each in named))
    names = short_list(dag_ids, 3)
    if not message.reports_risk:
        return f"{_HEADLINES[message.kind]}: {names}"
    headline = "Deadline missed" if all(each.state == "missed" for each in named) else "Deadline at risk"
    because = "" if dag_ids == [message.at_fault] else f", because of {message.at_fault}"
    return f"{headline}{' (update)' if message.kind == 'update' else ''}: {names}{because}"


def _is_headlined(row: DeadlineRow, kind: Kind) -> bool:
    return row.has_finished_late if kind == "late" else kind != "unwatched" or row.state == "unwatched"


def _cause_lines(message: Message) -> list[str]:
    label = "Cause" if message.reports_risk or message.kind == "test" else "The cause was"
    lines = [f"{label}: {_one_line(cause.reason)}" for cause in message.causes[:_LISTED_CAUSES]]
    if (rest := len(message.causes) - len(lines)) > 0:
        lines.append(f"Also at fault: {plural(rest, 'more cycle')} of `{message.at_fault}`.")
    if owners := message.causes[0].owners:
        lines.append(f"Owner of `{message.at_fault}`: {_one_line(', '.join(owners))}")
    return lines


def _deadline_line(row: DeadlineRow) -> str:
    owners = f" (owner: {_one_line(', '.join(row.owners))})" if row.owners else ""
    due = f"due {row.deadline:%Y-%m-%d %H:%M} {timezone(row.deadline.utcoffset() or timedelta())}"
    return f"`{row.dag_id}` for {row.business_date}{owners}: {due}, {_prospect(row)}"


def _prospect(row: DeadlineRow) -> str:
    if row.state == "unwatched":
        return "no longer watched, and it may still be unfinished"
    if not (estimate := row.estimate or row.estimate_if_mended):
        return "missed, and still not finished" if row.state == "missed" else "with no estimate"
    when = f"{estimate:%H:%M}" if estimate.date() == row.deadline.date() else f"{estimate:%Y-%m-%d %H:%M}"
    verb = "finished" if row.done else "missed, now expected" if row.state == "missed" else "expected"
    return f"{verb} at {when}{'' if row.estimate else ' if mended now'} ({_margin(estimate, row.deadline)})"


def _margin(estimate: datetime, deadline: datetime) -> str:
    amount = format_duration(abs((estimate - deadline).total_seconds()))
    return f"{amount} {'late' if estimate > deadline else 'early'}"


def _repair_command(message: Message) -> str | None:
    """One command for all the causes that a rerun mends."""
    if not (repairs := [cause.repair for cause in message.causes if cause.repair and message.reports_risk]):
        return None
    targets = sorted({dag_id for repair in repairs for dag_id in repair["targets"]})
    first, last = min(repair["from"] for repair in repairs), max(repair["to"] for repair in repairs)
    return shlex.join(["airflow-jm", "repair", *targets, "--from", first, "--to", last])


def _one_line(text: str) -> str:
    return " ".join(text.split())
