"""The records with which a task reads y: what is known beforehand, and what was read."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats, Rows

NO_CLASSES: NDArray[Any] = np.empty(0)


@dataclass(frozen=True, eq=False)
class Expected:
    """What is known of a y before it is read."""

    n_rows: int
    classes: NDArray[Any] | None
    """The classes of training, or None if they are to be learnt from this y."""
    column_names: tuple[str, ...]
    """The names that y's columns had in training."""
    counted_rows: Rows | None
    """The rows among which labels must repeat, or None for all."""
    is_partition: bool
    """A partition of a table need not hold every class."""


@dataclass(frozen=True, eq=False, kw_only=True)
class TargetValues:
    """A y as its task has read it."""

    y: NDArray[Any]
    """The targets, as float64 numbers or as int32 positions among the classes.

    Several targets have a column each, and their labels are 0.0 or 1.0. Survival's are the times.
    """
    event: Floats | None = None
    """Survival's events: 1 if the row's time ended in the event, and 0 if it was censored."""
    classes: NDArray[Any] = field(default_factory=lambda: NO_CLASSES)
    name: str | None = None
    column_names: tuple[str, ...] = ()
