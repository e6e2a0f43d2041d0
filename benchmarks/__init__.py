"""Measurements beside the peers. `make bench` runs them all, and `make bench ARGS=loading` one."""
