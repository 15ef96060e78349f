"""A training job: its preflight checks, checkpoints and timing."""
