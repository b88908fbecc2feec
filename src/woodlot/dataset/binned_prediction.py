"""Predicting training rows from their bins, which are all that a worker keeps of them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats, Rows
from woodlot.backend.bin_matrix import BinMatrix
from woodlot.backend.core_table import read_features
from woodlot.backend.predictor import Predictor
from woodlot.data.features import Feature
from woodlot.data.reading.source import canonical_csc
from woodlot.data.schema import Schema
from woodlot.data.table import Table
from woodlot.data.text.words import Words
from woodlot.model.bins import Bins
from woodlot.model.ensemble import Model

_CELLS_AT_ONCE = 1 << 21
_SPLITS_AT_ONCE = 1 << 16


class BinnedPredictor:
    """A predictor for one fold model, which reads only the features that its trees split on."""

    def __init__(
        self,
        model: Model,
        fold: int,
        matrix: BinMatrix,
        n_threads: int,
        texts: Mapping[int, Words] | None = None,
    ) -> None:
        """Prepare a fold model. With `texts`, word scores are prediction's and not out of fold."""
        fold_model = model.fold_models[fold]
        trees = fold_model.trees
        used = _used_features(trees.feature, len(fold_model.features))
        self.features = [fold_model.features[j] for j in used]
        self._stored = _stored_values(matrix, used) if matrix.n_sparse else None
        self._readers = [] if self._stored else [_reader(matrix, j, texts or {}) for j in used]
        plain = tuple(
            Feature(i, "category" if feature.reading == "category" else "number")
            for i, feature in enumerate(self.features)
        )
        if used[-1] >= len(used):
            places = np.searchsorted(used, np.arange(used[-1] + 1)).astype(np.int32)
            trees = replace(trees, feature=places.take(trees.feature))
        schema = Schema(tuple(model.schema.columns[f.column] for f in self.features), named=False)
        alone = replace(fold_model, features=plain, trees=trees)
        model = replace(model, schema=schema, fold_models=(alone,), trend=None, summary=None)
        self.predictor = Predictor(model, n_threads)

    def table(self, rows: Rows) -> Table:
        """Return values that take the same paths as these rows do. The rows must ascend."""
        if self._stored:
            return self._stored.take(rows)
        return Table(tuple(values.take(bins[rows]) for bins, values in self._readers), len(rows))

    def blocks(self, rows: Rows, cells_a_row: int = 0) -> Iterator[Rows]:
        """Cut the rows into at least one block, each small enough to take little memory."""
        step = max(64, _CELLS_AT_ONCE // max(cells_a_row, len(self._readers), 1))
        return (rows[start : start + step] for start in range(0, max(1, len(rows)), step))

    def scores(self, rows: Rows) -> Floats:
        """Return the raw scores of these rows, without any trend or offset."""
        return np.concatenate([self.predictor.scores(self.table(b)) for b in self.blocks(rows)])


@dataclass(frozen=True, eq=False)
class HeldOutRows:
    """Some training rows, and the trees that were not grown on them."""

    predictor: BinnedPredictor
    rows: Rows
    voters: NDArray[np.bool_] | None = None
    """A forest's mask by tree and row, which is True where the tree never drew the row."""

    def scores(self, table: Table) -> Floats:
        """Score a table of these rows, without any offset. A row with no voter gets NaN."""
        trees = self.predictor.predictor
        return (
            trees.scores(table) if self.voters is None else trees.scores_among(table, self.voters)
        )


def _used_features(by_split: NDArray[np.int32], n_features: int) -> list[int]:
    """Return the features that the splits use, and at least one.

    A forest has millions of splits, but its first few usually use every feature.
    """
    is_used = np.zeros(max(n_features, 1), bool)
    for start in range(0, len(by_split), _SPLITS_AT_ONCE):
        is_used[by_split[start : start + _SPLITS_AT_ONCE]] = True
        if is_used.all():
            break
    return np.flatnonzero(is_used).tolist() or [0]


def _stored_values(matrix: BinMatrix, used: list[int]) -> Table:
    """Return the features of a sparse matrix, as a sparse table."""
    from scipy.sparse import csc_array, hstack

    is_listed = np.array([j < matrix.n_sparse and _has_zero(matrix.bins[j]) for j in used])
    listed, others = (np.array(used)[mask].tolist() for mask in (is_listed, ~is_listed))
    starts, rows, bins, _ = matrix.entries(listed)
    by_bin = [values_by_bin(matrix, j) for j in listed]
    first_cells = np.cumsum([0, *map(len, by_bin)])[:-1]
    values = np.concatenate([[], *by_bin])[np.repeat(first_cells, np.diff(starts)) + bins]
    parts = [csc_array((values, rows, starts), (matrix.n_rows, len(listed)))]
    for codes, by_code in (_reader(matrix, j, {}) for j in others):
        parts.append(csc_array(by_code.take(codes)[:, None]))
    order = np.argsort(listed + others)
    return Table(canonical_csc(hstack(parts, format="csc")[:, order]), matrix.n_rows)


def _has_zero(bins: Bins) -> bool:
    """Tell whether 0 can stand for the values in its bin."""
    return not bins.exact or not len(bins.bounds) or 0.0 in bins.bounds


def values_by_bin(matrix: BinMatrix, j: int) -> Floats:
    """Return a value from each of a feature's bins, which takes the same paths as all the bin's."""
    feature = matrix.features[j]
    if feature.reading == "category":
        return np.arange(-1.0, matrix.schema.columns[feature.column].n_codes)
    return np.concatenate([[np.nan], matrix.bins[j].bounds, [np.inf]])


def _reader(
    matrix: BinMatrix, j: int, texts: Mapping[int, Words]
) -> tuple[NDArray[np.integer], Floats]:
    """Return each row's bin, and a value for each bin."""
    feature = matrix.features[j]
    if feature.is_encoding and feature.column in texts:
        table = Table((texts[feature.column],) * (feature.column + 1), matrix.n_rows)
        return np.arange(matrix.n_rows), read_features(table, [feature], matrix.schema)[0]
    if feature.is_encoding and feature.lookup is not None:
        # A training row's own bin leaves out its fold, which prediction does not.
        codes = next(i for i, f in enumerate(matrix.features) if f.column == feature.column)
        return matrix.column(codes), feature.lookup
    return matrix.column(j), values_by_bin(matrix, j)
