"""Target encoding of text: a linear model of the words, whose score is one more feature.

Trees ask about one word at a time, and so are poor at adding up many faint signs. The model is a
ridge regression that holds a word back less the more its rows' mean target stands out, as naive
Bayes would judge it.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats, Rows
from woodlot.backend.bin_matrix import BinMatrix
from woodlot.backend.binning import quantile_bins, sample_size
from woodlot.backend.core_table import read_features
from woodlot.data.features import Feature
from woodlot.data.table import Table
from woodlot.data.text.words import Words
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.encoding.target_encoding import Statistic, statistics_of
from woodlot.dataset.splitting.splitters import TRAIN, Split

_SMOOTHING = 5.0
"""A word's mean is shrunk as if it had this many more average rows."""
_PENALTY = 10.0
"""The penalty on the coefficient of a word whose mean stands out by one standard deviation."""
_LEAST_CONTRAST = 1e-3
_STEPS = 8
_BITS = 30
"""Terms are rounded to this many bits, so that a sum over 2^31 rows is exact in any order."""


def encode_words(
    data: Dataset,
    matrices: Sequence[BinMatrix],
    splits: Sequence[Split],
    max_bins: int,
    start: Floats,
) -> Iterator[BinMatrix]:
    """Yield each split's matrix, with the scores of the data's texts added.

    Which rows a score may learn from, and `start`, are as in `encode_targets`.
    """
    statistics = list(statistics_of(data, start))
    by_column = [_WordModels(data, column, statistics) for column in data.texts]
    sample = data.sample(np.arange(data.training_rows.stop), sample_size(max_bins))
    for base, split in zip(matrices, splits, strict=True):
        scored = [pair for models in by_column for pair in models.scores(split)]
        samples = [data.communicator.concatenate(scores[sample]) for _, scores in scored]
        bins = quantile_bins(samples, max_bins, data.n_threads)
        matrix = BinMatrix(base.schema, [f for f, _ in scored], bins, base.n_rows, base)
        for j, (_, scores) in enumerate(scored, len(base.features)):
            matrix.column(j)[:] = matrix.bins[j].bounds.searchsorted(scores) + 1
        yield matrix


class _WordModels:
    """The linear models of one text column. Splits with the same parts share many of them."""

    def __init__(self, data: Dataset, column: int, statistics: Sequence[Statistic]) -> None:
        self._data, self._column, self._statistics = data, column, statistics
        self._schema, words = data.matrix.schema, data.texts[column]
        self._by_row = words
        self._by_word = words.transposed(len(self._schema.columns[column].words))
        self._table = Table((words,) * (column + 1), data.matrix.n_rows)
        self._fitted: dict[tuple[int, bytes], list[Feature]] = {}

    def scores(self, split: Split) -> list[tuple[Feature, Floats]]:
        """Return each statistic's feature, and the value of it that each row trains with."""
        scores = np.empty((len(self._statistics), self._table.n_rows))
        for part in range(split.roles.size):
            rows = np.flatnonzero(split.parts == part)
            features = self._features(split, split.visible_parts(part))
            scores[:, rows] = read_features(
                self._table.take(rows), features, self._schema, self._data.n_threads
            )
        return list(zip(self._features(split, split.roles.ravel() == TRAIN), scores, strict=True))

    def _features(self, split: Split, parts: NDArray[np.bool_]) -> list[Feature]:
        """Return a feature for each statistic, fitted on the rows of these parts."""
        key = id(split.parts), parts.tobytes()
        if key not in self._fitted:
            rows = np.flatnonzero(parts[split.parts])
            ridge = _Ridge(self._data, self._by_row, self._by_word, rows)
            self._fitted[key] = [
                Feature(self._column, "word_sum", ridge.fit(mean, excess), f"{label} by its words")
                for label, mean, excess in self._statistics
            ]
        return self._fitted[key]


class _Ridge:
    """A ridge regression on some rows of every worker. Every sum over rows is of integers."""

    def __init__(self, data: Dataset, by_row: Words, by_word: Words, rows: Rows) -> None:
        self._data, self._by_row, self._by_word, self._rows = data, by_row, by_word, rows
        self._weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
        self._total, self._counts = self._sums(np.ones(len(rows)))

    def fit(self, mean: float, excess: Floats) -> Floats:
        """Return the score of a text without words, and then what each word adds."""
        counts, y = self._counts, excess[self._rows]
        lookup = np.concatenate([[mean], np.zeros(len(counts))])
        if not self._total:
            return lookup
        y = y - self._sums(y)[0] / self._total
        largest = self._data.communicator.max(np.abs(y).max(initial=0.0))
        y = y / (largest or 1.0)
        deviation = np.sqrt(self._sums(y * y)[0] / self._total)
        if not deviation:
            return lookup
        _, excesses = self._sums(y)
        contrasts = excesses / (counts + _SMOOTHING) / deviation
        lookup[1:] = largest * self._solve(excesses, _PENALTY / (contrasts**2 + _LEAST_CONTRAST))
        lookup[0] -= (counts * lookup[1:]).sum() / self._total
        return lookup

    def _solve(self, residual: Floats, penalties: Floats) -> Floats:
        """Take a few preconditioned conjugate gradient steps on the centred normal equations."""
        shares = self._counts / self._total
        diagonal = self._counts * (1 - shares).clip(0) + penalties
        solution, direction, size = np.zeros(len(shares)), np.zeros(len(shares)), 1.0
        for _ in range(_STEPS):
            # NumPy's own sums, since those of BLAS differ with the threads and the processor.
            before, size = size, (residual**2 / diagonal).sum()
            if size < 1e-20:
                break
            direction = residual / diagonal + size / before * direction
            integers, unit = _rounded(direction, np.abs(direction).max())
            sums = self._by_row.sums(integers, self._data.n_threads)[self._rows]
            scores = sums * unit - (shares * direction).sum()
            change = self._sums(scores)[1] + penalties * direction
            step = size / (direction * change).sum()
            solution, residual = solution + step * direction, residual - step * change
        return solution

    def _sums(self, values: Floats) -> tuple[float, Floats]:
        """Return the weighted sum over all the rows, and over the rows that have each word."""
        terms, communicator = self._weights * values, self._data.communicator
        integers, unit = _rounded(terms, communicator.max(np.abs(terms).max(initial=0.0)))
        of_all_rows = np.zeros(self._data.matrix.n_rows, np.int64)
        of_all_rows[self._rows] = integers
        by_word = self._by_word.sums(of_all_rows, self._data.n_threads)
        counts = communicator.sum(np.append(by_word, integers.sum()))
        sums = counts.astype(np.float64) * unit
        return float(sums[-1]), sums[:-1]


def _rounded(values: Floats, largest: float) -> tuple[NDArray[np.int64], float]:
    """Round values to whole multiples of a power of two. Return the multiples and that unit."""
    exponent = int(np.frexp(largest)[1]) - _BITS
    return np.rint(np.ldexp(values, -exponent)).astype(np.int64), float(np.ldexp(1.0, exponent))
