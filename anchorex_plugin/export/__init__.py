"""Results as text, HTML, JSON, SQL and pandas queries."""
