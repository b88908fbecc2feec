"""Several recipes for boosting, blended into one model."""
