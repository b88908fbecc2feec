"""Matplotlib figures of a fitted model. They need Woodlot's "plot" extra.

Each function draws on `ax`, or on a new figure, and returns the figure.
"""

from woodlot.plot.columns import importance, partial_dependence
from woodlot.plot.predictions import calibration, confusion_matrix, residuals, roc
from woodlot.plot.rounds import learning_curve, out_of_bag_curve, say_against_error
from woodlot.plot.shapley import shap_summary, shap_waterfall
from woodlot.plot.trees import tree

__all__ = [
    "calibration",
    "confusion_matrix",
    "importance",
    "learning_curve",
    "out_of_bag_curve",
    "partial_dependence",
    "residuals",
    "roc",
    "say_against_error",
    "shap_summary",
    "shap_waterfall",
    "tree",
]
