"""Checking that a GPU gives the same models as the CPU, and timing it."""
