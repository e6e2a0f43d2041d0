"""The product's rules. Nothing here imports Airflow."""
