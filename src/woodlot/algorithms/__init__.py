"""The three methods, each a loop over totals and trees that never sees a row."""
