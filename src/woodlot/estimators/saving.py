"""Saving a fitted estimator as a model file."""

import os
from typing import Any

import numpy as np

from woodlot.config.parameters import NOT_SAVED, Params, checked
from woodlot.model.archive import Damage, write_archive
from woodlot.model.checks import check_model
from woodlot.model.ensemble import Model
from woodlot.model.layout import lay_out
from woodlot.model.tagged import to_tagged


def write_model_file(path: str | os.PathLike[str], estimator: Any, cls: Any, model: Model) -> None:
    """Write the file, after the checks that `load` will make, so that it can always be opened."""
    try:
        check_model(model)
    except Damage as error:
        raise ValueError(f"This model cannot be saved: {error}.") from None

    if model.task.estimator_task.name != cls._task.name:
        raise ValueError(f"A model file cannot hold the task {model.task.name!r} of a subclass.")
    defaults = cls().get_params()
    given = {key: getattr(estimator, key, default) for key, default in defaults.items()}
    if isinstance(given["random_state"], np.random.RandomState | np.random.Generator):
        given["random_state"] = estimator.params_["random_state"]
    given = checked(given, cls._rules)
    if given.get("estimator") is not None:
        given = estimator._respelled(given)
    of_subclass = estimator.get_params(deep=False).keys() - defaults.keys()
    resolved = {key: value for key, value in estimator.params_.items() if key not in of_subclass}
    laid_out, arrays = lay_out(model)
    document = {
        "estimator": cls.__name__,
        "parameters": _to_json(given),
        "resolved_parameters": _to_json(checked(resolved, cls._rules)),
        "model": laid_out,
    }
    write_archive(path, document, arrays)


def _to_json(params: Params) -> dict[str, Any]:
    stored = {}
    for name, value in sorted(params.items()):
        # The model does not depend on the device, and may be opened where there is no GPU.
        if name == "device":
            continue
        if callable(value) or (name == "cv" and value is not None):
            value = True if name == "oob_score" else NOT_SAVED
        try:
            stored[name] = to_tagged(value)
        except TypeError as error:
            raise ValueError(f"A model file cannot hold {name}, which has {error}.") from None
    return stored
