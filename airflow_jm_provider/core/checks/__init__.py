"""Statuses, and the verdict of a check."""
