"""Turns a backfill request into a plan, and drives that plan step by step.

`request_keys` and `request` define the request. `planner` makes the plan: it fills a `Scope` with the targets' cycles,
their downstream and their upstream, and `ordering` turns those into steps. `controller` runs the steps, `progress`
tracks them, and `record` stores both.
"""
