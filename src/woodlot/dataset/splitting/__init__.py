"""Dividing the rows into those that a model learns from and those that it is validated on."""
