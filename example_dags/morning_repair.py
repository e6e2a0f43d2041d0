"""Each morning, mend whatever is missing, failed, blocked or stale on the last seven dates."""

import pendulum
from airflow.sdk import DAG

from airflow_jm_provider import BackfillOperator

with DAG(
    "morning_repair",
    schedule="0 9 * * *",
    start_date=pendulum.datetime(2026, 1, 1, tz="Asia/Shanghai"),
    max_active_runs=1,
    is_paused_upon_creation=True,
):
    BackfillOperator(
        task_id="repair",
        targets=["2002.daily_sales", "2002.dws_user"],
        dates="wrong",
        upstream="needed",
        continue_on_failure=True,
    )
