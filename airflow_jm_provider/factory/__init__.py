"""Builds Airflow's DAGs from documents. `loader` is the way in."""
