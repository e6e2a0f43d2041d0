"""What Airflow finds through the entry points of this package."""
