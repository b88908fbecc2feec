"""The fold models' losses and raw scores on the rows that each is validated on."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.backend.growing import BoostingBackend
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.splitting.splitters import UNUSED, VALIDATE, Split
from woodlot.dataset.targets import NO_ROWS


class Validation:
    """Losses and scores, pooled over the fold models. With no splits, one model has every row.

    The trials that hold out copies are pooled apart from the others. `holds_out_copies` chooses.
    """

    def __init__(
        self,
        data: Dataset,
        splits: Sequence[Split],
        backend: BoostingBackend,
        n_outputs: int,
        holds_out_copies: bool = False,
    ) -> None:
        self.folds = [i for i, s in enumerate(splits) if s.holds_out_copies == holds_out_copies]
        self._n_outputs = n_outputs
        self.data, self.splits, self.backend = data, splits, backend
        self.n_kept = max(1, sum(not split.is_trial for split in splits))
        self._training_weight, self.weight = float(data.n_training), 0.0
        if splits:
            partings = {id(s.parts): s for s in splits}
            totals = {key: data.totals(s.parts, s.roles.size) for key, s in partings.items()}
            by_part = [(totals[id(s.parts)], s.roles.ravel()) for s in splits]
            validated, unused = (
                np.array([weights[roles == role].sum() for weights, roles in by_part])
                for role in (VALIDATE, UNUSED)
            )
            self.weight, kept = float(validated[self.folds].sum()), slice(self.n_kept)
            everything = by_part[0][0].sum() * self.n_kept
            self._training_weight = float(everything - validated[kept].sum() - unused[kept].sum())

    @property
    def has_rows(self) -> bool:
        return self.weight > 0

    @cached_property
    def rows(self) -> NDArray[np.int64]:
        """The validation rows in ascending order, each once for every model that it validates."""
        return np.concatenate(self.rows_by_fold)[self._order]

    @cached_property
    def rows_by_fold(self) -> list[NDArray[np.int64]]:
        splits = enumerate(self.splits)
        return [split.rows(VALIDATE) if i in self.folds else NO_ROWS for i, split in splits]

    def train_loss(self) -> float:
        """Return the mean loss on the training rows of the fold models that are kept."""
        return sum(self.backend.training_losses()[: self.n_kept]) / self._training_weight

    def loss(self) -> float:
        return sum(self.total_losses()) / self.weight if self.weight else np.nan

    def total_losses(self) -> list[float]:
        """Return the sum of the losses of each fold model's validation rows."""
        losses = self.backend.validation_losses()
        return [losses[fold] for fold in self.folds]

    def scores_by_fold(self) -> list[Floats]:
        """Return each fold model's raw scores for the rows that validate it."""
        width, folds = self._n_outputs, enumerate(self.rows_by_fold)
        return [self.backend.scores_at(fold, rows).reshape(-1, width) for fold, rows in folds]

    def scores(self) -> Floats:
        """Return the raw scores of `rows`."""
        return np.concatenate(self.scores_by_fold())[self._order]

    def sample(self, size: int | None) -> tuple[NDArray[np.int64], Floats]:
        """Return this worker's share of at most `size` of `rows`, and their raw scores."""
        chosen = self.data.sample(np.arange(len(self.rows)), size)
        rows, scores = self.rows[chosen], np.empty((len(chosen), self._n_outputs))
        ends = np.cumsum([len(validated) for validated in self.rows_by_fold])
        folds = ends.searchsorted(self._order[chosen], "right")
        for fold in self.folds:
            in_fold = folds == fold
            found = self.backend.scores_at(fold, rows[in_fold])
            scores[in_fold] = found.reshape(-1, self._n_outputs)
        return rows, scores

    @cached_property
    def _order(self) -> NDArray[np.int64]:
        return np.argsort(np.concatenate(self.rows_by_fold), kind="stable")
