"""Mistakes in the links of a deployment, and the checkers that can replace its sensors."""
