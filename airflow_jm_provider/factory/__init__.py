"""Documents become DAGs."""
