"""Refusing pandas objects whose indexes show that their rows are in different orders."""

from collections.abc import Mapping
from typing import Any

from woodlot.data.reading.series import is_a


def pandas_indexes(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the index of each argument that is a pandas series or frame, by its title."""
    return {
        title: argument.index
        for title, argument in arguments.items()
        if is_a(argument, "pandas", "DataFrame", "Series")
    }


def check_aligned(arguments: Mapping[str, Any]) -> None:
    """Raise an error if one argument's index is a reordering of another's.

    Rows are paired by position, and pandas pairs them by label. Where the two differ, either may be
    what the user means, and the wrong one gives a worthless model.
    """
    distinct: dict[str, Any] = {}
    for title, index in pandas_indexes(arguments).items():
        if any(index.equals(other) for other in distinct.values()):
            continue
        for other_title, other in distinct.items():
            if _have_same_labels(index, other):
                raise misaligned(other_title, title)
        distinct[title] = index


def _have_same_labels(index: Any, other: Any) -> bool:
    are_alike = len(index) == len(other) and index.nlevels == other.nlevels
    return bool(are_alike and index.isin(other).all() and other.isin(index).all())


def misaligned(first: str, second: str) -> ValueError:
    """Return the error for two arguments whose indexes are reorderings of each other."""
    return ValueError(
        f"{first} and {second} have the same index labels in a different order. To pair their rows "
        f"by label, pass {second}.loc[{first}.index]; to pair them by position, pass "
        f"{second}.to_numpy()."
    )
