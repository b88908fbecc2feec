"""Gradient boosting."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.backend.predictor import Predictor
from woodlot.callbacks import checked_callbacks
from woodlot.config.boosting import BoostingConfig
from woodlot.config.parameters import FUNCTION, NONE, NOT_SAVED, RULES, Params, Rule, one_of
from woodlot.config.presets import AUTOMATIC, VARIED
from woodlot.data.warning import warn
from woodlot.dataset.arguments import FitArguments, validation_arguments
from woodlot.estimators.compatibility.hints import with_hints
from woodlot.estimators.compatibility.monitor import as_callback
from woodlot.estimators.constructors import SplitParameters, with_parameters
from woodlot.estimators.mixins import FeatureDrawer, StagedClassifier, StagedRegressor, as_predicted
from woodlot.estimators.refitting import Refittable
from woodlot.estimators.tree import trees_of
from woodlot.finishing.boosting import deviance_factor
from woodlot.finishing.dispersion import update_dispersion
from woodlot.fit import FitResult
from woodlot.metrics.distributions import FAMILIES
from woodlot.model.ensemble import Model
from woodlot.model.updates import with_rounded_leaves
from woodlot.objectives import REGRESSION, objective_for
from woodlot.objectives.tweedie import Tweedie
from woodlot.tuning.new_leaves import NewRows, outliers_of, refit_boosting

_VARIED = Rule(
    f"a list of some of {list(VARIED)}",
    lambda v: isinstance(v, list) and all(n in VARIED for n in v),
)
_RULES = {name: (*one_of("auto"), *RULES[name]) for name in AUTOMATIC} | {
    "sampling": one_of("auto", "uniform", "gradient"),
    "blend": (*one_of("auto"), _VARIED, NONE),
    "init": (*one_of("zero"), NONE._replace(words="None (for a first model, use fit's offset=)")),
}

_SCIKIT_LEARNS_QUANTILE = 0.9
_LEAVES_ROWS_OUT = (
    "preset='textbook', a built-in loss other than 'exponential', and an even subsample below 1"
)


@with_parameters
class GradientBoosting(FeatureDrawer, Refittable, SplitParameters):
    preset: str = "tuned"
    n_estimators: int | str = "auto"
    learning_rate: float | str = "auto"
    max_depth: int | str | None = "auto"
    max_leaf_nodes: int | str | None = "auto"
    min_samples_leaf: int | float | str = "auto"
    max_features: int | float | str | None = "auto"
    max_bins: int | str = "auto"
    subsample: float | str = "auto"
    sampling: str = "auto"
    l2_regularization: float | str = "auto"
    split_gain: str = "auto"
    n_folds: int | str = "auto"
    n_iter_no_change: int | str | None = "auto"
    blend: str | list[str] | None = "auto"
    validation_fraction: float | None = None
    tol: float | None = None
    monotonic_cst: Any = None
    interaction_cst: Any = None
    n_interactions: int | str = "auto"
    warm_start: bool = False
    device: str = "cpu"

    _config_class = BoostingConfig
    _rules = _RULES

    @with_hints
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        offset: Any = None,
        offset_val: Any = None,
        groups: Any = None,
        time: Any = None,
        callbacks: Any = None,
        checkpoint: Any = None,
        monitor: Any = None,
    ) -> Self:
        """Learn from a table. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X, y, sample_weight
            As for a single tree.
        X_val, y_val, sample_weight_val
            A validation set. One model then trains on all of `X`.
        offset, offset_val
            Added to each row's raw score: the name of a column, which is then no feature and is
            read again at `predict`, or an array. With more than two classes, an array with a
            column for each.
        groups
            The name of a column, which is then no feature, or a value for each row. Validation is
            on groups that a model has not seen.
        time
            The name of a column of dates or numbers, which stays a feature, or each row's value.
            Validation is on later rows, and the final model learns from all. A regressor with
            `trend=True` needs a name.
        callbacks
            Functions that get a `RoundResult` after each round. One that returns True ends the fit.
        checkpoint
            The path of a file in which the fit keeps its progress. If the fit is killed, the same
            call goes on from there, and gives the same model.
        monitor
            scikit-learn's form of a callback. It gets the round's position from 0, an object with
            the estimator's parameters, and an empty dict.
        """
        if monitor is not None:
            callbacks = [*checked_callbacks(callbacks), as_callback(monitor, self.get_params())]
        given = FitArguments(X, y, sample_weight, offset, groups, time)
        validation = validation_arguments(given, X_val, y_val, sample_weight_val, offset_val)
        return self._fit(given, callbacks, validation, checkpoint)

    @property
    def oof_prediction_(self) -> Any:
        """The prediction for each row of `fit`, from a fold model that did not train on it.

        It is shaped like `predict_proba` for a classifier, and otherwise like `predict`. A row
        that was not held out has NaN. Neither a model file nor a pickle keeps it.
        """
        predictor, found = self._predictor, self._out_of_fold
        if found is None:
            raise AttributeError(
                "oof_prediction_ is there only after fit on one machine, and not after load, "
                "unpickling, import_model or refit_leaves."
            )
        if self._rows_changed:
            raise AttributeError(
                "oof_prediction_ would line up with no table, because the LazyFrame gave other "
                "rows, or another order, each time that it ran. Sort it by a unique key, or write "
                "it to a file, and fit again."
            )
        n_given, rows, scores = found
        if calibration := predictor.model.calibration:
            if predictor.model.has_offset:
                raise AttributeError(
                    "oof_prediction_ of a model with an offset is there only before calibrate."
                )
            scores = calibration.slope * scores + calibration.intercepts
        answers = predictor.link(scores)
        # Windows in time overlap, so a row may have several predictions.
        counts = np.bincount(rows, minlength=n_given)
        sums = np.column_stack([np.bincount(rows, column, n_given) for column in answers.T])
        return as_predicted(predictor.model, sums / np.where(counts, counts, np.nan)[:, None])

    @property
    def train_loss_(self) -> Floats:
        """The mean loss on the training rows after each round that was kept."""
        return self._measured("train_loss")

    @property
    def validation_loss_(self) -> Floats:
        """The mean loss on the validation rows after each round. It is empty if there were none.

        If many rows are copies of others, it is the loss on rows that have no copy in training.
        """
        return self._measured("validation_loss")

    @property
    def validation_score_(self) -> Floats:
        """The score that early stopping watched: the scorer's or minus the loss. More is better."""
        return self._model.measures.get("validation_score", -self.validation_loss_).copy()

    @property
    def train_score_(self) -> Floats:
        """`train_loss_` on scikit-learn's scale, which is twice the log loss of two classes."""
        losses = self.train_loss_
        is_exponential = self.params_.get("loss") == "exponential"
        return losses if is_exponential else deviance_factor(self._model) * losses

    @property
    def oob_scores_(self) -> Floats:
        """The loss after each round on the rows that it left out, on `train_score_`'s scale."""
        return self._measured("oob_scores", _LEAVES_ROWS_OUT)

    @property
    def oob_score_(self) -> float:
        """The last of `oob_scores_`."""
        return float(self.oob_scores_[-1])

    @property
    def oob_improvement_(self) -> Floats:
        """The fall in `oob_scores_` at each round."""
        return self._measured("oob_improvement", _LEAVES_ROWS_OUT)

    @property
    def estimators_(self) -> NDArray[np.object_]:
        """The trees by round and raw score, each with scikit-learn's `predict` and `tree_`."""
        model = self._model
        if len(model.fold_models) > 1:
            raise AttributeError(
                f"estimators_ is for one model, but this is the mean of {len(model.fold_models)}. "
                "Fit with n_folds=1, or draw any of its trees with woodlot.plot.tree."
            )
        trees = np.fromiter(trees_of(self), object).reshape(-1, model.trees_per_round)
        trees.flags.writeable = False
        return trees

    def _adopt(self, result: FitResult, params: Params) -> None:
        super()._adopt(result, params)
        self._out_of_fold = result.out_of_fold and (result.n_given, *result.out_of_fold)
        self._rows_changed = result.rows_changed

    def _with_new_leaves(self, rows: NewRows) -> Model:
        model, params = self._model, self.params_
        if model.imported_from:
            raise ValueError(
                f"refit_leaves needs the learning rate, which a model imported from "
                f"{model.imported_from} does not keep. Add trees with warm_start instead."
            )
        loss = params.get("loss")
        if loss == NOT_SAVED and not callable(loss := getattr(self, "loss", None)):
            raise ValueError(
                "refit_leaves needs the model's loss function, which a model file cannot hold. "
                "Give it back with set_params(loss=...)."
            )
        quantile, power = params.get("quantile"), params.get("power")
        objective = objective_for(rows.data.targets.task, model.n_classes, loss, quantile, power)
        objective.check_targets(rows.data)
        l2, stops_early = params["l2_regularization"], params["n_iter_no_change"]
        is_cautious = params["preset"] != "textbook" and stops_early and self.n_iter_no_change
        if is_cautious and objective.follows_outliers:
            outliers = outliers_of(model, rows, objective, l2)
            rows = replace(rows, data=outliers.limited)
            for message in outliers.warnings:
                warn(message)
        refitted = refit_boosting(model, rows, objective, l2)
        if refitted.dispersion:
            targets = rows.data.targets
            scores = Predictor(refitted, rows.data.n_threads).scores(rows.table)
            refitted = update_dispersion(refitted, targets, targets.plus_offset(scores))
        return with_rounded_leaves(refitted) if params["preset"] == "compact" else refitted


@with_parameters
class GradientBoostingClassifier(StagedClassifier, GradientBoosting):
    """A sum of trees on the scale of log-odds, each fitted to the residuals of those before it.

    The preset gives a value to every parameter that is left at "auto". `params_` holds the values
    that fit the same model again, and `woodlot.describe` gives each candidate's settings.
    """

    loss: str | Callable[..., Any] = "log_loss"
    cv: Any = None
    scoring: str | Callable[..., float] = "loss"
    init: str | None = None
    class_weight: Any = None

    _rules = _RULES | {"loss": (*one_of("log_loss", "exponential"), FUNCTION)}


@with_parameters
class GradientBoostingRegressor(StagedRegressor, GradientBoosting):
    """A sum of trees, each fitted to the residuals of those before it.

    The preset gives a value to every parameter that is left at "auto". `params_` holds the values
    that fit the same model again, and `woodlot.describe` gives each candidate's settings.
    """

    loss: str | Callable[..., Any] = "squared_error"
    quantile: float | Sequence[float] | None = None
    alpha: float | None = None
    power: float | None = None
    trend: bool = False
    cv: Any = None
    scoring: str | Callable[..., float] = "loss"
    init: str | None = None

    _rules = _RULES | {"loss": (*one_of(*REGRESSION), FUNCTION)}

    def predict_distribution(self, X: Any, *, offset: Any = None) -> Any:
        """Return a frozen `scipy.stats` distribution, with one entry for each row.

        It is `norm`, `lognorm` or `nbinom`, for a model whose `loss` is "normal", "lognormal" or
        "negative_binomial". Its mean is what `predict` gives.
        """
        predictor = self._predictor
        if not predictor.model.dispersion:
            losses = " or ".join(map(repr, FAMILIES))
            raise ValueError(f"This model predicts no distribution. Fit it with loss={losses}.")
        table = predictor.encode(X, offset, checks_batch=True)
        return predictor.distribution(table, predictor.scores(table))

    def _respelled(self, params: Params) -> Params:
        alpha, quantile = params["alpha"], params["quantile"]
        if alpha is None:
            if (params["preset"], params["loss"]) == ("textbook", "quantile"):
                quantile = quantile or _SCIKIT_LEARNS_QUANTILE
        elif params["loss"] not in ("quantile", "huber"):
            warn("alpha has no effect, except on loss='quantile' or 'huber'. It is no L1 penalty.")
        elif quantile in (None, alpha):
            quantile = alpha
        else:
            raise ValueError("alpha is another name for quantile. Give only one.")
        return super()._respelled(params | {"alpha": None, "quantile": quantile})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        kind = REGRESSION.get(self.loss) if isinstance(self.loss, str) else None
        tags.target_tags.positive_only = kind is not None and issubclass(kind, Tweedie)
        return tags
