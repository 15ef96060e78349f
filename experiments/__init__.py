"""Demonstrations and measurements. Run each from the repository, as `python -m experiments.benchmarks.speed`.

papers/       the papers' case study and figures
benchmarks/   what the manual reports; `all.sh` runs them in turn
batch/        job scripts for Slurm and PBS
datasets/     real and made-up data for all of these
"""
