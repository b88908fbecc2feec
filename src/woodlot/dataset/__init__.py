"""The training data: the rows as bins, their targets, and how they are split."""
