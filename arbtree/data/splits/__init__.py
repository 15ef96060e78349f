"""Dividing rows: into shards, into folds, and into training and validation rows."""
