"""What a model is trained on: the rows as bins, their targets, and how they are split."""
