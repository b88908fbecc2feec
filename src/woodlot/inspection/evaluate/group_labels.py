"""Reading the argument `by` of `evaluate`: which group each row is in."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Rows
from woodlot.data.clock import microseconds
from woodlot.data.column import Column
from woodlot.data.reading.cells import Cells, Coded, Numbers, kind_of
from woodlot.data.reading.series import read_cells
from woodlot.data.reading.vector import vector_name
from woodlot.data.table import Table
from woodlot.data.targets.row_arguments import column_or_array
from woodlot.inspection.arguments import read_columns
from woodlot.inspection.printing.abbreviation import brief_cell
from woodlot.inspection.printing.formatting import cell_text
from woodlot.model.ensemble import Model

MOST_GROUPS = 100
MOST_NUMBERS, N_RANGES = 20, 5
"""Numbers or dates that have more distinct values than the first are cut into that many ranges."""


@dataclass(frozen=True, eq=False)
class Grouping:
    title: str
    """The name of the column, or "group" if it has none."""
    rows: dict[str, Rows]
    """The ascending positions of each group's rows, by the group's name."""


def read_grouping(model: Model, X: Any, by: Any, rows: Rows, table: Table) -> Grouping:
    """Group the rows of X that are at these positions, of which `table` has the values."""
    schema = model.schema
    if isinstance(by, list | tuple) and 0 < len(by) < len(rows) and str(by[0]) in schema.names:
        raise ValueError("by takes one column. To cross several, join their values into one.")
    is_feature = isinstance(by, str) and by in schema.names
    column = schema.columns[schema.names.index(by)] if is_feature else None
    cells: Cells
    if column and column.is_read_as_numbers:
        # The schema also reads the numbers and dates that are written as text.
        j = schema.names.index(by)
        cells = Numbers(column.kind, read_columns(model, table, [j])[j], zone=column.zone)
    else:
        cells = read_cells(column_or_array(X, by, "by"), "by").take(rows)
        cells = cells.coded() if column and column.kind == "category" else _with_dates(cells)
    names, codes = _of_numbers(cells) if isinstance(cells, Numbers) else _of_categories(cells)
    if (codes < 0).any():
        names, codes = [*names, _unlike("missing", names)], np.where(codes < 0, len(names), codes)
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    title = by if isinstance(by, str) else vector_name(by)
    return Grouping(str(title or "group"), dict(zip(names, members, strict=True)))


def _with_dates(cells: Cells) -> Cells:
    """Turn a column of Python's dates, times or durations into one of numbers."""
    if isinstance(cells, Numbers) or cells.is_categorical:
        return cells
    values: list[Any] = cells.used_values()
    kinds = {kind_of(value) for value in values if value is not None}
    if len(kinds) != 1 or not kinds <= {"datetime", "time", "duration"}:
        return cells
    numbers = [np.nan if value is None else microseconds(value) for value in values]
    return Numbers(kinds.pop(), cells.spread(numbers, np.nan, np.float64))


def _of_numbers(cells: Numbers) -> tuple[list[str], NDArray[np.intp]]:
    """Return the groups' names and each row's group, which is -1 if its value is missing."""
    is_known, column = ~cells.missing(), Column("", cells.kind, zone=cells.zone)
    distinct, ranks, counts = np.unique(
        cells.values[is_known], return_inverse=True, return_counts=True
    )
    groups = np.arange(len(distinct))
    if len(distinct) > MOST_NUMBERS:
        midranks = (np.cumsum(counts) - counts / 2) / counts.sum()
        groups = np.unique((midranks * N_RANGES).astype(np.intp), return_inverse=True)[1]

    starts = [*np.unique(groups, return_index=True)[1].tolist(), len(groups)]
    ranges = [(distinct[a].item(), distinct[b - 1].item()) for a, b in pairwise(starts)]
    texts = _distinct_texts(column, {end for ends in ranges for end in ends})
    names = [
        texts[low] if low == high else f"{texts[low]} to {texts[high]}" for low, high in ranges
    ]
    codes = np.full(len(cells), -1)
    codes[is_known] = groups[ranks]
    return names, codes


def _distinct_texts(column: Column, numbers: set[float]) -> dict[float, str]:
    """Write numbers briefly, or in full if two would then look alike."""
    if column.kind == "number" and all(isinstance(number, int) for number in numbers):
        return {number: str(number) for number in numbers}
    for write in (brief_cell, cell_text):
        texts = {number: write(column, float(number)) for number in numbers}
        if len(set(texts.values())) == len(numbers):
            return texts
    return {number: repr(number) for number in numbers}


def _of_categories(cells: Coded) -> tuple[list[str], NDArray[np.intp]]:
    """Return the same as `_of_numbers`. Beyond the limit, the smallest groups become one."""
    values, sizes = cells.used_values(), dict[str, int]()
    pairs = [pair for pair in zip(values, cells.counts(), strict=True) if pair[0] is not None]
    if not cells.is_ordered:
        pairs.sort(key=lambda p: (0, p[0]) if isinstance(p[0], int | float) else (1, str(p[0])))
    for value, count in pairs:
        sizes[str(value)] = sizes.get(str(value), 0) + count
    names = list(sizes)
    if len(names) > MOST_GROUPS:
        largest = set(sorted(names, key=lambda name: -sizes[name])[: MOST_GROUPS - 1])
        names = [name for name in names if name in largest]
        names.append(_unlike(f"{len(sizes) - len(largest):,} others", names))
    places = {name: place for place, name in enumerate(names)}
    codes = [-1 if v is None else places.get(str(v), len(names) - 1) for v in values]
    return names, cells.spread(codes, -1, np.intp)


def _unlike(words: str, taken: list[str]) -> str:
    """Put words in brackets, as often as it takes to tell them from the users' own values."""
    name = f"({words})"
    return _unlike(name, taken) if name in taken else name
