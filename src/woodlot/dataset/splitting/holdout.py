"""Holding out a share of the table as a single model's validation rows."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from woodlot.dataset.dataset import Dataset
from woodlot.dataset.splitting.groups import groups_of
from woodlot.dataset.splitting.splitters import KFold, Split

_MOST_PARTS = 100


@dataclass(frozen=True)
class Holdout:
    """A share of the rows, made of random folds so that groups stay whole and classes are even."""

    share: float

    def split(self, data: Dataset, key: int) -> list[Split]:
        groups = groups_of(data)
        most = max(2, min(_MOST_PARTS, groups.n_groups if groups else data.n_training))
        share = Fraction(self.share).limit_denominator(most)
        share = min(max(share, Fraction(1, most)), 1 - Fraction(1, most))
        splits = KFold(share.denominator, share.numerator).split(data, key)
        return [Split(splits[0].parts, np.maximum.reduce([split.roles for split in splits]))]
