"""How often a regressor's prediction intervals hold, and where targets fall in distributions."""

from contextlib import suppress

import numpy as np

from woodlot.arrays import Floats
from woodlot.backend.predictor import Predictor
from woodlot.finishing.bounds import interval_bounds
from woodlot.inspection.evaluate.scored_rows import ScoredRows

_COVERAGES = (0.5, 0.8, 0.9, 0.95)


def interval_coverage(
    predictor: Predictor, scored: ScoredRows, output: int = 0
) -> dict[float, float]:
    """Return the share of the rows within the bounds, for each coverage that the model offers."""
    model = predictor.model
    if not model.has_intervals:
        return {}
    rows = scored.one_output(output) if scored.outputs else scored
    shares = {}
    for coverage in _COVERAGES:
        with suppress(ValueError):  # The model was calibrated on too few rows for it.
            low, high = interval_bounds(predictor, rows.table, scored.scores, output, coverage).T
            shares[coverage] = float(np.mean((low <= rows.truth) & (rows.truth <= high)))
    return shares


def pit_histogram(predictor: Predictor, scored: ScoredRows, n_bins: int) -> Floats:
    """Return the share of the targets in each of equally likely parts of their distributions."""
    dispersion = predictor.model.dispersion
    dispersions = predictor.dispersions(scored.table, scored.scores)
    assert dispersion is not None
    assert dispersions is not None
    return dispersion.family.pit_histogram(scored.truth, scored.predicted, dispersions, n_bins)
