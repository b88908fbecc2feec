"""Turning a file's bytes into a grid of cells, with a module for each format."""
