"""The cases that every engine must pass, for our tests and for `doctor --connection`."""
