"""Hooks, and the sources of upstream states that they reach."""
