"""Each Monday, once the week's orders are in, rebuild their payments and whatever reads them."""

import pendulum
from airflow.sdk import DAG

from airflow_jm_provider import BackfillOperator, CheckerSensor

with DAG(
    "weekly_restatement",
    schedule="0 6 * * 1",
    start_date=pendulum.datetime(2026, 1, 1, tz="Asia/Shanghai"),
    is_paused_upon_creation=True,
):
    wait = CheckerSensor(task_id="wait_for_the_week", pipelines=[{"name": "daily_sales", "projectId": 2002}])
    wait >> BackfillOperator(
        task_id="restate",
        targets=["2002.fct_order"],
        fields=["amount"],
        from_date="{{ macros.jm.date('DATE-6') }}",
        to_date="{{ macros.jm.date('DATE') }}",
        groups=3,
        downstream=["2002.dws_user", "2002.daily_sales"],
    )
