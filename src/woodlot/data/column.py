"""What the schema knows about one column."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["number", "boolean", "category", "text", "datetime", "time", "duration", "ignored"]
CodeRule = Literal["truncate", "floor", "whole"]
"""The way a number becomes a code: LightGBM truncates, XGBoost floors, "whole" bars a fraction."""
Category = str | int | float | bool

MAX_CODES = 65_535
"""The number of codes that fit a 16-bit bin beside missing. Rarer categories share the last."""
MAX_WORDS = 20_000
"""The most terms in a text column's vocabulary."""


@dataclass(frozen=True, slots=True)
class Column:
    """One column of the training table.

    A "datetime" counts microseconds from 1970 in UTC, a "time" from midnight.
    """

    name: str
    kind: Kind
    categories: tuple[Category, ...] = ()
    """The categories, commonest first, and then any that a warm start added.

    A category's code is its position, up to the last code.
    """
    zone: str | None = None
    """A datetime's time zone in training, if it had one."""
    n_missing: int | None = None
    """The number of missing values in training, or None if they were not counted."""
    is_identifier: bool = False
    """True if the column had a different value in every training row."""
    words: tuple[str, ...] = ()
    """A text's vocabulary, pairs and n-grams included, commonest first."""
    ranks: tuple[int, ...] = ()
    """Each category's place in the order that its dtype declared, if it declared one."""
    calendar_zone: str | None = None
    """The zone of a datetime's calendar parts, unless that is UTC, as in files of format 1."""
    last_takes_unseen: bool = False
    """True if an unseen number gets the last category's code, as in some imported models.

    If the last category is text, so has any other value that is no category.
    """
    code_rule: CodeRule | None = None
    """The way a number becomes a category, if the categories are another library's bare codes."""
    missing_texts: tuple[str, ...] = ()
    """The texts, such as "n/a", that stood for a missing value among dates or numbers."""
    date_order: str | None = None
    """The order of a date's parts, "ymd", "dmy" or "mdy", if training had text that was not ISO."""
    decimal_mark: str | None = None
    """The decimal mark, a point or a comma, if the column's numbers were text in training."""
    unit: str = ""
    """The unit that was written beside the numbers in training, such as "$", "%" or "kg"."""
    keeps_signs: bool = False
    """True if a text's terms include signs, as in "c++". In files before format 3 they do not."""
    row_range: tuple[int, ...] = ()
    """The lowest value, highest value and margin of a column that numbers rows sorted by target."""
    holds_fractions: bool = False
    """True if the column had many fractions and no number beyond ±1, as percentages do."""

    @property
    def is_read_as_numbers(self) -> bool:
        """Whether the column is read as numbers, as dates and booleans are too."""
        return self.kind not in ("category", "text", "ignored")

    @property
    def n_codes(self) -> int:
        return min(len(self.categories), MAX_CODES)
