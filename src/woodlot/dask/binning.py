"""Choosing the bins from all the partitions, and turning each partition into them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats, Rows
from woodlot.backend.bin_matrix import BinMatrix
from woodlot.backend.binning import (
    Distinct,
    choose_bins,
    find_distinct,
    merge_distinct,
    sample_size,
    without_useless_parts,
)
from woodlot.backend.core_table import read_features
from woodlot.backend.keys import sample_rows
from woodlot.dask.cluster import Cluster
from woodlot.dask.survey import Piece, Place, Survey
from woodlot.data.features import Feature
from woodlot.data.text.words import Words
from woodlot.dataset.targets import FitArguments, Targets
from woodlot.model.bins import Bins
from woodlot.training.plan import Plan

_Sample = tuple[list[Distinct], Floats]
"""A partition's distinct values, and its share of the sampled rows, by feature."""


@dataclass(frozen=True, eq=False)
class BinnedPart:
    """All that stays in memory of a partition."""

    columns: list[NDArray[Any]]
    targets: Targets
    rows: Rows | None
    """The positions of its rows of positive weight, if any were dropped."""
    place: Place
    texts: dict[int, Words]

    def __sizeof__(self) -> int:
        """Tells Dask when to spill it to disk."""
        words = (array for text in self.texts.values() for array in text)
        arrays = *self.columns, *self.targets.arrays.values(), self.rows, *words
        return sum(array.nbytes for array in arrays if array is not None)


@dataclass(frozen=True, eq=False)
class Binning:
    survey: Survey
    features: tuple[Feature, ...]
    bins: tuple[Bins, ...]

    def empty_matrix(self, n_rows: int) -> BinMatrix:
        return BinMatrix(self.survey.schema, self.features, self.bins, n_rows)

    @property
    def bytes_a_row(self) -> int:
        matrix = self.empty_matrix(0)
        return sum(matrix.column(j).itemsize for j in range(len(self.features)))

    def bin(self, place: Place, partition: FitArguments) -> BinnedPart:
        table, targets, rows = self.survey.encode(partition, place)
        binned = self.empty_matrix(table.n_rows)
        binned.fill(table, 0, 1)
        # A view of the target could keep all the partition's values alive.
        targets = replace(targets, **{name: own.copy() for name, own in targets.arrays.items()})
        columns = [binned.column(j) for j in range(len(self.features))]
        return BinnedPart(columns, targets, rows, place, table.all_words())


def learn_binning(cluster: Cluster, pieces: Sequence[Piece], survey: Survey, plan: Plan) -> Binning:
    """The bins that one machine would choose."""
    features, max_bins = plan.features(survey.schema), plan.max_bins
    task = partial(_sample, survey, features, max_bins)
    samples = cluster.run((partial(task, place), partition) for place, partition in pieces)
    by_feature = zip(*(distinct for distinct, _ in samples), strict=True)

    def sample_of(chosen: list[int]) -> Iterator[Floats]:
        return (np.concatenate([values[j] for _, values in samples]) for j in chosen)

    distinct = [merge_distinct(parts, max_bins) for parts in by_feature]
    bins = choose_bins(features, survey.schema, distinct, sample_of, max_bins)
    return Binning(survey, *without_useless_parts(features, bins))


def _sample(
    survey: Survey,
    features: Sequence[Feature],
    max_bins: int,
    place: Place,
    partition: FitArguments,
) -> _Sample:
    table, *_ = survey.encode(partition, place)
    rows = sample_rows(sample_size(max_bins), survey.n_rows, place.first_row, place.n_rows)
    return (
        find_distinct(table, features, survey.schema, max_bins, 1),
        read_features(table.take(rows), features, survey.schema),
    )
