"""Finds mistakes in the links between a deployment's DAGs, and writes the checkers that can replace its sensors."""
