"""Which messages about deadlines are due, and what they say."""
