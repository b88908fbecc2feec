"""An additive model as one table of ranges, categories and points."""
