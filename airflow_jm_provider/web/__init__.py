"""The plugin's JSON API and pages."""
