"""The values that training has for each row besides its features."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats, Rows
from woodlot.data.targets.treatments import Treatments
from woodlot.model.ensemble import RowArgument
from woodlot.tasks import REGRESSION, Task
from woodlot.tasks.target_values import TargetValues

NO_ROWS: Rows = np.empty(0, np.int64)

_BY_ROW = ("y", "event", "sample_weight", "offset", "groups", "time", "treatment")


@dataclass(frozen=True, eq=False, kw_only=True)
class Targets(TargetValues):
    task: Task
    sample_weight: Floats | None = None
    """The weights as the user gave them, which are all positive."""
    offset: Floats | None = None
    """The offsets, by row and raw score."""
    groups: NDArray[np.int64] | None = None
    """A key for each row's group, which is the same in every partition."""
    time: Floats | None = None
    treatment: Floats | None = None
    """Each row's position among the `treatments`, which is 1 if it was treated."""
    treatments: Treatments = ()
    row_arguments: Mapping[RowArgument, str | None] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def n_classes(self) -> int:
        """The number of classes that y holds positions among, or 0 if it holds numbers."""
        return len(self.task.exclusive_classes(self.classes))

    @property
    def n_raw_scores(self) -> int:
        """The number of boosting's raw scores for each row. Two classes share one."""
        if self.y.ndim == 2:
            return self.y.shape[1]
        return len(self.classes) if len(self.classes) not in (0, 2) else 1

    @property
    def arrays(self) -> dict[str, Any]:
        """The fields that have a value for each row, of those that are there."""
        return {name: array for name in _BY_ROW if (array := getattr(self, name)) is not None}

    @property
    def for_schema(self) -> Callable[[], NDArray[Any]] | None:
        """A function that gives the schema the targets, to find a row number that sorts them.

        It is None with `time=`, where a counter that sorts the target is a trend.
        """
        if "time" in self.row_arguments or not self.task.learns_from_y:
            return None
        return lambda: self.task.as_given(self)

    def take(self, rows: Rows | slice) -> Targets:
        return replace(self, **{name: array[rows] for name, array in self.arrays.items()})

    def one_target(self, k: int) -> Targets:
        """Return one of several columns of numbers, with its offset."""
        offset = None if self.offset is None else self.offset[:, [k]]
        return replace(self, task=REGRESSION, y=self.y[:, k].copy(), offset=offset)

    def less_offset(self) -> Floats:
        return self.y if self.offset is None else self.y - self.offset.reshape(self.y.shape)

    def plus_offset(self, scores: Floats) -> Floats:
        return scores if self.offset is None else scores + self.offset

    def squared_errors(self, predictions: Floats) -> Floats:
        """Return each row's error, from predicted numbers or from the classes' probabilities."""
        return ((predictions - self.task.perfect_predictions(self)) ** 2).sum(axis=1)

    @staticmethod
    def concatenate(parts: Sequence[Targets]) -> Targets:
        """Join these targets. An array that a part lacks is filled with ones, as weights need."""
        if len(parts) == 1:
            return parts[0]
        examples = {name: array for part in parts for name, array in part.arrays.items()}
        joined: dict[str, Any] = {
            name: np.concatenate([p.arrays.get(name, np.ones(len(p), like.dtype)) for p in parts])
            for name, like in examples.items()
        }
        return replace(parts[0], **joined)
