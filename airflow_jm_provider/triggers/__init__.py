"""What checkers and backfills do in the triggerer while their tasks are deferred."""
