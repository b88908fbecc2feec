"""Functions that say how good a fitted model is, and show how it reaches its predictions."""
