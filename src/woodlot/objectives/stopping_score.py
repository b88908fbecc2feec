"""The score that early stopping watches on the validation rows, of which more is better."""

import math
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import numpy as np

from woodlot.arrays import Floats
from woodlot.dataset.heavy_rows import capped_weights
from woodlot.model.ensemble import Link
from woodlot.objectives.scorers import scorer_metric
from woodlot.objectives.validation import Validation

StoppingScore = Callable[[int], float]
"""A function that scores the fold models as they stand. It is given each round's count in turn."""

_LEAST_BEND = 5e-3
GAUSS_POINTS = (0.5 - math.sqrt(0.15), 5 / 18), (0.5, 8 / 18), (0.5 + math.sqrt(0.15), 5 / 18)
"""The places along a step, and their weights, that give the mean of a smooth function on it."""


class _ValidationMean:
    """A weighted mean over all fold models' validation rows, which is the same on any workers."""

    def __init__(self, validation: Validation, weights: Floats | None) -> None:
        self._data, folds = validation.data, validation.rows_by_fold
        self._weights = [np.ones(len(rows)) if weights is None else weights[rows] for rows in folds]
        self.total_weight = self._total(self._weights)

    def __call__(self, by_fold: Iterable[Floats]) -> float:
        return self._total(map(np.multiply, by_fold, self._weights)) / self.total_weight

    def _total(self, by_fold: Iterable[Floats]) -> float:
        # An exact sum has room for one term a row, and a row may validate several models.
        exact_sums, n_threads = self._data.communicator.exact_sums, self._data.n_threads
        return math.fsum(exact_sums(terms, None, 1, n_threads)[0] for terms in by_fold)


def negative_loss(validation: Validation) -> StoppingScore:
    weights = capped_weights(validation.data)
    if weights is None:
        return lambda n_rounds: -validation.loss()
    backend, total = validation.backend, _ValidationMean(validation, weights).total_weight
    backend.set_stopping_weights(weights)
    return lambda n_rounds: -math.fsum(map(backend.stopping_loss, validation.folds)) / total


def by_scorer(validation: Validation, scorer: Any, title: str, link: Link) -> StoppingScore:
    """Return the score of a scikit-learn scorer. Every worker scores the validation rows of all."""
    data = validation.data
    targets = data.gather_targets(validation.rows)
    metric = scorer_metric(scorer, title, targets.task, targets.classes, link)

    def score(n_rounds: int) -> float:
        gathered = data.communicator.concatenate(validation.scores())
        value = metric.compute(targets.y, gathered, targets.sample_weight)
        if math.isnan(value):
            raise ValueError(f"{metric.name} is NaN on the validation rows in round {n_rounds}.")
        return value

    return score


class LossFromGradients:
    """Minus a loss of which only the gradients are known, up to a constant.

    Each round changes a row's loss by its step times its mean gradient along the way. The
    constant must be of the loss's own size, since early stopping ignores a gain that is a tiny
    share of the score.
    """

    def __init__(
        self,
        validation: Validation,
        gradients: Callable[[int], list[Floats]],
        gradient_at: Callable[[Floats], Floats],
        sizes: Floats,
        n_rounds: int,
    ) -> None:
        """Follow a loss by each fold model's `gradients`, and by `gradient_at` any other scores.

        `sizes` has a rough value of the loss now, by row and raw score.
        """
        self._validation, self._gradients, self._gradient_at = validation, gradients, gradient_at
        capped = capped_weights(validation.data)
        weights = validation.data.weights if capped is None else capped
        self._mean_of_rows = _ValidationMean(validation, weights)
        self._before = self._now(n_rounds)
        self._score = self._first_score(sizes, n_rounds)

    def __call__(self, n_rounds: int) -> float:
        before, self._before = self._before, self._now(n_rounds)
        steps = [
            (s, new - s, g, last) for (s, g), (new, last) in zip(before, self._before, strict=True)
        ]
        change = self._mean(step * (first + last) / 2 for _, step, first, last in steps)
        bend = self._mean(step * (last - first) for _, step, first, last in steps)
        if bend > _LEAST_BEND * abs(self._score):
            change = self._mean(
                step * self._mean_gradient(fold, start, step)
                for fold, (start, step, _, _) in enumerate(steps)
            )
        self._score -= change
        return self._score

    def _mean(self, by_fold: Iterable[Floats]) -> float:
        """Return the mean over the validation rows of each row's sum over its raw scores."""
        return self._mean_of_rows(reduce(np.add, values.T) for values in by_fold)

    def _mean_gradient(self, fold: int, start: Floats, step: Floats) -> Floats:
        """Return the mean gradient along a long step, by Gauss's rule, as its ends will not do."""
        rows, total = self._validation.rows_by_fold[fold], np.zeros(start.shape)
        scores = self._validation.backend.scores(fold).reshape(-1, start.shape[1])
        for place, weight in GAUSS_POINTS:
            scores[rows] = start + place * step
            total += weight * self._gradient_at(scores.copy())[rows].reshape(start.shape)
        return total

    def _first_score(self, sizes: Floats, n_rounds: int) -> float:
        """Return the score to start at. For classes it is minus the log loss, to be comparable."""
        if len(self._validation.data.targets.classes):
            return negative_loss(self._validation)(n_rounds)
        return -self._mean(sizes[rows] for rows in self._validation.rows_by_fold)

    def _now(self, n_rounds: int) -> list[tuple[Floats, Floats]]:
        """Return each fold model's scores and gradients on its validation rows."""
        validation = self._validation
        folds = validation.scores_by_fold(), self._gradients(n_rounds), validation.rows_by_fold
        return [
            (s, gradient[rows].reshape(s.shape)) for s, gradient, rows in zip(*folds, strict=True)
        ]
