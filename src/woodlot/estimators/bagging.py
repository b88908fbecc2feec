"""What random forests and extra trees do alike."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from woodlot.algorithms.forest import ForestPlan, ForestTraining
from woodlot.arrays import Floats, Rows
from woodlot.backend.growing import Bootstrap
from woodlot.data.features import plain_features
from woodlot.dataset.targets import FitArguments
from woodlot.estimators.compatibility.ensemble_trees import TreeSequence, tree_parameters
from woodlot.estimators.compatibility.hints import with_hints
from woodlot.estimators.fitting import Fitting
from woodlot.estimators.mixins import Classifier, Regressor, one_column_flat
from woodlot.estimators.oob_score import as_scorer
from woodlot.estimators.settings.parameters import OF_CLASSES, OF_NUMBERS, RULES, Params, one_of
from woodlot.estimators.settings.tree_settings import cart_settings
from woodlot.estimators.tree import DecisionTree, DecisionTreeClassifier, DecisionTreeRegressor
from woodlot.model.ensemble import FoldModel, Model
from woodlot.training.callbacks import Callback
from woodlot.training.plan import Shape

_DRAWS: WeakKeyDictionary[FoldModel, tuple[Bootstrap, Rows | None]] = WeakKeyDictionary()
"""What draws a forest's rows again, and their positions. No file holds it."""


class Forest(TreeSequence):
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
            Likewise, of dates or numbers, though the column stays a feature. Trial forests on later
            rows then take the place of the out-of-bag rows.
        callbacks
            Functions that get a `RoundResult` after each tree. One that returns True ends the fit.
        """
        return self._fit(FitArguments(X, y, sample_weight, groups=groups, time=time), callbacks)

    def decision_path(self, X: Any) -> tuple[Any, NDArray[np.intp]]:
        """A sparse matrix by row and node of every tree, and where each tree's nodes begin."""
        from scipy.sparse import hstack

        predictor = self._predictor
        pairs = zip(self, predictor.leaves(predictor.encode_features(X)).T, strict=True)
        paths = [tree.tree_.paths_to(leaves) for tree, leaves in pairs]
        return hstack(paths).tocsr(), np.cumsum([0, *(own.shape[1] for own in paths)])

    @property
    def estimator(self) -> DecisionTree:
        """An unfitted tree with this forest's limits. Changing it does not change the forest."""
        cls = DecisionTreeClassifier if self._task.has_classes else DecisionTreeRegressor
        return cls(**tree_parameters(self, self.get_params(deep=False), cls))

    @property
    def estimators_samples_(self) -> list[NDArray[np.int32]]:
        """The positions of the rows that each tree drew, ascending, once for each draw."""
        if self._model.fold_models[0] not in _DRAWS:
            raise AttributeError(
                "estimators_samples_ is there only in the process that called fit, and not after a "
                "warm start on other rows. woodlot.trace shows the draws of a saved forest."
            )
        bootstrap, rows = _DRAWS[self._model.fold_models[0]]
        draws = (bootstrap.sample(number).counts() for number in range(len(self)))
        return [
            np.repeat(np.arange(len(own)) if rows is None else rows, own).astype(np.int32)
            for own in draws
        ]

    @property
    def oob_score_(self) -> float:
        """The score of the out-of-bag predictions, over the rows that have one."""
        return float(self._measured("out_of_bag_score", "oob_score")[0])

    def __dir__(self) -> list[str]:
        """A notebook reads every attribute that is listed, and the samples take long to draw."""
        names = (name for name in object.__dir__(self) if name != "estimators_samples_")
        return [name for name in names if hasattr(self, name)]

    def _run(self, fitting: Fitting, callbacks: Sequence[Callback]) -> Model:
        model = fitting.run(callbacks)
        assert isinstance(fitting.training, ForestTraining)
        if model.fingerprint is not None:
            _DRAWS[model.fold_models[0]] = fitting.training.bootstrap, fitting.encoded.rows
        return model

    def _plan(self, params: Params, shape: Shape) -> ForestPlan:
        for name in ("max_samples", "oob_score"):
            if params[name] and not params["bootstrap"]:
                raise ValueError(f"{name} needs bootstrap=True, since otherwise nothing is drawn.")
        for name, value in (("voting", "hard"), ("aggregation", "median")):
            if shape.n_targets > 1 and params.get(name) == value:
                raise ValueError(f"{name}={value!r} is for a y of one column.")
        if params["oob_score"]:
            as_scorer(params["oob_score"], "oob_score", shape.task)
        if isinstance(params["max_samples"], float):
            params["max_samples"] = max(1, round(params["max_samples"] * shape.n_rows))
        is_random = self._splitter == "random"
        tree = cart_settings(
            params,
            shape,
            random_thresholds=is_random,
            shuffle_features=params["bootstrap"] or is_random,
            cautious_sets=(params["bootstrap"] or is_random) and not shape.is_tiny,
        )
        params["max_features"] = tree.features_offered(
            len(plain_features(shape.schema, tree.monotone))
        )
        by_time = "time" in shape.row_arguments
        return ForestPlan(
            family="forest",
            tree=tree,
            max_bins=params["max_bins"],
            seed=params["random_state"],
            n_rounds=params["n_estimators"],
            n_draws=(params["max_samples"] or shape.n_rows) if params["bootstrap"] else 0,
            hard_votes=params.get("voting") == "hard",
            combine=params.get("aggregation", "mean"),
            balances_draws=params.get("class_weight") == "balanced_subsample",
            by_time=by_time,
            tries_time_features=by_time and not params["warm_start"] and not shape.is_tiny,
        )


class ForestClassifier(Classifier, Forest):
    _rules = OF_CLASSES | {"class_weight": (*one_of("balanced_subsample"), *RULES["class_weight"])}

    @property
    def oob_decision_function_(self) -> Floats:
        """Each training row's probabilities from the trees that never drew it; NaN with none."""
        shares = self._measured("out_of_bag", "oob_score")
        return np.stack([1 - shares, shares], axis=1) if self._model.has_several_outputs else shares


class ForestRegressor(Regressor, Forest):
    _rules = OF_NUMBERS

    @property
    def oob_prediction_(self) -> Floats:
        """Each training row's prediction from the trees that never drew it; NaN with none."""
        return one_column_flat(self._model, self._measured("out_of_bag", "oob_score"))

    def predict_quantiles(self, X: Any, quantiles: Any) -> Floats:
        """Quantiles of the training targets that share each row's leaves.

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
        answers = self._predictor.quantiles(self._predictor.encode(X), wanted.ravel().astype(float))
        return answers if wanted.ndim else answers[:, 0]
