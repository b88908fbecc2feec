"""Adding up a model's trees into a scorecard."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from woodlot.arrays import Floats
from woodlot.backend.terms import NotAdditiveError, TermFeatures, TermTrees, finest_axis, terms_of
from woodlot.data.table import Table
from woodlot.estimators.base import Estimator, predictor_of
from woodlot.inspection.arguments import check_count, class_position
from woodlot.inspection.explain.shapley import scale_of
from woodlot.inspection.outputs import score_names
from woodlot.inspection.printing.formatting import number_text
from woodlot.inspection.scorecard.labels import labels_of
from woodlot.inspection.scorecard.results import Scorecard, Term, cells_of_rows
from woodlot.inspection.trees.conditions import Conditions
from woodlot.model.axes import MISSING, Axis, Cells, Groups
from woodlot.model.ensemble import Model

_MOST_CELLS = 1_000_000
_WAY_OUT = "Fit gradient boosting with preset='additive'."


def scorecard(
    model: Estimator,
    X: Any = None,
    *,
    points_to_double: float | None = None,
    adverse: Any = None,
    base_points: float | None = None,
    base_odds: float | None = None,
    decimals: int | None = None,
) -> Scorecard:
    """Write an additive model as one table of ranges, categories and points.

    By default the points are on the scale of the raw score, such as log-odds.

    Parameters
    ----------
    model
        Gradient boosting with `preset="additive"`. Other boosted models serve if each leaf depends
        on at most two features, but their tables are long.
    X
        The rows whose shares the lines give, without any weights. By default, they are the training
        rows. Those are known only for the additive preset, until it has a warm start.
    points_to_double, adverse
        For two classes: scale the points so that this many more double the odds against the
        `adverse` class, such as a loan that is not repaid. A higher total is then safer.
    base_points, base_odds
        With `points_to_double`: the total at which the odds against that class are so many to 1.
        By default, 600 points mean 50 to 1.
    decimals
        Round the points to this many places, such as 0 for whole points. Their total then differs a
        little from the model's.
    """
    predictor = predictor_of(model)
    fitted = predictor.model
    if decimals is not None:
        check_count("decimals", decimals, 0)
    parts = _parts_by_term(fitted)
    origin, unit, meaning = 0.0, 1.0, _raw_meaning(fitted)
    scale = points_to_double, adverse, base_points, base_odds
    if any(argument is not None for argument in scale):
        origin, unit, meaning = _scale(fitted, *scale)
    if fitted.has_offset:
        meaning += " Each row's offset is not in it."
    table = None if X is None else predictor.encode_features(X)
    if table and not table.n_rows:
        raise ValueError("X has no rows, so the lines have no shares of them.")

    def as_points(scores: Floats, start: float = 0.0) -> Floats:
        points = start + unit * scores
        return (points if decimals is None else points.round(decimals)) + 0.0

    n_folds = len(fitted.fold_models)
    base = sum(fold.base for fold in fitted.fold_models) + sum(
        p.values([]) for p in parts.pop((), [])
    )
    terms = [_term(fitted, *each, table) for each in _on_axes(fitted, parts)]
    terms.sort(key=lambda term: (len(term.columns), -_spread(term)))
    return Scorecard(
        as_points(np.asarray(base) / n_folds, origin),
        tuple(replace(term, points=as_points(term.points)) for term in terms),
        score_names(fitted) if fitted.n_outputs > 1 else (),
        meaning,
        predictor,
        (origin, unit),
        decimals,
    )


def _parts_by_term(model: Model) -> dict[TermFeatures, list[TermTrees]]:
    """Return each term's trees in every fold model, or refuse a model that is not such a sum."""
    if model.family != "boosting" or model.imported_from:
        kind = "imported" if model.imported_from else "not gradient boosting"
        raise ValueError(f"This model is {kind}, so it has no scorecard. {_WAY_OUT}")
    if model.trend:
        raise ValueError("A scorecard has only steps, so it cannot hold the line of trend=True.")
    parts = defaultdict(list)
    for fold in model.fold_models:
        try:
            terms = terms_of(model, fold.trees)
        except NotAdditiveError:
            raise ValueError(
                f"This model is not additive: some leaves depend on three features. {_WAY_OUT}"
            ) from None
        for features, part in terms.items():
            if any(fold.features[j].is_encoding for j in features):
                raise ValueError(
                    f"A scorecard cannot hold this model's target encoding. {_WAY_OUT}"
                )
            parts[features].append(part)
    return parts


def _on_axes(
    model: Model, parts: dict[TermFeatures, list[TermTrees]]
) -> list[tuple[list[Axis], list[TermTrees]]]:
    pairs = [([finest_axis(model, j, each) for j in key], each) for key, each in parts.items()]
    n_cells = sum(math.prod(map(len, axes)) for axes, _ in pairs if len(axes) == 2)
    if n_cells > _MOST_CELLS:
        raise ValueError(
            f"This model's pairs have {n_cells:,} cells, but a scorecard takes {_MOST_CELLS:,}. "
            f"{_WAY_OUT} If it has that preset, lower n_interactions."
        )
    return pairs


def _term(model: Model, axes: list[Axis], parts: Sequence[TermTrees], rows: Table | None) -> Term:
    """Add up a term's trees, and join the cells that none of them tell apart."""
    points = np.sum([part.values(axes) for part in parts], axis=0) / len(model.fold_models)
    for number, axis in enumerate(axes):
        new_cells = _alike_cells(axis, np.moveaxis(points, number, 0).reshape(len(axis), -1))
        points = points.take(np.unique(new_cells, return_index=True)[1], number)
        axes[number] = axis.merged(new_cells)

    if rows:
        shares = np.zeros(points.shape[:-1])
        np.add.at(shares, cells_of_rows(model, axes, rows), 1)
        shares /= rows.n_rows
    else:
        shares = _training_shares(axes, parts)
    names = tuple(Conditions(model).name(axis.feature) for axis in axes)
    return Term(names, points, shares, tuple(axes), tuple(labels_of(a, model) for a in axes))


def _alike_cells(axis: Axis, points: Floats) -> Cells:
    """Return new cells that join neighbouring ranges, or any categories, with the same points."""
    if isinstance(axis, Groups):
        return np.r_[MISSING, 1 + np.unique(points[1:], axis=0, return_inverse=True)[1]]
    return np.r_[MISSING, np.cumsum(np.r_[True, (points[2:] != points[1:-1]).any(axis=1)])]


def _training_shares(axes: Sequence[Axis], parts: Sequence[TermTrees]) -> Floats:
    """Return each cell's share of the rows, if the term is one tree with a leaf for each cell."""
    unknown, trees = np.full([len(axis) for axis in axes], np.nan), parts[0].trees
    if len(parts) > 1 or len(trees) > 1 or not len(trees.row_count):
        return unknown
    leaves, counts = parts[0].leaves(axes)[..., 0], trees.row_count
    n_cells = np.bincount(leaves.ravel(), minlength=len(counts))
    return counts[leaves] / counts.sum() if (n_cells[counts > 0] == 1).all() else unknown


def _spread(term: Term) -> float:
    """Return the variance of a term's points over the rows, or else over its cells."""
    points = term.points.reshape(term.shares.size, -1)
    shares = None if np.isnan(term.shares).any() else term.shares.ravel()
    return float(np.average((points - np.average(points, 0, shares)) ** 2, 0, shares).sum())


def _raw_meaning(model: Model) -> str:
    if model.n_classes > 2:
        return "The softmax of the classes' totals gives their probabilities."
    if model.link == "sorted":
        return "The totals, once they are sorted, are the quantiles."
    if model.n_outputs > 1:
        return (
            f"Each total is {'the log-odds of a label' if len(model.classes) else 'a prediction'}."
        )
    if model.n_classes == 2:
        target = model.target_name or "the class"
        return f"The total is the log-odds that {target} is “{model.classes[1]}”."
    if model.link == "identity" and model.task.estimates_y:
        return f"The total is the prediction of {model.target_name or 'the target'}."
    return f"The total is the {scale_of(model)}."


def _scale(
    model: Model, points_to_double: Any, adverse: Any, base_points: Any, base_odds: Any
) -> tuple[float, float, str]:
    """Return the total at a raw score of 0, the points for each unit of it, and their meaning."""
    if model.n_classes != 2:
        raise ValueError("Points that double the odds are for a model of two classes.")
    if points_to_double is None:
        raise ValueError("Scaled points need points_to_double, such as 20.")
    if adverse is None:
        raise ValueError(
            "Scaled points rise with the odds against one class. Name it with adverse, as one of "
            f"{model.classes.tolist()!r:.200}."
        )
    base_points = 600 if base_points is None else base_points
    base_odds = 50 if base_odds is None else base_odds
    limits = {"points_to_double": 0, "base_points": -math.inf, "base_odds": 0}
    for (name, least), value in zip(
        limits.items(), (points_to_double, base_points, base_odds), strict=True
    ):
        if isinstance(value, bool) or not (
            isinstance(value, Real) and least < float(value) < math.inf
        ):
            kind = "positive" if least == 0 else "finite"
            raise ValueError(f"{name} must be a {kind} number, not {value!r:.60}.")
    position, unit = class_position(model.classes, adverse), points_to_double / math.log(2)
    total, odds, step = map(number_text, (base_points, base_odds, points_to_double))
    meaning = (
        f"A total of {total} means odds of {odds} to 1 against “{model.classes[position]}”, and "
        f"each {step} points more double them."
    )
    return base_points - unit * math.log(base_odds), -unit if position else unit, meaning
