"""From users' rows to questions for the search, and from its answers back to results."""
