"""A text column once it is encoded: the numbers of each row's terms in the vocabulary."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from woodlot import _core
from woodlot.data.text.tokens import core_text, whole_term


class TermNumbers(dict[str, int]):
    """The number of each known term. It must not change once it has been used."""

    @cached_property
    def core(self) -> _core.Vocabulary:
        terms = [term.encode(errors="surrogatepass") for term in self]
        return _core.Vocabulary(terms, list(self.values()))

    def __getstate__(self) -> None:
        """Leave the core's copy out of a pickle."""


class Words(NamedTuple):
    """The terms of each row. Row i has `words[starts[i] : starts[i + 1]]`, distinct and sorted."""

    starts: NDArray[np.int64]
    words: NDArray[np.int32]

    @classmethod
    def of(
        cls, texts: Sequence[str], numbers: TermNumbers, keeps_signs: bool, n_threads: int = 1
    ) -> Words:
        """Encode texts by the `numbers` of their terms. A term with no number is left out."""
        wholes = [numbers.get(whole, -1) if whole else -1 for whole in map(whole_term, texts)]
        prepared = [core_text(text, keeps_signs) for text in texts]
        return cls(*numbers.core.encode(prepared, wholes, keeps_signs, n_threads))

    @classmethod
    def of_matrix(cls, matrix: Any) -> Words:
        """Read the terms from a SciPy CSR array with sorted indices."""
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32))

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.starts)

    def take(self, rows: NDArray[Any]) -> Words:
        """Return the rows at these positions, which may be in any order. -1 is the last row."""
        lengths = self.lengths[rows]
        starts = _starts(lengths)
        positions = np.repeat(self.starts[:-1][rows] - starts[:-1], lengths)
        positions += np.arange(len(positions))
        return Words(starts, self.words[positions])

    def transposed(self, n_words: int) -> Words:
        """Return the rows that have each word, in the same form."""
        return Words.of_matrix(self.matrix(n_words).tocsc())

    def sums(self, values: NDArray[np.int64], n_threads: int) -> NDArray[np.int64]:
        """Return each row's sum of the values of its words."""
        return _core.sums_of_lists(self.starts, self.words, values, n_threads)

    def matrix(self, n_words: int) -> Any:
        """Return a SciPy CSR array of int64, with a 1 where a row has a word."""
        from scipy.sparse import csr_array

        ones = np.ones(len(self.words), np.int64)
        starts = self.starts.astype(np.int32) if len(ones) < 2**31 else self.starts
        return csr_array((ones, self.words, starts), shape=(len(starts) - 1, n_words))


def join_words(parts: Sequence[dict[int, Words]]) -> dict[int, Words]:
    """Join the text columns of a table's parts, end to end."""
    if len(parts) == 1:
        return parts[0]
    return {
        j: Words(
            _starts(np.concatenate([part[j].lengths for part in parts])),
            np.concatenate([part[j].words for part in parts]),
        )
        for j in parts[0]
    }


def _starts(lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(lengths)])
