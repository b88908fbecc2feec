"""Merging the cells of each term's table, until every line that is left is worth its price.

This is Ward's method: the two neighbouring cells whose merging adds the least error go first.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from woodlot.arrays import Floats
from woodlot.model.axes import MISSING, Cells, Groups
from woodlot.tuning.additive.tables import TermTable, means_of, sum_cells

_MOST_LINES = {1: 128, 2: 400}
"""The most lines in the table of a single feature, and in that of a pair."""
_LINES_FOR_A_TABLE = 6
"""Having a table at all costs as much as this many more lines."""
_LONG_AXIS = 64


@dataclass(frozen=True, eq=False)
class _Merger:
    """One way to merge a table's cells."""

    new_cells: tuple[Cells, ...]
    """The new cell of each cell, on each axis."""
    error: float
    """The weighted sum of the squared changes to the table's values."""
    n_lines: int


class MergingPath:
    """Ever shorter versions of one table, in which each range or group has enough rows."""

    def __init__(self, table: TermTable, fewest_rows: int) -> None:
        self._table = table = _with_neutral_missing(table, fewest_rows)
        self.size = float((table.weights * table.values**2).sum())
        """The error of dropping the whole table."""
        self._mergers = [_Merger((), self.size, 0), *_merge_in_turn(table, self.size, fewest_rows)]

    @property
    def n_features(self) -> int:
        return len(self._table.axes)

    def at(self, price: float) -> TermTable | None:
        """Return the version with the least sum of error and price, or None if that is no table."""
        best = self._best(price)
        return self._table.merged(best.new_cells) if best.n_lines else None

    def n_lines(self, price: float) -> int:
        return self._best(price).n_lines

    def _best(self, price: float) -> _Merger:
        def cost(merger: _Merger) -> float:
            return merger.error + price * (merger.n_lines and merger.n_lines + _LINES_FOR_A_TABLE)

        return min(self._mergers, key=cost)


def _with_neutral_missing(table: TermTable, fewest_rows: int) -> TermTable:
    """Give no points to missing values that are too few to tell, since new categories get them."""
    weights = table.weights.copy()
    for number in range(len(table.axes)):
        if table.counts.take(MISSING, number).sum() < fewest_rows:
            np.moveaxis(weights, number, 0)[MISSING] = 0.0
    return replace(table, weights=weights)


def _merge_in_turn(table: TermTable, whole: float, fewest_rows: int) -> Iterator[_Merger]:
    new_cells = [_first_places(table, number) for number in range(len(table.axes))]
    arrays = [table.values * table.weights, table.weights, table.counts]
    for number, cells in enumerate(new_cells):
        arrays = [sum_cells(array, cells, number) for array in arrays]
    while True:
        sums, weights, counts = arrays
        means, numbers = means_of(sums, weights), range(counts.ndim)
        are_small = [_rows_by_cell(counts, number) < fewest_rows for number in numbers]
        has_small = any(is_small.any() for is_small in are_small)
        n_lines = int(np.count_nonzero(weights.any(axis=-1)))
        if not has_small and n_lines <= _MOST_LINES[counts.ndim]:
            yield _Merger(tuple(new_cells), whole - float((sums * means).sum()), n_lines)

        costs = [_costs_by_line(means, weights, number) for number in numbers]
        for each, is_small in zip(costs, are_small, strict=True) if has_small else ():
            each[~(is_small[:-1] | is_small[1:])] = np.inf
        least, number = min((each.min(initial=np.inf), k) for k, each in enumerate(costs))
        if least == np.inf:
            return
        joined = _cheapest_apart(costs[number])
        is_start = np.ones(counts.shape[number], bool)
        is_start[joined + 2] = False
        arrays = [np.add.reduceat(array, np.flatnonzero(is_start), number) for array in arrays]
        new_cells[number] = (np.cumsum(is_start) - 1)[new_cells[number]]


def _rows_by_cell(counts: Floats, number: int) -> Floats:
    """Return the rows in each cell of one axis, after that of the missing values."""
    return (counts if counts.ndim == 1 else counts.sum(axis=1 - number))[1:]


def _first_places(table: TermTable, number: int) -> Cells:
    """Return each cell's place on an axis. Categories are put in the order of their values."""
    n_cells = len(table.axes[number])
    if not isinstance(table.axes[number], Groups) or n_cells < 3:
        return np.arange(n_cells)
    values, weights = (
        np.moveaxis(array, number, 0).reshape(n_cells, -1)[1:]
        for array in (table.values, table.weights)
    )
    # A category with several values is placed along the direction in which they vary the most.
    along, across = weights.sum(axis=0), weights.sum(axis=1, keepdims=True)
    direction = values[np.argmax((weights * values**2).sum(axis=1))]
    for _ in range(10):
        places = (values * along * direction).sum(axis=1, keepdims=True)
        direction = (values * across * places / (np.abs(places).max() or 1.0)).sum(axis=0)
        direction /= np.abs(direction).max() or 1.0
    order = np.argsort(places[:, 0] * np.sign(direction[0] or 1.0), kind="stable")
    return np.r_[MISSING, 1 + np.argsort(order)]


def _costs_by_line(means: Floats, weights: Floats, number: int) -> Floats:
    """Return the error of merging each cell with the next, for each line that it saves.

    The missing values keep a cell of their own, so the costs begin with cell 1.
    """
    means, weights = (np.moveaxis(array, number, 0)[1:] for array in (means, weights))
    paired = means_of(weights[:-1] * weights[1:], weights[:-1] + weights[1:])
    errors = (paired * np.diff(means, axis=0) ** 2).sum(axis=tuple(range(1, means.ndim)))
    return errors / max(1, np.count_nonzero(weights.any(axis=(0, -1))))


def _cheapest_apart(costs: Floats) -> Cells:
    """Return the cheapest few merges, of which no two share a cell. A long axis gets more."""
    n_wanted = len(costs) // (3 if len(costs) > _LONG_AXIS else 12)
    cheapest = np.argsort(costs, kind="stable")[: max(1, n_wanted)]
    is_chosen = np.zeros(len(costs) + 1, bool)
    for merge in cheapest[costs[cheapest] < np.inf].tolist():
        is_chosen[merge] = not (is_chosen[merge - 1] or is_chosen[merge + 1])
    return np.flatnonzero(is_chosen)
