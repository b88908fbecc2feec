"""Raw scores for training rows, from trees that were not grown on them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from woodlot.arrays import Floats, Rows
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.targets import Targets


@dataclass(frozen=True, slots=True, eq=False)
class OutOfSample:
    rows: Rows
    scores: Floats
    targets: Targets
    dispersions: Floats | None = None
    """Each row's dispersion, if the model predicts a distribution."""

    @classmethod
    def of(cls, data: Dataset, rows: Rows, scores: Floats) -> OutOfSample:
        return cls(rows, scores, data.targets.take(rows))

    def take(self, chosen: Rows) -> OutOfSample:
        dispersions = None if self.dispersions is None else self.dispersions[chosen]
        targets = self.targets.take(chosen)
        return OutOfSample(self.rows[chosen], self.scores[chosen], targets, dispersions)

    @classmethod
    def concatenate(cls, parts: Sequence[OutOfSample]) -> OutOfSample:
        dispersions = [part.dispersions for part in parts if part.dispersions is not None]
        return cls(
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.scores for part in parts]),
            Targets.concatenate([part.targets for part in parts]),
            np.concatenate(dispersions) if dispersions else None,
        )
