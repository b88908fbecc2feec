"""Loading a model file as a fitted estimator."""

import os
from typing import Any

from woodlot.config.parameters import Params, checked
from woodlot.estimators.base import Estimator, set_model, with_newer_parameters
from woodlot.estimators.families import FAMILIES
from woodlot.model.archive import Damage, reading_archive
from woodlot.model.checks import check_model
from woodlot.model.layout import assemble, field
from woodlot.model.migrations import migrate
from woodlot.model.tagged import from_tagged

_ESTIMATORS = {cls.__name__: cls for by_task in FAMILIES.values() for cls in by_task.values()}


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model file that an estimator's `save` wrote, in this release or an earlier one.

    The file holds no code, and is checked in full before it is used.

    Parameters
    ----------
    path
        The model file.

    Returns
    -------
    estimator
        A fitted estimator that predicts exactly as the saved one did.

    Raises
    ------
    ValueError
        If it is not a model file, is damaged, or has a newer format than this release reads.
    """
    with reading_archive(path) as (stored, arrays):
        document = migrate(stored)
        name = field(document, "estimator", str)
        if name not in _ESTIMATORS:
            raise Damage(f"it holds the unknown estimator {name!r:.60}")
        cls = _ESTIMATORS[name]
        estimator = cls()
        model = assemble(field(document, "model", dict), arrays)
        check_model(model)
        task = model.task.estimator_task.name
        families = ("forest", "extra_trees") if model.family == "forest" else (model.family,)
        if all(FAMILIES[family].get(task) is not cls for family in families):
            raise Damage(f"its model is not that of a {name}")

        # A parameter that is newer than the file takes its default.
        defaults = estimator.get_params()
        given = _from_json(field(document, "parameters", dict), cls)
        resolved = _from_json(field(document, "resolved_parameters", dict), cls)
        resolved = with_newer_parameters(resolved, defaults, model)
        if unknown := sorted(given.keys() - defaults.keys()):
            raise Damage(f"it has the unknown parameter {unknown[0]!r:.60}")
        if not isinstance(resolved.get("random_state"), int):
            raise Damage("it has no seed")
        set_model(estimator.set_params(**given), model, resolved)
        return estimator


def _from_json(stored: dict[str, Any], cls: type[Estimator]) -> Params:
    params = {name: from_tagged(value) for name, value in stored.items()}
    try:
        return checked(params, cls._rules)
    except ValueError as error:
        raise Damage(str(error).removesuffix(".")) from None
