"""What the schema knows about one column."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Kind = Literal["number", "boolean", "category", "text", "datetime", "time", "duration", "ignored"]
CodeRule = Literal["truncate", "floor", "whole"]
"""LightGBM drops a fraction, and XGBoost rounds a float32 down. "whole" allows no fraction."""
Category = str | int | float | bool

MAX_CODES = 65_535
"""Codes fit a 16-bit bin beside the missing value's. Any rarer categories share the last code."""
MAX_WORDS = 20_000
"""The size of a text column's vocabulary."""


@dataclass(frozen=True, slots=True)
class Column:
    """One column of the training table.

    A "datetime" counts microseconds from 1970 in UTC, a "time" from midnight.
    """

    name: str
    kind: Kind
    categories: tuple[Category, ...] = ()
    """Commonest first. A category's code is its position, up to the last code."""
    zone: str | None = None
    """A datetime's time zone in training, if it had one."""
    n_missing: int | None = None
    """Missing values in training, where they were counted."""
    is_identifier: bool = False
    """Whether every training row had a value of its own, as an identifier does."""
    words: tuple[str, ...] = ()
    """A text's vocabulary, pairs and n-grams included, commonest first."""
    ranks: tuple[int, ...] = ()
    """Each category's place in the order that its dtype declared, if it declared one."""
    calendar_zone: str | None = None
    """The zone of a datetime's calendar parts, unless that is UTC, as in files of format 1."""
    last_takes_unseen: bool = False
    """Whether a number that is no category has the last code, as in some imported models.

    If the last category is text, so has any other value that is no category.
    """
    code_rule: CodeRule | None = None
    """How a number becomes a category, if these are another library's codes, with no names."""
    missing_texts: tuple[str, ...] = ()
    """The texts, such as "n/a", that stood for a missing value among dates or numbers."""
    date_order: str | None = None
    """The order of a date's parts, "ymd", "dmy" or "mdy", if training had text that was not ISO."""
    decimal_mark: str | None = None
    """A point or a comma, if the column's numbers were given as text in training."""
    unit: str = ""
    """What was written beside those numbers, such as "$", "%" or "kg"."""
    keeps_signs: bool = False
    """Whether a text's terms include signs, as in "c++". In files before format 3 they do not."""
    row_range: tuple[int, ...] = ()
    """If it numbers rows sorted by their target: its lowest, its highest, and a margin for both."""
    holds_fractions: bool = False
    """Whether training had many fractions and no number beyond ±1, as percentages would give."""

    @property
    def n_codes(self) -> int:
        return min(len(self.categories), MAX_CODES)
