"""Boosting's two presets, and the plan that follows from one and the user's own values."""

from __future__ import annotations

import math

from woodlot.algorithms.boosting import BoostingPlan
from woodlot.algorithms.losses import Loss
from woodlot.algorithms.stopping import TOLERANCE
from woodlot.estimators.base import Params, Shape
from woodlot.estimators.constraints import interaction_groups, monotone_columns
from woodlot.estimators.growth import tree_settings

_TEXTBOOK: Params = {
    "n_estimators": 100,
    "learning_rate": 0.1,
    "max_depth": 3,
    "max_leaf_nodes": None,
    "min_samples_leaf": 1,
    "max_features": None,
    "max_bins": 255,
    "subsample": 1.0,
    "l2_regularization": 0.0,
    "split_gain": "squared_error",
    "n_folds": 1,
    "n_iter_no_change": None,
}
AUTOMATIC = tuple(_TEXTBOOK)
"""The parameters that a preset resolves."""

_FEW_LEVELS = 12
"""A category with more also gets level statistics."""


def boosting_plan(params: Params, shape: Shape) -> BoostingPlan:
    is_tuned = params["preset"] == "tuned"
    given = {name: params[name] for name in AUTOMATIC if params[name] != "auto"}
    params |= (_tuned(params, given, shape) if is_tuned else _textbook(given)) | given
    _check_folds(params, shape)

    monotone = monotone_columns(params["monotonic_cst"], shape.schema, shape.n_classes)
    derivable = [(j, c) for j, c in enumerate(shape.schema.columns) if is_tuned and not monotone[j]]
    # Statistics from a first fit's targets would leak them into the later rounds.
    many_levels = [j for j, c in derivable if c.n_codes > _FEW_LEVELS and not params["warm_start"]]
    holds_out = shape.has_validation or params["n_folds"] > 1 or bool(params["n_iter_no_change"])
    return BoostingPlan(
        tree=tree_settings(
            params,
            shape,
            criterion="newton",
            l2=params["l2_regularization"],
            monotone=monotone,
            interactions=interaction_groups(params["interaction_cst"], shape.schema),
            cautious_sets=is_tuned and not shape.is_tiny,
            # The statistics then carry what rare levels say, with less noise.
            pool_rare_levels=bool(many_levels),
        ),
        max_bins=params["max_bins"],
        seed=params["random_state"],
        loss=_loss(params),
        n_rounds=params["n_estimators"],
        rate=params["learning_rate"],
        subsample=params["subsample"],
        newton_gain=params["split_gain"] == "newton",
        vector_leaves=is_tuned and shape.n_classes > 2 and holds_out,
        n_folds=params["n_folds"],
        patience=params["n_iter_no_change"],
        tolerance=5e-4 if is_tuned and shape.n_classes > 2 else TOLERANCE,
        dates=frozenset(j for j, c in derivable if c.kind == "datetime"),
        categories=frozenset(many_levels),
    )


def _textbook(given: Params) -> Params:
    return _TEXTBOOK | ({"max_depth": None} if given.get("max_leaf_nodes") else {})


def _tuned(params: Params, given: Params, shape: Shape) -> Params:
    """docs/accuracy.md gives the reasons."""
    n_rows, is_tiny, many_classes = shape.n_rows, shape.is_tiny, shape.n_classes > 2
    counts_rounds = "n_estimators" in given or (is_tiny and not shape.has_validation)
    one_member = counts_rounds or shape.has_validation or params["warm_start"]
    patience = given.get("n_iter_no_change", None if counts_rounds else 20 if many_classes else 50)
    rate = max(0.03, 0.05 * (n_rows / 20_000) ** 0.25) * (3 if many_classes else 1)
    share = min(0.5, max(0.05, 2.5 / math.sqrt(len(shape.schema.columns))))
    return {
        "n_estimators": 2000 if patience else 100,
        "learning_rate": round(min(rate, 0.2), 3) if patience else 0.1,
        "max_depth": None,
        "max_leaf_nodes": 63 if n_rows > (10_000 if many_classes else 100_000) else 31,
        "min_samples_leaf": 1 if is_tiny else _rows_in_a_leaf(params, n_rows),
        "max_features": 1.0 if is_tiny else round(share, 2),
        "max_bins": 255,
        "subsample": 1.0 if is_tiny else 0.9,
        "l2_regularization": 0.1 if many_classes and not is_tiny else 1.0,
        "split_gain": "newton",
        "n_folds": 1 if one_member or n_rows > 200_000 else 5,
        "n_iter_no_change": patience,
    }


def _rows_in_a_leaf(params: Params, n_rows: int) -> int:
    """A leaf's quantile is biased unless some of its rows lie beyond it."""
    if params["loss"] != "quantile" or params["quantile"] is None:
        return 5
    tail = min(params["quantile"], 1 - params["quantile"])
    return max(5, min(n_rows // 20, round(4 / tail)))


def _check_folds(params: Params, shape: Shape) -> None:
    n_folds = params["n_folds"]
    if n_folds > 1 and (shape.has_validation or params["warm_start"]):
        cause = "X_val" if shape.has_validation else "warm_start"
        raise ValueError(f"{cause} needs one member, but n_folds={n_folds}. Set n_folds=1.")
    if n_folds > shape.n_rows:
        raise ValueError(f"n_folds={n_folds} needs as many rows, but X has {shape.n_rows}.")
    if params["n_iter_no_change"] and shape.n_rows == 1 and not shape.has_validation:
        raise ValueError("n_iter_no_change needs a row to hold out, but X has only 1 sample.")


def _loss(params: Params) -> Loss:
    name = params["loss"]
    for parameter, losses in (("quantile", ("quantile", "huber")), ("power", ("tweedie",))):
        if params.get(parameter) is not None and name not in losses:
            wanted = " or ".join(map(repr, losses))
            raise ValueError(f"{parameter} has no effect on loss={name!r}. It is for {wanted}.")
    if name == "quantile" and params["quantile"] is None:
        raise ValueError("loss='quantile' needs the quantile to predict, such as quantile=0.9.")
    if name == "huber":
        params["quantile"] = params["quantile"] or 0.9
    if name == "tweedie":
        params["power"] = params["power"] or 1.5
    power = {"poisson": 1.0, "gamma": 2.0}.get(name, params.get("power") or 1.5)
    return Loss(name, params.get("quantile") or 0.5, power)
