"""The command `audit`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from airflow_jm_provider.cli import deployment
from airflow_jm_provider.cli.output import Output
from airflow_jm_provider.core.errors import plural


def audit(arguments: Namespace, output: Output) -> bool:
    """Print the findings and the replacement checkers. Fails if a finding means that a DAG would hang."""
    data = deployment.get("audit", dag=arguments.targets)
    output.result(data, _lines)
    return not any(finding["hangs"] for finding in data["findings"])


def _lines(data: dict[str, Any]) -> Iterator[str]:
    """The findings come last, where a terminal leaves them in sight."""
    for each in data["replacements"]:
        verdict = "it awaits the same runs" if each["equivalent"] else "it differs, as its comments say"
        yield f"The replacement for the sensors of {each['dagId']} ({verdict}):\n\n{each['code']}"
    yield from (f"note: {link['message']}" for link in data["unresolved"])
    for finding in reversed(findings := data["findings"]):
        place = " / ".join(filter(None, (finding["dagId"], finding["taskId"])))
        yield f"{'hangs' if finding['hangs'] else 'warning'}: {place} [{finding['kind']}]\n    {finding['message']}"
    hanging = sum(finding["hangs"] for finding in findings)
    yield f"{plural(len(findings), 'finding')}, of which {hanging} would hang." if findings else "No findings."
