from airflow_jm_provider import load_airflow_dags

load_airflow_dags(globals())
