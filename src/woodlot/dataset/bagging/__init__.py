"""A forest's draws, and the rows that they leave out."""
