"""Encoded values and figures in the user's terms."""

import math
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import numpy as np

from woodlot.data.clock import time_zone
from woodlot.data.column import Category, Column

TIME_OF_DAY = Column("", "time")
"""The column by which `cell_text` writes the hour of a date as a time."""
_EPOCH = datetime(1970, 1, 1)


def value_of(column: Column, number: float) -> Any:
    """Return an encoded cell's Python value, None if it is missing, or a text's word count."""
    if math.isnan(number) or column.kind == "ignored":
        return None
    if column.kind == "category":
        return column.categories[int(number)] if number >= 0 else None
    if column.kind == "boolean":
        return bool(number)
    if column.kind in ("number", "text"):
        return float(number)
    try:
        length = timedelta(microseconds=math.floor(number))
        if column.kind == "duration":
            return length
        moment = _EPOCH + length
        if column.zone:
            return moment.replace(tzinfo=UTC).astimezone(time_zone(column.zone))
    except OverflowError:
        # Beyond Python's years 1 to 9999.
        return float(number)
    return moment.time() if column.kind == "time" else moment


def cell_text(column: Column, number: float) -> str:
    value = value_of(column, number)
    if value is None:
        return "ignored" if column.kind == "ignored" else "missing"
    if column.kind == "category":
        return category_text(value)
    if column.kind == "text":
        return counted(int(value), "known word")
    if isinstance(value, float):
        # A number that came as float32 has no more digits than that holds.
        is_single = abs(value) < 2**24 and float(np.float32(value)) == value
        return number_text(float(str(np.float32(value))) if is_single else value)
    if isinstance(value, timedelta):
        if 0 < abs(number) < 1000:
            return f"{number:.7g} µs"
        return f"-{-value}" if number < 0 else str(value)
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def excerpt(text: str | None, most: int = 60) -> str:
    """Return the beginning of a text cell, quoted and on one line."""
    if text is None:
        return "missing"
    return repr(text if len(text) <= most else text[: most - 1] + "…")


def category_text(category: Category) -> str:
    """Write a category, in quotes if it could be taken for part of the sentence around it."""
    text = str(category)
    is_plain = text == text.strip() and text not in ("", "missing") and not set(text) & set(",{}")
    return text if is_plain else repr(text)


def new_category_text(name: str) -> str:
    return f"{category_text(name)} (new)"


def number_text(number: float) -> str:
    return repr(float(number) + 0.0).removesuffix(".0")


def places_for(number: float) -> int:
    """Return the places, at least two, that give a finite, non-zero number six digits."""
    return max(2, 5 - math.floor(math.log10(abs(number))))


def figure(number: float) -> str:
    """Write a number with four decimal places, or with four digits if those would hide it."""
    if math.isnan(number):
        return ""
    is_ordinary = number == 0 or 1e-3 <= abs(number) < 1e15
    return f"{number + 0.0:.4f}" if is_ordinary else f"{number:.3e}"


def significant(value: float) -> str:
    """Write a number with about four significant digits, and every digit before the point."""
    if not math.isfinite(value):
        return "-"
    if 1000 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:#.4g}".rstrip(".") if value else "0"


def listed(items: Iterable[Any], most: int = 12, between: str = ", ") -> str:
    texts = list(map(str, items))
    if len(texts) <= most:
        return between.join(texts)
    return f"{between.join(texts[: most - 1])} and {len(texts) - most + 1:,} more"


def counted(n: int, noun: str, plural: str = "") -> str:
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def function_name(function: Any) -> str:
    """Return a function's name, without the memory address that its `repr` may have."""
    if isinstance(function, partial):
        return function_name(function.func)
    if hasattr(function, "__name__"):
        return str(function.__name__)
    text = repr(function)
    return type(function).__name__ if " at 0x" in text else text
