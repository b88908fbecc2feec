"""Predicting the time until an event, from rows of which some have not yet had it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from woodlot.data.targets.target_columns import read_survival
from woodlot.tasks.target_values import Expected, TargetValues
from woodlot.tasks.task import Task


@dataclass(frozen=True)
class Survival(Task):
    name = "survival"
    objective = "cox"
    measures = ("event_times", "baseline_hazard")
    predicts_order = True

    def read_y(self, y: Any, expected: Expected) -> TargetValues:
        names, event, time = read_survival(y, expected.n_rows)
        return TargetValues(y=time, event=event, column_names=names)


SURVIVAL = Survival()
