"""A linear model for each fold, as rounds of one-feature trees that boosting can go on from."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from woodlot.algorithms.boosting import BoostingPlan, FoldData
from woodlot.arrays import Floats
from woodlot.backend.bin_matrix import BinMatrix
from woodlot.backend.growing import TreeSettings
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.splitting.splitters import TRAIN
from woodlot.training.linear_model import LinearModel, as_trees, count_bins
from woodlot.training.plan import Round

Tables = list[list[Floats]]
"""By fold model and feature: what each bin adds to each raw score."""

_PENALTIES = 10.0, 1.0
_MOST_FEATURES = 100
_MOST_CATEGORIES = 32
"""A column with more takes part through its target encoding."""
_ROWS = 2_000, 8_000
"""The sample has this many, the fewer the more raw scores a row has."""
_SCORES = 40_000


class LinearStart:
    def __init__(self, plan: BoostingPlan, folds: FoldData, gains: Sequence[Floats]) -> None:
        """Of many features, each fold model takes those that its own trees gained most from."""
        self._plan, self._folds = plan, folds
        candidates = [np.argsort(-own, kind="stable")[: 10 * _MOST_FEATURES] for own in gains]
        usable = [list(filter(self._is_usable, own.tolist())) for own in candidates]
        n_features = min(_MOST_FEATURES, *map(len, usable))
        self.features = [sorted(own[:n_features]) for own in usable]

    def fit(self) -> Iterator[Tables]:
        """With each penalty in turn."""
        by_fold = []
        for fold in range(len(self.features)):
            model = self._model(fold)
            by_fold.append([model.fit(penalty) for penalty in _PENALTIES])
        return map(list, zip(*by_fold, strict=True))

    def scores(self, tables: Tables) -> Iterator[Floats]:
        """Each fold model's raw scores for all the rows."""
        folds = self._folds
        for matrix, features, own in zip(folds.matrices, self.features, tables, strict=True):
            pairs = zip(features, own, strict=True)
            parts = (table.take(matrix.column(j), axis=0) for j, table in pairs)
            yield folds.data.targets.plus_offset(sum(parts, folds.base))

    def rounds(self, tables: Tables) -> list[Round]:
        """The trees keep to the limits that the other trees have."""
        tree, data, by_fold = self._plan.tree, self._folds.limited, []
        limits = TreeSettings(
            criterion="newton", max_depth=tree.max_depth, max_leaves=tree.max_leaves
        )
        fewest = max(tree.min_rows_leaf, math.ceil(tree.min_rows_split / 2))
        if data.weights is None:
            # The same limit then, and cheaper to keep.
            limits = replace(limits, min_weight_leaf=fewest)
        else:
            limits = replace(limits, min_rows_leaf=fewest)
        for fold, (matrix, features) in enumerate(
            zip(self._folds.matrices, self.features, strict=True)
        ):
            trains = self._folds.splits[fold].row_roles == TRAIN
            weights = counts = _by_bin(data, matrix, features, trains)
            if data.weights is not None:
                counts = _by_bin(replace(data, weights=None), matrix, features, trains)
            by_fold.append(as_trees(matrix, features, tables[fold], weights, counts, limits))
        return [Round(i, trees) for i, trees in enumerate(zip(*by_fold, strict=True))]

    def _is_usable(self, j: int) -> bool:
        """A monotone constraint is left to the trees, which can keep it."""
        matrix, monotone = self._folds.matrices[0], self._plan.tree.monotone
        feature = matrix.features[j]
        if monotone and monotone[feature.column]:
            return False
        most_bins = _MOST_CATEGORIES + 1 if feature.reading == "category" else np.inf
        return 2 < count_bins(matrix, j) <= most_bins

    def _model(self, fold: int) -> LinearModel:
        folds, data = self._folds, self._folds.limited
        size = int(np.clip(_SCORES // len(folds.base), *_ROWS))
        rows = data.sample(folds.splits[fold].rows(TRAIN), size)
        sample = replace(data, matrix=folds.matrices[fold]).gather(rows, self.features[fold])
        targets, weights = data.gather_targets(rows), np.ones(sample.n_rows)
        if data.weights is not None:
            weights = data.communicator.concatenate(data.weights[rows])
        start = targets.plus_offset(np.tile(folds.base, (sample.n_rows, 1)))
        objective = self._plan.objective
        loss = objective.exact_linear_loss(data, rows, folds.base)
        loss = loss or objective.linear_loss(targets, weights, data.prior)
        return LinearModel(sample, weights, start, loss)


def _by_bin(
    data: Dataset, matrix: BinMatrix, features: Sequence[int], is_in: NDArray[np.bool_]
) -> list[Floats]:
    """For each feature, the weight of these rows in each bin."""
    return [
        data.totals(matrix.column(j).astype(np.int32), count_bins(matrix, j), is_in)
        for j in features
    ]
