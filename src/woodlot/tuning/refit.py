"""Fitting the leaves again on all the rows, once the validation rows have done their work.

A fold model keeps its splits, but its leaves then learn from the fold that it held out too. With
many classes, a leaf has few rows for each of its values, so those rows are worth much.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from woodlot.algorithms.boosting import Booster, BoostingSettings, Folds
from woodlot.algorithms.rounds import Round
from woodlot.dataset.splitting.splitters import TRAIN, VALIDATE


class LeafRefit:
    """Takes one candidate's rounds in order, and gives their trees new leaves.

    Each fold model keeps its own target encoding, in which no row's value comes from its own
    target. The rounds of a linear `start` are added as they are.
    """

    def __init__(self, settings: BoostingSettings, folds: Folds, start: Sequence[Round]) -> None:
        splits = [
            replace(split, roles=np.where(split.roles == VALIDATE, np.uint8(TRAIN), split.roles))
            for split in folds.splits
            if not split.is_trial
        ]
        self.booster = Booster(
            replace(settings, subsample=1.0, scorer=None),
            replace(folds, splits=splits, matrices=folds.matrices[: len(splits)]),
        )
        self._n_trees = len(splits) * self.booster.trees_per_round
        self.booster.start_from(replace(r, trees=r.trees[: self._n_trees]) for r in start)

    def rounds(self, grown: Sequence[Round]) -> list[Round]:
        """Return the next rounds. Their validation figures stay those of the trees as grown."""
        pairs = ((round_.trees[: self._n_trees], round_.weight) for round_ in grown)
        return [
            replace(old, trees=new.trees, train_loss=new.train_loss)
            for old, new in zip(grown, self.booster.repeat(pairs, refits=True), strict=True)
        ]


def final_rounds(
    settings: BoostingSettings, folds: Folds, grown: Sequence[Round], start: Sequence[Round] = ()
) -> Sequence[Round]:
    """Return a candidate's rounds with the leaves that the model is to have."""
    return LeafRefit(settings, folds, start).rounds(grown) if settings.refits_leaves else grown
