"""Which columns each field is made from, and which fields and activities read it."""
