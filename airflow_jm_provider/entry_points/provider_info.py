"""What Airflow's provider manager asks for. It runs on every `airflow` command, so it imports nothing."""

from __future__ import annotations

from typing import Any

from airflow_jm_provider import __version__


def _option(description: str, example: str) -> dict[str, Any]:
    return {"description": description, "version_added": "0.1.0", "type": "string", "example": example, "default": ""}


def get_provider_info() -> dict[str, Any]:
    """Our commands, links, connection types and settings, in the form that Airflow asks for."""
    return {
        "package-name": "airflow-jm-provider",
        "name": "JM",
        "description": "Run a warehouse by business date: YAML pipelines, checkers, backfills and logical tables.",
        "versions": [__version__],
        "cli": ["airflow_jm_provider.cli.mount.airflow_commands"],
        "extra-links": [
            "airflow_jm_provider.operators.links.UpstreamRunLink",
            "airflow_jm_provider.operators.links.BackfillLink",
        ],
        "connection-types": [
            {"connection-type": "jm", "hook-class-name": "airflow_jm_provider.hooks.airflow_api.JmHook"},
            {"connection-type": "jm_status", "hook-class-name": "airflow_jm_provider.hooks.status.StatusHook"},
        ],
        "config": {
            "jm": {
                "description": "Settings of airflow-jm-provider.",
                "options": {
                    "project_connections": _option(
                        "The connection through which checkers reach each project that runs elsewhere.",
                        '{"456": "other_airflow"}',
                    ),
                    "token_callable": _option(
                        "A function with no arguments that returns a token for a jm_default with no login or password.",
                        "company.auth.airflow_token",
                    ),
                    "deadline_check_interval": _option(
                        "The seconds between two checks of the deadlines, for messages and metrics. Default: 30.", "60"
                    ),
                    "edit_url": _option(
                        "Where the operations page links to edit a document. `{path}` is its file.",
                        "https://git.example.com/warehouse/edit/main/dags/{path}",
                    ),
                },
            }
        },
    }
