"""Boosting's two presets, and the plan that follows from one and the user's own values."""

from __future__ import annotations

import math
from typing import Any

from woodlot.algorithms.boosting import BoostingPlan
from woodlot.algorithms.losses import Loss
from woodlot.data.schema import TINY_TABLE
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
TUNE: dict[str, Any] = {}


def boosting_plan(params: Params, shape: Shape) -> BoostingPlan:
    is_tuned = params["preset"] == "tuned"
    given = {name: params[name] for name in AUTOMATIC if params[name] != "auto"}
    one_member = shape.has_validation or params["warm_start"]
    params |= (_tuned(given, shape, one_member) if is_tuned else _textbook(given)) | given
    _check_folds(params, shape)

    monotone = monotone_columns(params["monotonic_cst"], shape.schema, shape.n_classes)
    derivable = [(j, c) for j, c in enumerate(shape.schema.columns) if is_tuned and not monotone[j]]
    # Statistics from a first fit's targets would leak them into the later rounds.
    many_levels = [
        j
        for j, c in derivable
        if c.n_codes > TUNE.get("few", _FEW_LEVELS) and not params["warm_start"]
    ]
    newton_gain = params["split_gain"] == "newton"
    for_levels = TUNE.get(
        "levels", {"min_rows_level": 10, "level_smoothing": 10.0, "set_discount": 1.0}
    )
    return BoostingPlan(
        tree=tree_settings(
            params,
            shape,
            criterion="newton",
            l2=params["l2_regularization"],
            monotone=monotone,
            interactions=interaction_groups(params["interaction_cst"], shape.schema),
            **(for_levels if is_tuned and shape.n_rows > TINY_TABLE else {}),
        ),
        max_bins=params["max_bins"],
        seed=params["random_state"],
        loss=_loss(params),
        n_rounds=params["n_estimators"],
        rate=params["learning_rate"],
        subsample=params["subsample"],
        newton_gain=newton_gain,
        vector_leaves=is_tuned and shape.n_classes > 2 and TUNE.get("vector", True),
        n_folds=params["n_folds"],
        patience=params["n_iter_no_change"],
        dates=frozenset(j for j, c in derivable if c.kind == "datetime"),
        categories=frozenset(many_levels),
    )


def _textbook(given: Params) -> Params:
    return _TEXTBOOK | ({"max_depth": None} if given.get("max_leaf_nodes") else {})


def _tuned(given: Params, shape: Shape, one_member: bool) -> Params:
    n_rows = shape.n_rows
    is_tiny = n_rows < TINY_TABLE
    counts_rounds = "n_estimators" in given or (is_tiny and not shape.has_validation)
    patience = given.get("n_iter_no_change", None if counts_rounds else 50)
    rate = min(0.2, max(0.03, 0.05 * math.pow(n_rows / 20_000, 0.25)))
    return {
        "n_estimators": 2000 if patience else 100,
        "learning_rate": round(rate, 3) if patience else 0.1,
        "max_depth": None,
        "max_leaf_nodes": 31,
        "min_samples_leaf": 1 if is_tiny else 5,
        "max_features": 1.0 if is_tiny else 0.35,
        "max_bins": 255,
        "subsample": 1.0 if is_tiny else 0.75,
        "l2_regularization": 1.0 if is_tiny else 3.0,
        "split_gain": "newton",
        "n_folds": 1 if counts_rounds or one_member or n_rows > 200_000 else 5,
        "n_iter_no_change": patience,
    }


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
