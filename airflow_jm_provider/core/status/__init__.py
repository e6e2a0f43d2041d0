"""Which cycles are wrong, and why."""
