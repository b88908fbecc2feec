"""A survival model's curves beside what happened, for groups of rows by risk."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from woodlot.arrays import Floats
from woodlot.backend.predictor import Predictor
from woodlot.inspection.evaluate.scored_rows import ScoredRows
from woodlot.metrics.deciles import quantile_groups
from woodlot.metrics.survival import kaplan_meier

_N_TIMES = 200


@dataclass(frozen=True, eq=False)
class RiskGroups:
    """Groups of about equal size, the lowest risk first."""

    times: Floats
    predicted: Floats
    """By group and time, the mean chance of lasting beyond it."""
    observed: Floats
    """Likewise by Kaplan and Meier's estimate; NaN after a group's last time."""
    names: list[str]
    n_rows: list[int]


def risk_groups(predictor: Predictor, scored: ScoredRows, n_groups: int = 4) -> RiskGroups:
    event, time, weights = scored.targets.event, scored.truth, np.ones(len(scored.rows))
    assert event is not None
    groups = quantile_groups(scored.scores[:, 0], weights, n_groups)
    sizes, times = np.bincount(groups), np.linspace(0, time.max(), _N_TIMES)
    chances = (predictor.survival(scored.scores, own)[:, 0] for own in times[:, None])
    predicted = np.column_stack([np.bincount(groups, own) / sizes for own in chances])
    observed = np.empty_like(predicted)
    for group, curve in enumerate(observed):
        own = groups == group
        curve[:] = kaplan_meier(event[own], time[own], weights[own], times)
        curve[times > time[own].max()] = np.nan
    middle = [f"risk group {number}" for number in range(2, len(sizes))]
    names = ["lowest risk", *middle, "highest risk"] if len(sizes) > 1 else ["all rows"]
    return RiskGroups(times, predicted, observed, names, sizes.tolist())
