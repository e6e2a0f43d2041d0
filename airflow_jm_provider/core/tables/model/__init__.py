"""A logical table once it is resolved: its fields, its nodes, and the dates that they read."""
