"""AdaBoost."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import field
from typing import Any, Self

import numpy as np

from woodlot.arrays import Floats
from woodlot.config.cart import AdaBoostConfig
from woodlot.config.parameters import OF_CLASSES, Params, checked, one_of
from woodlot.dataset.arguments import FitArguments
from woodlot.estimators.compatibility.hints import with_hints
from woodlot.estimators.compatibility.tree_sequence import TreeSequence
from woodlot.estimators.compatibility.weak_learner import limits_of
from woodlot.estimators.constructors import CartParameters, with_parameters
from woodlot.estimators.mixins import StagedClassifier, StagedRegressor
from woodlot.model.updates import without_calibration


@with_parameters
class _AdaBoost(TreeSequence, CartParameters):
    estimator: Any = field(default=None, kw_only=False)
    n_estimators: int = 50
    learning_rate: float = 1.0
    sampling: str = "reweight"
    max_bins: int = 255

    _config_class = AdaBoostConfig
    _takes_several_targets = False

    @with_hints
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        callbacks: Any = None,
        checkpoint: Any = None,
    ) -> Self:
        """Learn from a table. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X, y, sample_weight
            As for a single tree.
        callbacks
            Functions that get a `RoundResult` after each round. One that returns True ends the fit.
        checkpoint
            The path of a file in which the fit keeps its progress. If the fit is killed, the same
            call goes on from there, and gives the same model.
        """
        return self._fit(FitArguments(X, y, sample_weight), callbacks, checkpoint=checkpoint)

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """Yield `score` after each round."""
        from sklearn.metrics import accuracy_score, r2_score

        metric = accuracy_score if self._task.has_classes else r2_score
        return (
            float(metric(y, stage, sample_weight=sample_weight)) for stage in self.staged_predict(X)
        )

    @property
    def amount_of_say_(self) -> Floats:
        """The amount of say of each tree, which includes the learning rate."""
        return without_calibration(self._model).fold_models[0].trees.weight.copy()

    @property
    def estimator_weights_(self) -> Floats:
        """The weight of each tree on scikit-learn's scale, which is twice its amount of say."""
        return 2 * self.amount_of_say_

    @property
    def estimator_errors_(self) -> Floats:
        """The total error of each tree."""
        return self._measured("errors")

    def _respelled(self, params: Params) -> Params:
        if params["estimator"] is not None:
            defaults = self._public_class()().get_params()
            limits = limits_of(params["estimator"], self._task, params, defaults)
            params = params | checked(limits, self._rules)
        return super()._respelled(params)


@with_parameters
class AdaBoostClassifier(StagedClassifier, _AdaBoost):
    """Stumps, each grown with more weight on the rows that the others got wrong (SAMME)."""

    criterion: str = "gini"
    max_depth: int | None = 1
    class_weight: Any = None

    _rules = OF_CLASSES

    def _decision(self, scores: Floats) -> Floats:
        """Return, as scikit-learn does, a class's share of the say less the others' mean share.

        A calibrated model's intercepts count too, so that the decision agrees with `predict`.
        """
        says = scores - self._model.fold_models[0].base
        total, n_classes = says.sum(axis=1, keepdims=True), says.shape[1]
        if self._model.calibration:
            says = scores
        margins = (says - (total - says) / max(1, n_classes - 1)) / np.where(total > 0, total, 1)
        return margins[:, 1] - margins[:, 0] if n_classes == 2 else margins


@with_parameters
class AdaBoostRegressor(StagedRegressor, _AdaBoost):
    """The weighted median of trees that each heed the others' largest errors (AdaBoost.R2)."""

    loss: str = "linear"
    criterion: str = "squared_error"
    max_depth: int | None = 3

    _rules = {
        "loss": one_of("linear", "square", "exponential"),
        "criterion": one_of("squared_error", "friedman_mse"),
    }
