"""The second and third passes over a table's pieces, which choose its bins and fill them in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats, Rows
from woodlot.backend import binning
from woodlot.backend.bin_matrix import BinMatrix
from woodlot.backend.communicator import Communicator
from woodlot.backend.core_table import read_features
from woodlot.backend.keys import sample_rows
from woodlot.data.features import Feature
from woodlot.data.text.words import Words, join_words
from woodlot.dataset.dataset import Dataset, Place
from woodlot.dataset.pieces import EncodedRows, Piece, Pieces
from woodlot.dataset.survey import Survey
from woodlot.dataset.targets import Targets
from woodlot.model.bins import Bins


@dataclass(frozen=True, eq=False)
class BinnedRows:
    """A piece's rows as bins, which is all that need stay in memory of a partition."""

    columns: list[NDArray[Any]]
    targets: Targets
    rows: Rows | None
    """The rows' positions in the piece, if any were dropped."""
    place: Place
    texts: dict[int, Words]
    is_sparse = False

    @classmethod
    def of(cls, rows: EncodedRows, columns: list[NDArray[Any]]) -> BinnedRows:
        # A view of the target could keep all the piece's values alive.
        copies = {name: array.copy() for name, array in rows.targets.arrays.items()}
        return cls(columns, replace(rows.targets, **copies), rows.rows, rows.place, rows.texts)

    def write_bins(self, matrix: BinMatrix, first_row: int, n_threads: int) -> None:
        for j, bins in enumerate(self.columns):
            matrix.column(j)[first_row : first_row + len(bins)] = bins

    def __sizeof__(self) -> int:
        """Return the size in bytes, from which Dask decides when to spill to disk."""
        words = (array for text in self.texts.values() for array in text)
        arrays = *self.columns, *self.targets.arrays.values(), self.rows, *words
        return sum(array.nbytes for array in arrays if array is not None)


@dataclass(frozen=True, eq=False)
class Binning:
    """A surveyed table's features, and the bins of each."""

    survey: Survey
    features: Sequence[Feature]
    bins: Sequence[Bins]

    def empty_matrix(self, n_rows: int, sparse: bool = False) -> BinMatrix:
        return BinMatrix(self.survey.shape.schema, self.features, self.bins, n_rows, sparse=sparse)

    def bin(self, place: Place, piece: Piece) -> BinnedRows:
        encoded, matrix = self.survey.encode(place, piece), self.empty_matrix(place.n_rows)
        encoded.write_bins(matrix, 0, 1)
        return BinnedRows.of(encoded, [matrix.column(j) for j in range(len(self.features))])

    def widened(self, rows: EncodedRows, n_threads: int) -> Binning:
        """Return bins in which these other rows take the same paths as their values would."""
        schema = self.survey.shape.schema
        bins = binning.widen_bins(self.bins, rows.table, self.features, schema, n_threads)
        return replace(self, bins=bins)


def learn_bins(
    pieces: Pieces, survey: Survey, features: Sequence[Feature], max_bins: int, n_threads: int
) -> Sequence[Bins]:
    """Choose the features' bins, which do not depend on how the table is cut into pieces."""
    shape, places = survey.shape, survey.places

    def learn_alone(place: Place, piece: Piece) -> Sequence[Bins]:
        table = survey.encode(place, piece).table
        return binning.learn_bins(table, features, shape.schema, max_bins, n_threads)

    def sample(place: Place, piece: Piece) -> tuple[list[binning.Distinct], Floats]:
        table, size = survey.encode(place, piece).table, binning.sample_size(max_bins)
        rows = sample_rows(size, shape.n_rows, place.first_row, place.n_rows)
        distinct = binning.find_distinct(table, features, shape.schema, max_bins, n_threads)
        return distinct, read_features(table.take(rows), features, shape.schema, n_threads)

    # A lone piece need not read a sample of the features that turn out to have few values.
    if len(places) == 1:
        return pieces.map({i: partial(learn_alone, at) for i, at in places.items()}, itemgetter(0))
    samples = pieces.map({i: partial(sample, at) for i, at in places.items()}, list)

    def sample_of(chosen: list[int]) -> list[Floats]:
        return [np.concatenate([values[j] for _, values in samples]) for j in chosen]

    by_feature = zip(*(distinct for distinct, _ in samples), strict=True)
    distinct = [binning.merge_distinct(parts, max_bins) for parts in by_feature]
    return binning.choose_bins(features, shape.schema, distinct, sample_of, max_bins, n_threads)


def build_dataset(
    bins: Binning,
    parts: Sequence[EncodedRows | BinnedRows],
    n_threads: int,
    communicator: Communicator | None = None,
) -> Dataset:
    """Put one worker's pieces together. The rows of any validation set come last."""
    validation = bins.survey.validation
    everything = [*parts, validation] if validation else parts
    matrix = bins.empty_matrix(sum(len(part.targets) for part in everything), parts[0].is_sparse)
    first_row = 0
    for part in everything:
        part.write_bins(matrix, first_row, n_threads)
        first_row += len(part.targets)
    return dataset_of(matrix, bins.survey, parts, n_threads, communicator)


def dataset_of(
    matrix: BinMatrix,
    survey: Survey,
    parts: Sequence[EncodedRows | BinnedRows],
    n_threads: int,
    communicator: Communicator | None = None,
) -> Dataset:
    """Add the pieces' targets and words to a matrix that already holds their bins."""
    validation = survey.validation
    everything = [*parts, validation] if validation else parts
    data = Dataset.of(
        matrix,
        Targets.concatenate([part.targets for part in parts]),
        n_threads,
        class_weight=survey.reader.class_weight,
        communicator=communicator,
        validation=validation.targets if validation else None,
    )
    texts = join_words([part.texts for part in everything])
    return replace(data, texts=texts, origins=[(part.place, part.rows) for part in parts])
