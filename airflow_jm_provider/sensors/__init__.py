"""The checker, which waits for upstream cycles."""
