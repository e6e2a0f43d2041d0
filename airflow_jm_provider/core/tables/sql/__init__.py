"""Writes the SQL of a node. Nothing here runs it."""
