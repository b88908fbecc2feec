"""The scikit-learn classes: parameters in, a fitted model out."""
