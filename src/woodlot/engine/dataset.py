"""What a model is trained on, and its totals over all workers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from woodlot import _core
from woodlot.engine.binned_table import BinnedTable
from woodlot.engine.keys import draw_below, sample_rows
from woodlot.engine.peers import Peers

T = TypeVar("T")


class _CachedTotal(Generic[T]):
    """A cached property that waits for other peers, which may be threads of this process.

    Python 3.11's `cached_property` holds one lock for all instances, so they would never come.
    """

    def __init__(self, compute: Callable[[Dataset], T]) -> None:
        self._compute = compute

    def __get__(self, data: Dataset, owner: type) -> T:
        return vars(data).setdefault(self._compute.__name__, self._compute(data))


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """This worker's rows, all of positive weight."""

    table: BinnedTable
    target: NDArray[Any]
    """Contiguous: float64 numbers, or int32 positions among the classes."""
    classes: NDArray[Any] | None = None
    target_name: str | None = None
    weights: NDArray[np.float64] | None = None
    """As `scale_weights` gives them."""
    peers: Peers
    n_threads: int
    n_validation: int = 0
    """The last rows, which are the user's validation set. A cluster has none."""

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    @property
    def n_training(self) -> int:
        """Over all workers."""
        return self.peers.total_rows - self.n_validation

    @cached_property
    def core(self) -> _core.Rows:
        labels, numbers = (self.target, None) if self.n_classes else (None, self.target)
        return _core.Rows(
            labels, numbers, self.n_classes, self.weights, self.peers.core, self.n_threads
        )

    @_CachedTotal
    def prior(self) -> NDArray[np.float64]:
        """The classes' shares of the training rows' weight, or the target's mean."""
        target, weights = self._training_part()
        if self.n_classes:
            totals = _totals(weights, target, self.n_classes, self.peers, self.n_threads)
            return totals / totals.sum()
        # A constant target is its own mean, whatever the rounding of the weights.
        top = self.peers.max(target.max(initial=-np.inf))
        bottom = -self.peers.max(-target.min(initial=np.inf))
        terms = target if weights is None else target * weights
        total = _core.exact_sums(terms, None, 1, self.peers.core, self.n_threads)
        return np.clip(total / self.n_training, bottom, top)

    @_CachedTotal
    def fingerprint(self) -> int:
        """The same for the same table, however it is shared among workers."""
        first_row = self.peers.first_row
        own = self.table.checksum(first_row, self.n_threads)
        for key, column in enumerate([self.target, self.weights]):
            if column is not None:
                bits = column.astype(np.float64, copy=False).view(np.uint64)
                own += _core.checksum(bits, first_row, key)
        total = self.peers.sum(np.array([own % 2**64], np.uint64).view(np.int64))
        return (int(total[0]) + self.table.bins_checksum()) % 2**53

    def quantile(self, level: float, distance_from: float | None = None) -> float:
        """Of the training rows' targets, or of their distances from a value."""
        target, weights = self._training_part()
        values = target if distance_from is None else np.abs(target - distance_from)
        return _core.quantile(values, weights, level, self.peers.core, self.n_threads)

    def totals(
        self, groups: NDArray[np.int32], n_groups: int, values: NDArray[Any] | None = None
    ) -> NDArray[np.float64]:
        """Each group's weighted sum of the values, or its weight."""
        terms = self.weights
        if values is not None:
            terms = values.astype(np.float64, copy=False) if terms is None else terms * values
        return _totals(terms, groups, n_groups, self.peers, self.n_threads)

    def folds(self, n_folds: int, key: int) -> NDArray[np.int32]:
        """Each row's fold. The validation rows have one more of their own.

        Each run of `n_folds` rows of one class is dealt round the folds from a random one.
        """
        target, _ = self._training_part()
        labels = target.astype(np.int16) if self.n_classes else np.zeros(len(target), np.int16)
        counts = self.peers.stack(np.bincount(labels, minlength=self.n_classes or 1))
        totals, own = counts.sum(axis=0), counts[self.peers.rank]
        earlier = np.cumsum(totals) - totals + counts[: self.peers.rank].sum(axis=0)
        places = np.arange(len(labels)) + np.repeat(earlier - (np.cumsum(own) - own), own)
        folds = np.full(self.table.n_rows, n_folds, np.int32)
        turns = draw_below(key, places // n_folds, n_folds)
        folds[np.argsort(labels, kind="stable")] = (places + turns) % n_folds
        return folds

    def sample(self, rows: NDArray[np.int64], size: int) -> NDArray[np.int64]:
        """Positions in `rows`: this worker's share of at most `size` of all the workers'."""
        lengths = self.peers.stack(np.array([len(rows)], np.int64)).ravel()
        return sample_rows(
            size, int(lengths.sum()), int(lengths[: self.peers.rank].sum()), len(rows)
        )

    def gather(self, rows: NDArray[np.int64], features: list[int]) -> BinnedTable:
        """These rows of every worker, as a table of these features."""
        table = self.table
        own = np.stack([table.column(j)[rows] for j in features], axis=1)
        bins = self.peers.concatenate(own.astype(np.int64))
        chosen = [table.features[j] for j in features], [table.bins[j] for j in features]
        gathered = BinnedTable(table.schema, *chosen, len(bins))
        for j in range(len(features)):
            gathered.column(j)[:] = bins[:, j]
        return gathered

    def _training_part(self) -> tuple[NDArray[Any], NDArray[np.float64] | None]:
        end = self.table.n_rows - self.n_validation
        return self.target[:end], None if self.weights is None else self.weights[:end]


def scale_weights(
    weights: NDArray[np.float64] | None, peers: Peers, n_threads: int
) -> NDArray[np.float64] | None:
    """Positive weights scaled to mean 1; None if they are all alike."""
    if weights is None:
        return None
    largest = peers.max(weights.max(initial=0.0))
    if -peers.max(-weights.min(initial=np.inf)) == largest:
        return None
    # Rounded to 40 bits, weights that differ by a common factor nearly always become the same.
    fractions, exponents = np.frexp(np.maximum(weights / largest, 1e-250))
    shares = np.ldexp(np.round(fractions * 2.0**40), exponents - 40)
    return shares * (peers.total_rows / _core.exact_sums(shares, None, 1, peers.core, n_threads)[0])


def balance_classes(
    weights: NDArray[np.float64] | None,
    labels: NDArray[np.int32],
    n_classes: int,
    peers: Peers,
    n_threads: int,
) -> NDArray[np.float64] | None:
    """Scaled weights under which every class weighs the same."""
    weights = scale_weights(weights, peers, n_threads)
    totals = np.maximum(_totals(weights, labels, n_classes, peers, n_threads), 1e-250)
    return scale_weights((1.0 if weights is None else weights) / totals[labels], peers, n_threads)


def _totals(
    terms: NDArray[np.float64] | None,
    groups: NDArray[np.int32],
    n_groups: int,
    peers: Peers,
    n_threads: int,
) -> NDArray[np.float64]:
    if terms is None:
        return peers.sum(np.bincount(groups, minlength=n_groups)).astype(np.float64)
    return _core.exact_sums(terms, groups, n_groups, peers.core, n_threads)
