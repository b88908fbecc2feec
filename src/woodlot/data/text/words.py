"""A text column once it is encoded: the numbers of each row's terms in the vocabulary."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from woodlot.data.text.tokens import terms_of, whole_term


class Words(NamedTuple):
    """The terms of each row. Row i has `words[starts[i] : starts[i + 1]]`, distinct and sorted."""

    starts: NDArray[np.int64]
    words: NDArray[np.int32]

    @classmethod
    def of(cls, texts: Iterable[str], numbers: Mapping[str, int], keeps_signs: bool) -> Words:
        """Encode texts by the `numbers` of their terms. A term with no number is left out."""
        starts, words = array("q", [0]), array("i")
        for text in texts:
            terms = terms_of(text, keeps_signs)
            if whole := whole_term(text):
                terms.add(whole)
            words.extend(sorted(map(numbers.__getitem__, numbers.keys() & terms)))
            starts.append(len(words))
        return cls(np.array(starts, np.int64), np.array(words, np.int32))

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
