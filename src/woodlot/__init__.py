"""Random forests, AdaBoost and gradient boosting for real tables."""
