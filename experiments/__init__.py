"""Demonstrations, benchmarks and figures. Run each from the repository: `python -m experiments.NAME`."""
