"""The parameters, methods and attributes that random forests and extra trees share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import field
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.config.cart import ForestConfig
from woodlot.config.config import Config
from woodlot.config.parameters import OF_CLASSES, OF_NUMBERS, RULES, Params, one_of
from woodlot.dataset.arguments import FitArguments
from woodlot.estimators.compatibility.hints import with_hints
from woodlot.estimators.constructors import CartParameters, with_parameters
from woodlot.estimators.drawn_trees import DrawnTrees
from woodlot.estimators.mixins import Classifier, Regressor, one_column_flat
from woodlot.estimators.refitting import Refittable
from woodlot.estimators.tree import (
    DecisionTree,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    tree_parameters,
)
from woodlot.model.ensemble import Model
from woodlot.tuning.new_leaves import NewRows, refit_forest


@with_parameters
class Forest(DrawnTrees, Refittable, CartParameters):
    n_estimators: int = field(default=100, kw_only=False)
    bootstrap: bool = True
    max_samples: int | float | None = None
    oob_score: bool | str | Callable[..., float] = False
    warm_start: bool = False
    ccp_alpha: float = 0.0
    monotonic_cst: Any = None

    _config_class = ForestConfig
    _splitter: ClassVar[str] = "best"

    @with_hints
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        time: Any = None,
        callbacks: Any = None,
        checkpoint: Any = None,
    ) -> Self:
        """Learn from a table. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X, y, sample_weight
            As for a single tree.
        groups
            The name of a column, which is then no feature, or a value for each row. A tree draws
            whole groups, so out-of-bag scores and intervals are for new groups.
        time
            The name of a column of dates or numbers, which stays a feature, or each row's value.
            Trial forests on later rows then take the place of the out-of-bag rows.
        callbacks
            Functions that get a `RoundResult` after each tree. One that returns True ends the fit.
        checkpoint
            The path of a file in which the fit keeps its progress. If the fit is killed, the same
            call goes on from there, and gives the same model.
        """
        given = FitArguments(X, y, sample_weight, groups=groups, time=time)
        return self._fit(given, callbacks, checkpoint=checkpoint)

    def decision_path(self, X: Any) -> tuple[Any, NDArray[np.intp]]:
        """Return a sparse matrix by row and node of every tree, and each tree's first node."""
        from scipy.sparse import hstack

        predictor = self._predictor
        pairs = zip(self, predictor.leaves(predictor.encode_features(X)).T, strict=True)
        paths = [tree.tree_.paths_to(leaves) for tree, leaves in pairs]
        return hstack(paths).tocsr(), np.cumsum([0, *(path.shape[1] for path in paths)])

    @property
    def estimator(self) -> DecisionTree:
        """An unfitted tree with this forest's limits. Changing it does not change the forest."""
        cls = DecisionTreeClassifier if self._task.has_classes else DecisionTreeRegressor
        return cls(**tree_parameters(self, self.get_params(deep=False), cls))

    @property
    def oob_score_(self) -> float:
        """The score of the out-of-bag predictions, over the rows that have one."""
        return float(self._measured("out_of_bag_score", "oob_score")[0])

    def _configure(self, params: Params) -> Config:
        return super()._configure(params | {"splitter": self._splitter})

    def _with_new_leaves(self, rows: NewRows) -> Model:
        model = self._model
        if model.link != "identity":
            raise ValueError(
                f"refit_leaves needs leaves that hold predictions, but this forest from "
                f"{model.imported_from} holds raw scores."
            )
        return refit_forest(model, rows, self.params_.get("voting") == "hard")


@with_parameters
class ForestClassifier(Classifier, Forest):
    voting: str = "soft"
    criterion: str = "gini"
    max_features: int | float | str | None = "sqrt"
    class_weight: Any = None

    _rules = OF_CLASSES | {"class_weight": (*one_of("balanced_subsample"), *RULES["class_weight"])}

    @property
    def oob_decision_function_(self) -> Floats:
        """The out-of-bag probabilities of each training row, or NaN if every tree drew it."""
        shares = self._predictor.link(self._measured("out_of_bag", "oob_score"))
        return np.stack([1 - shares, shares], axis=1) if self._model.has_several_outputs else shares


@with_parameters
class ForestRegressor(Regressor, Forest):
    aggregation: str = "mean"
    criterion: str = "squared_error"
    max_features: int | float | str | None = 1.0

    _rules = OF_NUMBERS

    @property
    def oob_prediction_(self) -> Floats:
        """The out-of-bag prediction for each training row, or NaN if every tree drew it."""
        return one_column_flat(self._model, self._measured("out_of_bag", "oob_score"))

    def predict_quantiles(self, X: Any, quantiles: Any) -> Floats:
        """Return quantiles of the training targets that share each row's leaves.

        The result has a column for each of a list of quantiles, or one dimension for a single one.
        """
        if self._model.has_several_outputs:
            raise ValueError("predict_quantiles is for a forest of one target.")
        if source := self._model.imported_from:
            raise ValueError(
                f"predict_quantiles needs the training targets in each leaf, which {source} does "
                "not keep. Use calibrate and predict_interval."
            )
        wanted = np.asarray(quantiles)
        if (
            wanted.dtype.kind not in "fiu"
            or wanted.ndim > 1
            or not np.all((wanted >= 0) & (wanted <= 1))
        ):
            raise ValueError(f"quantiles must be numbers from 0 to 1, not {quantiles!r:.80}.")
        table = self._predictor.encode(X, checks_batch=True)
        answers = self._predictor.quantiles(table, wanted.ravel().astype(float))
        return answers if wanted.ndim else answers[:, 0]
