"""What is worked out while Airflow parses a DAG file, because it takes the code of users."""
