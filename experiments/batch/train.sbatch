#!/usr/bin/env bash
# Trains under Slurm. Submit it again after a time limit, and it resumes.
#   sbatch --nodes 4 --ntasks 128 experiments/batch/train.sbatch shards -o model.arb
#SBATCH --job-name=arbtree
#SBATCH --ntasks=32
#SBATCH --mem-per-cpu=1G
#SBATCH --time=01:00:00
#SBATCH --signal=USR1@30
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

srun --mpi=pmi2 --kill-on-bad-exit arbtree train "$@"
