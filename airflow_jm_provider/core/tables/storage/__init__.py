"""Keeps the physical tables and views of a logical table in step with its definition."""
