"""Survival analysis."""

from __future__ import annotations

from typing import Any

import numpy as np

from woodlot.arrays import Floats
from woodlot.dataset.arguments import FitArguments
from woodlot.dataset.target_reader import read_like
from woodlot.estimators.boosting import GradientBoosting
from woodlot.estimators.constructors import with_parameters
from woodlot.estimators.mixins import ScorePredictor
from woodlot.metrics.survival import concordance_index
from woodlot.tasks import SURVIVAL


@with_parameters
class GradientBoostingSurvival(ScorePredictor, GradientBoosting):
    """A sum of trees that is the log risk in Cox's proportional hazards model.

    `y` is a structured array or a table of two columns, (event, time). The event is true if the
    time ended in it, and false if the row was censored then.
    """

    cv: Any = None

    _task = SURVIVAL

    def predict_survival(self, X: Any, times: Any, *, offset: Any = None) -> Floats:
        """Return each row's chance of lasting beyond each time. It is level after the last event.

        The result has a column for each of a list of times, or one dimension for a single one.
        """
        wanted = np.asarray(times)
        if wanted.dtype.kind not in "fiu" or wanted.ndim > 1 or not np.all(wanted >= 0):
            raise ValueError(f"times must be numbers of at least 0, not {times!r:.80}.")
        chances = self._predictor.survival(self._scores(X, offset), wanted.ravel().astype(float))
        return chances if wanted.ndim else chances[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """Return Harrell's concordance index on these rows."""
        truth, rows = read_like(self._model, FitArguments(X, y, sample_weight))
        risks = self.predict(X, offset=offset)
        assert truth.event is not None
        risks = risks if rows is None else risks[rows]
        return concordance_index(truth.event, truth.y, risks, truth.sample_weight)
