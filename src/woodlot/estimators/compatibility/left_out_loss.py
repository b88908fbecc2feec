"""Boosting's loss on the rows that each round's subsample left out."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from woodlot.algorithms.boosting import BoostingTraining
from woodlot.dataset.splitting.splitters import TRAIN
from woodlot.model.ensemble import Measure, Model
from woodlot.training.callbacks import RoundResult


class LeftOutLoss:
    """A callback for one model that draws evenly. It is made before the first round."""

    def __init__(self, training: BoostingTraining, n_earlier_rounds: int) -> None:
        self._state, self._weights = training.state, training.data.weights
        splits, n_rows = training.validation.splits, training.data.matrix.n_rows
        self._trains = splits[0].row_roles == TRAIN if splits else np.ones(n_rows, bool)
        self._n_earlier = n_earlier_rounds
        self._losses = [self._loss(n_earlier_rounds)]

    def __call__(self, result: RoundResult) -> None:
        self._losses.append(self._loss(result.number - 1))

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

    def _loss(self, index: int) -> float:
        rows = np.flatnonzero(self._trains & (self._state.sampled(0, index) == 0))
        if not len(rows):
            return np.nan
        weights = None if self._weights is None else self._weights[rows]
        return float(np.average(self._state.row_losses(0, rows), weights=weights))


def deviance_factor(model: Model) -> int:
    """scikit-learn reports twice the log loss of two classes."""
    return 2 if model.link == "logistic" else 1
