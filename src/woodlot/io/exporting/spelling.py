"""Levels and labels in the few types that other runtimes have."""

from __future__ import annotations

from datetime import date, time, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.data.clock import array_microseconds, microseconds
from woodlot.data.column import MAX_CODES, Column, Level
from woodlot.data.levels import LevelIndex


def codes_by_text(column: Column) -> dict[str, int]:
    """The code of each level's text, and of other usual ways to write a number or a boolean."""
    codes: dict[str, int] = {}
    for position, level in enumerate(column.levels):
        code = min(position, MAX_CODES - 1)
        if codes.setdefault(str(level), code) != code:
            raise ValueError(
                f"Column {column.name!r} has {str(level)!r} as two levels, one of them text, which "
                "ONNX cannot tell apart. Give the column one type and fit again."
            )
    index = LevelIndex(column)
    others = (text for level in column.levels for text in _other_spellings(level))
    return {text: code for text in others if (code := index.code(text)) >= 0} | codes


def _other_spellings(level: Level) -> tuple[str, ...]:
    if isinstance(level, bool):
        return str(level).lower(), str(level).upper(), str(int(level)), str(float(level))
    if isinstance(level, float):
        # A level that came from float32 is written as 0.1, though it is 0.10000000149011612.
        with np.errstate(over="ignore"):
            return (str(np.float32(level)),)
    return (f"{level}.0",) if isinstance(level, int) else ()


def plain_labels(classes: NDArray[Any]) -> NDArray[Any]:
    """Booleans, int64 or float64 where they can be, and otherwise text. Times are microseconds."""
    if classes.dtype.kind in "Mm":
        labels = array_microseconds(classes).astype(np.int64).tolist()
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
    if isinstance(label, date | time | timedelta):
        return int(microseconds(label))
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace")
    return label.item() if isinstance(label, np.generic) else label
