"""Log loss, whose raw scores are log-odds."""

from abc import abstractmethod

import numpy as np

from woodlot.arrays import Floats
from woodlot.backend.predictor import apply_link
from woodlot.dataset.dataset import Dataset
from woodlot.metrics.metric import Metric
from woodlot.metrics.standard import log_loss
from woodlot.objectives.objective import Objective

_LEAST_SHARE = 1e-15
"""The least share of a class, which keeps the first score finite if the class has no weight."""
_MOST_STEPS = 50


class _LogLoss(Objective):
    @abstractmethod
    def _scores_of(self, logs: Floats, shares: Floats) -> Floats:
        """Return the raw scores whose probabilities have these logarithms."""

    def first_score(self, data: Dataset) -> Floats:
        scores = self._scores_of(np.log(np.maximum(data.prior, _LEAST_SHARE)), data.prior)
        offset = data.targets.offset
        if offset is None:
            return scores
        # Newton's method, until the mean probabilities are the classes' shares.
        scores -= [data.mean(column) for column in offset.T]
        width = len(scores)
        for _ in range(_MOST_STEPS):
            chances = apply_link(self.link, scores + offset, data.n_threads).T[-width:]
            excess = [data.mean(p) for p in chances] - data.prior[-width:]
            if np.abs(excess).max() < 1e-7:
                break
            hessians = np.maximum([data.mean(p * (1 - p)) for p in chances], _LEAST_SHARE)
            scores -= np.clip(excess / hessians, -2, 2) * (data.n_classes - 1) / width
        return scores

    def metric(self, baseline: Floats) -> Metric:
        return Metric("log_loss", log_loss)


class BinaryLogLoss(_LogLoss):
    name = "binary_log_loss"
    link = "logistic"

    def _scores_of(self, logs: Floats, shares: Floats) -> Floats:
        return np.diff(logs)


class MulticlassLogLoss(_LogLoss):
    name = "multiclass_log_loss"
    link = "softmax"

    def _scores_of(self, logs: Floats, shares: Floats) -> Floats:
        return logs - logs[shares > 0].mean()
