"""The values that fall in each cell of an axis, in the user's words."""

import calendar
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from woodlot.data.clock import DAY, HOUR
from woodlot.data.column import Column
from woodlot.data.features import ORDER, Feature
from woodlot.inspection.printing.formatting import (
    TIME_OF_DAY,
    category_text,
    cell_text,
    number_text,
)
from woodlot.model.axes import Axis, Cells, Groups, Ranges
from woodlot.model.ensemble import Model
from woodlot.model.thresholds import nominal_thresholds

Label = tuple[str, ...]
"""A cell's categories, or else its one range. It is empty if no value can fall in the cell."""

_WEEKDAYS, _MONTHS = list(calendar.day_name), list(calendar.month_name)[1:]


def labels_of(axis: Axis, model: Model) -> list[Label]:
    """Return a label for each of an axis's cells, of which the first has the missing values."""
    features = model.fold_models[0].features
    feature = features[axis.feature]
    column = model.schema.columns[feature.column]
    if isinstance(axis, Groups):
        # The rarest categories of a very long list share the last code.
        codes = np.minimum(np.arange(len(column.categories)), column.n_codes - 1)
        groups = _named(axis, codes, list(map(category_text, column.categories)))
        return [("missing or new",), *(tuple(sorted(group)) for group in groups)]
    if feature.label == ORDER:
        names = [category_text(column.categories[code]) for code in np.argsort(column.ranks)]
        return [("missing or new",), *_named(axis, sorted(column.ranks), names)]
    if feature.reading == "word":
        return [(), *_named(axis, [0, 1], ["no", "yes"])]
    if column.kind == "datetime" and feature.reading == "number" and not column.zone:
        # The cuts between plain dates are at midnight or noon, and those dates have no hour.
        has_hour = any(f.column == feature.column and f.reading == "hour" for f in features)
        if not (has_hour or (axis.cuts % (DAY / 2)).any()):
            axis = replace(axis, cuts=axis.cuts // DAY * DAY)
    return [
        () if feature.reading == "word_sum" else ("missing",),
        *_of_numbers(axis, feature, column),
    ]


def _of_numbers(axis: Ranges, feature: Feature, column: Column) -> list[Label]:
    if column.kind == "boolean":
        return _named(axis, [0, 1], ["False", "True"])
    if feature.reading in ("month", "weekday"):
        names = _MONTHS if feature.reading == "month" else _WEEKDAYS
        return _named(axis, range(1, len(names) + 1), names)
    text_of: Callable[[float], str] = partial(cell_text, column)
    if feature.reading == "hour":
        text_of = _clock_text
    elif feature.reading != "number":
        text_of = _whole_text
    elif column.kind == "number":
        text_of = _limit_text
    limits = ["", *map(text_of, axis.cuts.tolist()), ""]
    return [(_range_text(low, high),) for low, high in pairwise(limits)]


def _named(axis: Axis, values: Sequence[int] | Cells, names: Sequence[str]) -> list[Label]:
    """Sort some named values into the cells after that of the missing values."""
    by_cell: list[list[str]] = [[] for _ in range(len(axis))]
    for cell, name in zip(axis.cells_of(np.array(values, np.float64)).tolist(), names, strict=True):
        by_cell[cell].append(name)
    return list(map(tuple, by_cell[1:]))


def _range_text(low: str, high: str) -> str:
    if low and high:
        return f"over {low}, up to {high}"
    return f"over {low}" if low else f"up to {high}" if high else "any value"


def _clock_text(hours: float) -> str:
    return cell_text(TIME_OF_DAY, round(hours * HOUR))


def _whole_text(cut: float) -> str:
    return str(math.floor(cut))


def _limit_text(cut: float) -> str:
    """Write a cut so that any number of up to six digits, or of whole cents, keeps its side."""
    nominal = float(nominal_thresholds(cut))
    if nominal == cut:
        return number_text(cut)
    shortest, in_cents = float(str(np.float32(nominal))), math.floor(cut * 100) / 100
    return number_text(max(shortest, in_cents))
