"""Functions of a fitted model that say how good it is and show its work."""
