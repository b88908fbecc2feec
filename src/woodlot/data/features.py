"""The features that trees split on. Each is made from one of the user's columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.data.column import Column
from woodlot.data.lazy_tuple import LazyTuple, special_items
from woodlot.data.schema import Schema
from woodlot.data.text.tokens import WHOLE

Reading = Literal[
    "number",
    "category",
    "lookup",
    "word",
    "word_sum",
    "month",
    "day",
    "weekday",
    "day_of_year",
    "hour",
]

WORDS_SPLIT_ON = 1000
"""The number of a vocabulary's commonest terms, and of its whole texts, that become features."""
WORD_COUNT = "known words"
"""The label of the count of a text's words, the only word sum not learnt from the target."""
CONSTANT = "constant"
"""The label of the feature that stands in if every column is ignored."""
ORDER = "order"
"""The label of the lookup that gives an ordered category's rank, and NaN for a missing value."""


@dataclass(frozen=True, slots=True, eq=False)
class Feature:
    """One reading of a column.

    Calendar parts are those of the column's `calendar_zone`. Monday is weekday 1, and an hour has a
    fraction.
    """

    column: int
    reading: Reading
    lookup: Floats | None = None
    """The number that stands for a missing value, then the one for each category's code.

    A "word_sum" is the first number, plus the one for each word that the text has.
    """
    label: str = ""
    """The name of what the numbers of `lookup` measure."""
    word: int = 0
    """The position in the vocabulary of the term whose presence (1 or 0) a "word" feature gives."""

    @property
    def is_derived(self) -> bool:
        return self.reading not in ("number", "category", "word") and self.label != ORDER

    @property
    def is_encoding(self) -> bool:
        """True if the feature's numbers were learnt from the target, for one fold model."""
        return self.lookup is not None and self.label not in (CONSTANT, WORD_COUNT, ORDER)

    def may_be_float32(self, schema: Schema) -> bool:
        """Tell whether the feature is the user's numbers, which may be float32 or float64."""
        is_number = self.reading == "number" and schema.columns[self.column].kind == "number"
        return is_number and not schema.plain_midpoints

    def name(self, schema: Schema) -> str:
        name = schema.names[self.column]
        if self.reading == "word":
            return f"{name} {contains(schema.columns[self.column].words[self.word])}"
        if not self.is_derived:
            return name
        return f"{name} ({self.label or self.reading.replace('_', ' ')})"


def contains(word: str, is_true: bool = True) -> str:
    """Say in words that a text has a term, or lacks it."""
    if word.startswith(WHOLE):
        return f'{"is" if is_true else "is not"} "{word.removeprefix(WHOLE)}"'
    return f'{"contains" if is_true else "does not contain"} "{word}"'


def word_count(j: int, column: Column) -> Feature:
    """Return the feature that counts a text's known words, but not its pairs or whole text."""
    ones = np.array([0, *(" " not in word for word in column.words)], np.float64)
    return Feature(j, "word_sum", ones, WORD_COUNT)


def plain_features(schema: Schema, monotone: Sequence[int] = ()) -> Sequence[Feature]:
    """Return a feature for each column, or for each common word of a text.

    A constant stands in if every column is ignored. An ordered category that has a direction in
    `monotone` is split by its order, not into sets.
    """
    ranked = {j for j, direction in enumerate(monotone) if direction and schema.columns[j].ranks}
    by_column = {
        j: [_rank(j, column)] if j in ranked else _plain(j, column)
        for j, column in special_items(schema.columns)
    }
    if isinstance(schema.columns, LazyTuple) and all(len(f) == 1 for f in by_column.values()):
        special = {j: feature for j, [feature] in by_column.items()}
        return LazyTuple(len(schema.columns), lambda j: Feature(j, "number"), special)
    features = tuple(
        feature
        for j in range(len(schema.columns))
        for feature in (by_column[j] if j in by_column else [Feature(j, "number")])
    )
    return features or (Feature(0, "lookup", np.zeros(1), CONSTANT),)


def calendar_features(schema: Schema) -> tuple[Feature, ...]:
    """Return the recurring parts of each date. The year adds nothing to the date's order."""
    parts: tuple[Reading, ...] = ("month", "day", "weekday", "day_of_year", "hour")
    dates = [j for j, column in special_items(schema.columns) if column.kind == "datetime"]
    return tuple(Feature(j, part) for j in dates for part in parts)


def are_categories(features: Sequence[Feature]) -> NDArray[np.bool_]:
    answers = np.zeros(len(features), bool)
    answers[[j for j, feature in special_items(features) if feature.reading == "category"]] = True
    return answers


def _rank(j: int, column: Column) -> Feature:
    return Feature(j, "lookup", np.array([np.nan, *column.ranks]), ORDER)


def _plain(j: int, column: Column) -> list[Feature]:
    if column.kind == "ignored":
        return []
    if column.kind == "text":
        n_terms, n_whole = len(column.words), sum(word.startswith(WHOLE) for word in column.words)
        parts = range(n_terms - n_whole), range(n_terms - n_whole, n_terms)
        numbers = [word for part in parts for word in part[:WORDS_SPLIT_ON]]
        return [*(Feature(j, "word", word=word) for word in numbers), word_count(j, column)]
    return [Feature(j, "category" if column.kind == "category" else "number")]
