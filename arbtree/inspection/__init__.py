"""What a model has learned: the importance of columns, their effects, and their contributions to a score."""
