"""What stands behind `AnchoredExplainer`: from users' rows to searches, and from their answers to results."""
