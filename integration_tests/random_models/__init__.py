"""Seeded generators of small models, one module per library."""
