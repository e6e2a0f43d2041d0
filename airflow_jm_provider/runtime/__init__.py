"""What any running task can learn about its cycle, and about the backfill that reran it."""
