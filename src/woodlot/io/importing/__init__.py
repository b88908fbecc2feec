"""Models that LightGBM, XGBoost or scikit-learn trained, as Woodlot's estimators."""

import json
import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from woodlot.config.parameters import NOT_SAVED, checked
from woodlot.estimators.base import Estimator, set_model
from woodlot.estimators.families import FAMILIES
from woodlot.io.importing.foreign_model import ForeignModel, Unsupported
from woodlot.io.importing.from_lightgbm import read_lightgbm, read_lightgbm_object
from woodlot.io.importing.from_scikit_learn import ESTIMATORS, read_scikit_learn
from woodlot.io.importing.from_xgboost import read_xgboost, read_xgboost_object
from woodlot.io.importing.source_check import check_against
from woodlot.io.importing.ubjson import read_ubjson
from woodlot.model.archive import Damage

__all__ = ["import_model"]

_FAULTS = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)
"""The errors that a damaged file can cause. Any field may be absent, or of any type or size."""


def import_model(model_or_path: Any, *, pandas_categories: Sequence[str] | None = None) -> Any:
    """Make a fitted Woodlot estimator that predicts as another library's model does.

    A file is read without the library that wrote it, and no pickle is ever opened. The import of
    an object is tried against that object's own predictions.

    Parameters
    ----------
    model_or_path
        A LightGBM or XGBoost ``Booster`` or fitted estimator, or the file that its ``save_model``
        wrote; or a fitted scikit-learn tree, forest, extra trees, isolation forest, AdaBoost or
        gradient boosting.
    pandas_categories
        For LightGBM, the names of the columns that had pandas' category type. It is needed only
        where an error says that the model leaves this open.

    Raises
    ------
    ValueError
        If Woodlot cannot represent the model, the import predicts otherwise than the object, or
        the file is damaged or of another kind.
    """
    is_path = isinstance(model_or_path, str | os.PathLike)
    name = repr(os.fspath(model_or_path)) if is_path else f"this {type(model_or_path).__name__}"
    try:
        if is_path:
            return _from_file(model_or_path, name, pandas_categories)
        return _estimator(_read_object(model_or_path, pandas_categories))
    except (Unsupported, Damage) as error:
        raise ValueError(f"Woodlot cannot import {name}: {error}.") from None


def _read_object(model: Any, pandas_categories: Sequence[str] | None) -> ForeignModel:
    kinds = {(base.__module__.partition(".")[0], base.__name__) for base in type(model).__mro__}
    if kinds & {("lightgbm", "Booster"), ("lightgbm", "LGBMModel")}:
        found = read_lightgbm_object(model, pandas_categories)
    elif kinds & {("xgboost", "Booster"), ("xgboost", "XGBModel")}:
        found = read_xgboost_object(model)
    elif isinstance(model, ESTIMATORS) and not isinstance(model, Estimator):
        found = read_scikit_learn(model)
    else:
        raise TypeError(
            "import_model takes a path, a model of LightGBM or XGBoost, or scikit-learn's trees, "
            f"forests or boosting, not {type(model).__name__}. For a search, pass its "
            "best_estimator_; for a pipeline, its last step."
        )
    has_classes = found.aim.task.has_classes
    if isinstance(model, RegressorMixin if has_classes else ClassifierMixin):
        raise Unsupported(
            f"its objective is that of a {'classifier' if has_classes else 'regressor'}. Import "
            "its booster to get one"
        )
    return found


def _from_file(
    path: str | os.PathLike[str], name: str, pandas_categories: Sequence[str] | None
) -> Any:
    with open(path, "rb") as file:
        start = file.read(64)
        if not re.match(rb'tree\r?\n|\{(\s*"|L\0{7}\x07)(learner|version)', start):
            raise Unsupported(_other_kind(start))
        contents = start + file.read()
    try:
        with np.errstate(all="ignore"):
            if start.startswith(b"tree"):
                return _estimator(read_lightgbm(contents.decode(), pandas_categories))
            parse = read_ubjson if start.startswith(b"{L") else json.loads
            return _estimator(read_xgboost(parse(contents)))
    except _FAULTS as error:
        fault = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        raise ValueError(f"The model file {name} is damaged: {fault.rstrip('.'):.200}.") from None


def _other_kind(start: bytes) -> str:
    if start.startswith(b"\x80"):
        return (
            "it is a pickle, and opening one runs code. If you trust it, unpickle it yourself and "
            "pass the model"
        )
    if b"woodlot.json" in start:
        return "it is Woodlot's own model file. Use woodlot.load"
    return (
        "it is not a file that save_model wrote, as LightGBM's text or as XGBoost's JSON or UBJSON"
    )


def _estimator(found: ForeignModel) -> Any:
    """Wrap the model in an estimator. `params_` has only the known values, and a seed."""
    model = found.to_model()
    if found.source:
        check_against(found.source, model)
    task = model.task.estimator_task.name
    cls = FAMILIES["extra_trees" if found.is_extra_trees else model.family][task]
    params = {**found.aim.params, "random_state": 0}
    if model.family != "tree":
        params["n_estimators"] = model.n_rounds
    estimator = cls(**{name: value for name, value in params.items() if value != NOT_SAVED})
    set_model(estimator, model, checked(params, cls._rules))
    return estimator
