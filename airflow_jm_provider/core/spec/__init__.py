"""YAML documents as models, with located errors."""
