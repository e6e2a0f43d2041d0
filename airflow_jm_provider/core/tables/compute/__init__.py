"""Runs a node: writes its dates, checks them and publishes them."""
