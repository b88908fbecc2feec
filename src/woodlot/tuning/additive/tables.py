"""The fold models' many small trees, added up into one table of values for each term."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.backend.terms import TermFeatures, TermTrees, finest_axis, terms_of
from woodlot.dataset.binned_prediction import values_by_bin
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.weights import totals_by
from woodlot.model.axes import Axis, Cells, Ranges
from woodlot.model.ensemble import Model
from woodlot.tuning.run import Run

MOST_CELLS_IN_PAIR = 256
_EVEN_SHARE = 0.1
"""The share of all weight that is spread evenly, so that every cell's value counts a little."""
_CENTRING_PASSES = 5


@dataclass(frozen=True, eq=False)
class TermTable:
    """One term's values, by the cell of each of its features' axes and by raw score."""

    axes: tuple[Axis, ...]
    values: Floats
    weights: Floats
    """For each value, the rise in the loss that a squared error in it would cause."""
    counts: Floats
    covers: Floats
    """The number of training rows in each cell, and their weight."""

    def by_row(self, data: Dataset) -> Floats:
        return self.values.reshape(-1, self.values.shape[-1])[_cells_of_rows(self.axes, data)]

    def merged(self, new_cells: Sequence[Cells]) -> TermTable:
        """Merge each axis's cells into these new ones, whose values are the weighted means."""
        arrays = [self.values * self.weights, self.weights, self.counts, self.covers]
        for number, cells in enumerate(new_cells):
            arrays = [sum_cells(array, cells, number) for array in arrays]
        sums, weights, counts, covers = arrays
        axes = tuple(axis.merged(cells) for axis, cells in zip(self.axes, new_cells, strict=True))
        return TermTable(axes, means_of(sums, weights), weights, counts, covers)


def mean_table(by_fold: Sequence[TermTable]) -> TermTable:
    """Return the mean of some fold models' tables of one term."""
    first, *others = by_fold
    return replace(first, values=sum((t.values for t in others), first.values) / len(by_fold))


def plus_tables(scores: Floats, tables: Iterable[TermTable | None], data: Dataset) -> Floats:
    """Add to the rows' raw scores what these tables give them."""
    return sum((table.by_row(data) for table in tables if table), scores)


def sum_cells(array: Floats, new_cells: Cells, axis: int) -> Floats:
    """Add up the entries along an axis that have the same new cell."""
    order = np.argsort(new_cells, kind="stable")
    starts = np.flatnonzero(np.diff(new_cells[order], prepend=-1))
    return np.add.reduceat(array.take(order, axis), starts, axis)


def means_of(sums: Floats, weights: Floats) -> Floats:
    """Divide sums by their weights. A cell without weight gets 0, which is its term's mean."""
    return np.divide(sums, weights, out=np.zeros(sums.shape), where=weights > 0)


def tabulate(result: Run, model: Model) -> list[list[TermTable]]:
    """Return each fold model's tables, which all have the same axes. The constant term is first."""
    data, n_folds = result.booster.folds.data, len(result.booster.folds.matrices)
    by_fold = [terms_of(model, result.fold_model(fold).trees) for fold in range(n_folds)]
    by_feature: defaultdict[int, list[TermTrees]] = defaultdict(list)
    for features, part in chain.from_iterable(terms.items() for terms in by_fold):
        for j in features:
            by_feature[j].append(part)

    on_axes = partial(_empty_table, data, _row_weights(result))
    grids: dict[TermFeatures, TermTable] = {(): on_axes([])}
    for j in sorted(by_feature):
        grids[(j,)] = on_axes([finest_axis(model, j, by_feature[j])])
    for pair in sorted({features for terms in by_fold for features in terms if len(features) == 2}):
        parts = [terms[pair] for terms in by_fold if pair in terms]
        grids[pair] = on_axes([_thinned(finest_axis(model, j, parts)) for j in pair])
    return [
        _centred({features: _filled(grid, terms.get(features)) for features, grid in grids.items()})
        for terms in by_fold
    ]


def _filled(grid: TermTable, part: TermTrees | None) -> TermTable:
    return replace(grid, values=part.values(grid.axes) if part else grid.values.copy())


def _row_weights(result: Run) -> Floats:
    """Return each row's hessians, mixed with its plain weight, by raw score."""
    booster = result.rewind()
    data, n_kept = booster.folds.data, booster.validation.n_kept
    booster.gradients.compute(booster.backend, booster.n_rounds + 1)
    hessians = sum(map(booster.backend.hessians, range(1, n_kept)), booster.backend.hessians(0))
    hessians = hessians.reshape(data.matrix.n_rows, len(booster.folds.base)) / n_kept
    plain = np.zeros((len(hessians), 1))
    plain[data.training_rows, 0] = 1.0 if data.weights is None else data.weights[data.training_rows]
    levels = _totals(np.zeros(len(hessians), np.int32), 1, hessians, data) / data.n_training
    weights = (1 - _EVEN_SHARE) * hessians + _EVEN_SHARE * plain * np.where(levels, levels, 1.0)
    if data.targets.task.has_several_targets and not data.targets.task.has_classes:
        variances = data.means((data.targets.y - data.prior) ** 2)
        weights /= np.where(variances, variances, 1.0)
    return weights


def _cells_of_rows(axes: Sequence[Axis], data: Dataset) -> NDArray[np.int32]:
    cells = np.zeros(data.matrix.n_rows, np.int32)
    for axis in axes:
        by_bin = axis.cells_of(values_by_bin(data.matrix, axis.feature)).astype(np.int32)
        cells = cells * len(axis) + by_bin.take(data.matrix.column(axis.feature))
    return cells


def _totals(cells: NDArray[np.int32], n_cells: int, by_row: Floats, data: Dataset) -> Floats:
    columns = np.ascontiguousarray(by_row.T)
    totals = [totals_by(cells, n_cells, c, data.communicator, data.n_threads) for c in columns]
    return np.column_stack(totals)


def _empty_table(data: Dataset, row_weights: Floats, axes: Sequence[Axis]) -> TermTable:
    shape, cells, rows = tuple(map(len, axes)), _cells_of_rows(axes, data), data.training_rows
    weights = _totals(cells, math.prod(shape), row_weights, data).reshape(*shape, -1)
    if len(axes) == 2:
        # Most cells of a pair have few rows or none, but new rows may fall there.
        if_independent = weights.sum(1)[:, None] * (weights.sum(0) / weights.sum((0, 1)))
        weights += _EVEN_SHARE * if_independent
    counts, covers = (
        totals_by(cells[rows], math.prod(shape), by_row, data.communicator, data.n_threads)
        for by_row in (None, None if data.weights is None else data.weights[rows])
    )
    return TermTable(
        tuple(axes), 0 * weights, weights, counts.reshape(shape), covers.reshape(shape)
    )


def _thinned(axis: Axis) -> Axis:
    """Drop cuts evenly, if an axis has too many for a pair, as it may with a high `max_bins`."""
    if isinstance(axis, Ranges) and len(axis) > MOST_CELLS_IN_PAIR:
        return replace(axis, cuts=axis.cuts[:: math.ceil(len(axis) / MOST_CELLS_IN_PAIR)])
    return axis


def _centred(tables: Mapping[TermFeatures, TermTable]) -> list[TermTable]:
    """Give every term but the constant a mean of 0, without changing the sum of all.

    Each row and each column of a pair's table gets a mean of 0 too. So whatever depends on only one
    of its features is moved to that feature's own term.
    """
    for pair in (table for table in tables.values() if len(table.axes) == 2):
        for number in (0, 1) * _CENTRING_PASSES:
            axis = pair.axes[number]
            single = tables[(axis.feature,)]
            means = _take_means(pair, 1 - number)
            single.values[:] += means[axis.cells_of(single.axes[0].examples())]
    for single in (table for table in tables.values() if len(table.axes) == 1):
        tables[()].values[:] += _take_means(single, 0)
    return list(tables.values())


def _take_means(table: TermTable, axis: int) -> Floats:
    """Subtract the weighted means along one axis from a table, and return them."""
    means = means_of((table.values * table.weights).sum(axis), table.weights.sum(axis))
    table.values[:] -= np.expand_dims(means, axis)
    return means
