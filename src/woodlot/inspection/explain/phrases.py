"""A row's values in words that can go in a letter."""

import math
import unicodedata

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.data.column import Column
from woodlot.inspection.printing.formatting import cell_text, places_for

Texts = NDArray[np.object_]

_LONGEST_TEXT = 60


def values_in_words(column: Column, numbers: Floats) -> Texts:
    """Return encoded cells as the user would write them, with None for a missing value."""
    distinct, positions = np.unique(numbers, return_inverse=True)
    return np.array([_value(column, number) for number in distinct.tolist()], object)[positions]


def text_in_words(text: str | None) -> str | None:
    """Return the beginning of a cell of free text, on one line."""
    if text is None:
        return None
    line = " ".join(text.split())
    return line if len(line) <= _LONGEST_TEXT else line[: _LONGEST_TEXT - 1] + "…"


def phrase(name: str, column: Column, value: str | None, is_new: bool) -> str:
    """Say that a column has a value. `is_new` marks a category that training never saw."""
    if value is None:
        return f"{name} is missing"
    if column.kind == "text":
        return f'{name} says "{value}"'
    if is_new:
        return f"{name} is {value}, which is not a known value"
    return f'{name} is "{value}"' if value == "missing" else f"{name} is {value}"


def _value(column: Column, number: float) -> str | None:
    if column.kind == "category":
        return str(column.categories[int(number)]) if number >= 0 else None
    if math.isnan(number):
        return None
    if column.kind == "number":
        return _amount(column, number)
    text = cell_text(column, number)
    return text.lower() if column.kind == "boolean" else text.removesuffix(", 0:00:00")


def _amount(column: Column, number: float) -> str:
    """Write a number with its unit. A fraction keeps six digits, and at least two places."""
    unit = column.unit
    number = number * 100 if unit == "%" else number
    if number and math.isfinite(number):
        number = round(number, places_for(number))
    digits = np.format_float_positional(number + 0.0, trim="-")
    digits = digits if len(digits) <= 20 else f"{number:.6g}"
    digits = digits.replace(".", column.decimal_mark or ".")
    if unit in ("", "%"):
        return digits + unit
    if unicodedata.category(unit[-1]) == "Sc" and column.decimal_mark != ",":
        return f"-{unit}{digits[1:]}" if number < 0 else unit + digits
    return f"{digits} {unit}"
