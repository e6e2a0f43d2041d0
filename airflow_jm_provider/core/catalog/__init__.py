"""The catalogue: every DAG as a `Pipeline` with its waits, whether it came from a document or from Python."""
