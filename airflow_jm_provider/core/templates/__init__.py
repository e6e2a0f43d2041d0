"""Fills in the templates of commands and queries, so that a value can never become code.

`render` runs Jinja but keeps each value aside. `shell` and `sql` then write each value as its place needs. `supplied`
refuses a value that was set at trigger time if a program might evaluate it.
"""
