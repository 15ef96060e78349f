"""Recipes and their models, a file each."""
