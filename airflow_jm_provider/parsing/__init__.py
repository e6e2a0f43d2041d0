"""Work that must call users' Python, and so is done while Airflow parses their DAG file."""
