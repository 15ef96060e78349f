"""Inferring a schema from a profile of all cells."""
