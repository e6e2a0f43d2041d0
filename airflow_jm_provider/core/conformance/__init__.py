"""The cases that every engine must pass. The test suite and `doctor --connection` run them."""
