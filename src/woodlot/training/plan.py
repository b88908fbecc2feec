"""What every method's training has in common: a plan, its rounds, and the model that they make."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats, Rows
from woodlot.backend.growing import GrownTree
from woodlot.data.features import Feature
from woodlot.data.schema import TINY_TABLE, Schema
from woodlot.dataset.binned_prediction import HeldOutRows
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.splitting.splitters import GivenSplits
from woodlot.dataset.targets import Targets
from woodlot.model.ensemble import Model, RowArgument
from woodlot.tasks import Task

MOST_GROUPS_COUNTED = 100


@dataclass(frozen=True)
class Shape:
    """All that a setting may depend on."""

    task: Task
    schema: Schema
    n_rows: int
    n_classes: int
    """0 unless the task is classification."""
    row_arguments: Collection[RowArgument] = ()
    has_validation: bool = False
    given_splits: GivenSplits | None = None
    """What `cv` comes to."""
    n_targets: int = 1
    n_groups: int = 0
    """Counted only as far as `MOST_GROUPS_COUNTED`."""

    @classmethod
    def of(cls, schema: Schema, n_rows: int, targets: Targets, **others: Any) -> Shape:
        """The targets need only have the table's kind, and enough of its groups."""
        n_groups = 0 if targets.groups is None else len(np.unique(targets.groups))
        n_groups = min(n_groups, MOST_GROUPS_COUNTED)
        return cls(
            targets.task,
            schema,
            n_rows,
            targets.n_classes,
            tuple(targets.row_arguments),
            n_targets=targets.y.shape[1] if targets.y.ndim == 2 else 1,
            n_groups=n_groups,
            **others,
        )

    @property
    def is_tiny(self) -> bool:
        """Whether there are too few rows to hold any out, or to be cautious with."""
        return self.n_rows < TINY_TABLE


@dataclass(frozen=True, slots=True)
class Round:
    number: int
    """What its random numbers are keyed by."""
    trees: Sequence[GrownTree]
    weight: float = 1.0
    """The amount of say, or the learning rate."""
    train_loss: float = np.nan
    """AdaBoost's total error, or boosting's loss after the round."""
    validation_loss: float = np.nan
    validation_score: float = np.nan
    candidate: str = ""
    """The name of the recipe that it is of, in a blend."""


@dataclass(frozen=True, slots=True, eq=False)
class OutOfSample:
    """Raw scores for some rows, from trees that were not grown on them."""

    rows: NDArray[np.int64]
    scores: Floats
    targets: Targets

    @classmethod
    def of(cls, data: Dataset, rows: NDArray[np.int64], scores: NDArray[Any]) -> OutOfSample:
        return cls(rows, scores, data.targets.take(rows))

    def take(self, chosen: NDArray[np.int64]) -> OutOfSample:
        return OutOfSample(self.rows[chosen], self.scores[chosen], self.targets.take(chosen))

    @classmethod
    def concatenate(cls, parts: Sequence[OutOfSample]) -> OutOfSample:
        return cls(
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.scores for part in parts]),
            Targets.concatenate([part.targets for part in parts]),
        )


@dataclass(frozen=True, slots=True, eq=False)
class WarmStart:
    """The model that a fit adds to."""

    model: Model
    scores: Floats | None
    """For boosting, its raw scores on the rows, without their offset."""


class Training(Protocol):
    data: Dataset

    def resume(self, done: Sequence[Round]) -> None:
        """Brings the rows' state up to date with rounds that were grown elsewhere."""

    def rounds(self) -> Iterator[Round]:
        """Trains."""

    def finish(self, rounds: Sequence[Round]) -> Model:
        """The model of these rounds, which it may use up."""

    def out_of_sample(self, model: Model, size: int | None = None) -> OutOfSample | None:
        """After `finish`, return all of this worker's such rows, or its share of about `size`.

        Where rows may be copies, the scores are from trees that saw no copy of the row either.
        """


@runtime_checkable
class ValidatedTraining(Training, Protocol):
    """A training that can hold rows out. These methods are for after `finish`."""

    def beside_copies(self, model: Model) -> OutOfSample | None:
        """Where rows may be copies, score each by trees that saw its copies but not the row."""

    def held_out_rows(self, model: Model, size: int) -> Iterator[HeldOutRows]:
        """Yield about `size` rows in all, with the trees of the model that did not see them."""

    def trial(self, model: Model, sample: Dataset, train: Rows, validation: Rows) -> Floats:
        """Train a quick model like this one on some of a sample's rows, and score the others."""


class Plan(Protocol):
    """A method's settings, with nothing left to resolve."""

    @property
    def n_rounds(self) -> int: ...
    @property
    def max_bins(self) -> int: ...
    @property
    def seed(self) -> int: ...
    def features(self, schema: Schema) -> tuple[Feature, ...]: ...
    def start(self, data: Dataset, earlier: WarmStart | None = None) -> Training: ...


def facts_of(data: Dataset, earlier: WarmStart | None = None) -> dict[str, Any]:
    """The fields of a model that describe its training data."""
    same_data = earlier is None or earlier.model.fingerprint == data.fingerprint
    return {
        "task": data.targets.task,
        "schema": data.matrix.schema,
        "classes": data.targets.classes,
        "target_name": data.targets.name,
        "target_columns": data.targets.column_names,
        "row_arguments": data.targets.row_arguments,
        "n_rows": data.n_training,
        "prior": data.prior,
        "fingerprint": data.fingerprint if same_data else None,
    }
