"""Real and made-up data for the experiments."""
