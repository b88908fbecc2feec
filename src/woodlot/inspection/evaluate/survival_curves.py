"""A survival model's curves beside what happened, for groups of rows by risk."""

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
    """Rows in groups of about equal size by their risk, the lowest risk first."""

    times: Floats
    predicted: Floats
    """The mean predicted chance of lasting beyond each time, by group and time."""
    observed: Floats
    """The Kaplan–Meier estimate of the same chances. It is NaN after a group's last time."""
    names: list[str]
    n_rows: list[int]


def risk_groups(predictor: Predictor, scored: ScoredRows, n_groups: int = 4) -> RiskGroups:
    event, time, weights = scored.targets.event, scored.truth, np.ones(len(scored.rows))
    assert event is not None
    groups = quantile_groups(scored.scores[:, 0], weights, n_groups)
    sizes, times = np.bincount(groups), np.linspace(0, time.max(), _N_TIMES)
    chances = (predictor.survival(scored.scores, moment)[:, 0] for moment in times[:, None])
    predicted = np.column_stack([np.bincount(groups, at_time) / sizes for at_time in chances])
    observed = np.empty_like(predicted)
    for group, curve in enumerate(observed):
        rows = groups == group
        curve[:] = kaplan_meier(event[rows], time[rows], weights[rows], times)
        curve[times > time[rows].max()] = np.nan
    middle = [f"risk group {number}" for number in range(2, len(sizes))]
    names = ["lowest risk", *middle, "highest risk"] if len(sizes) > 1 else ["all rows"]
    return RiskGroups(times, predicted, observed, names, sizes.tolist())
