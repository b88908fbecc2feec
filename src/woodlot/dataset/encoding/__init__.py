"""Features that are learnt from the targets of other folds' rows."""
