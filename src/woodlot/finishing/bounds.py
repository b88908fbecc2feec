"""The bounds of new rows' prediction intervals, from the errors that calibration has kept."""

import math
from numbers import Real

import numpy as np

from woodlot.arrays import Floats
from woodlot.backend.core_table import read_numbers
from woodlot.backend.predictor import Predictor
from woodlot.data.schema import Schema
from woodlot.data.table import Table
from woodlot.finishing.intervals import MOST_ROWS
from woodlot.model.ensemble import ConformalIntervals, LaterIntervals

_ROUNDING = 1e-13


def check_coverage(coverage: float) -> None:
    """Raise ValueError unless an interval can have this coverage."""
    if not (isinstance(coverage, Real) and 0 < coverage < 1):
        raise ValueError(f"coverage must be a number between 0 and 1, not {coverage!r}.")


def interval_bounds(
    predictor: Predictor, table: Table, scores: Floats, output: int, coverage: float
) -> Floats:
    """Return each row's lower and upper bound for one target, given the rows' raw scores."""
    model = predictor.model
    if model.dispersion:
        return np.column_stack(predictor.distribution(table, scores).interval(coverage))

    def reach(intervals: ConformalIntervals, table: Table, predictions: Floats) -> Floats:
        spreads = predictor.spreads(table, predictions, intervals)
        if model.trend and model.link == "exp":
            # Such a trend multiplies the errors too, beyond any that calibration has seen.
            spreads = spreads * np.maximum(1.0, predictions / intervals.knots[-1])
        both = spreads[:, None] * _spreads_to_cover(intervals, coverage)
        if intervals.zero_shares is not None:
            # Where zeros are common, a bound just above 0 would miss all of them.
            zero_shares = np.interp(predictions, intervals.knots, intervals.zero_shares)
            is_often_zero = zero_shares > 1 - coverage
            both[is_often_zero, 0] = np.maximum(predictions[is_often_zero], 0.0)
        return both

    predictions = predictor.link(scores)[:, output]
    found = reach(model.intervals[output], table, predictions)
    if later := model.later_intervals:
        ahead = time_ahead(later, table, model.schema)
        if len(rows := np.flatnonzero(ahead > 0)):
            wider = reach(later.intervals[output], table.take(rows), predictions[rows])
            wider *= np.maximum(1.0, ahead[rows, None] / later.horizon) ** later.growth
            found[rows] = np.maximum(found[rows], wider)
    has_floor = model.link == "exp" or model.intervals[output].zero_shares is not None
    floor = 0.0 if has_floor else -np.inf
    middle = np.maximum(predictions, floor)
    return np.column_stack([np.maximum(middle - found[:, 0], floor), middle + found[:, 1]])


def time_ahead(later: LaterIntervals, table: Table, schema: Schema) -> Floats:
    """Return how long after training each row's date is, or NaN where it has none."""
    return read_numbers(table, later.column, schema) - later.after


def _spreads_to_cover(intervals: ConformalIntervals, coverage: float) -> Floats:
    """Return how many spreads an interval must reach down and up, to cover this share of errors.

    The new row counts as one more, with the weight that a row drawn by weight has on average.
    """
    errors = intervals.errors
    weights = np.ones(len(errors)) if intervals.weights is None else intervals.weights
    new_row = weights @ weights / weights.sum()
    total = weights.sum() + new_row
    to_miss = total * (1 - coverage * (1 - _ROUNDING))
    if to_miss < new_row:
        raise ValueError(
            f"coverage={coverage} is more than {len(weights):,} calibration rows can support, "
            f"which is {math.floor(weights.sum() / total * 1e4) / 1e4}. Ask for less, or call "
            f"calibrate(X, y) with more rows; up to {MOST_ROWS:,} are used."
        )
    if not intervals.has_signs or to_miss < 2 * new_row:
        # Too few rows to place each bound by itself give one reach for both sides.
        order = np.argsort(np.abs(errors), kind="stable")[::-1]
        size, _ = _bound(np.abs(errors[order]), weights[order], to_miss - new_row)
        return np.array([size, size])
    lowest, below = _bound(errors, weights, to_miss / 2 - new_row)
    highest, _ = _bound(errors[::-1], weights[::-1], to_miss - 2 * new_row - below)
    # The interval covers the errors whether or not their drift goes on, and also the prediction.
    drift = intervals.drift
    return np.array([max(-lowest, drift - lowest, 0.0), max(highest, highest - drift, 0.0)])


def _bound(errors: Floats, weights: Floats, most: float) -> tuple[float, float]:
    """Skip the first errors, up to this much weight. Return the next, and the weight skipped."""
    before = np.r_[0.0, np.cumsum(weights[:-1])]
    rank = max(0, before.searchsorted(most, "right") - 1)
    return float(errors[rank]), float(before[rank])
