"""Checks that a batched pipeline uses its whole range of dates.

Code that names a single cycle would process only that one, while every cycle of the batch turned green.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from airflow_jm_provider.core.cycles.variables import single_cycle_variables
from airflow_jm_provider.core.spec.pipeline import PipelineSpec
from airflow_jm_provider.core.spec.problems import Finding, Location

_OF_ONE_CYCLE = frozenset(
    """business_date business_time data_interval_end data_interval_start ds ds_nodash logical_date ts ts_nodash
    ts_nodash_with_tz""".split()  # noqa: SIM905
)
_TEMPLATE = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_MACRO = re.compile(r"""jm\.date\((?!\s*(?:variable\s*=\s*)?["'](?:from|to)\.)""")
_WORD = re.compile(r"""(?<=\[)["'](\w+)["']|"[^"]*"|'[^']*'|(\w+)""")


def single_cycle_names(spec: PipelineSpec) -> frozenset[str]:
    """Return the names that give templates and Python functions a value of a single cycle."""
    own = {**spec.variables, **spec.defaults}
    return _OF_ONE_CYCLE - own.keys() | {name for name, text in own.items() if any(single_cycle_variables(text))}


def check_batched(spec: PipelineSpec, data: Any, at: Location) -> Iterator[Finding]:
    """Report each use of a single cycle's value in a command, a query or `args`, if the pipeline is batched."""
    if not spec.is_batched:
        return
    if isinstance(data, dict | list):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from check_batched(spec, value, (*at, key))
    elif isinstance(data, str):
        for variable in dict.fromkeys(single_cycle_variables(data)):
            yield _finding(at, f"${{{variable}}}", variable.strip())
        templates = " ".join(_TEMPLATE.findall(data))
        used = {key or word for key, word in _WORD.findall(templates)}
        for name in sorted(used & single_cycle_names(spec)):
            own = spec.variables.get(name) or spec.defaults.get(name, "")
            yield _finding(at, name, next(single_cycle_variables(own), "DATE").strip())
        if _MACRO.search(templates):
            yield _finding(at, "jm.date", "DATE")


def _finding(at: Location, written: str, variable: str) -> Finding:
    advice = f"write `${{from.{variable}}}` and `${{to.{variable.removeprefix('first.')}}}`, or remove `batch`"
    return Finding(at, f"`{written}` stands for a single cycle, but a batch runs several; {advice}", near=written)
