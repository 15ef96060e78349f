"""Arbiter trees: train a classifier on many shards at once, over MPI."""
