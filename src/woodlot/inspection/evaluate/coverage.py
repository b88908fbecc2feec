"""How often a regressor's prediction intervals hold."""

from contextlib import suppress

import numpy as np

from woodlot.backend.predictor import Predictor
from woodlot.finishing.bounds import interval_bounds
from woodlot.inspection.evaluate.scored_rows import ScoredRows

_COVERAGES = (0.5, 0.8, 0.9, 0.95)


def interval_coverage(
    predictor: Predictor, scored: ScoredRows, output: int = 0
) -> dict[float, float]:
    """Return the share of the rows within the bounds, for each coverage that the model offers."""
    model = predictor.model
    if not model.intervals:
        return {}
    rows = scored.one_output(output) if scored.outputs else scored
    shares = {}
    for coverage in _COVERAGES:
        with suppress(ValueError):  # The model was calibrated on too few rows for it.
            low, high = interval_bounds(predictor, rows.table, rows.predicted, output, coverage).T
            shares[coverage] = float(np.mean((low <= rows.truth) & (rows.truth <= high)))
    return shares
