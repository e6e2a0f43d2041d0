"""Airflow's database, as the plugin reads and writes it. Only this package knows its tables."""
