"""Which fields each field is made from, and who reads it."""
