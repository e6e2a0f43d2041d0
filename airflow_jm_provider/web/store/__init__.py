"""Reads and writes Airflow's database for the plugin."""
