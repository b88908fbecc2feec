"""Calibrating a model of several quantiles on rows that it was not trained on."""

from dataclasses import replace

import numpy as np

from woodlot.arrays import Floats
from woodlot.backend.predictor import apply_link
from woodlot.dataset.targets import Targets
from woodlot.model.ensemble import Model

_STEPS = 10
"""Shifts can change which raw scores cross, and so which are sorted, so they are found in steps."""


def calibrate_quantiles(model: Model, scores: Floats, truth: Targets) -> Model:
    """Shift each raw score by a constant, so that each quantile is right for these rows."""
    # On average, k / (n + 1) of new rows fall below the k-th of n errors.
    n_rows, shifts = len(truth), np.zeros(model.n_outputs)
    levels = np.clip((model.measures["quantiles"] * (n_rows + 1) - 0.5) / n_rows, 0, 1)
    for _ in range(_STEPS):
        errors = truth.y[:, None] - apply_link(model.link, scores + shifts)
        shifts += [
            np.quantile(column, level, weights=truth.sample_weight, method="inverted_cdf")
            for column, level in zip(errors.T, levels, strict=True)
        ]
    return replace(
        model,
        fold_models=tuple(replace(fold, base=fold.base + shifts) for fold in model.fold_models),
        measures={**model.measures, "first_score": model.first_score},
    )
