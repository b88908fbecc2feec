"""What a model is trained on, and its totals over all workers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.backend.bin_matrix import BinMatrix
from woodlot.backend.communicator import Communicator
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


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """This worker's rows, all of positive weight."""

    matrix: BinMatrix
    targets: Targets
    weights: Floats | None = None
    """As `training_weights` gives them."""
    communicator: Communicator
    n_threads: int
    n_validation: int = 0
    """The last rows, which are the user's validation set. A cluster has none."""
    texts: Mapping[int, Words] = field(default_factory=dict)
    """Each text column's words, of which the matrix has only the commonest."""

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
        texts: Mapping[int, Words] | None = None,
    ) -> Dataset:
        """The matrix has the validation set's rows last. Each set's weights have a mean of 1."""
        parts = [targets] if validation is None else [targets, validation]
        scaled = [
            training_weights(part, class_weight, communicator or Communicator(len(part)), n_threads)
            for part in parts
        ]
        weights = scaled[0]
        if validation is not None and any(own is not None for own in scaled):
            pairs = zip(parts, scaled, strict=True)
            weights = np.concatenate([np.ones(len(p)) if w is None else w for p, w in pairs])
        return cls(
            matrix=matrix,
            targets=Targets.concatenate(parts),
            weights=weights,
            communicator=communicator or Communicator(matrix.n_rows),
            n_threads=n_threads,
            n_validation=matrix.n_rows - len(targets),
            texts=texts or {},
        )

    @property
    def n_classes(self) -> int:
        return self.targets.n_classes

    @property
    def n_training(self) -> int:
        """Over all workers."""
        return self.communicator.total_rows - self.n_validation

    @property
    def training_rows(self) -> slice:
        return slice(self.matrix.n_rows - self.n_validation)

    @cached_property
    def core(self) -> CoreDataset:
        y = self.targets.y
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
        for own in np.atleast_2d(y.T):
            low, high = own.min(initial=np.inf), own.max(initial=-np.inf)
            means.append(np.clip(self.mean(own), communicator.min(low), communicator.max(high)))
        return np.array(means)

    @_CachedTotal
    def fingerprint(self) -> int:
        """The same for the same table, however it is shared among workers."""
        first_row, targets = self.communicator.first_row, self.targets
        offsets = () if targets.offset is None else targets.offset.T
        y, *others = np.atleast_2d(targets.y.astype(np.float64, copy=False).T)
        own = self.matrix.checksum(first_row, self.n_threads)
        for key, column in enumerate(
            [y, self.weights, targets.groups, targets.time, *offsets, targets.event, *others]
        ):
            if column is not None:
                own += checksum(column, first_row, key)
        total = self.communicator.sum(np.array([own % 2**64], np.uint64).view(np.int64))
        return (int(total[0]) + self.matrix.bins_checksum()) % 2**53

    def mean(self, values: Floats) -> float:
        """By weight, over the training rows."""
        terms = values[self.training_rows]
        if (weights := self._training_weights) is not None:
            terms = terms * weights
        total = self.communicator.exact_sums(np.ascontiguousarray(terms), None, 1, self.n_threads)
        return float(total[0] / self.n_training)

    def means(self, columns: Floats) -> Floats:
        return np.array([self.mean(column) for column in columns.T])

    def quantile(self, values: Floats, alpha: float) -> float:
        """By weight, over the training rows."""
        own, weights = values[self.training_rows], self._training_weights
        return self.communicator.quantile(own, weights, alpha, self.n_threads)

    def totals(
        self, bins: NDArray[np.int32], n_bins: int, values: NDArray[Any] | None = None
    ) -> Floats:
        """Each bin's weighted sum of the values, or its weight."""
        terms = self.weights
        if values is not None:
            terms = values.astype(np.float64, copy=False) if terms is None else terms * values
        return totals_by(bins, n_bins, terms, self.communicator, self.n_threads)

    def sample(self, rows: NDArray[np.int64], size: int | None) -> NDArray[np.int64]:
        """This worker's share of at most `size` of all the workers' `rows`."""
        if size is None:
            return rows
        lengths = self.communicator.stack(np.array([len(rows)], np.int64)).ravel()
        before = int(lengths[: self.communicator.rank].sum())
        return rows[sample_rows(size, int(lengths.sum()), before, len(rows))]

    def gather(self, rows: NDArray[np.int64], features: list[int]) -> BinMatrix:
        """These rows of every worker, as a matrix of these features."""
        matrix = self.matrix
        own = np.stack([matrix.column(j)[rows] for j in features], axis=1)
        bins = self.communicator.concatenate(own.astype(np.int64))
        chosen = [matrix.features[j] for j in features], [matrix.bins[j] for j in features]
        gathered = BinMatrix(matrix.schema, *chosen, len(bins))
        for j in range(len(features)):
            gathered.column(j)[:] = bins[:, j]
        return gathered

    def gather_targets(self, rows: NDArray[np.int64]) -> Targets:
        """Of these rows of every worker."""
        own, concatenate = self.targets.take(rows), self.communicator.concatenate
        arrays: dict[str, Any] = {
            name: concatenate(array.astype(f"{array.dtype.kind}8")).astype(array.dtype)
            for name, array in own.arrays.items()
        }
        return replace(own, **arrays)

    @property
    def _training_weights(self) -> Floats | None:
        return None if self.weights is None else self.weights[self.training_rows]
