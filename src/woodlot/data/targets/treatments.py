"""The treatment of a causal forest: which of its two values each row has, and which is which."""

import re
from collections.abc import Iterable
from datetime import date, time, timedelta
from typing import Any

import numpy as np

from woodlot.arrays import Floats
from woodlot.data.categories import as_category
from woodlot.data.column import Category
from woodlot.data.reading.series import read_cells
from woodlot.data.reading.vector import refuse_missing
from woodlot.data.targets.row_arguments import column_or_array, described
from woodlot.data.warning import warn

Treatments = tuple[Category, ...]
"""A treatment's values. Once they are in order, the control's comes first."""

_CONTROL_WORDS = frozenset(
    {"control", "controls", "ctrl", "ctl", "placebo", "sham", "holdout", "baseline", "untreated"}
    | {"no", "not", "non", "none", "false", "off", "without", "unexposed", "n", "0"}
)
_TREATED_WORDS = frozenset(
    {"treated", "treatment", "treat", "trt", "test", "variant", "exposed", "intervention"}
    | {"experiment", "experimental", "yes", "true", "on", "with", "y", "1"}
)


def read_treatment(X: Any, treatment: Any, known: Treatments) -> tuple[Treatments, Floats]:
    """Return the treatment's values, or those that are `known`, and each row's place among them."""
    title = described("treatment", treatment)
    cells = read_cells(column_or_array(X, treatment, "treatment"), title)
    refuse_missing(cells.missing(), title)
    coded = cells.coded()
    used = [None if value is None else _as_treatment(value) for value in coded.used_values()]
    found = tuple(dict.fromkeys(value for value in used if value is not None))
    if known and (unknown := [value for value in found if value not in known]):
        raise ValueError(
            f"{title} holds {unknown[0]!r:.60}, but the treatment's values are {known[0]!r:.60} "
            f"and {known[1]!r:.60}."
        )
    _refuse_more_than_two(found, title)
    places: dict[Any, int] = {value: place for place, value in enumerate(known or found)}
    return known or found, coded.spread([places.get(v, 0) for v in used], 0, np.float64)


def control_and_treated(found: Iterable[Category], treated: Any, title: str) -> Treatments:
    """Put a treatment's two values in order. `treated` is the user's choice, or None."""
    values = tuple(sorted(set(found), key=lambda value: (isinstance(value, str), value)))
    _refuse_more_than_two(values, title)
    if len(values) < 2:
        raise ValueError(
            f"{title} is {values[0]!r:.60} in every row. An effect needs both treated rows and "
            "others to compare them with."
        )
    first, second = values
    if treated is not None:
        if (treated := _as_treatment(treated)) not in values:
            raise ValueError(
                f"treated is {treated!r:.60}, but the treatment's values are {first!r:.60} and "
                f"{second!r:.60}."
            )
        return (first, second) if treated == second else (second, first)
    if isinstance(second, str) and _leaning(first) == _leaning(second):
        warn(
            f"The effect is that of {second!r:.60} against {first!r:.60}, which were put in "
            f"alphabetical order. Set treated={second!r:.60} to confirm that, or "
            f"treated={first!r:.60} to reverse it."
        )
    return (second, first) if _leaning(first) > _leaning(second) else (first, second)


def _leaning(value: Category) -> int:
    """Return -1 for a text that names a control, 1 for one that names a treatment, and else 0."""
    words = set(re.findall(r"[^\W_]+", value.lower())) if isinstance(value, str) else set()
    return -1 if words & _CONTROL_WORDS else 1 if words & _TREATED_WORDS else 0


def _as_treatment(value: Any) -> Category:
    return str(value) if isinstance(value, date | time | timedelta) else as_category(value)


def _refuse_more_than_two(values: Treatments, title: str) -> None:
    if len(values) > 2:
        examples = ", ".join(f"{value!r:.40}" for value in values[:4])
        raise ValueError(
            f"{title} must have two values, but it has {len(values):,}, such as {examples}. Keep "
            "the rows of one treatment and of the control, or turn a dose into yes or no."
        )
