"""The curve that turns a survival model's log risk into a chance of lasting."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from woodlot.algorithms.boosting import BoostingTraining
from woodlot.model.ensemble import Model
from woodlot.objectives.cox import RiskSets


def with_baseline_hazard(model: Model, training: BoostingTraining) -> Model:
    """From out-of-fold scores if every row has one, since fitted rows' risks are too far apart."""
    data, unseen = training.data, training.out_of_sample(model)
    concatenate, rows = data.communicator.concatenate, np.arange(data.training_rows.stop)
    is_out_of_fold = unseen is not None and np.array_equal(unseen.rows, rows)
    # Every worker must choose alike.
    if data.communicator.min(is_out_of_fold) and unseen is not None:
        scores = unseen.scores
    else:
        scores = training.final_scores(model)[rows]
    weights = None if data.weights is None else concatenate(data.weights[rows])
    risk_sets = RiskSets.of(data.gather_targets(rows), weights)
    hazard = risk_sets.evaluate(concatenate(scores[:, 0])).cumulative_hazard
    measures = dict(model.measures)
    measures["event_times"], measures["baseline_hazard"] = risk_sets.event_times, hazard
    return replace(model, measures=measures)
