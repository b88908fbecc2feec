"""AdaBoost's loss, for two classes. The raw score is log-odds, which is twice AdaBoost's own."""

from collections.abc import Sequence

import numpy as np

from woodlot.arrays import Floats
from woodlot.backend.growing import CoreObjective
from woodlot.backend.predictor import apply_link
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.splitting.splitters import TRAIN, UNUSED, VALIDATE, Split, roles_by_fold
from woodlot.objectives.classification import BinaryLogLoss
from woodlot.objectives.objective import Gradients, JointGradients

_LARGEST_EXPONENT = 20.0
"""A cap on the exponent. A row further on the wrong side would leave the others no digits."""


class Exponential(BinaryLogLoss):
    """The exponential loss. Without an offset, its best constant is the same as log loss's."""

    name = "exponential"

    def first_score(self, data: Dataset) -> Floats:
        if data.targets.offset is None or not data.prior.all():
            return super().first_score(data)
        y, centre = data.targets.y, data.mean(data.targets.offset[:, 0])
        losses = _losses(data, data.targets.offset[:, 0] - centre)
        return np.log([data.mean(losses * y) / data.mean(losses * (1 - y))]) - centre

    def core(self, data: Dataset, first_score: Floats) -> CoreObjective:
        return CoreObjective("none", [])

    def gradients(self, data: Dataset, splits: Sequence[Split]) -> Gradients:
        return _ExponentialGradients(data, splits)


class _ExponentialGradients(JointGradients):
    def __init__(self, data: Dataset, splits: Sequence[Split]) -> None:
        super().__init__(splits)
        self._data = data
        self._roles = [roles.astype(np.int32) for roles in roles_by_fold(data, splits)]
        self._weights = [data.totals(roles, UNUSED + 1) for roles in self._roles]

    def evaluate(self, fold: int, scores: Floats) -> tuple[Floats, Floats, Floats]:
        data = self._data
        losses = _losses(data, scores)
        by_role = data.totals(self._roles[fold], UNUSED + 1, losses), self._weights[fold]
        totals = np.column_stack(by_role)[[TRAIN, VALIDATE]]
        return (0.5 - data.targets.y) * losses, losses / 4, totals


def _losses(data: Dataset, scores: Floats) -> Floats:
    exponents = np.minimum((0.5 - data.targets.y) * scores, _LARGEST_EXPONENT)
    return apply_link("exp", exponents[:, None], data.n_threads)[:, 0]
