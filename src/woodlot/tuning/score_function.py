"""The score that early stopping watches, as a function of any raw scores."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import count

from woodlot.algorithms.boosting import Booster, BoostingSettings, Folds
from woodlot.arrays import Floats

Terms = Sequence[tuple[float, Sequence[Floats]]]
"""Raw scores as a weighted sum. A term has a weight, and each fold model's scores for all rows."""
ScoreFunction = Callable[[Terms], float]
"""Scores each fold model's raw scores on its validation rows."""


def score_function(settings: BoostingSettings, folds: Folds) -> ScoreFunction:
    """Return the function. It has a back end to itself, so it disturbs no training.

    A loss that is known only by its gradients is integrated from one call's scores to the next's.
    """
    scratch, calls = cache(lambda: Booster(settings, folds)), count(1)

    def score(terms: Terms) -> float:
        scratch().backend.set_scores(terms)
        return scratch().stopping_score(next(calls))

    return score
