"""What a backfill gives to one rerun only: its `parameters` and `allowLoss`.

Both travel in the run's conf, with a copy of the run's own. The API server puts that copy back when the step has
ended, and at any clear before that.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

KEY = "jm_rerun"


def allows_loss(context: Mapping[str, Any]) -> bool:
    """Whether the task runs in a rerun that a backfill with `allowLoss` started, and that nobody has cleared since."""
    run = context["dag_run"]
    rerun = _rerun(run.conf)
    return run.run_type == "backfill" and bool(rerun.get("allowLoss")) and rerun.get("clearNumber") == run.clear_number


def own_conf(conf: Mapping[str, Any] | None) -> dict[str, Any]:
    return dict(_rerun(conf).get("conf", conf) or {})


def rerun_conf(
    conf: Mapping[str, Any] | None, clear_number: int, parameters: Mapping[str, Any], allow_loss: bool
) -> dict[str, Any]:
    own = own_conf(conf)
    if not parameters and not allow_loss:
        return own
    return {**own, **parameters, KEY: {"clearNumber": clear_number, "allowLoss": allow_loss, "conf": own}}


def restore_conf(run: Any) -> None:
    if _rerun(run.conf):
        run.conf = own_conf(run.conf)


def _rerun(conf: Mapping[str, Any] | None) -> dict[str, Any]:
    found = (conf or {}).get(KEY)
    return found if isinstance(found, dict) and isinstance(found.get("conf"), dict) else {}
