"""The price of a line in a term's table, which decides how far the tables are merged."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from woodlot.algorithms.boosting import Booster
from woodlot.arrays import Floats
from woodlot.tuning.additive.merging import MergingPath
from woodlot.tuning.additive.tables import plus_tables
from woodlot.tuning.run import Run

_RISE, _RISE_WHILE_LONG, _RISE_FOR_PAIRS = 0.001, 0.005, 0.001
"""The shares by which merging may raise the loss. For squared error, they are of its root."""
_LONG = 18
"""The tables of single features are long while their median has this many lines."""
_WEAK_SIGNAL = 5
"""A rise is a share of the loss, or of this many times the model's gain if that is less."""
_SEARCH_STEPS = 8


def choose_prices(result: Run, paths: Sequence[MergingPath]) -> list[float]:
    """Return a price for each path. The single features share one, and the pairs another."""
    singles, pairs = ([path for path in paths if path.n_features == n] for n in (1, 2))
    rise = _RiseInLoss(result)

    def is_affordable(price: float, share: float) -> bool:
        is_long = np.median([path.n_lines(price) for path in singles]) >= _LONG
        return share <= (_RISE_WHILE_LONG if is_long else _RISE)

    of_singles = _highest_price(singles, rise, is_affordable)
    of_pairs = _highest_price(pairs, rise, lambda price, share: share <= _RISE_FOR_PAIRS)
    return [of_singles if path.n_features == 1 else of_pairs for path in paths]


class _RiseInLoss:
    """Measures the share by which some changes to a run's raw scores would raise its loss.

    It takes the mean of two losses: with the changes added, and with them subtracted. That cancels
    the luck of the rows at hand, and leaves what the changes would cost on new rows.
    """

    def __init__(self, result: Run) -> None:
        booster = result.rewind()
        self.data = booster.folds.data
        self.zeros = np.zeros((self.data.matrix.n_rows, len(booster.folds.base)))
        self._scores = list(map(booster.backend.scores, range(len(booster.folds.matrices))))
        self._scratch = Booster(replace(booster.settings, scorer=None), booster.folds)
        first_loss, self._loss = self._current_loss(), self._loss_with(self.zeros)
        unit = min(abs(self._loss), _WEAK_SIGNAL * abs(first_loss - self._loss))
        is_squared = booster.settings.objective.name.endswith("squared_error")
        self._unit = (2 * unit if is_squared else unit) or math.ulp(0.0)

    def __call__(self, changes: Floats) -> float:
        mean = (self._loss_with(changes) + self._loss_with(-changes)) / 2
        return (mean - self._loss) / self._unit

    def _loss_with(self, changes: Floats) -> float:
        terms = [(1.0, self._scores), (1.0, [changes] * len(self._scores))]
        self._scratch.backend.set_scores(terms)
        self._scratch.n_rounds += 1
        return self._current_loss()

    def _current_loss(self) -> float:
        on_training, on_validation = self._scratch.losses()
        return on_validation if self._scratch.validation.has_rows else on_training


def _highest_price(
    paths: Sequence[MergingPath], rise: _RiseInLoss, is_affordable: Callable[[float, float], bool]
) -> float:
    """Search for the highest price that is affordable, given the rise in the loss that it causes."""
    if not paths:
        return 0.0

    def scores_at(price: float) -> Floats:
        return plus_tables(rise.zeros, (path.at(price) for path in paths), rise.data)

    finest, high = scores_at(0.0), max(path.size for path in paths)
    low = high * 1e-9
    for _ in range(_SEARCH_STEPS):
        middle = math.sqrt(low) * math.sqrt(high)
        is_low_enough = is_affordable(middle, rise(scores_at(middle) - finest))
        low, high = (middle, high) if is_low_enough else (low, middle)
    return low
