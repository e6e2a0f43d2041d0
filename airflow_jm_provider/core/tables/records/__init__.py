"""What a warehouse has on record about its logical tables, and which fields that makes stale."""
