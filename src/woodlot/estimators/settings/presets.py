"""Boosting's presets, and the plan that follows from one and the user's own values."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from woodlot.algorithms.boosting import BoostingPlan
from woodlot.data.warning import warn
from woodlot.dataset.splitting.holdout import Holdout
from woodlot.dataset.splitting.splitters import ENCODING_FOLDS, KFold, Splitter, TimeWindows
from woodlot.estimators.settings.constraints import interaction_groups, monotone_columns
from woodlot.estimators.settings.parameters import Params
from woodlot.estimators.settings.recipes import VARIED, blend_plan
from woodlot.estimators.settings.tree_settings import tree_settings
from woodlot.objectives import objective_for
from woodlot.objectives.scorers import is_scorer, named_scorer, title_of
from woodlot.training.plan import Shape
from woodlot.training.stopping import TOLERANCE
from woodlot.tuning.blend import BlendPlan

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

_FEW_CATEGORIES = 12
"""A column with more also gets target encoding."""
_FEWEST_QUERIES = 10
_FEWEST_BLENDED_ROWS = 100
_MOST_BLENDED_ROWS = 100_000
"""For the default. With more, the first recipe is seldom bettered."""
_FEWEST_ROWS_TO_SAMPLE = 500_000
_ROWS_SAMPLED = 150_000
_ONE_IN = 10
"""A lone model that must hold rows out takes one in this many."""


def boosting_plan(params: Params, shape: Shape) -> BoostingPlan | BlendPlan:
    preset = params["preset"]
    given = {name: params[name] for name in AUTOMATIC if params[name] != "auto"}
    if params["validation_fraction"] is not None:
        given.setdefault("n_folds", 1)
    _settle_cv(given, shape)
    params |= (_textbook(given) if preset == "textbook" else _tuned(params, given, shape)) | given
    _settle_sampling(params, given, shape)
    _check_folds(params, shape)
    plan = _single_plan(params, shape)
    _settle_blend(params, given, shape)
    if params["blend"] is None:
        return plan
    return blend_plan(plan, preset, shape.n_classes, params["blend"])


def _validates(params: Params, shape: Shape) -> bool:
    has_own_rows = params["n_folds"] > 1 or params["n_iter_no_change"]
    return bool(has_own_rows or shape.has_validation or shape.given_splits)


def _settle_blend(params: Params, given: Params, shape: Shape) -> None:
    preset = params["preset"]
    if params["blend"] == "auto":
        # The default's rounds are those of one recipe wherever a user may be counting them.
        has_folds = params["n_folds"] > 1 and params["n_iter_no_change"]
        suits = has_folds and "n_estimators" not in given and shape.n_rows <= _MOST_BLENDED_ROWS
        blends = (preset == "best" or suits) and shape.n_rows >= _FEWEST_BLENDED_ROWS
        params["blend"] = [name for name in VARIED if name not in given] if blends else None
    if preset == "best" and params["blend"] is not None:
        if params["warm_start"]:
            raise ValueError("warm_start cannot add to a blend, which preset='best' makes.")
        if not _validates(params, shape):
            raise ValueError(
                "preset='best' needs validation rows to choose by. Raise n_folds, or pass X_val."
            )
    if preset == "textbook" or params["warm_start"] or not _validates(params, shape):
        # So that a blend's `params_` can be changed into a single model's.
        params["blend"] = None


def _single_plan(params: Params, shape: Shape) -> BoostingPlan:
    is_tuned = params["preset"] != "textbook"
    monotone = monotone_columns(params["monotonic_cst"], shape.schema, shape.n_classes)
    quantiles = params.get("quantile")
    n_outputs = len(quantiles) if isinstance(quantiles, list) else shape.n_targets
    if n_outputs > 1 and any(monotone):
        raise ValueError("monotonic_cst is for one target and one quantile, not for several.")
    derivable = [(j, c) for j, c in enumerate(shape.schema.columns) if is_tuned and not monotone[j]]
    # An encoding from a first fit's targets would leak them into the later rounds.
    encoded = [j for j, c in derivable if c.n_codes > _FEW_CATEGORIES and not params["warm_start"]]
    encodes_words = any(c.kind == "text" for _, c in derivable) and not params["warm_start"]
    by_time = "time" in shape.row_arguments
    validates = _validates(params, shape)
    scorer = _scorer(params.get("scoring", "loss"), validates)
    if scorer and isinstance(quantiles, list):
        raise ValueError("scoring is for one quantile. Several stop on their pinball loss.")
    objective = objective_for(params, shape.task, shape.n_classes)
    stops_early = is_tuned and bool(params["n_iter_no_change"])
    has_random_folds = validates and not (by_time or shape.has_validation or shape.given_splits)
    tolerance = TOLERANCE
    if is_tuned and shape.n_classes > 2 and not scorer:
        tolerance = 5e-4 if params["preset"] == "tuned" else 2e-4
    return BoostingPlan(
        tree=tree_settings(
            params,
            shape,
            criterion="newton",
            l2=params["l2_regularization"],
            monotone=monotone,
            interactions=interaction_groups(params["interaction_cst"], shape.schema),
            cautious_sets=is_tuned and not shape.is_tiny,
            # The encoding then carries what rare categories say, with less noise.
            pool_rare_categories=bool(encoded),
        ),
        max_bins=params["max_bins"],
        seed=params["random_state"],
        objective=objective,
        n_rounds=params["n_estimators"],
        rate=params["learning_rate"],
        subsample=params["subsample"],
        gradient_sampling=params["sampling"] == "gradient",
        newton_gain=params["split_gain"] == "newton",
        vector_leaves=n_outputs > 1 or (is_tuned and shape.n_classes > 2 and validates),
        splitter=_splitter(params, shape, bool(encoded) or encodes_words),
        scorer=scorer,
        patience=params["n_iter_no_change"],
        tolerance=tolerance if params["tol"] is None else params["tol"],
        dates=frozenset(j for j, c in derivable if c.kind == "datetime"),
        encoded=frozenset(encoded),
        encodes_words=encodes_words,
        tries_time_features=is_tuned and by_time and not params["warm_start"] and not shape.is_tiny,
        limits_outliers=stops_early and objective.follows_outliers,
        matches_total=is_tuned and objective.link == "exp",
        checks_copies=has_random_folds,
        warns_of_dates=is_tuned and has_random_folds and not shape.task.predicts_order,
    )


def _textbook(given: Params) -> Params:
    return _TEXTBOOK | ({"max_depth": None} if given.get("max_leaf_nodes") else {})


def _tuned(params: Params, given: Params, shape: Shape) -> Params:
    """docs/accuracy.md gives the reasons."""
    n_rows, many_classes = shape.n_rows, shape.n_classes > 2
    # A ranker holds out and draws whole queries.
    is_tiny = shape.is_tiny or (shape.task.has_queries and shape.n_groups < _FEWEST_QUERIES)
    counts_rounds = "n_estimators" in given or (
        is_tiny and not (shape.has_validation or shape.given_splits)
    )
    speed, patience = shape.task.pace(shape.n_classes)
    stops_early = given.get("n_iter_no_change", None if counts_rounds else patience)
    rate = speed * max(0.03, 0.05 * (n_rows / 20_000) ** 0.25)
    share = min(0.5, max(0.05, 2.5 / math.sqrt(len(shape.schema.columns))))
    if "time" in shape.row_arguments:
        # Offered few features, a split settles for one that only stands in for the date.
        share *= 1.8
    return {
        "n_estimators": 2000 if stops_early else 100,
        "learning_rate": round(min(rate, 0.2), 3) if stops_early else 0.1,
        "max_depth": None,
        "max_leaf_nodes": 63 if n_rows > (10_000 if many_classes else 100_000) else 31,
        "min_samples_leaf": 1 if is_tiny else _rows_in_a_leaf(params, n_rows),
        "max_features": 1.0 if is_tiny else round(share, 2),
        "max_bins": 255,
        "subsample": 1.0 if is_tiny else 0.9,
        "l2_regularization": 0.1 if many_classes and not is_tiny else 1.0,
        "split_gain": "newton",
        "n_folds": _count_folds(params, shape, counts_rounds, is_tiny),
        "n_iter_no_change": stops_early,
    }


def _count_folds(params: Params, shape: Shape, counts_rounds: bool, is_tiny: bool) -> int:
    is_best, by_time = params["preset"] == "best" and not is_tiny, "time" in shape.row_arguments
    if shape.has_validation or params["warm_start"] or (counts_rounds and not is_best):
        return 1
    if shape.n_rows > 200_000:
        return 5 if by_time or is_best else 1
    has_few_groups = "groups" in shape.row_arguments and shape.n_groups < 10
    return 10 if is_best and not (by_time or has_few_groups) else 5


def _rows_in_a_leaf(params: Params, n_rows: int) -> int:
    """A leaf's quantile is biased unless some of its rows lie beyond it."""
    quantiles = params.get("quantile")
    if quantiles is None or params["loss"] == "huber":
        return 5
    tail = float(min(np.min(quantiles), 1 - np.max(quantiles)))
    # Leaves that suited the outermost of several would be too coarse for the rest.
    n_beyond = 1.5 if np.size(quantiles) > 1 else 4
    return max(5, min(n_rows // 20, round(n_beyond / tail)))


def _settle_sampling(params: Params, given: Params, shape: Shape) -> None:
    is_ranking = shape.task.has_queries
    if params["sampling"] == "auto":
        is_free = params["preset"] == "tuned" and "subsample" not in given and not is_ranking
        is_large = shape.n_rows >= _FEWEST_ROWS_TO_SAMPLE
        params["sampling"] = "gradient" if is_free and is_large else "uniform"
    if params["sampling"] == "gradient" and is_ranking:
        raise ValueError("sampling='gradient' draws rows, but a ranker draws whole queries.")
    if params["sampling"] == "gradient" and "subsample" not in given:
        params["subsample"] = round(min(0.5, max(0.1, _ROWS_SAMPLED / shape.n_rows)), 2)


def _settle_cv(given: Params, shape: Shape) -> None:
    if shape.given_splits is None:
        return
    n_splits = len(shape.given_splits.splits)
    if given.setdefault("n_folds", n_splits) != n_splits:
        raise ValueError(
            f"cv has {n_splits} splits, but n_folds={given['n_folds']}. Give only one."
        )


def _check_folds(params: Params, shape: Shape) -> None:
    n_folds = params["n_folds"]
    if shape.given_splits and (shape.has_validation or params["warm_start"]):
        raise ValueError(f"cv cannot go with {'X_val' if shape.has_validation else 'warm_start'}.")
    if n_folds > 1 and (shape.has_validation or params["warm_start"]):
        cause = "X_val" if shape.has_validation else "warm_start"
        raise ValueError(f"{cause} needs a single model, but n_folds={n_folds}. Set n_folds=1.")
    if n_folds > shape.n_rows:
        raise ValueError(f"n_folds={n_folds} needs as many rows, but X has {shape.n_rows}.")
    if params["n_iter_no_change"] and shape.n_rows == 1 and not shape.has_validation:
        raise ValueError("n_iter_no_change needs a row to hold out, but X has only 1 sample.")
    has_folds = n_folds > 1 or shape.given_splits or "time" in shape.row_arguments
    if params["validation_fraction"] is not None and has_folds:
        raise ValueError(
            "validation_fraction is for one model and a random holdout, so it cannot go with "
            "n_folds above 1, cv or time."
        )


def _splitter(params: Params, shape: Shape, encodes: bool) -> Splitter | None:
    if shape.given_splits:
        return shape.given_splits
    if "time" in shape.row_arguments:
        has_windows = (
            params["n_folds"] > 1 or params["n_iter_no_change"]
        ) and not shape.has_validation
        if has_windows and params["warm_start"]:
            raise ValueError(
                "warm_start cannot stop early by time, since the first fit learns from the latest "
                "rows. Give n_estimators a number, or pass X_val."
            )
        return TimeWindows(params["n_folds"] if has_windows else 0)
    if params["n_folds"] > 1:
        return KFold(params["n_folds"], params["n_folds"])
    if params["n_iter_no_change"] and not shape.has_validation:
        share = params["validation_fraction"]
        return KFold(min(_ONE_IN, shape.n_rows), 1) if share is None else Holdout(share)
    return KFold(ENCODING_FOLDS, 0) if encodes or shape.has_validation else None


def _scorer(scoring: Any, validates: bool) -> tuple[Any, str] | None:
    if scoring == "loss":
        return None
    title = title_of("scoring", scoring)
    scorer = named_scorer(scoring, "scoring") if isinstance(scoring, str) else scoring
    if not is_scorer(scorer):
        raise ValueError(
            f"{title} is not a scorer of (estimator, X, y), so it does not say whether more is "
            "better. Wrap a metric in sklearn.metrics.make_scorer."
        )
    if not validates:
        warn(f"{title} has no effect without validation rows. Set n_iter_no_change, or pass X_val.")
    return scorer, title
