"""The records with which a task evaluates predictions: the true values, and the result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats, Mask
from woodlot.metrics.distributions import Family
from woodlot.metrics.standard import mean_of_known
from woodlot.tasks.target_values import TargetValues

Metrics = dict[str, float]


@dataclass(frozen=True)
class Figures:
    """The metrics of some predictions."""

    overall: Metrics
    """The metrics of all the rows and outputs, the main one first."""
    parts: dict[str, Metrics] = field(default_factory=dict)
    """The metrics of each class, target, label, quantile or time."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Truth(TargetValues):
    """The rows that predictions are compared with, and what the metrics need of the model."""

    weights: Floats
    groups: NDArray[np.int64] | None

    output_names: tuple[str, ...]
    measures: Mapping[Any, Floats]
    objective_metrics: Callable[[Floats], Metrics]
    """A function that gives boosting's loss of some predictions, and nothing for other families."""
    survival: Callable[[Floats, Floats], Floats]
    """A function that gives the chances of lasting, from raw scores and times."""

    threshold: float | None = None
    """The probability or anomaly score from which a row is flagged, if the user gave one."""
    positive: int | None = None
    """The position of the positive class, or None for a mean over the classes."""
    times: Floats | None = None
    """The times at which to take the Brier score, or None for the usual ones."""

    family: Family | None = None
    """The family of the model's distributions, if it predicts any."""
    dispersions: Floats | None = None
    """Each row's predicted dispersion, or None if only the means are evaluated."""
    baseline_dispersion: float | None = None

    def is_flagged(self, scores: Floats) -> Mask:
        """Mark the scores that reach the user's threshold, or else are above the model's."""
        if self.threshold is not None:
            return scores >= self.threshold
        return scores > self.measures["threshold"][0]

    def mean_over_outputs(self, parts: Sequence[Metrics], names: Sequence[str]) -> Figures:
        """Return each output's metrics, with the plain means of those that are named."""
        overall = {name: mean_of_known([part[name] for part in parts]) for name in names}
        return Figures(overall, dict(zip(self.output_names, parts, strict=True)))
