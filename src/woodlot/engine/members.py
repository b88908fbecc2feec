"""Which rows each of boosting's members holds out, and the table that it trains on."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from woodlot.engine.dataset import Dataset
from woodlot.engine.keys import Purpose, key_for
from woodlot.engine.level_statistics import LevelStatistics
from woodlot.engine.rows import BoostingRows

_ONE_IN = 10
"""A lone member that must hold rows out takes one in this many."""
_INNER_FOLDS = 5
"""Level statistics need folds even when no member holds one out."""


class Members:
    def __init__(
        self,
        data: Dataset,
        *,
        n_folds: int,
        must_hold_out: bool,
        categories: frozenset[int],
        max_bins: int,
        key: int,
    ) -> None:
        self._data = data
        if n_folds > 1:
            self._held = list(range(n_folds))
        elif must_hold_out and not data.n_validation:
            n_folds, self._held = min(_ONE_IN, data.n_training), [0]
        else:
            n_folds, self._held = _INNER_FOLDS, [_INNER_FOLDS]
        self.hold_out = data.n_validation > 0 or self._held[0] < n_folds
        self.tables = [data.table] * len(self._held)
        self._weights = float(data.n_training), 0.0
        if not (self.hold_out or categories):
            return

        self._folds = data.folds(n_folds, key)
        by_fold = data.totals(self._folds, n_folds + 1)
        held_weight = by_fold[self._held].sum()
        self._weights = by_fold.sum() * len(self._held) - held_weight, held_weight
        if categories:
            chosen = [j for j, f in enumerate(data.table.features) if f.column in categories]
            statistics = LevelStatistics(data, chosen, self._folds, n_folds)
            self.tables = [statistics.table(fold, max_bins) for fold in self._held]

    def add_to(self, rows: BoostingRows, start: NDArray[np.float64], seed: int) -> None:
        for index, table in enumerate(self.tables):
            held_out = self.held_out_by(index) if self.hold_out else None
            key = key_for(seed, Purpose.TREES, index)
            rows.add_member(table.arranged(self._data.n_threads), held_out, start, key)

    def held_out_by(self, member: int) -> NDArray[np.bool_]:
        return self._folds == self._held[member]

    def losses(self, rows: BoostingRows) -> tuple[float, float]:
        """The mean loss on training rows and on held-out rows, pooled over the members."""
        members = range(len(self._held))
        training, held_out = self._weights
        return (
            sum(map(rows.training_loss, members)) / training,
            sum(map(rows.held_out_loss, members)) / held_out if self.hold_out else np.nan,
        )

    def held_out_scores(
        self, rows: BoostingRows, n_outputs: int, size: int | None
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """The held-out rows, or a sample, with their raw scores from the member that held them."""
        chosen = np.flatnonzero(np.isin(self._folds, self._held))
        if size is not None:
            chosen = chosen[self._data.sample(chosen, size)]
        scores = np.empty((len(chosen), n_outputs))
        for index, fold in enumerate(self._held):
            own = self._folds[chosen] == fold
            scores[own] = rows.scores(index).reshape(-1, n_outputs)[chosen[own]]
        return chosen, scores
