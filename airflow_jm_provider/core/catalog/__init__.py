"""What the product knows of each DAG, whether it came from a document or from Python."""
