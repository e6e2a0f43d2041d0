"""The routes under /jm/api/."""
