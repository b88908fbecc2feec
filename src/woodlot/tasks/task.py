"""What the rest of Woodlot may ask of a task."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.data.targets.labels import read_numbers, target_name
from woodlot.metrics.metric import GREATER_IS_BETTER
from woodlot.tasks.target_values import NO_CLASSES, Expected, TargetValues
from woodlot.tasks.truth import Figures, Metrics, Truth
from woodlot.tasks.wording import Wording

Form = tuple[str, str, str]
"""A model's family, how its trees combine, and its link."""

TASKS: dict[str, Task] = {}
"""Every task, by its name. A task enters when its class is defined."""


@dataclass(frozen=True)
class Task(ABC):
    """What a model predicts. A task has no state, and its defaults suit a y of one number."""

    name: ClassVar[str]
    """The task's name in a model file, in results and on the command line."""
    objective: ClassVar[str]
    """The name of the objective that boosting uses by default."""
    wording: ClassVar[Wording]
    forms: ClassVar[tuple[Form, ...]] = (("boosting", "sum", "identity"),)
    """The kinds of model that the task can have. A model file of any other kind is refused."""
    measures: ClassVar[tuple[str, ...]] = ()
    """The arrays that each of the task's models must keep beside its trees."""
    needs: ClassVar[tuple[str, ...]] = ()
    """What every row must have besides its features and its target, such as "groups"."""
    several_targets_task: ClassVar[str | None] = None
    """The name of the task that this one becomes when y has several columns."""

    learns_from_y: ClassVar[bool] = True
    """False if training has no y, which then serves only to evaluate."""
    has_classes: ClassVar[bool] = False
    """True if y holds labels, and the model predicts their probabilities."""
    has_several_targets: ClassVar[bool] = False
    """True if y has a column for each output."""
    has_several_outputs: ClassVar[bool] = False
    """True if each raw score is a separate prediction."""
    estimates_y: ClassVar[bool] = False
    """True if a prediction is an estimate of y, so that it has an error and an interval."""
    has_dispersion: ClassVar[bool] = False
    """True if a prediction is the mean of a distribution, whose dispersion the model gives too."""
    predicts_order: ClassVar[bool] = False
    """True if a prediction is a score whose use is to put the rows in order."""
    flags_rows: ClassVar[bool] = False
    """True if a score above the model's threshold flags a row, and y is 1 where it should."""
    estimates_effect: ClassVar[bool] = False
    """True if a prediction is a treatment's effect, which is evaluated on doubly robust scores."""
    has_mixed_units: ClassVar[bool] = False
    """True if the outputs may be in different units, so that their sizes cannot be compared."""
    has_non_negative_y: ClassVar[bool] = False
    """True if a negative y is a mistake, which the command line reports with its line."""
    has_queries: ClassVar[bool] = False
    """True if a row is compared only with its group, so that groups are always kept whole."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            TASKS[cls.name] = cls()

    def __str__(self) -> str:
        return self.name

    @property
    def estimator_task(self) -> Task:
        """The task of the estimators that train this one."""
        return self

    def default_objective(self, n_classes: int) -> str:
        """Return the name of the default objective for a y with this many classes."""
        return self.objective

    def pace(self, n_classes: int) -> tuple[float, int]:
        """Return boosting's factor on the learning rate, and its patience in rounds."""
        # A tree that serves several scores does less for each.
        return (4, 15) if n_classes > 2 else (1.6, 30) if self.has_several_targets else (1, 50)

    def read_y(self, y: Any, expected: Expected) -> TargetValues:
        """Check and convert the y that a user gave."""
        return TargetValues(y=read_numbers(y, expected.n_rows), name=target_name(y))

    def merge_classes(self, by_partition: Sequence[NDArray[Any]]) -> NDArray[Any]:
        """Return a table's classes, given those that each of its partitions holds."""
        return NO_CLASSES

    def exclusive_classes(self, classes: NDArray[Any]) -> NDArray[Any]:
        """Return the classes of which each row has exactly one. Most tasks have none."""
        return NO_CLASSES

    def as_given(self, values: TargetValues) -> NDArray[Any]:
        """Return y with labels in place of their positions."""
        return values.y.astype(np.float64, copy=False)

    def perfect_predictions(self, values: TargetValues) -> NDArray[Any]:
        """Return, by row and output, the predictions that would have no error."""
        return values.y[:, None] if values.y.ndim == 1 else values.y

    def output_names(
        self, n_outputs: int, column_names: tuple[str, ...], measures: Mapping[Any, Floats]
    ) -> tuple[str, ...]:
        """Return the names of a model's outputs, given those of y's columns."""
        return column_names or tuple(f"y{k}" for k in range(n_outputs))

    def offset_width(self, n_outputs: int) -> int:
        """Return how many offsets each row has."""
        return n_outputs

    def in_common_unit(self, sizes: Floats) -> Floats:
        """Rescale sizes, which have a column for each output, so that no output drowns the rest."""
        if not self.has_mixed_units:
            return sizes
        totals = sizes.sum(axis=0)
        return sizes / np.where(totals > 0, totals, 1.0)

    @abstractmethod
    def metrics(self, truth: Truth, predictions: Floats) -> Figures:
        """Evaluate predictions, which have been through the link and have a column per output."""

    def standard_errors(self, truth: Truth, predictions: Floats) -> Metrics:
        """Return the standard error of every metric, or nothing if they have no formula."""
        return {}

    def baseline_metrics(self, truth: Truth, baseline: Floats) -> Figures:
        """Evaluate the predictions of a model that knows nothing of the features."""
        return self.metrics(truth, baseline)

    def importance_loss(self, truth: Truth, predictions: Floats) -> float:
        """Return the loss whose rise is a shuffled column's importance."""
        name, value = next(iter(self.metrics(truth, predictions).overall.items()))
        return -value if name in GREATER_IS_BETTER else value

    def squared_error(self, truth: Truth, predictions: Floats) -> float:
        """Return the mean over the rows of the squared errors, summed over the outputs."""
        by_row = ((predictions - self.perfect_predictions(truth)) ** 2).sum(axis=1)
        return float(np.average(by_row, weights=truth.weights))

    def prior(self, values: TargetValues, weights: Floats) -> Floats:
        """Return the constant of least squared error: each target's mean, or each class's share."""
        return np.atleast_1d(np.average(values.y, axis=0, weights=weights))

    def baseline_answer(self, constant: Floats, classes: NDArray[Any]) -> Any:
        """Return what the baseline predicts from its constant, or None if that means nothing."""
        if self.predicts_order:
            return None
        return tuple(constant.tolist()) if self.has_several_outputs else float(constant[0])

    def part_title(self, name: str) -> str:
        """Return the name of a part of an evaluation as it is printed."""
        return name

    def explain_sum(self, terms: str, score: float) -> str:
        """Return a sentence on what one row's raw score means, given the sum that makes it."""
        return f"Sum: {terms}."
