"""One adapter for each engine, found by the type of an Airflow connection. Nothing outside names an engine."""
