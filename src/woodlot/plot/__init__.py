"""Matplotlib figures of a fitted model. They need Woodlot's "plot" extra.

Each function draws on the axes `ax`, or by default on a new figure, and returns the figure.

A function that takes rows may also take `offset`, for a model that was fitted with offsets. It is a
column's name, or a value for each row. The default is the column that `fit` was given.
"""

from woodlot.plot.diagnostics import (
    calibration,
    confusion_matrix,
    deciles,
    residuals,
    survival_curves,
)
from woodlot.plot.feature_effects import importance, partial_dependence
from woodlot.plot.qini import qini_curve
from woodlot.plot.scorecard import scorecard
from woodlot.plot.shap_plots import shap_interactions, shap_summary, shap_waterfall
from woodlot.plot.threshold_curves import lift, precision_recall, roc
from woodlot.plot.training_curves import learning_curve, out_of_bag_curve, say_against_error
from woodlot.plot.tree_diagram import tree

__all__ = [
    "calibration",
    "confusion_matrix",
    "deciles",
    "importance",
    "learning_curve",
    "lift",
    "out_of_bag_curve",
    "partial_dependence",
    "precision_recall",
    "qini_curve",
    "residuals",
    "roc",
    "say_against_error",
    "scorecard",
    "shap_interactions",
    "shap_summary",
    "shap_waterfall",
    "survival_curves",
    "tree",
]
