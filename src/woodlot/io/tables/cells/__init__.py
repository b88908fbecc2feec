"""Parsing a column of cells as numbers, dates, booleans or categories."""
