"""The operators: `BackfillOperator`, and those that a document's activities and nodes become."""
