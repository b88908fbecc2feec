"""The core's penalised linear model, on a few smooth shapes of each feature's bins."""

from collections.abc import Callable

from woodlot import _core
from woodlot._core import BinTable, LinearLoss, LinearSample, fit_linear_models
from woodlot.arrays import Floats

__all__ = ["BinTable", "LinearLoss", "LinearSample", "fit_linear_models"]

_LINKS = {
    "identity": None,
    "sorted": None,
    "exp": _core.Link.exponential,
    "logistic": _core.Link.sigmoid,
    "sigmoid": _core.Link.sigmoid,
    "softmax": _core.Link.softmax,
}


def loss_of_link(link: str, y: Floats, units: Floats, curvature: float) -> LinearLoss:
    """Return the loss whose gradient is the prediction less y, over each raw score's unit.

    `y` is by row and raw score, and `curvature` is a typical row's hessian.
    """
    return LinearLoss.of_link(_LINKS[link], y, units, curvature or 1.0)


def loss_of_gradient(
    gradient: Callable[[Floats], Floats], width: int, curvature: float
) -> LinearLoss:
    """Return the loss whose unweighted gradient, by row and raw score, this function gives.

    The function is called only on the thread that asks for the fit.
    """
    return LinearLoss.of_function(lambda flat: gradient(flat.reshape(-1, width)), curvature or 1.0)
