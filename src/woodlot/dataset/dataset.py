"""The rows that a model is trained on, and their totals over all workers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats, Rows
from woodlot.backend.bin_matrix import BinMatrix
from woodlot.backend.communicator import Communicator
from woodlot.backend.cuda.cards import Device
from woodlot.backend.growing import CoreDataset
from woodlot.backend.keys import checksum, sample_rows
from woodlot.data.text.words import Words
from woodlot.dataset.targets import Targets
from woodlot.dataset.weights import totals_by, training_weights

T = TypeVar("T")


class _CachedTotal(Generic[T]):
    """A cached property that waits for other workers, which may be threads of this process.

    Python 3.11's `cached_property` holds one lock for all instances, so they would never come.
    """

    def __init__(self, compute: Callable[[Dataset], T]) -> None:
        self._compute = compute

    def __get__(self, data: Dataset, owner: type) -> T:
        return vars(data).setdefault(self._compute.__name__, self._compute(data))


@dataclass(frozen=True, eq=False)
class Place:
    """The place of one piece's rows of positive weight among all such rows of the table."""

    first_row: int
    n_rows: int
    first_given: int
    """The position of the piece's first row among all the rows that were given."""


Origins = Sequence[tuple[Place, Rows | None]]
"""The places of some pieces, each with the positions of its rows if any were dropped."""


def given_positions(origins: Origins, chosen: Rows | None = None) -> Rows:
    """Return the positions among all the given rows of these pieces' rows, or of those `chosen`."""
    (first, _), (last, _) = origins[0], origins[-1]
    n_spanned = last.first_given + last.n_rows - first.first_given
    is_unbroken = n_spanned == sum(at.n_rows for at, rows in origins if rows is None)
    if chosen is not None and is_unbroken:
        return first.first_given + chosen
    positions = np.concatenate(
        [at.first_given + (np.arange(at.n_rows) if rows is None else rows) for at, rows in origins]
    )
    return positions if chosen is None else positions[chosen]


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """The rows that this worker holds, which all have a positive weight."""

    matrix: BinMatrix
    targets: Targets
    weights: Floats | None = None
    """The sample weights times the class weights, scaled to a mean of 1; None if all are alike."""
    communicator: Communicator
    n_threads: int
    device: Device | None = None
    """The GPU that boosts on these rows, or None for the CPU."""
    n_validation: int = 0
    """The number of rows, at the end, that are the user's validation set. A cluster has none."""
    texts: Mapping[int, Words] = field(default_factory=dict)
    """The words of each text column, of which the matrix has only the commonest."""
    origins: Origins = ()

    @classmethod
    def of(
        cls,
        matrix: BinMatrix,
        targets: Targets,
        n_threads: int,
        *,
        class_weight: Any = None,
        communicator: Communicator | None = None,
        validation: Targets | None = None,
    ) -> Dataset:
        """Weigh the rows of a matrix, in which those of any validation set come last."""
        parts = [targets] if validation is None else [targets, validation]
        scaled = [
            training_weights(part, class_weight, communicator or Communicator(len(part)), n_threads)
            for part in parts
        ]
        weights = scaled[0]
        if validation is not None and any(part is not None for part in scaled):
            pairs = zip(parts, scaled, strict=True)
            weights = np.concatenate([np.ones(len(p)) if w is None else w for p, w in pairs])
        return cls(
            matrix=matrix,
            targets=Targets.concatenate(parts),
            weights=weights,
            communicator=communicator or Communicator(matrix.n_rows),
            n_threads=n_threads,
            n_validation=matrix.n_rows - len(targets),
        )

    @property
    def n_classes(self) -> int:
        return self.targets.n_classes

    @property
    def n_training(self) -> int:
        """The number of training rows on all workers."""
        return self.communicator.total_rows - self.n_validation

    @property
    def training_rows(self) -> slice:
        return slice(self.matrix.n_rows - self.n_validation)

    @cached_property
    def core(self) -> CoreDataset:
        return self.core_with(self.targets.y)

    def core_with(self, y: NDArray[Any]) -> CoreDataset:
        """Return the core's view of these rows, with this in place of their y."""
        labels, numbers = (y, None) if self.n_classes else (None, y)
        return CoreDataset(
            labels, numbers, self.n_classes, self.weights, self.communicator.core, self.n_threads
        )

    @_CachedTotal
    def prior(self) -> Floats:
        """The classes' shares of the training rows' weight, or each target's mean."""
        y, communicator = self.targets.y[self.training_rows], self.communicator
        if self.n_classes:
            weights = self._training_weights
            totals = totals_by(y, self.n_classes, weights, communicator, self.n_threads)
            return totals / totals.sum()
        # A constant target is its own mean, whatever the rounding of the weights.
        means = []
        for column in np.atleast_2d(y.T):
            low, high = column.min(initial=np.inf), column.max(initial=-np.inf)
            means.append(np.clip(self.mean(column), communicator.min(low), communicator.max(high)))
        return np.array(means)

    @_CachedTotal
    def fingerprint(self) -> int:
        """A hash of the table, which does not depend on how it is shared among workers."""
        first_row, targets = self.communicator.first_row, self.targets
        offsets = () if targets.offset is None else targets.offset.T
        y, *others = np.atleast_2d(targets.y.astype(np.float64, copy=False).T)
        part = self.matrix.checksum(first_row, self.n_threads)
        for key, column in enumerate(
            [
                y,
                self.weights,
                targets.groups,
                targets.time,
                *offsets,
                targets.event,
                *others,
                targets.treatment,
            ]
        ):
            if column is not None:
                part += checksum(column, first_row, key)
        total = self.communicator.sum(np.array([part % 2**64], np.uint64).view(np.int64))
        return (int(total[0]) + self.matrix.bins_checksum()) % 2**53

    def mean(self, values: Floats) -> float:
        """Return the weighted mean of these values over all workers' training rows."""
        terms = values[self.training_rows]
        if (weights := self._training_weights) is not None:
            terms = terms * weights
        total = self.communicator.exact_sums(np.ascontiguousarray(terms), None, 1, self.n_threads)
        return float(total[0] / self.n_training)

    def means(self, columns: Floats) -> Floats:
        return np.array([self.mean(column) for column in columns.T])

    def quantile(self, values: Floats, alpha: float) -> float:
        """Return a weighted quantile of these values over all workers' training rows."""
        values, weights = values[self.training_rows], self._training_weights
        return self.communicator.quantile(values, weights, alpha, self.n_threads)

    def totals(
        self, bins: NDArray[np.int32], n_bins: int, values: NDArray[Any] | None = None
    ) -> Floats:
        """Return each bin's weighted sum of the values, or its weight."""
        terms = self.weights
        if values is not None:
            terms = values.astype(np.float64, copy=False) if terms is None else terms * values
        return totals_by(bins, n_bins, terms, self.communicator, self.n_threads)

    def sample(self, rows: Rows, size: int | None) -> Rows:
        """Return this worker's share of at most `size` of all the workers' `rows`."""
        if size is None:
            return rows
        lengths = self.communicator.stack(np.array([len(rows)], np.int64)).ravel()
        before = int(lengths[: self.communicator.rank].sum())
        return rows[sample_rows(size, int(lengths.sum()), before, len(rows))]

    def gather(self, rows: Rows, features: list[int]) -> BinMatrix:
        """Collect these rows from every worker, as a matrix of these features."""
        matrix = self.matrix
        local = np.stack([matrix.column(j).take(rows) for j in features])
        bins = self.communicator.concatenate(local.T)
        chosen = [matrix.features[j] for j in features], [matrix.bins[j] for j in features]
        gathered = BinMatrix(matrix.schema, *chosen, len(bins))
        for j in range(len(features)):
            gathered.column(j)[:] = bins[:, j]
        return gathered

    def gather_targets(self, rows: Rows) -> Targets:
        """Collect the targets of these rows from every worker."""
        local, concatenate = self.targets.take(rows), self.communicator.concatenate
        arrays: dict[str, Any] = {name: concatenate(array) for name, array in local.arrays.items()}
        return replace(local, **arrays)

    @property
    def _training_weights(self) -> Floats | None:
        return None if self.weights is None else self.weights[self.training_rows]
