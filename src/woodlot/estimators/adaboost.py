"""AdaBoost."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from woodlot.arrays import Floats
from woodlot.config.cart import AdaBoostConfig
from woodlot.config.parameters import OF_CLASSES, Params, checked, one_of
from woodlot.dataset.arguments import FitArguments
from woodlot.estimators.compatibility.ensemble_trees import TreeSequence
from woodlot.estimators.compatibility.hints import with_hints
from woodlot.estimators.compatibility.weak_learner import limits_of
from woodlot.estimators.mixins import StagedClassifier, StagedRegressor


class _AdaBoost(TreeSequence):
    _config_class = AdaBoostConfig
    _takes_several_targets = False

    @with_hints
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, callbacks: Any = None) -> Self:
        """Learn from a table. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X, y, sample_weight
            As for a single tree.
        callbacks
            Functions that get a `RoundResult` after each round. One that returns True ends the fit.
        """
        return self._fit(FitArguments(X, y, sample_weight), callbacks)

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """`score` after each round."""
        from sklearn.metrics import accuracy_score, r2_score

        metric = accuracy_score if self._task.has_classes else r2_score
        return (
            float(metric(y, stage, sample_weight=sample_weight)) for stage in self.staged_predict(X)
        )

    @property
    def amount_of_say_(self) -> Floats:
        """Each tree's amount of say, the learning rate included."""
        return self._model.fold_models[0].trees.weight.copy()

    @property
    def estimator_weights_(self) -> Floats:
        """Each tree's weight on scikit-learn's scale, which is twice its say."""
        return 2 * self.amount_of_say_

    @property
    def estimator_errors_(self) -> Floats:
        """Each tree's total error."""
        return self._measured("errors")

    def _respelled(self, params: Params) -> Params:
        if params["estimator"] is not None:
            defaults = self._public_class()().get_params()
            limits = limits_of(params["estimator"], self._task, params, defaults)
            params = params | checked(limits, self._rules)
        return super()._respelled(params)


class AdaBoostClassifier(StagedClassifier, _AdaBoost):
    """Stumps, each grown with more weight on the rows that the others got wrong (SAMME)."""

    _rules = OF_CLASSES

    @with_hints
    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        sampling: str = "reweight",
        criterion: str = "gini",
        max_depth: int | None = 1,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_samples_split: int | float = 2,
        min_impurity_decrease: float = 0.0,
        max_features: int | float | str | None = None,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        text_features: Any = "auto",
        class_weight: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool | int = False,
    ) -> None:
        self._store(locals())

    def _decision(self, scores: Floats) -> Floats:
        """scikit-learn's scale: a class's share of the say, less the mean share of the others."""
        says = scores - self._model.fold_models[0].base
        total, n_classes = says.sum(axis=1, keepdims=True), says.shape[1]
        margins = (says - (total - says) / max(1, n_classes - 1)) / np.where(total > 0, total, 1)
        return margins[:, 1] - margins[:, 0] if n_classes == 2 else margins


class AdaBoostRegressor(StagedRegressor, _AdaBoost):
    """The weighted median of trees that each heed the others' largest errors (AdaBoost.R2)."""

    _rules = {
        "loss": one_of("linear", "square", "exponential"),
        "criterion": one_of("squared_error", "friedman_mse"),
    }

    @with_hints
    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        sampling: str = "reweight",
        loss: str = "linear",
        criterion: str = "squared_error",
        max_depth: int | None = 3,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_samples_split: int | float = 2,
        min_impurity_decrease: float = 0.0,
        max_features: int | float | str | None = None,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        text_features: Any = "auto",
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool | int = False,
    ) -> None:
        self._store(locals())
