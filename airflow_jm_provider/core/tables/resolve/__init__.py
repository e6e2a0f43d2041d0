"""Turns table documents into the model, and locates their faults."""
