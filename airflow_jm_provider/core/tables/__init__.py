"""Logical tables: nodes, SQL, lineage and changes."""
