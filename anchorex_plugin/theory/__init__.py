"""What a user knows about rows beyond the model: statements, `Theory`, and their translation to clauses."""
