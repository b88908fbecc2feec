"""Choosing the bins from all the partitions, and turning each partition into them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.algorithms.training import Plan
from woodlot.dask.cluster import Cluster
from woodlot.dask.survey import Partition, Piece, Place, Survey, Targets
from woodlot.data.features import Feature
from woodlot.engine.binned_table import BinnedTable
from woodlot.engine.binning import (
    Distinct,
    find_distinct,
    merge_distinct,
    quantile_bins,
    sample_size,
    without_constant_parts,
)
from woodlot.engine.keys import sample_rows
from woodlot.engine.source import read_features
from woodlot.model.bins import Bins

_Sample = tuple[list[Distinct], NDArray[np.float64]]
"""A partition's distinct values, and its share of the sampled rows, by feature."""


@dataclass(frozen=True, eq=False)
class BinnedPart:
    """All that stays in memory of a partition."""

    columns: list[NDArray[Any]]
    targets: Targets
    place: Place

    def __sizeof__(self) -> int:
        """Tells Dask when to spill it to disk."""
        arrays = *self.columns, self.targets.target, self.targets.weights, self.targets.rows
        return sum(array.nbytes for array in arrays if array is not None)


@dataclass(frozen=True, eq=False)
class Binning:
    survey: Survey
    features: tuple[Feature, ...]
    bins: tuple[Bins, ...]

    def empty_table(self, n_rows: int) -> BinnedTable:
        return BinnedTable(self.survey.schema, self.features, self.bins, n_rows)

    @property
    def bytes_a_row(self) -> int:
        table = self.empty_table(0)
        return sum(table.column(j).itemsize for j in range(len(self.features)))

    def bin(self, place: Place, partition: Partition) -> BinnedPart:
        table, targets = self.survey.encode(partition, place)
        binned = self.empty_table(table.n_rows)
        binned.fill(table, 0, 1)
        # A view of the target could keep all the partition's values alive.
        weights = None if targets.weights is None else targets.weights.copy()
        targets = replace(targets, target=targets.target.copy(), weights=weights)
        return BinnedPart([binned.column(j) for j in range(len(self.features))], targets, place)


def learn_binning(cluster: Cluster, pieces: Sequence[Piece], survey: Survey, plan: Plan) -> Binning:
    """The bins that one machine would choose."""
    features, max_bins = plan.features(survey.schema), plan.max_bins
    task = partial(_sample, survey, features, max_bins)
    samples = cluster.run((partial(task, place), partition) for place, partition in pieces)
    bins = []
    for j in range(len(features)):
        values = merge_distinct([distinct[j] for distinct, _ in samples], max_bins)
        if values is None:
            bins.append(quantile_bins(np.concatenate([rows[j] for _, rows in samples]), max_bins))
        else:
            bins.append(Bins(values, True))
    return Binning(survey, *without_constant_parts(features, bins))


def _sample(
    survey: Survey, features: Sequence[Feature], max_bins: int, place: Place, partition: Partition
) -> _Sample:
    table, _ = survey.encode(partition, place)
    rows = sample_rows(sample_size(max_bins), survey.n_rows, place.first_row, place.n_rows)
    return (
        find_distinct(table, features, survey.schema, max_bins, 1),
        read_features(table.take(rows), features, survey.schema),
    )
