"""The additive preset: boosting one feature at a time, finding pairs, and merging the steps."""
