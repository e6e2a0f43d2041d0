"""Reads YAML documents into validated models, and reports each error with its file and line.

The docstring of a model is also its description in the JSON Schema that editors show.
"""
