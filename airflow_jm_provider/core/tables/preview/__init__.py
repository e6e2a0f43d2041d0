"""Shows what a table is and what an edit would do, without changing production."""
