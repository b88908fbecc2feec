"""Finding the pairs of features that act together."""

from dataclasses import dataclass, replace

import numpy as np

from woodlot.algorithms.boosting import Booster, BoostingSettings
from woodlot.algorithms.rounds import Progress
from woodlot.tuning.run import Run, run

_LEAST_TRIAL_GAIN = 0.001


@dataclass(frozen=True)
class PairSearch:
    n_pairs: int
    """The most pairs that the model may have."""
    trial: BoostingSettings
    """The settings of a trial whose trees have two levels, and so may try any pair."""
    max_leaves: int | None
    """The size of the trees once they may use the pairs."""

    def find(self, singles: Run, progress: Progress) -> tuple[tuple[int, ...], ...]:
        """Return the strongest pairs in what a model without pairs has left, if any help."""
        booster = Booster(self.trial, singles.booster.folds).start_from(singles.rounds)
        trial = run(booster, progress.of_trials(), "trial of pairs")
        if not improves(trial, singles, _LEAST_TRIAL_GAIN):
            return ()
        return _strongest(Run(booster, [*trial.rounds, *trial.surplus]))[: self.n_pairs]

    def allowing(
        self, pairs: tuple[tuple[int, ...], ...], settings: BoostingSettings
    ) -> BoostingSettings:
        return replace(
            settings, tree=replace(settings.tree, pairs=pairs, max_leaves=self.max_leaves)
        )


def improves(later: Run, earlier: Run, share: float) -> bool:
    """Tell whether a run's score is better by some share. Without validation, it is taken to be."""
    now, before = later.rounds[-1].validation_score, earlier.rounds[-1].validation_score
    return not now <= before + share * abs(before)


def _strongest(trial: Run) -> tuple[tuple[int, ...], ...]:
    """Rank the pairs by the gain of the splits on one feature just below a split on the other."""
    features, gains = [], []
    for fold in range(len(trial.booster.folds.matrices)):
        trees = trial.fold_model(fold).trees
        tree_of_split = trees.tree_of_split
        roots = trees.feature[trees.split_start[tree_of_split]]
        features.append(np.sort(np.column_stack([roots, trees.feature])))
        gains.append(trees.gain[tree_of_split] * trees.gain_share)
    pairs, positions = np.unique(np.concatenate(features), axis=0, return_inverse=True)
    order = np.argsort(-np.bincount(positions, np.concatenate(gains), len(pairs)), kind="stable")
    return tuple((first, second) for first, second in pairs[order].tolist() if first != second)
