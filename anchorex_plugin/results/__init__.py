"""What the explainer returns. Nothing here needs a model or a search."""
