"""Deciding whether a column holds prose, and which of its terms a model knows.

Both depend only on how many rows hold each text, and so not on their order or their partitions.
"""

import heapq
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping

from woodlot import _core
from woodlot.data.column import MAX_WORDS, Category
from woodlot.data.text.tokens import IDEOGRAPHS, UNSPACED_LETTERS, core_text, whole_term

_LONGEST_TERM = 60
_FEWEST_ROWS_OF_A_LABEL, _MOST_LABELS_KEPT = 3, 5000
"""A whole text that is in this many rows is a term too, if it is among this many commonest."""
_BYTES_SAMPLED = 20_000_000
"""The sample's size in UTF-8, where a script without spaces counts more, as its n-grams do."""
_CHARACTERS_OF_A_TEXT = 100_000
"""The most characters sampled from one text, so that a few huge texts do not fill the sample."""

_TEXTS_EXAMINED = 500
_FEWEST_WORDS = 2.5
_LEAST_SHARE_UNIQUE = 0.1
"""The share of rows with a unique text that makes a column varied: as many later ones are new."""
_MANY_UNIQUE = 30
_MOST_LABELS, _LONG_LABEL = 255, 8
"""A column with more texts than this, of this many words, is prose even if every text repeats."""
_WORDS_A_CHARACTER = {re.compile(f"[{IDEOGRAPHS}]"): 0.4, re.compile(f"[{UNSPACED_LETTERS}]"): 0.15}
_UNSPACED = re.compile(f"[{IDEOGRAPHS}{UNSPACED_LETTERS}]")
_LETTER = re.compile(r"[^\W\d_]")
_SIGN_OF_A_CODE = re.compile(r"[\d@/\\_=]")


def is_prose(counts: Mapping[Category, int]) -> bool:
    """Tell whether the texts have several words each, and are too varied to be categories."""
    n_unique, n_rows = sum(n == 1 for n in counts.values()), sum(counts.values())
    # One stock answer, such as "no comment", may fill most rows as a missing value would.
    n_others = n_rows - max(counts.values(), default=0)
    is_varied = n_unique >= min(_LEAST_SHARE_UNIQUE * n_rows, max(n_others / 2, _MANY_UNIQUE))
    if not counts or (not is_varied and len(counts) <= _MOST_LABELS):
        return False
    sample = heapq.nsmallest(_TEXTS_EXAMINED, map(str, counts), key=_shuffled)
    n_words = sum(_count_words(text[:1000]) for text in sample) / len(sample)
    return n_words >= (_FEWEST_WORDS if is_varied else _LONG_LABEL)


def learn_vocabulary(
    counts: Mapping[Category, int], n_rows: int, n_threads: int
) -> tuple[str, ...]:
    """Return the terms in the most rows, commonest first, except those in one row or in all.

    The common whole texts come last. Two labels may have much the same words and yet be different
    things, so each stays a separate category.
    """
    sample, labels = list(_sample(counts)), _common_labels(counts, n_rows)
    texts, weights = [core_text(text) for text, _ in sample], [n for _, n in sample]
    most = MAX_WORDS - len(labels)
    return (*_core.commonest_terms(texts, weights, n_rows, _LONGEST_TERM, most, n_threads), *labels)


def _common_labels(counts: Mapping[Category, int], n_rows: int) -> list[str]:
    n_rows_with: Counter[str] = Counter()
    for value, n in counts.items():
        if whole := whole_term(str(value)):
            n_rows_with[whole] += n
    kept = [term for term, n in n_rows_with.items() if _FEWEST_ROWS_OF_A_LABEL <= n < n_rows]
    return sorted(sorted(kept), key=n_rows_with.__getitem__, reverse=True)[:_MOST_LABELS_KEPT]


def _sample(counts: Mapping[Category, int]) -> Iterator[tuple[str, int]]:
    """Yield texts and their counts until the sample is full: repeated ones, then random ones."""
    room = _BYTES_SAMPLED
    for value in sorted(counts, key=lambda value: (-counts[value], _shuffled(str(value)))):
        text = str(value)[:_CHARACTERS_OF_A_TEXT]
        yield text, counts[value]
        room -= len(text.encode(errors="surrogatepass"))
        if room <= 0:
            return


def _shuffled(text: str) -> tuple[int, str]:
    return zlib.crc32(text.encode(errors="surrogatepass")), text


def _count_words(text: str) -> float:
    """Count a text's words. A code or address counts 0, and a likely name (a later capital) 1/3."""
    unspaced = sum(n * len(script.findall(text)) for script, n in _WORDS_A_CHARACTER.items())
    chunks = (
        chunk for chunk in _UNSPACED.sub(" ", text).split() if not _SIGN_OF_A_CODE.search(chunk)
    )
    initials = [letter[0] for letter in map(_LETTER.search, chunks) if letter]
    return unspaced + len(initials) - 2 / 3 * sum(map(str.isupper, initials[1:]))
