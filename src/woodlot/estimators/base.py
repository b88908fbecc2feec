"""The base class of the estimators, and the functions that fit one and reach its model."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from woodlot.arrays import Floats, Rows
from woodlot.backend.foreign_input import as_source_reads
from woodlot.backend.predictor import Predictor
from woodlot.callbacks import checked_callbacks
from woodlot.checkpoints.checkpoint import open_checkpoint
from woodlot.config.config import Config
from woodlot.config.parameters import NOT_SAVED, Params, Rule, checked, seed_from
from woodlot.config.warm_start import EarlierFit
from woodlot.data.warning import warn
from woodlot.dataset.arguments import FitArguments
from woodlot.estimators.compatibility.hints import hints_for, with_hints
from woodlot.estimators.compatibility.numbering import note_numbering
from woodlot.estimators.compatibility.pickling import from_state, to_state
from woodlot.estimators.constructors import CommonParameters
from woodlot.estimators.kept_roles import fit_with_kept_roles
from woodlot.estimators.saving import write_model_file
from woodlot.fit import FitResult, Workers, fit
from woodlot.model.ensemble import Measure, Model
from woodlot.model.updates import without_calibration
from woodlot.streaming import run_on_one_machine
from woodlot.tasks import Task

_BEFORE_IT_WAS_A_PARAMETER = {"sampling": "uniform", "blend": None}
"""The values that an older model file was fitted with, where they are not today's defaults."""


class Estimator(BaseEstimator, CommonParameters):
    """An estimator turns its parameters into a configuration to fit, and keeps the model."""

    _task: ClassVar[Task]
    _config_class: ClassVar[type[Config]]
    _takes_several_targets: ClassVar[bool] = True
    _rules: ClassVar[Mapping[str, tuple[Rule, ...]]] = {}
    """The rules for the parameters whose values differ from class to class."""

    params_: Params
    _fitted: Model
    _earlier_fits: Sequence[tuple[int, Params]] = ()
    """The fits before a warm start: the number of rounds that each ended with, and its params_."""
    _out_of_fold: tuple[int, Rows, Floats] | None = None
    """The number of rows given to boosting's `fit`, those held out, and their raw scores."""
    _rows_changed = False
    """True if those rows came from a query that does not give them again in the same order."""

    @with_hints
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a table. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X
            A NumPy array, a list of rows, a SciPy sparse matrix, or a pandas, polars or pyarrow
            table. Text, categories, dates and missing values are taken as they are. A polars
            `LazyFrame` is read in pieces, and `y` and `sample_weight` then name its columns.
        y
            The target, with one value for each row. Except for AdaBoost, it may have several
            columns: of numbers for a regressor, and of yes-or-no labels for a classifier.
        sample_weight
            Only the weights' ratios matter. A row of weight 0 is dropped.
        """
        return self._fit(FitArguments(X, y, sample_weight))

    def apply(self, X: Any) -> NDArray[np.int32]:
        """Return the leaf that each row reaches in each tree, numbered from the tree's left."""
        note_numbering(self._model, "leaves")
        predictor = self._predictor
        return predictor.leaves(predictor.encode_features(X))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which `woodlot.load` opens. A failure leaves any old file whole."""
        write_model_file(path, self, self._public_class(), self._model)

    def set_params(self, **params: Any) -> Self:
        """Change parameters. Another library's name gets an error that gives Woodlot's."""
        taken = self._get_param_names()
        unknown = [name for name in params if name not in taken and "__" not in name]
        if hints := hints_for(self, unknown):
            raise ValueError(f"Invalid parameter {unknown[0]!r} for {type(self).__name__}.{hints}")
        return super().set_params(**params)

    @property
    def n_outputs_(self) -> int:
        """The number of columns in the training `y`; 1 for survival."""
        return self._model.n_targets

    @property
    def n_features_in_(self) -> int:
        """The number of columns in training."""
        return len(self._model.schema.columns)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The columns' names in training, if they were text."""
        if not self._model.schema.named:
            raise AttributeError(f"This {type(self).__name__} was fitted without column names.")
        return np.array(self._model.schema.names, object)

    @property
    def feature_importances_(self) -> Floats:
        """The share of the fall in impurity that each column gives, with its derived features."""
        return self._model.gain_by_column()

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        state.pop("_out_of_fold", None)  # Like a model file, a pickle keeps nothing by row.
        if self.__sklearn_is_fitted__():
            state["_fitted"] = to_state(self._fitted)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickled estimator. A parameter that is newer than it takes its default."""
        defaults = self._public_class()().get_params(deep=False)
        self.__dict__.update(defaults | state)
        if "_fitted" in state:
            model = from_state(state["_fitted"])
            set_model(self, model, with_newer_parameters(state["params_"], defaults, model))

    def __copy__(self) -> Self:
        other = type(self).__new__(type(self))
        other.__dict__.update(vars(self))
        return other

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Copy everything but the model, which never changes and so can be shared."""
        other = memo[id(self)] = type(self).__new__(type(self))
        for name, value in vars(self).items():
            other.__dict__[name] = value if name == "_fitted" else copy.deepcopy(value, memo)
        return other

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.target_tags.multi_output = self._takes_several_targets
        return tags

    @classmethod
    def _public_class(cls) -> type[Estimator]:
        """Return the public class of Woodlot's that this one is or extends."""
        return next(c for c in cls.__mro__ if c.__module__.rpartition(".")[0] == __package__)

    def _respelled(self, params: Params) -> Params:
        """Return the parameters with other libraries' ways to say a thing put into Woodlot's."""
        plain = {"max_depth": None, "verbose": False}
        return params | {name: value for name, value in plain.items() if params.get(name) == -1}

    def _configure(self, params: Params) -> Config:
        return self._config_class.of(
            params, task=self._task, takes_several_targets=self._takes_several_targets
        )

    def _fit(
        self,
        given: FitArguments,
        callbacks: Any = None,
        validation: FitArguments | None = None,
        checkpoint: Any = None,
    ) -> Self:
        task = partial(fit_estimator, self, callbacks=callbacks, checkpoint=checkpoint)
        if getattr(self, "warm_start", False) and self.__sklearn_is_fitted__():
            validation = validation and self._as_model_reads(validation)
            update = partial(run_on_one_machine, task, validation=validation)
            fit_with_kept_roles(update, self._as_model_reads(given), self._model)
        else:
            run_on_one_machine(task, given, validation)
        return self

    def _as_model_reads(self, given: FitArguments) -> FitArguments:
        """Give X the names and the precision that `predict` would, if the model was imported."""
        model = self._model
        return replace(given, X=as_source_reads(model, given.X)) if model.imported_from else given

    def _adopt(self, result: FitResult, params: Params) -> None:
        set_model(self, result.model, params)

    def _keep(self, model: Model) -> None:
        self._fitted = model

    @property
    def _model(self) -> Model:
        if "_fitted" not in self.__dict__:
            check_is_fitted(self)
        return self._fitted

    @property
    def _predictor(self) -> Predictor:
        # n_jobs may be set after the fit. A usual value skips the check, for one-row predictions.
        n_jobs = self.n_jobs
        if type(n_jobs) is not int or not n_jobs:
            n_jobs = checked({"n_jobs": n_jobs}, {})["n_jobs"]
        return Predictor(self._model, n_jobs, type(self).__name__)

    def _scores(self, X: Any, offset: Any = None) -> Floats:
        predictor = self._predictor
        return predictor.scores(predictor.encode(X, offset, checks_batch=True))

    def _measured(self, name: Measure, condition: str = "") -> Floats:
        if name not in self._model.measures:
            raise AttributeError(f"This attribute is there only after a fit with {condition}.")
        return self._model.measures[name].copy()


def fit_estimator(
    estimator: Estimator,
    workers: Workers,
    callbacks: Any = None,
    n_out_of_sample: int | None = 0,
    checkpoint: Any = None,
) -> FitResult:
    """Fit the estimator on the workers' table. It changes only once the fit has succeeded."""
    params, earlier, history = checked_params(estimator), None, []
    if params.get("warm_start") and estimator.__sklearn_is_fitted__():
        earlier = EarlierFit(without_calibration(estimator._model), estimator.params_)
        history = [*estimator._earlier_fits, (earlier.model.n_rounds, estimator.params_)]
        if not isinstance(estimator.random_state, Integral):
            params["random_state"] = estimator.params_["random_state"]
        if params.get("max_bins") == "auto":
            params["max_bins"] = estimator.params_.get("max_bins", "auto")
    with open_checkpoint(checkpoint) as kept:
        if kept and estimator.random_state is None and not earlier:
            params["random_state"] = kept.seed_or(params["random_state"])
        config = config_of(estimator, params)
        result = fit(config, workers, checked_callbacks(callbacks), earlier, n_out_of_sample, kept)
    if (
        earlier
        and result.model.updated_at
        and result.resolved["n_estimators"] == earlier.model.n_rounds
    ):
        return replace(result, model=estimator._model)  # No tree has seen the new rows.
    if earlier:
        warn_of_lost_calibration(estimator._model, "warm_start")
    names = result.resolved.keys() & estimator._public_class()._get_param_names()
    estimator._adopt(result, params | {name: result.resolved[name] for name in names})
    estimator._earlier_fits = history
    return result


def checked_params(estimator: Estimator) -> Params:
    """Return checked copies of the estimator's parameters, with a seed for `random_state`."""
    # A user's subclass may fix some parameters, and so not list them.
    names = estimator._public_class()._get_param_names()
    given = {name: getattr(estimator, name) for name in names} | estimator.get_params(deep=False)
    params = checked(given, estimator._rules)
    for name, value in params.items():
        if isinstance(value, str) and value == NOT_SAVED:
            raise ValueError(
                f"{name}={NOT_SAVED!r} stands for what a model file cannot hold, such as a "
                f"function. To train again, give it back with set_params({name}=...)."
            )
    return estimator._respelled(params) | {"random_state": seed_from(params["random_state"])}


def config_of(estimator: Estimator, params: Params | None = None) -> Config:
    """Return the configuration of these parameters, or by default of the estimator's."""
    params = params or checked_params(estimator)
    return estimator._configure(
        {k: params[k] for k in estimator._public_class()._get_param_names()}
    )


def predictor_of(estimator: Any) -> Predictor:
    """Return the predictor. It and `params_` are all that other packages know of an estimator."""
    if not isinstance(estimator, Estimator):
        raise TypeError(
            f"model must be a fitted Woodlot estimator, not {type(estimator).__name__}. For a "
            "search, pass its best_estimator_; for a pipeline, its last step."
        )
    return estimator._predictor


def model_of(estimator: Any) -> Model:
    return predictor_of(estimator).model


def set_model(estimator: Estimator, model: Model, params: Params | None = None) -> None:
    """Make the estimator a fitted one. By default, its `params_` stay."""
    estimator._keep(model)
    if params is not None:
        estimator.params_, estimator._earlier_fits = params, []


def as_trained(estimator: Estimator) -> Estimator:
    """Return the estimator, or a copy of it without the calibration of its probabilities."""
    if model_of(estimator).calibration is None:
        return estimator
    trained = copy.copy(estimator)
    set_model(trained, without_calibration(estimator._model))
    return trained


def warn_of_lost_calibration(model: Model, change: str) -> None:
    if model.calibration:
        warn(
            f"The calibration was for the earlier trees, so {change} leaves it out. Call calibrate "
            "again."
        )


def with_newer_parameters(resolved: Params, defaults: Params, model: Model) -> Params:
    """Complete an earlier release's `params_` with what its fit did for the newer parameters."""
    if model.imported_from:
        return resolved
    return {k: _BEFORE_IT_WAS_A_PARAMETER.get(k, usual) for k, usual in defaults.items()} | resolved
