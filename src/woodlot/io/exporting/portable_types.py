"""Names, categories and labels in the few types that other runtimes have."""

import string
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from woodlot.data.categories import CategoryIndex, composed, parse_number
from woodlot.data.clock import microseconds
from woodlot.data.column import MAX_CODES, Category, Column

LONGEST_EXPONENT = 700.0
"""The core limits the exponent of a link to this size."""
SPACES = " \t\n\v\f\r"
_BOOLEANS_BY_WORD = {"t": "true", "f": "false", "yes": "true", "no": "false"}
_LOWER_ASCII = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


@dataclass(frozen=True)
class TextCodes:
    """The way to find a text's category in a runtime that knows only ASCII's case and spaces."""

    exact: dict[str, int]
    """The texts that must be looked for first, as they are, because `loose` lacks them."""
    loose: dict[str, int]
    """The codes of texts that have been stripped of `SPACES`, with A to Z in lower case."""
    unseen: int
    """The code of any other text that is not blank."""

    @classmethod
    def of(cls, column: Column) -> Self:
        codes = codes_by_text(column)
        spellings = codes_by_spelling(codes)
        loose = {
            lower_ascii(form.strip(SPACES)): code
            for text, code in codes.items()
            for form in (text, text.lower(), text.upper(), text.title())
            if spellings.get(form.strip().casefold()) == code
        }
        exact = {
            text: code
            for text, code in codes.items()
            if loose.get(lower_ascii(text.strip(SPACES))) != code
        }
        takes_unseen = column.last_takes_unseen and isinstance(column.categories[-1], str)
        return cls(exact, loose, column.n_codes - 1 if takes_unseen else -1)


def codes_when_retyped(column: Column, codes: TextCodes) -> dict[str, int]:
    """Return the codes of text categories that a CSV reader has turned into numbers or booleans.

    Such a reader takes "007" for 7 or 7.0, and "yes" for true. The keys are those values as text.
    """
    index, texts = CategoryIndex(column), (c for c in column.categories if isinstance(c, str))
    numbers = [n for n in map(parse_number, texts) if n is not None and abs(n) < 2**63]
    retyped: dict[str, int] = {}
    for number in numbers:
        # A number that several categories spell is refused by predict, and is unseen here.
        with suppress(ValueError):
            forms = [str(number)] if number % 1 else [str(int(number)), f"{int(number)}.0"]
            retyped |= dict.fromkeys(forms, index.code(number))
    for word, meaning in _BOOLEANS_BY_WORD.items():
        if word in codes.loose:
            retyped[meaning] = codes.loose[word]
    return {text: code for text, code in retyped.items() if code >= 0 and text not in codes.loose}


def is_read_as_text(column: Column) -> bool:
    """Tell whether a column has categories that a double cannot hold."""
    return any(isinstance(c, str) or abs(c) > 2**53 for c in column.categories)


def lower_ascii(text: str) -> str:
    return text.translate(_LOWER_ASCII)


def unlike(name: str, taken: Collection[object]) -> str:
    """Return the name, with as many underscores after it as make it differ from those taken."""
    while name in taken:
        name += "_"
    return name


def codes_by_spelling(codes: Mapping[str, int]) -> dict[str, int]:
    """Return the code of each stripped and case-folded text that stands for only one category."""
    meanings = defaultdict(set)
    for text, code in codes.items():
        meanings[text.strip().casefold()].add(code)
    return {
        spelling: code for spelling, (code, *others) in meanings.items() if spelling and not others
    }


def codes_by_text(column: Column) -> dict[str, int]:
    """Return the code of each category's text, and of other usual ways to write it."""
    codes: dict[str, int] = {}
    for position, category in enumerate(column.categories):
        code = min(position, MAX_CODES - 1)
        if codes.setdefault(str(category), code) != code:
            raise ValueError(
                f"Column {column.name!r} has {str(category)!r} as two categories, one of them "
                "text, which an export cannot tell apart. Give the column one type and fit again."
            )
    index = CategoryIndex(column)
    others = {
        text: index.code(value)
        for category in column.categories
        for text, value in _other_forms(category)
    }
    return {text: code for text, code in others.items() if code >= 0} | codes


def _other_forms(category: Category) -> list[tuple[str, Category]]:
    """Return other ways to write a category, each with the value that it stands for."""
    if isinstance(category, bool):
        texts = (
            str(category).lower(),
            str(category).upper(),
            str(int(category)),
            str(float(category)),
        )
        return [(text, category) for text in texts]
    if isinstance(category, float):
        # A category that came from float32 is written as 0.1, though it is 0.10000000149011612.
        short = str(np.float32(category))
        return [(short, float(short))]
    if isinstance(category, str):
        return [
            (text, text) for text in (composed(category), unicodedata.normalize("NFD", category))
        ]
    return [(f"{category}.0", category)]


def plain_labels(classes: NDArray[Any]) -> NDArray[Any]:
    """Return the labels as booleans, int64, float64 or else text. Times become microseconds."""
    if classes.dtype.kind in "Mm":
        labels = classes.astype(f"{classes.dtype.kind}8[us]").astype(np.int64).tolist()
    else:
        labels = [_plain(label) for label in classes.tolist()]
    types = set(map(type, labels))
    if len(set(labels)) == len(labels):
        if types in ({bool}, {float}):
            return np.array(labels)
        if types == {int} and all(-(2**63) <= label < 2**63 for label in labels):
            return np.array(labels, np.int64)
        return np.array([str(label) for label in labels], object)
    return np.array([str(label) for label in classes], object)


def _plain(label: Any) -> Any:
    if isinstance(label, datetime):  # A float would round one that is centuries from 1970.
        label -= datetime(1970, 1, 1, tzinfo=UTC if label.tzinfo else None)
        return label // timedelta(microseconds=1)
    if isinstance(label, date | time | timedelta):
        return int(microseconds(label))
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace")
    return label.item() if isinstance(label, np.generic) else label


def beyond_ties(threshold: float) -> float:
    """Return an anomaly threshold that another runtime's rounding cannot lift a tied score over.

    The threshold is a quantile of the training rows' scores, so it is often the score of many rows.
    """
    return threshold * (1 + 1e-12)
