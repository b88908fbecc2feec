"""The score that early stopping watches, as a function of any raw scores."""

from collections.abc import Callable, Iterable
from functools import cache
from itertools import count

from woodlot.algorithms.boosting import Booster, BoostingSettings, Folds
from woodlot.arrays import Floats

ScoreFunction = Callable[[Iterable[Floats]], float]
"""Takes each fold model's raw scores for all rows, and scores them on its validation rows."""


def score_function(settings: BoostingSettings, folds: Folds) -> ScoreFunction:
    """Return the function. It has a back end to itself, so it disturbs no training.

    A loss that is known only by its gradients is integrated from one call's scores to the next's.
    """
    scratch, calls = cache(lambda: Booster(settings, folds)), count(1)

    def score(by_fold: Iterable[Floats]) -> float:
        for fold, scores in enumerate(by_fold):
            scratch().backend.set_scores(fold, scores.ravel())
        return scratch().stopping_score(next(calls))

    return score
