"""Ranks and their messages. No other package imports mpi4py."""
