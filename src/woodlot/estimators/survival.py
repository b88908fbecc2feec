"""Survival analysis."""

from __future__ import annotations

from typing import Any

import numpy as np

from woodlot.arrays import Floats
from woodlot.dataset.arguments import FitArguments
from woodlot.dataset.target_reader import read_like
from woodlot.estimators.boosting import BOOSTING_RULES, GradientBoosting
from woodlot.estimators.compatibility.hints import with_hints
from woodlot.estimators.mixins import ScorePredictor
from woodlot.metrics.survival import concordance_index
from woodlot.tasks import SURVIVAL


class GradientBoostingSurvival(ScorePredictor, GradientBoosting):
    """A sum of trees that is the log risk in Cox's proportional hazards model.

    `y` is a structured array or a table of two columns, (event, time). The event is true if the
    time ended in it, and false if the row was censored then.
    """

    _task = SURVIVAL
    _rules = BOOSTING_RULES

    @with_hints
    def __init__(
        self,
        *,
        preset: str = "tuned",
        n_estimators: int | str = "auto",
        learning_rate: float | str = "auto",
        max_depth: int | str | None = "auto",
        max_leaf_nodes: int | str | None = "auto",
        min_samples_leaf: int | float | str = "auto",
        min_samples_split: int | float = 2,
        min_impurity_decrease: float = 0.0,
        max_features: int | float | str | None = "auto",
        max_bins: int | str = "auto",
        subsample: float | str = "auto",
        sampling: str = "auto",
        l2_regularization: float | str = "auto",
        split_gain: str = "auto",
        n_folds: int | str = "auto",
        cv: Any = None,
        n_iter_no_change: int | str | None = "auto",
        blend: str | list[str] | None = "auto",
        validation_fraction: float | None = None,
        tol: float | None = None,
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        categorical_features: Any = "from_dtype",
        text_features: Any = "auto",
        warm_start: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool | int = False,
    ) -> None:
        self._store(locals())

    def predict_survival(self, X: Any, times: Any, *, offset: Any = None) -> Floats:
        """Each row's chance of lasting beyond each time. After the last event, it stays level.

        The result has a column for each of a list of times, or one dimension for a single one.
        """
        wanted = np.asarray(times)
        if wanted.dtype.kind not in "fiu" or wanted.ndim > 1 or not np.all(wanted >= 0):
            raise ValueError(f"times must be numbers of at least 0, not {times!r:.80}.")
        chances = self._predictor.survival(self._scores(X, offset), wanted.ravel().astype(float))
        return chances if wanted.ndim else chances[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """Harrell's concordance index on these rows."""
        truth, rows = read_like(self._model, FitArguments(X, y, sample_weight))
        risks = self.predict(X, offset=offset)
        assert truth.event is not None
        risks = risks if rows is None else risks[rows]
        return concordance_index(truth.event, truth.y, risks, truth.sample_weight)
