"""All that training knows of a row besides its features, and how `fit`'s arguments give it."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats, Rows
from woodlot.data.reading.alignment import check_aligned
from woodlot.data.reading.source import count_rows
from woodlot.data.reading.vector import as_vector, finite_numbers
from woodlot.data.targets.labels import encode_labels
from woodlot.data.targets.row_arguments import (
    column_name,
    read_groups,
    read_offset,
    read_time,
    without_columns,
)
from woodlot.data.targets.target_columns import target_columns
from woodlot.data.targets.weights import read_weights
from woodlot.model.ensemble import Model, RowArgument
from woodlot.tasks import TASKS, Task
from woodlot.tasks.target_values import Expected, TargetValues

LARGEST_TARGET = 1e30
"""Residuals are float32, which must hold them, and their reciprocals, with room for weights."""
NO_ROWS: Rows = np.empty(0, np.int64)

_BY_ROW = ("y", "event", "sample_weight", "offset", "groups", "time")


@dataclass(frozen=True, eq=False)
class FitArguments:
    """As the user gave them, for a table or for one partition of it."""

    X: Any
    y: Any
    sample_weight: Any = None
    offset: Any = None
    groups: Any = None
    time: Any = None

    @property
    def row_arguments(self) -> dict[RowArgument, str | None]:
        given = {name: getattr(self, name) for name in get_args(RowArgument)}
        return {name: column_name(own) for name, own in given.items() if own is not None}

    @property
    def features(self) -> Any:
        """X without the offset's and the groups' columns. The time's is a feature too."""
        return without_columns(self.X, [column_name(self.offset), column_name(self.groups)])


def validation_arguments(
    given: FitArguments, X: Any, y: Any, sample_weight: Any, offset: Any, groups: Any = None
) -> FitArguments | None:
    """The validation set, if there is one. By default it has training's offset column."""
    if X is None and y is None and sample_weight is None and offset is None:
        return None
    if X is None or y is None:
        raise ValueError("A validation set needs both X_val and y_val.")
    offset = column_name(given.offset) if offset is None else offset
    if offset is None and given.offset is not None:
        raise ValueError("With an offset, the validation set needs one too. Pass offset_val.")
    if offset is not None and given.offset is None:
        raise ValueError("offset_val needs an offset for the training rows too.")
    return FitArguments(X, y, sample_weight, offset, groups)


@dataclass(frozen=True, eq=False, kw_only=True)
class Targets(TargetValues):
    task: Task
    sample_weight: Floats | None = None
    """Positive, and as the user gave them."""
    offset: Floats | None = None
    """By row and raw score."""
    groups: NDArray[np.int64] | None = None
    """A key for each row's group, which is the same in every partition."""
    time: Floats | None = None
    row_arguments: Mapping[RowArgument, str | None] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def n_classes(self) -> int:
        """The number of classes that y holds positions among, or 0 if it holds numbers."""
        return len(self.task.exclusive_classes(self.classes))

    @property
    def n_raw_scores(self) -> int:
        """In boosting, where two classes share one."""
        if self.y.ndim == 2:
            return self.y.shape[1]
        return len(self.classes) if len(self.classes) not in (0, 2) else 1

    @property
    def arrays(self) -> dict[str, Any]:
        """The fields that have a value for each row, of those that are there."""
        return {name: own for name in _BY_ROW if (own := getattr(self, name)) is not None}

    @property
    def for_schema(self) -> Callable[[], NDArray[Any]] | None:
        """What gives the schema the targets, so that it can find a row number that sorts them.

        It is None with `time=`, where a counter that sorts the target is a trend.
        """
        return None if "time" in self.row_arguments else lambda: self.task.as_given(self)

    def take(self, rows: Rows | slice) -> Targets:
        return replace(self, **{name: own[rows] for name, own in self.arrays.items()})

    def plus_offset(self, scores: Floats) -> Floats:
        return scores if self.offset is None else scores + self.offset

    def squared_errors(self, predictions: Floats) -> Floats:
        """By row, from one column of predictions or from the classes' probabilities."""
        return ((predictions - self.task.perfect_predictions(self)) ** 2).sum(axis=1)

    @staticmethod
    def concatenate(parts: Sequence[Targets]) -> Targets:
        """An array that a part lacks is filled with ones, as weights must be."""
        if len(parts) == 1:
            return parts[0]
        examples = {name: own for part in parts for name, own in part.arrays.items()}
        joined: dict[str, Any] = {
            name: np.concatenate([p.arrays.get(name, np.ones(len(p), own.dtype)) for p in parts])
            for name, own in examples.items()
        }
        return replace(parts[0], **joined)


@dataclass(frozen=True, eq=False)
class TargetReader:
    """Reads a whole table, a validation set or a partition in the same way."""

    task: Task
    classes: NDArray[Any] | None = None
    """Learnt from y, unless they are given."""
    class_weight: Any = None
    is_partition: bool = False
    """A partition's rows may all weigh nothing, and its labels need not repeat."""
    takes_several: bool = False
    """Whether a y of several columns turns the task into multioutput or multilabel."""
    column_names: tuple[str, ...] = ()
    """Those that such a y had in training."""

    @classmethod
    def like(cls, known: Targets | Model, class_weight: Any = None) -> TargetReader:
        """For further rows of the same kind."""
        names = known.column_names if isinstance(known, Targets) else known.target_columns
        return cls(known.task, known.classes, class_weight, column_names=names)

    def read(self, given: FitArguments, suffix: str = "") -> tuple[Targets, Rows | None]:
        """The rows of positive weight, and their positions if any were dropped."""
        X, n_rows = given.X, count_rows(given.X)
        if self.task.has_queries and given.groups is None:
            raise ValueError(f"Ranking needs groups{suffix}=, the query that each row belongs to.")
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
    """`TargetReader.read`, for rows that a fitted model is to be scored or calibrated on."""
    targets, rows = TargetReader.like(model).read(given)
    check_width(targets, len(model.prior))
    return targets, rows


def with_queries(model: Model, given: FitArguments) -> FitArguments:
    """A ranker's rows have their queries in the column that training had, unless told otherwise."""
    if not model.task.has_queries or given.groups is not None:
        return given
    return replace(given, groups=model.row_arguments.get("groups"))


def targets_for(model: Model, given: FitArguments) -> Targets:
    """Likewise, without weights."""
    return read_like(model, replace(given, sample_weight=None))[0]


def weigh_classes(targets: Targets, class_weight: Any) -> Floats | None:
    """The sample weights times those that a dict gives the classes."""
    if not isinstance(class_weight, Mapping):
        return targets.sample_weight
    factors = class_factors(targets.classes, class_weight)
    shares = factors[targets.y] / (factors.max() or 1.0)
    return shares if targets.sample_weight is None else targets.sample_weight * shares


def class_factors(classes: NDArray[Any], class_weight: Mapping[Any, Any]) -> Floats:
    """A class that is not in the dict has 1."""
    factors, unknown = np.ones(len(classes)), []
    for label, factor in class_weight.items():
        if not (isinstance(factor, Real) and 0 <= float(factor) < math.inf):
            raise ValueError(
                f"class_weight must hold numbers of at least 0, but {label!r} has {factor!r}."
            )
        try:
            factors[encode_labels([label], classes, 1)] = factor
        except ValueError:
            unknown.append(label)
    # A rare class may be absent from one fold, but then all the others must be named.
    if unknown and len(class_weight) - len(unknown) < len(classes):
        raise ValueError(
            f"class_weight names {unknown[0]!r}, which is not among the classes: "
            f"{classes.tolist()!r:.200}."
        )
    return factors


def check_width(targets: Targets, n_targets: int) -> None:
    if targets.y.ndim == 2 and targets.y.shape[1] != n_targets:
        raise ValueError(f"y has {targets.y.shape[1]} columns, but training had {n_targets}.")


def check_target_size(y: Floats) -> None:
    """Of each column. Only its lowest and its highest value matter."""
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
