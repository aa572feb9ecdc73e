"""Readers that turn a library's model into a `Source`, one per library."""
