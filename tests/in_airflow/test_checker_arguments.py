"""A checker takes what any sensor takes."""

from datetime import timedelta

import pytest
from airflow.sdk import DAG

from airflow_jm_provider import CheckerSensor
from airflow_jm_provider.core.errors import JmError


def sensor(defaults, **arguments):
    with DAG("report", default_args=defaults):
        return CheckerSensor(task_id="wait", pipelines=["orders"], **arguments)


@pytest.mark.parametrize(
    ("defaults", "arguments", "expected"),
    [
        ({}, {}, (60, 3000)),
        ({}, {"poke_interval": 30, "timeout": 300}, (30, 11)),
        ({}, {"poke_interval": timedelta(minutes=5), "timeout": timedelta(minutes=12)}, (300, 4)),
        ({}, {"poke_interval": 0.2, "timeout": 0}, (1, 1)),
        ({}, {"check_interval_in_seconds": 10, "timeout": 60}, (10, 7)),
        ({"poke_interval": 120, "timeout": 600}, {}, (120, 6)),
        ({"poke_interval": 120, "timeout": 600}, {"poke_interval": 60}, (60, 11)),
        ({"poke_interval": 120, "timeout": 600}, {"check_interval_in_seconds": 10, "max_check_times": 2}, (10, 2)),
        ({"check_interval_in_seconds": 10, "max_check_times": 2}, {"poke_interval": 20, "timeout": 60}, (20, 4)),
        ({"check_interval_in_seconds": 10, "poke_interval": 120}, {}, (10, 3000)),
    ],
)
def test_either_spelling_sets_the_interval_and_the_count(defaults, arguments, expected):
    made = sensor(defaults, **arguments)
    assert (made.check_interval_in_seconds, made.max_check_times) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"timeout": 60, "max_check_times": 2}, "`timeout` and `max_check_times` say the same thing"),
        ({"poke_interval": "60"}, "`poke_interval` must be a timedelta"),
        ({"timeout": -1}, "`timeout` must be a timedelta"),
        ({"check_interval_in_seconds": 0, "timeout": 5}, "must be at least 1"),
    ],
)
def test_what_cannot_be_meant_is_refused(arguments, message):
    with pytest.raises(JmError, match=message):
        sensor({}, **arguments)
