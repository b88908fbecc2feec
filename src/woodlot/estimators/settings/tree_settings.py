"""The parameters that limit a single tree, as the engine's settings."""

from __future__ import annotations

from typing import Any

from woodlot.backend.growing import TreeSettings
from woodlot.estimators.settings.constraints import monotone_columns
from woodlot.estimators.settings.parameters import Params, count_of
from woodlot.training.plan import Shape

_SAME_AS = {"log_loss": "entropy", "friedman_mse": "squared_error"}


def tree_settings(params: Params, shape: Shape, **others: Any) -> TreeSettings:
    """Shares of the rows become counts, in `params` too."""
    others["criterion"] = _SAME_AS.get(others["criterion"], others["criterion"])
    has_labels = shape.task.has_classes and shape.task.has_several_targets
    is_gini_of_labels = has_labels and others["criterion"] != "newton"
    if is_gini_of_labels:
        if others["criterion"] != "gini":
            raise ValueError("A y of several columns needs criterion='gini'.")
        # For a yes-or-no label, that is twice the squared error.
        others["criterion"] = "squared_error"
    # The core adds up the targets' impurities, where scikit-learn takes their mean.
    unit = shape.n_targets / (2 if is_gini_of_labels else 1)
    # Weights have a mean of 1, and a bootstrap weighs each row by how often it was drawn.
    total_weight = params.get("max_samples") or shape.n_rows
    params["min_samples_leaf"] = count_of(params["min_samples_leaf"], shape.n_rows)
    if "min_samples_split" in params:
        params["min_samples_split"] = count_of(params["min_samples_split"], shape.n_rows, 2)
    return TreeSettings(
        max_depth=params["max_depth"],
        max_leaves=params["max_leaf_nodes"],
        min_rows_leaf=params["min_samples_leaf"],
        min_rows_split=params.get("min_samples_split", 2),
        min_weight_leaf=params.get("min_weight_fraction_leaf", 0.0) * total_weight,
        min_impurity_decrease=params.get("min_impurity_decrease", 0.0) * unit,
        ccp_alpha=params.get("ccp_alpha", 0.0) * unit,
        max_features=params["max_features"],
        **others,
    )


def cart_settings(params: Params, shape: Shape, **others: Any) -> TreeSettings:
    """For a single tree, and for those of a forest."""
    monotone = monotone_columns(params["monotonic_cst"], shape.schema, shape.n_classes)
    if any(monotone) and shape.n_targets > 1:
        raise ValueError("monotonic_cst is for one target, not for several.")
    if any(monotone) and params.get("voting") == "hard":
        raise ValueError("monotonic_cst needs voting='soft'.")
    return tree_settings(params, shape, criterion=params["criterion"], monotone=monotone, **others)
