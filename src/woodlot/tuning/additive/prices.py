"""The price of a line in a term's table, which decides how far the tables are merged."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from woodlot.algorithms.boosting import Booster
from woodlot.arrays import Floats
from woodlot.objectives.regression import SquaredError
from woodlot.objectives.several import MultiSquaredError
from woodlot.tuning.additive.merging import MergingPath
from woodlot.tuning.additive.tables import plus_tables
from woodlot.tuning.run import Run

_FREE_RISE = 0.001
"""The share by which merging may always raise the expected loss."""
_RISE_IF_UNSEEN = 0.0025
"""The limit on that share while the validation loss shows no rise."""
_RISE_WHILE_LONG = 0.005
_LONG = 18
"""The tables of single features are long while their median has this many lines."""
_WEAK_SIGNAL = 5
"""A rise is a share of the loss, or of this many times the model's gain if that is less."""
_SEARCH_STEPS = 8
_PROHIBITIVE = 1e300


def choose_prices(
    result: Run, paths: Sequence[MergingPath], paths_by_fold: Sequence[Sequence[MergingPath]]
) -> list[float]:
    """Return a price for each term. The single features share one, and the pairs another.

    A pair that does not help on the validation rows gets a price that drops it.
    """
    loss, prices = _ChangedLoss(result), [_PROHIBITIVE] * len(paths)
    singles, pairs = ([k for k, path in enumerate(paths) if path.n_features == n] for n in (1, 2))
    if loss.is_validated:
        pairs = [k for k in pairs if loss.needs([each[k] for each in paths_by_fold])]
    for terms in filter(None, (singles, pairs)):
        by_fold = [[fold_paths[k] for k in terms] for fold_paths in paths_by_fold]
        price = _highest_price([paths[k] for k in terms], by_fold, loss)
        for k in terms:
            prices[k] = price
    return prices


class _ChangedLoss:
    """Measures what changes to a run's raw scores do to its loss."""

    def __init__(self, result: Run) -> None:
        booster = result.rewind()
        self.data, self.is_validated = booster.folds.data, booster.validation.has_rows
        self.zeros = np.zeros((self.data.matrix.n_rows, len(booster.folds.base)))
        self._scores = list(map(booster.backend.scores, range(len(booster.folds.matrices))))
        self._scratch = Booster(replace(booster.settings, scorer=None), booster.folds)
        first_loss = self._scratch.losses()[self.is_validated]
        self._loss = self.after([self.zeros] * len(self._scores))
        unit = min(abs(self._loss), _WEAK_SIGNAL * abs(first_loss - self._loss))
        # A rise in the squared error is twice that in its root, which is what users see.
        is_squared = isinstance(booster.settings.objective, SquaredError | MultiSquaredError)
        self._unit = (2 * unit if is_squared else unit) or math.ulp(0.0)

    def after(self, changes_by_fold: Sequence[Floats]) -> float:
        """Return the loss on the validation rows, or without any, on the training rows."""
        self._scratch.backend.set_scores([(1.0, self._scores), (1.0, changes_by_fold)])
        self._scratch.n_rounds += 1
        return self._scratch.losses()[self.is_validated]

    def needs(self, paths_by_fold: Sequence[MergingPath]) -> bool:
        """Tell whether the loss would rise if each fold model lost this term."""
        terms = (plus_tables(self.zeros, [path.at(0.0)], self.data) for path in paths_by_fold)
        return self.after([-term for term in terms]) > self._loss

    def expected_rise(self, changes: Floats) -> float:
        """Return the share by which these changes would raise the loss on new rows.

        The mean of two losses, with the changes added and subtracted, cancels these rows' luck.
        """
        added, subtracted = (self.after([each] * len(self._scores)) for each in (changes, -changes))
        return ((added + subtracted) / 2 - self._loss) / self._unit


def _highest_price(
    paths: Sequence[MergingPath], paths_by_fold: Sequence[Sequence[MergingPath]], loss: _ChangedLoss
) -> float:
    """Search for the highest price at which merging these terms costs little enough."""

    def scores_at(price: float, paths: Sequence[MergingPath]) -> Floats:
        return plus_tables(loss.zeros, (path.at(price) for path in paths), loss.data)

    finest, *finest_by_fold = (scores_at(0.0, each) for each in (paths, *paths_by_fold))
    loss_unmerged = loss.after([loss.zeros] * len(paths_by_fold))

    def is_affordable(price: float) -> bool:
        rise = loss.expected_rise(scores_at(price, paths) - finest)
        lengths = [n_lines for path in paths if (n_lines := path.n_lines(price))]
        if paths[0].n_features == 1 and np.median(lengths or [0]) >= _LONG:
            return rise <= _RISE_WHILE_LONG
        if not _FREE_RISE < rise <= _RISE_IF_UNSEEN:
            return rise <= _FREE_RISE
        pairs = zip(paths_by_fold, finest_by_fold, strict=True)
        changes = [scores_at(price, fold_paths) - before for fold_paths, before in pairs]
        return loss.is_validated and loss.after(changes) <= loss_unmerged

    high = max(path.size for path in paths)
    low = high * 1e-9
    for _ in range(_SEARCH_STEPS):
        middle = math.sqrt(low) * math.sqrt(high)
        low, high = (middle, high) if is_affordable(middle) else (low, middle)
    return low
