"""Keeping the rounds of a fit in a file, from which the same fit can go on."""
