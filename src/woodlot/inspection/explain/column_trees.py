"""The trees that split on each column, which are all that a change to that column can affect.

Those trees are few if the table is wide, and they read few other columns. Predicting with the whole
model once for each column would take time in the square of the table's width.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.backend.predictor import Predictor
from woodlot.data.table import Table
from woodlot.inspection.arguments import EncodedColumn
from woodlot.model.ensemble import FoldModel
from woodlot.model.parts import narrowed

_FEW_COLUMNS = 64
"""The most columns in use for which predicting with the whole model is quick enough."""
_COST_OF_READING = 6.0
"""The cost of reading one value, where a walk through a tree costs the root of its leaves."""


class ColumnTrees:
    """A way to score rows after one column changes, by that column's trees if that is quicker."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor, model = predictor, predictor.model
        self._pairs = [_columns_and_trees(fold_model) for fold_model in model.fold_models]
        whole, by_column = 0.0, np.zeros(len(model.schema.columns))
        for fold_model, (columns, trees) in zip(model.fold_models, self._pairs, strict=True):
            walks = np.sqrt(np.diff(fold_model.trees.split_start) + 1)
            whole += walks.sum() + _COST_OF_READING * len(np.unique(columns))
            by_tree = walks + _COST_OF_READING * np.bincount(trees, minlength=len(walks))
            by_column += np.bincount(columns, by_tree[trees], len(by_column))
        is_worthwhile = np.count_nonzero(by_column) > _FEW_COLUMNS
        is_sum = model.combine in ("sum", "mean")
        self._has_few_trees = (by_column < whole / 2) & is_worthwhile & is_sum
        if model.trend:
            self._has_few_trees[model.trend.column] = False
        self.cost = float(np.where(self._has_few_trees, by_column, whole)[by_column > 0].sum())
        """The cost of scoring one row once for each column that is in use."""

    def rescorer(
        self, j: int, columns: Sequence[EncodedColumn], table: Table, scores: Floats
    ) -> Callable[[EncodedColumn], Floats]:
        """Return a function from other values of column j to the raw scores of the table's rows.

        `columns` are the table's unchanged columns, and `scores` are its raw scores.
        """
        model = self._predictor.model
        if not self._has_few_trees[j]:
            return lambda values: self._predictor.scores(
                Table((*columns[:j], values, *columns[j + 1 :]), table.n_rows, offset=table.offset)
            )
        parts = []
        for fold_model, (by_column, trees) in zip(model.fold_models, self._pairs, strict=True):
            first, end = by_column.searchsorted([j, j + 1])
            if first < end:
                chosen = fold_model.trees.take(trees[first:end])
                part, read = narrowed(model, replace(fold_model, trees=chosen))
                parts.append((replace(self._predictor, model=replace(part, combine="sum")), read))
        n_averaged = model.n_rounds if model.combine == "mean" else len(model.fold_models)

        def share_of_score(values: EncodedColumn) -> Floats:
            total = np.zeros_like(scores)
            for predictor, read in parts:
                cells = tuple(values if k == j else columns[k] for k in read)
                total += predictor.scores(Table(cells, table.n_rows))
            return total / n_averaged

        before = share_of_score(columns[j])
        return lambda values: scores + (share_of_score(values) - before)


def _columns_and_trees(fold_model: FoldModel) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return each pair of a column and a tree that splits on it, in the order of the columns."""
    trees = fold_model.trees
    column_of = np.array([feature.column for feature in fold_model.features], np.int64)
    tree_of = trees.tree_of_split
    return np.divmod(np.unique(column_of[trees.feature] * len(trees) + tree_of), len(trees))
