"""Access to whatever lies outside the process: Airflow's APIs and settings, warehouses and status services."""
