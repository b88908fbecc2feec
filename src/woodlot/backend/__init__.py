"""Everything that touches each row, by way of the compiled core."""
