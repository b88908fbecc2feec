"""Boosting's losses. Each has a class here, and most have one in cpp/objective/ too."""

from typing import Any

from woodlot.objectives import classification, cox, ranking  # noqa: F401 (for Objective.kinds)
from woodlot.objectives.custom import CustomObjective
from woodlot.objectives.distributions import Lognormal, NegativeBinomial, Normal
from woodlot.objectives.exponential import Exponential
from woodlot.objectives.objective import Objective
from woodlot.objectives.regression import AbsoluteError, Huber, Quantile, SquaredError
from woodlot.objectives.several import MultiQuantile, MultiSquaredError
from woodlot.objectives.tweedie import Gamma, Poisson, Tweedie
from woodlot.tasks import Task

REGRESSION: dict[str, type[Objective]] = {
    kind.name: kind
    for kind in (
        *(SquaredError, AbsoluteError, Huber, Quantile, Poisson, Gamma, Tweedie),
        *(Normal, Lognormal, NegativeBinomial),
    )
}
"""The objectives of a regressor, by the name that `loss` takes."""


def objective_for(
    task: Task, n_classes: int, loss: Any, quantile: Any = None, power: float | None = None
) -> Objective:
    """Return the objective that an estimator's parameters name, or else the task's default."""
    built_in = _built_in(task, n_classes, loss, quantile, power)
    return CustomObjective(loss, built_in) if callable(loss) else built_in


def _built_in(task: Task, n_classes: int, loss: Any, quantile: Any, power: Any) -> Objective:
    if loss == Exponential.name:
        if n_classes != 2:
            raise ValueError("loss='exponential' needs a y of one column with two classes.")
        return Exponential()
    default = Objective.kinds[task.default_objective(n_classes)]
    if default not in (SquaredError, MultiQuantile, MultiSquaredError):
        if type(_for_numbers(loss, quantile, power)) is not SquaredError:
            raise ValueError(f"The task {task.name!r} has its own loss, so it takes no other.")
        return default()
    chosen = _for_numbers(loss, quantile, power)
    if default is not MultiSquaredError:
        return chosen
    if type(chosen) is not SquaredError:
        raise ValueError("A y of several columns needs loss='squared_error', or a function.")
    return default()


def _for_numbers(loss: Any, quantile: Any, power: float | None) -> Objective:
    if isinstance(quantile, list):
        if loss not in ("quantile", "squared_error") or power is not None:
            raise ValueError("A list of quantiles is for loss='quantile', with no power.")
        return MultiQuantile(tuple(quantile))
    kind = REGRESSION.get(loss, SquaredError) if isinstance(loss, str) else SquaredError
    parameters = {"quantile": quantile, "power": power}
    given = {name: value for name, value in parameters.items() if value is not None}
    for name in sorted(given.keys() - kind.parameters):
        wanted = " or ".join(repr(n) for n, other in REGRESSION.items() if name in other.parameters)
        raise ValueError(f"{name} has no effect on loss={loss!r:.80}. It is for {wanted}.")
    return kind(**given)
