"""Commands and queries as templates in which a value can never become code."""
