"""The isolation forest."""

from __future__ import annotations

from dataclasses import field
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import OutlierMixin
from sklearn.utils.validation import check_is_fitted

from woodlot.arrays import Floats
from woodlot.config.isolation import IsolationConfig
from woodlot.config.parameters import SHARE, number, one_of, whole
from woodlot.data.reading.series import is_a
from woodlot.dataset.arguments import FitArguments
from woodlot.estimators.base import set_model
from woodlot.estimators.compatibility.hints import with_hints
from woodlot.estimators.constructors import with_parameters
from woodlot.estimators.drawn_trees import DrawnTrees
from woodlot.finishing.contamination import with_threshold
from woodlot.tasks import ANOMALY


@with_parameters
class IsolationForest(OutlierMixin, DrawnTrees):
    """Trees of random cuts, which find anomalies: an odd row is alone after fewer cuts."""

    n_estimators: int = field(default=100, kw_only=False)
    max_samples: int | float | str = "auto"
    contamination: float | str = "auto"
    max_features: int | float = 1.0
    bootstrap: bool = False
    warm_start: bool = False

    _task = ANOMALY
    _config_class = IsolationConfig
    _takes_several_targets = False
    _rules = {
        "max_samples": (*one_of("auto"), whole(1, 2**31 - 1), SHARE),
        "contamination": (*one_of("auto"), number("above 0 and up to 0.5", lambda v: 0 < v <= 0.5)),
        "max_features": (whole(1), SHARE),
    }

    @with_hints
    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        callbacks: Any = None,
        checkpoint: Any = None,
    ) -> Self:
        """Learn what is usual in a table. If that fails, the estimator stays as it was.

        Parameters
        ----------
        X
            As for a single tree.
        y
            It is ignored. If it names a column of a `LazyFrame`, that column is left out. With any
            other table, a name is refused.
        sample_weight
            The trees draw rows in proportion to these, and so with replacement.
        callbacks, checkpoint
            As for a random forest.
        """
        if isinstance(y, str):
            if not is_a(X, "polars", "LazyFrame"):
                raise ValueError(
                    f"y is the text {y!r:.60}, but an isolation forest needs no y, and learns from "
                    "every column of X. Leave a column of labels out of X."
                )
            X = X.drop(y)
        return self._fit(FitArguments(X, None, sample_weight), callbacks, checkpoint=checkpoint)

    def score_samples(self, X: Any) -> Floats:
        """Return minus each row's anomaly score, from -1 for the oddest rows to 0."""
        return -self._predictor.predict(X)[:, 0]

    def decision_function(self, X: Any) -> Floats:
        """Return `score_samples` less `offset_`, which is negative for an anomaly."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> NDArray[np.int64]:
        """Return -1 for each anomaly, and 1 for each ordinary row."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    @property
    def offset_(self) -> float:
        """The value of `score_samples` below which a row is an anomaly. It may be set."""
        return -float(self._model.measures["threshold"][0])

    @offset_.setter
    def offset_(self, offset: float) -> None:
        if not (isinstance(offset, Real) and -1 <= offset <= 0):
            raise ValueError(
                f"offset_ must be from -1 to 0, as score_samples is, not {offset!r:.60}. It is "
                "minus the anomaly score above which a row is flagged."
            )
        set_model(self, with_threshold(self._model, -float(offset)))

    @property
    def max_samples_(self) -> int:
        """The number of rows that each tree drew."""
        check_is_fitted(self)
        return int(self.params_["max_samples"])
