"""What a checker does in one check: it finds the awaited runs, judges each, and gives a verdict."""
