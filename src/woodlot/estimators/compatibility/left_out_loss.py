"""Boosting's loss on the rows that each round's subsample left out."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from woodlot.algorithms.boosting import BoostingTraining
from woodlot.model.ensemble import Measure, Model
from woodlot.training.callbacks import RoundResult


class LeftOutLoss:
    """A callback for one model that draws evenly. It is made before the first round."""

    def __init__(self, training: BoostingTraining, n_earlier_rounds: int) -> None:
        self._state = training.state
        self._n_earlier = n_earlier_rounds
        self._losses = [self._state.left_out_loss(0, n_earlier_rounds)]

    def __call__(self, result: RoundResult) -> None:
        self._losses.append(self._state.left_out_loss(0, result.number - 1))

    def added_to(self, model: Model, earlier: Model | None) -> Model:
        """Earlier rounds that left no rows out have 0, as in scikit-learn."""
        losses = deviance_factor(model) * np.array(self._losses)
        before, zeros = earlier.measures if earlier else {}, np.zeros(self._n_earlier)
        if "oob_scores" in before:
            losses[0] = before["oob_scores"][-1]
        new: dict[Measure, np.ndarray] = {
            "oob_scores": losses[1:],
            "oob_improvement": -np.diff(losses),
        }
        joined = {k: np.r_[before.get(k, zeros), own][: model.n_rounds] for k, own in new.items()}
        return replace(model, measures={**model.measures, **joined})


def deviance_factor(model: Model) -> int:
    """scikit-learn reports twice the log loss of two classes."""
    return 2 if model.link == "logistic" else 1
