"""Making a model of counts or amounts predict the total that it was trained on."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from woodlot.algorithms.boosting import BoostingTraining
from woodlot.backend.predictor import apply_link
from woodlot.model.ensemble import Model


def with_matching_total(model: Model, training: BoostingTraining) -> Model:
    """The model times a constant.

    Small steps on a logarithmic scale lower the many small means sooner than they raise the few
    large ones, so a model that stops early predicts too little in all. The total leaves out
    whatever was cut from outliers, which would otherwise be spread over every row.
    """
    data, scores = training.folds.limited, training.final_scores(model)
    shift = np.log(data.prior / data.mean(apply_link("exp", scores, data.n_threads)[:, 0]))
    return replace(
        model,
        fold_models=tuple(replace(own, base=own.base + shift) for own in model.fold_models),
        measures={**model.measures, "first_score": training.base},
    )
