"""Boosting's losses. Each has a class here, and one of the same name in cpp/objective/."""

from __future__ import annotations

from typing import Any

from woodlot.objectives import classification, cox, ranking  # noqa: F401 (for Objective.kinds)
from woodlot.objectives.custom import CustomObjective
from woodlot.objectives.exponential import Exponential
from woodlot.objectives.objective import Objective
from woodlot.objectives.regression import AbsoluteError, Huber, Quantile, SquaredError
from woodlot.objectives.several import MultiQuantile, MultiSquaredError
from woodlot.objectives.tweedie import Gamma, Poisson, Tweedie
from woodlot.tasks import Task

REGRESSION: dict[str, type[Objective]] = {
    kind.name: kind
    for kind in (SquaredError, AbsoluteError, Huber, Quantile, Poisson, Gamma, Tweedie)
}
"""By the name that `loss` takes."""


def built_in_objective(params: dict[str, Any], task: Task, n_classes: int) -> Objective:
    """The one that `loss` names, or the task's default. It resolves its parameters in place."""
    if params.get("loss") == Exponential.name:
        if n_classes != 2:
            raise ValueError("loss='exponential' needs a y of one column with two classes.")
        return Exponential()
    default = Objective.kinds[task.default_objective(n_classes)]
    if default is MultiSquaredError and not isinstance(
        built_in_objective(params, task.estimator_task, 0), SquaredError
    ):
        raise ValueError("A y of several columns needs loss='squared_error', or a function.")
    if default is not SquaredError:
        return default()
    if isinstance(params["quantile"], list):
        if params["loss"] not in ("quantile", "squared_error") or params["power"] is not None:
            raise ValueError("A list of quantiles is for loss='quantile', with no power.")
        params["loss"] = "quantile"
        return MultiQuantile(tuple(params["quantile"]))
    loss = params["loss"]
    kind = REGRESSION.get(loss, SquaredError) if isinstance(loss, str) else SquaredError
    for parameter in {name for other in REGRESSION.values() for name in other.parameters}:
        if params[parameter] is not None and parameter not in kind.parameters:
            wanted = " or ".join(
                repr(n) for n, k in REGRESSION.items() if parameter in k.parameters
            )
            raise ValueError(f"{parameter} has no effect on loss={loss!r:.80}. It is for {wanted}.")
    objective = kind(**{name: params[name] for name in kind.parameters if params[name] is not None})
    params |= {name: getattr(objective, name) for name in kind.parameters}
    return objective


def objective_for(params: dict[str, Any], task: Task, n_classes: int) -> Objective:
    built_in = built_in_objective(params, task, n_classes)
    return CustomObjective(params["loss"], built_in) if callable(params.get("loss")) else built_in
