"""The treatment of a causal forest: which of its two values each row has, and which is which."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from woodlot.arrays import Floats
from woodlot.data.categories import as_category
from woodlot.data.column import Category
from woodlot.data.reading.cells import Numbers, kind_of
from woodlot.data.reading.series import read_cells
from woodlot.data.reading.vector import refuse_missing
from woodlot.data.targets.row_arguments import column_or_array, described
from woodlot.data.warning import warn

Treatments = tuple[Category, ...]
"""A treatment's values. Once they are in order, the control's comes first."""

_CONTROL_NAMES = frozenset(
    {"control", "controls", "ctrl", "ctl", "placebo", "sham", "holdout", "baseline", "untreated"}
    | {"unexposed", "none", "false"}
)
_TREATED_NAMES = frozenset(
    {"treated", "treatment", "treat", "trt", "test", "variant", "exposed", "intervention"}
    | {"experiment", "experimental", "yes", "true"}
)
_PAIRS = frozenset(
    {("n", "y"), ("f", "t"), ("c", "t"), ("0", "1"), ("off", "on"), ("inactive", "active")}
    | {("old", "new"), ("pre", "post"), ("before", "after")}
)
"""Names of a control and of a treatment that mean little unless they come together."""
_NEGATIONS = frozenset({"no", "not", "non", "without"})
_HINTS_OF_CONTROL = _CONTROL_NAMES | _NEGATIONS | {"usual", "standard"}
_FILLERS = frozenset({"group", "arm"})


def read_treatment(X: Any, treatment: Any, known: Treatments) -> tuple[Treatments, Floats]:
    """Return the treatment's values, or those that are `known`, and each row's place among them."""
    title = described("treatment", treatment)
    cells = read_cells(column_or_array(X, treatment, "treatment"), title)
    refuse_missing(cells.missing(), title)
    coded = cells.coded()
    used = [None if value is None else as_category(value) for value in coded.used_values()]
    found = tuple(dict.fromkeys(value for value in used if value is not None))
    kinds = {cells.kind} if isinstance(cells, Numbers) else set(map(kind_of, found))
    if kinds & {"datetime", "time", "duration"}:
        raise ValueError(f"{title} holds dates or times. Turn it into yes or no.")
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
        if (treated := as_category(treated)) not in values:
            raise ValueError(
                f"treated is {treated!r:.60}, but the treatment's values are {first!r:.60} and "
                f"{second!r:.60}."
            )
        return (first, second) if treated == second else (second, first)
    if not isinstance(second, str):
        # Surveys write 1 for yes and 2 for no.
        is_sure = values != (1, 2)
    else:
        words = _words(first), _words(second)
        forwards, backwards = (
            _are_control_and_treated(*words),
            _are_control_and_treated(*words[::-1]),
        )
        is_sure, hints = forwards != backwards, [not _HINTS_OF_CONTROL.isdisjoint(w) for w in words]
        if backwards if is_sure else hints == [False, True]:
            first, second = second, first
    if not is_sure:
        warn(
            f"The effect is that of {second!r:.60} against {first!r:.60}, which is a guess. Set "
            f"treated={second!r:.60} to confirm that, or treated={first!r:.60} to reverse it."
        )
    return first, second


def _words(value: Category) -> list[str]:
    return [word for word in re.findall(r"[^\W_]+", str(value).lower()) if word not in _FILLERS]


def _are_control_and_treated(first: list[str], second: list[str]) -> bool:
    """Tell whether two labels' words plainly name the control and then the treatment.

    A word within a longer label is not enough, as "10% off" and "treatment as usual" show.
    """
    control, treated = " ".join(first), " ".join(second)
    is_negated = bool(first) and first[0] in _NEGATIONS and set(first[1:]) <= set(second)
    return (
        is_negated
        or (control, treated) in _PAIRS
        or control in _CONTROL_NAMES
        or (treated in _TREATED_NAMES and treated not in first)
    )


def _refuse_more_than_two(values: Treatments, title: str) -> None:
    if len(values) > 2:
        examples = ", ".join(f"{value!r:.40}" for value in values[:4])
        raise ValueError(
            f"{title} must have two values, but it has {len(values):,}, such as {examples}. Keep "
            "the rows of one treatment and of the control, or turn a dose into yes or no."
        )
