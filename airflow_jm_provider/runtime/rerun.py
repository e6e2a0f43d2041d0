"""What a backfill gives to one rerun only: its `parameters`, its `allowLoss`, and the cycles of its batch.

They travel in the run's conf, with a copy of the run's own. The API server puts that copy back when the step has
ended, and at any clear before that.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

KEY = "jm_rerun"
#: The run types of a step. Users cannot set the conf of such a run, so they cannot forge these additions.
_OURS = ("backfill", "asset_triggered")


def allows_loss(context: Mapping[str, Any]) -> bool:
    """Whether the backfill that started this rerun may replace rows that cannot be computed again."""
    return bool(_in_force(context).get("allowLoss"))


def batch_of(context: Mapping[str, Any]) -> tuple[datetime, datetime] | None:
    """The first and the last firing, if the task does the work of a batch."""
    first, last = _in_force(context).get("batch") or (None, None)
    return (datetime.fromisoformat(first), datetime.fromisoformat(last)) if first and last else None


def own_conf(conf: Mapping[str, Any] | None) -> dict[str, Any]:
    """A run's conf without what a backfill has added to it."""
    return dict(_rerun(conf).get("conf", conf) or {})


def rerun_conf(
    conf: Mapping[str, Any] | None,
    clear_number: int,
    parameters: Mapping[str, Any],
    allow_loss: bool,
    batch: Sequence[datetime] = (),
) -> dict[str, Any]:
    """The conf for one rerun: the run's own, with the backfill's additions and a copy to restore."""
    own = own_conf(conf)
    if not (parameters or allow_loss or batch):
        return own
    given = {"allowLoss": allow_loss, "batch": [fire.isoformat() for fire in batch]}
    return {**own, **parameters, KEY: {"clearNumber": clear_number, **given, "conf": own}}


def restore_conf(run: Any) -> None:
    """Take a backfill's additions out of a run's conf again."""
    if _rerun(run.conf):
        run.conf = own_conf(run.conf)


def _in_force(context: Mapping[str, Any]) -> dict[str, Any]:
    """The backfill's additions. They count only in a rerun that it started, and that nobody has cleared since."""
    run = context["dag_run"]
    rerun = _rerun(run.conf)
    return rerun if rerun and run.run_type in _OURS and rerun.get("clearNumber") == run.clear_number else {}


def _rerun(conf: Mapping[str, Any] | None) -> dict[str, Any]:
    found = (conf or {}).get(KEY)
    return found if isinstance(found, dict) and isinstance(found.get("conf"), dict) else {}
