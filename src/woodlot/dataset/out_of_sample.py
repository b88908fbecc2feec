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

    @classmethod
    def of(cls, data: Dataset, rows: Rows, scores: Floats) -> OutOfSample:
        return cls(rows, scores, data.targets.take(rows))

    def take(self, chosen: Rows) -> OutOfSample:
        return OutOfSample(self.rows[chosen], self.scores[chosen], self.targets.take(chosen))

    @classmethod
    def concatenate(cls, parts: Sequence[OutOfSample]) -> OutOfSample:
        return cls(
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.scores for part in parts]),
            Targets.concatenate([part.targets for part in parts]),
        )
