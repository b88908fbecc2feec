"""Boosting's losses: where each starts, and which targets it takes.

cpp/rows/losses.hpp has each one's residual, hessian and leaf step.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from woodlot.engine.dataset import Dataset
from woodlot.engine.rows import LossKind
from woodlot.model.ensemble import Link

LossName = Literal[
    "log_loss",
    "squared_error",
    "absolute_error",
    "huber",
    "quantile",
    "poisson",
    "gamma",
    "tweedie",
]

_LEAST_SHARE = 1e-15
"""Keeps the starting score of a class with no weight finite."""


@dataclass(frozen=True)
class Loss:
    name: LossName
    quantile: float = 0.5
    """The one to predict. For Huber, the share of the errors that count as small."""
    power: float = 1.5
    """Tweedie's: 1 is Poisson and 2 is gamma."""

    def kind(self, n_classes: int) -> LossKind:
        match self.name:
            case "log_loss":
                return "binary" if n_classes == 2 else "multiclass"
            case "poisson" | "gamma" | "tweedie":
                return "tweedie"
            case _:
                return self.name

    def link(self, n_classes: int) -> Link:
        links: dict[LossKind, Link] = {
            "binary": "logistic",
            "multiclass": "softmax",
            "tweedie": "exp",
        }
        return links.get(self.kind(n_classes), "identity")

    def base(self, data: Dataset) -> NDArray[np.float64]:
        """The constant raw scores with the least loss."""
        match self.kind(data.n_classes):
            case "binary":
                return np.diff(np.log(np.maximum(data.prior, _LEAST_SHARE)))
            case "multiclass":
                logs = np.log(np.maximum(data.prior, _LEAST_SHARE))
                return logs - logs[data.prior > 0].mean()
            case "tweedie":
                return np.log(data.prior)
            case "squared_error":
                return data.prior
            case kind:
                return np.array([data.quantile(self.quantile if kind == "quantile" else 0.5)])

    def unit(self, data: Dataset, base: NDArray[np.float64]) -> float:
        """Scales a Tweedie loss's residuals and hessians, so that a row counts about 1."""
        is_tweedie = self.kind(data.n_classes) == "tweedie"
        return math.exp((self.power - 2) * base[0]) if is_tweedie else 1.0

    def first_limit(self, data: Dataset, base: NDArray[np.float64]) -> float:
        """The largest error that Huber's loss counts as small, before any round."""
        if self.name != "huber":
            return math.inf
        return data.quantile(self.quantile, distance_from=base[0]) or math.inf

    def check_target(self, data: Dataset) -> None:
        if self.kind(data.n_classes) != "tweedie":
            return
        parts = np.split(data.target, [len(data.target) - data.n_validation])
        for name, target in zip(("y", "y_val"), parts, strict=True):
            least = -data.peers.max(-target.min(initial=np.inf))
            if least < 0 or (least == 0 and self.power == 2):
                need = "above zero" if self.power == 2 else "of zero or more"
                raise ValueError(
                    f"loss={self.name!r} needs a target {need}, but {name} holds {least:g}."
                )
        if data.prior[0] == 0:
            raise ValueError(f"loss={self.name!r} needs a target above zero in at least one row.")
