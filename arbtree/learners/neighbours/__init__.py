"""Nearest-neighbour learners and their distances."""
