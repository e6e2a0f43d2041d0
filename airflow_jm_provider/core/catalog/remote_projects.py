"""Which projects run in another deployment, and the connection that reaches each."""

from __future__ import annotations

import re

from airflow_jm_provider.core.errors import JmError

_PROJECT_CONNECTION = re.compile(r'"?([0-9]+)"?\s*[:=]\s*"?([\w.-]+)"?')


def parse_project_connections(text: str) -> dict[int, str]:
    """Read `[jm] project_connections`, which is a JSON object or a list such as `456=other, 789=third`."""
    if _PROJECT_CONNECTION.sub("", text).strip("{}, \t\n"):
        raise JmError(f'cannot read [jm] project_connections; write it as {{"456": "a_connection_id"}}, not {text}')
    return {int(project): connection for project, connection in _PROJECT_CONNECTION.findall(text)}
