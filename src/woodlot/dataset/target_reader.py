"""Reading y, the weights and the other values of each row from `fit`'s arguments."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats, Rows
from woodlot.data.reading.alignment import check_aligned
from woodlot.data.reading.source import count_rows
from woodlot.data.reading.vector import as_vector, finite_numbers
from woodlot.data.targets.row_arguments import read_groups, read_offset, read_time
from woodlot.data.targets.target_columns import target_columns
from woodlot.data.targets.treatments import Treatments, read_treatment
from woodlot.data.targets.weights import read_weights
from woodlot.dataset.arguments import FitArguments
from woodlot.dataset.targets import NO_ROWS, Targets
from woodlot.dataset.weights import weigh_classes
from woodlot.model.ensemble import Model
from woodlot.tasks import TASKS, Task
from woodlot.tasks.target_values import Expected

LARGEST_TARGET = 1e30
"""Residuals are float32, which must hold them, and their reciprocals, with room for weights."""
_IF_ABSENT = {
    "groups": "Ranking needs {}=, the query that each row belongs to.",
    "treatment": (
        "An effect needs {}=, which says of each row whether it was treated. Pass the name of a "
        "column of X, or a value for each row."
    ),
}
"""The error for each argument of `fit` that a task may need."""


@dataclass(frozen=True, eq=False)
class TargetReader:
    """A reader of targets, which treats a whole table, a validation set and a partition alike."""

    task: Task
    classes: NDArray[Any] | None = None
    """The classes, or None if they are to be learnt from y."""
    class_weight: Any = None
    is_partition: bool = False
    """True for a partition, whose rows may all weigh nothing and whose labels need not repeat."""
    takes_several: bool = False
    """True if a y of several columns turns the task into multioutput or multilabel."""
    column_names: tuple[str, ...] = ()
    """The names of the columns that such a y had in training."""
    treatments: Treatments = ()
    """The control's value and the treated rows', or nothing if they are to be learnt."""

    @classmethod
    def like(cls, known: Targets | Model, class_weight: Any = None) -> TargetReader:
        """Return a reader for more rows of the same kind as these targets or this model's."""
        names = known.column_names if isinstance(known, Targets) else known.target_columns
        treatments = known.treatments if isinstance(known, Model) else ()
        return cls(
            known.task, known.classes, class_weight, column_names=names, treatments=treatments
        )

    def read(self, given: FitArguments, suffix: str = "") -> tuple[Targets, Rows | None]:
        """Return the rows of positive weight, and their positions if any were dropped."""
        X, n_rows = given.X, count_rows(given.X)
        for name in _IF_ABSENT.keys() & self.task.needs:
            if getattr(given, name) is None:
                raise ValueError(_IF_ABSENT[name].format(name + suffix))
        weights = self._weights(given.sample_weight, n_rows, f"sample_weight{suffix}")
        targets = self._y(given.y, n_rows, NO_ROWS if self.is_partition else _positive(weights))
        check_aligned({title + suffix: value for title, value in vars(given).items()})
        targets = replace(
            targets,
            y=np.require(targets.y, requirements=["C", "A"]),
            sample_weight=weights,
            groups=None if given.groups is None else read_groups(X, given.groups),
            time=None if given.time is None else read_time(X, given.time),
            row_arguments=given.row_arguments,
        )
        if given.treatment is not None:
            treatments, treatment = read_treatment(X, given.treatment, self.treatments)
            targets = replace(targets, treatments=treatments, treatment=treatment)
        # A partition's own classes do not say how many raw scores the table has.
        if given.offset is not None and not (self.is_partition and self.classes is None):
            offset = read_offset(X, given.offset, targets.n_raw_scores, f"offset{suffix}")
            targets = replace(targets, offset=offset)
        if targets.task.has_several_targets and self.class_weight is not None:
            raise ValueError("class_weight is for a y of one column. Use sample_weight.")
        rows = _positive(weigh_classes(targets, self.class_weight))
        if rows is not None and not len(rows) and not self.is_partition:
            raise ValueError("class_weight leaves every row with a weight of zero.")
        return targets if rows is None else targets.take(rows), rows

    def _weights(self, given: Any, n_rows: int, title: str) -> Floats | None:
        if self.is_partition and given is not None:
            given = finite_numbers(as_vector(given, title, n_rows), title)
            if not given.any():
                return given
        return read_weights(given, n_rows, title)

    def _y(self, y: Any, n_rows: int, rows: Rows | None) -> Targets:
        task, wider = self.task, self.task.several_targets_task
        if self.takes_several and wider and (columns := target_columns(y, n_rows)):
            task, y = TASKS[wider], columns
        expected = Expected(n_rows, self.classes, self.column_names, rows, self.is_partition)
        return Targets(task=task, **vars(task.read_y(y, expected)))


def read_like(model: Model, given: FitArguments) -> tuple[Targets, Rows | None]:
    """Read the targets of rows that a fitted model is to be scored or calibrated on."""
    targets, rows = TargetReader.like(model).read(given)
    check_width(targets, len(model.prior))
    return targets, rows


def with_queries(model: Model, given: FitArguments) -> FitArguments:
    """Take a ranker's queries from the column that training had, unless others are given."""
    if not model.task.has_queries or given.groups is not None:
        return given
    return replace(given, groups=model.row_arguments.get("groups"))


def targets_for(model: Model, given: FitArguments) -> Targets:
    """Read every row's targets for a fitted model, and ignore any weights."""
    return read_like(model, replace(given, sample_weight=None))[0]


def check_width(targets: Targets, n_targets: int) -> None:
    if targets.y.ndim == 2 and targets.y.shape[1] != n_targets:
        raise ValueError(f"y has {targets.y.shape[1]} columns, but training had {n_targets}.")


def check_target_size(y: Floats) -> None:
    """Refuse a column of y whose values are too large, or too close together, for the core."""
    for ends in zip(np.atleast_1d(y.min(axis=0)), np.atleast_1d(y.max(axis=0)), strict=True):
        _check_ends(*ends)


def _check_ends(lowest: float, highest: float) -> None:
    if max(-lowest, highest) > LARGEST_TARGET:
        raise ValueError(
            f"y reaches {max(lowest, highest, key=abs):g}; the limit is ±{LARGEST_TARGET:g}. "
            "Give it in a larger unit."
        )
    if 0 < highest - lowest < 1 / LARGEST_TARGET:
        raise ValueError(
            f"y varies by only {highest - lowest:g}; the limit is {1 / LARGEST_TARGET:g}. "
            "Give it in a smaller unit."
        )


def _positive(weights: Floats | None) -> Rows | None:
    return None if weights is None or weights.all() else np.flatnonzero(weights)
