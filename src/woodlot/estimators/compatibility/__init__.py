"""The behaviour that code written for scikit-learn, or for another library, expects."""
