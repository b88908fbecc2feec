"""A column's categories: their one spelling, their order, and finding a value among them."""

import math
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from woodlot.data.column import MAX_CODES, Category, Column

UNSEEN = -2
_LONGEST_COMPOSED = 2000
"""The longest text that is normalised. A longer one is no label, and may take quadratic time."""
_BEYOND_ALL_CODES = 2**40


def composed(text: str) -> str:
    """Return Unicode's standard form of a text, where a letter and its accent are one character."""
    is_kept = text.isascii() or len(text) > _LONGEST_COMPOSED
    return text if is_kept else unicodedata.normalize("NFC", text)


def as_category(value: Any) -> Category:
    """Return the category of a value. 3.0 becomes 3, and infinity text, since JSON lacks it."""
    if isinstance(value, str):
        return composed(value)
    if not isinstance(value, float):
        return value
    if value.is_integer():
        return int(value)
    return value if math.isfinite(value) else str(value)


def commonest_first(counts: Mapping[Category, int]) -> tuple[Category, ...]:
    """Sort categories by falling count. Ties go by value, with numbers before text."""
    numbers: list[Category] = sorted(value for value in counts if not isinstance(value, str))
    texts: list[Category] = sorted(value for value in counts if isinstance(value, str))
    return tuple(sorted(numbers + texts, key=counts.__getitem__, reverse=True))


def parse_number(text: str) -> int | float | None:
    if "_" in text:  # Python reads "2020_01" as a number; nobody else does.
        return None
    for parse in (int, float):
        try:
            return parse(text)
        except ValueError:
            continue
    return None


class CategoryIndex:
    """A look-up of codes, for values that may be spelt or typed unlike their categories.

    An equal category always wins. Failing that, a value matches one if it is the only one that
    is the same but for case, surrounding spaces and how accents are encoded, or the same number.
    Two texts are never compared as numbers, so "1234" is not "01234".
    """

    def __init__(self, column: Column) -> None:
        self._name = column.name
        self._unseen_number = column.n_codes - 1 if column.last_takes_unseen else UNSEEN
        ends_in_text = column.last_takes_unseen and isinstance(column.categories[-1], str)
        self._unseen_text = self._unseen_number if ends_in_text else UNSEEN
        self._code_rule = column.code_rule
        self._rounded: dict[type, set[float]] = {}
        self._exact = {
            category: min(i, MAX_CODES - 1) for i, category in enumerate(column.categories)
        }

    def code(self, value: Any) -> int:
        """Return the code of a text, number or boolean: -1 if it is missing, or UNSEEN if new."""
        if value is None:
            return -1
        if self._code_rule:
            return self._foreign_code(value)
        # An imported model, or one from an early file, may have categories that are not composed.
        if (code := self._exact.get(value)) is not None:
            return code
        category = as_category(value)
        code = self._exact.get(category, UNSEEN)
        if code == UNSEEN and not isinstance(category, str):
            self._refuse_shared_number(category)
        if code == UNSEEN:
            code = self._by_spelling.get(_spelling(category), UNSEEN)
        if code != UNSEEN:
            return code
        if not isinstance(category, str):
            return self._by_number.get(_number_key(category), self._unseen_number)
        number = parse_number(category)
        return self._unseen_text if number is None else self._exact.get(number, self._unseen_number)

    def _foreign_code(self, value: Any) -> int:
        """Read a number as the library that trained an imported model reads a category's code."""
        rule, number = self._code_rule, parse_number(value) if isinstance(value, str) else value
        if number is None or (rule == "whole" and math.isfinite(number) and number % 1):
            raise ValueError(
                f"Column {self._name!r} holds {value!r:.60}, which is no code of a category. The "
                "imported model takes the whole numbers that it was trained on."
            )
        if number != number:
            return -1
        number = min(max(number, -1), _BEYOND_ALL_CODES)
        whole = math.floor(np.float32(number)) if rule == "floor" else int(number)
        return self._exact.get(whole, self._unseen_number)

    def exact_code(self, value: str | int | None) -> int | None:
        """Return the code of a value that is missing or equal to a category, and otherwise None."""
        return -1 if value is None else self._exact.get(value)

    def refuse_rounded(self, values: Iterable[Any], precision: type) -> None:
        """Refuse a float that a long whole-number category would round to at this precision."""
        if self._code_rule:
            return
        if precision not in self._rounded:
            with np.errstate(over="ignore"):
                pairs = [(n, float(precision(n))) for n in self._exact if isinstance(n, int)]
            self._rounded[precision] = {near for n, near in pairs if near != n}
        rounded = self._rounded[precision]
        for value in values if rounded else ():
            if isinstance(value, float) and value in rounded:
                raise ValueError(
                    f"Column {self._name!r} holds the float {value!r}, which has too few digits "
                    "to tell the training categories apart. Pass the column as integers or as text."
                )

    def _refuse_shared_number(self, number: float) -> None:
        """Refuse a number such as 1.1 where the categories include both "1.1" and "1.10"."""
        if self._by_number.get(_number_key(number)) == UNSEEN:
            raise ValueError(
                f"Column {self._name!r} holds the number {number!r}, but several training "
                "categories are ways of writing it. Pass the column as text, or read its file "
                "with read_table(path, model=model)."
            )

    @cached_property
    def _by_spelling(self) -> dict[Any, int]:
        return _unambiguous((_spelling(category), code) for category, code in self._exact.items())

    @cached_property
    def _by_number(self) -> dict[Any, int]:
        numbers = (
            (parse_number(category) if isinstance(category, str) else category, code)
            for category, code in self._exact.items()
        )
        return _unambiguous((_number_key(n), code) for n, code in numbers if n is not None)


def _spelling(category: Category) -> str:
    return composed(composed(str(category)).strip().casefold())


def _number_key(number: float) -> float:
    """Return a key under which a fraction is the same in float32 as in float64."""
    is_fraction = isinstance(number, float) and math.isfinite(number) and not number.is_integer()
    return float(np.float32(number)) if is_fraction else number


def _unambiguous(pairs: Iterable[tuple[Any, int]]) -> dict[Any, int]:
    codes: dict[Any, int] = {}
    for key, code in pairs:
        codes[key] = UNSEEN if key in codes else code
    return codes
