"""Schedules and their cycles, business dates, offsets and date variables."""
