"""Quick trial models, whose validation rows settle a question about the real model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count

from woodlot.algorithms.boosting import Booster, BoostingSettings
from woodlot.algorithms.rounds import Progress, WarmStart
from woodlot.arrays import Floats, Rows
from woodlot.backend.predictor import apply_link
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.splitting.splitters import (
    GivenSplits,
    KFold,
    Splitter,
    TimeWindows,
    TooFewTimes,
)
from woodlot.dataset.splitting.time_features import LeftOut, close_to_best, time_feature_candidates
from woodlot.objectives.regression import SquaredError
from woodlot.tuning.folds import FoldSettings, make_folds
from woodlot.tuning.outliers import Outliers, limit_outliers
from woodlot.tuning.run import run, run_together


@dataclass(frozen=True)
class Trials:
    """Trains models like the one that these settings are for, but with longer steps."""

    folding: FoldSettings
    boosting: BoostingSettings

    def outliers(self, data: Dataset, progress: Progress) -> Outliers:
        """Test the target's outliers, by trials whose leaves are small enough to isolate them."""
        folding, trial = self._quick(KFold(5, 5), n_rounds=60, patience=5)
        folding = replace(folding, trend_column=None)
        trial = replace(
            trial,
            objective=trial.objective.built_in,
            rate=0.25,
            tree=replace(trial.tree, min_rows_leaf=1, max_features=1.0),
        )
        if data.targets.y.ndim == 2:
            trial = replace(trial, objective=SquaredError(), vector_leaves=False)

        names = (f"trial {number} of outliers" for number in count(1))

        def predictions(output: int, data: Dataset) -> Floats:
            targets = replace(data.targets, groups=None, time=None)
            booster = _start(folding, trial, replace(data, targets=targets, n_validation=0))
            scores = run(booster, progress, next(names)).rewind().validation.scores()
            return apply_link(trial.objective.link, scores)[:, 0]

        return limit_outliers(data, predictions, self.boosting.objective)

    def time_features_to_leave_out(
        self, data: Dataset, earlier: WarmStart | None, progress: Progress
    ) -> list[LeftOut]:
        """Return the choice that does best on later rows, and any that come close to it."""
        try:
            choices = time_feature_candidates(data, bool(self.folding.encoded))
        except TooFewTimes:  # The splitter decides whether that is an error.
            return [LeftOut()]
        if len(choices) == 1:
            return choices
        n_rounds = 300 + (earlier.model.n_rounds if earlier else 0)
        folding, trial = self._quick(TimeWindows(5, refits=False), n_rounds, patience=15)
        losses = []
        for number, left_out in enumerate(choices, 1):
            booster = Booster(trial, make_folds(folding, trial, data, earlier, [left_out]))
            constants_loss = booster.losses()[1]
            result = run(booster, progress, f"trial {number} of time features")
            losses.append(-max(r.validation_score for r in (*result.rounds, *result.surplus)))
        chosen = [choices[i] for i in close_to_best(losses, constants_loss)]
        # Only a model that is refitted on all the rows can be a mean of several.
        is_refitted = isinstance(self.folding.splitter, TimeWindows) and not data.n_validation
        return chosen if is_refitted and not self.folding.keeps_one_model else chosen[:1]

    def scores(
        self, n_rounds: int, sample: Dataset, windows: Sequence[tuple[Rows, Rows]]
    ) -> list[Floats]:
        """Score each window's later rows, by a trial that goes about as far as `n_rounds` do."""
        boosters = []
        for window in windows:
            folding, trial = self._quick(GivenSplits([window]), 1, None)
            most = min(300, math.ceil(n_rounds * self.boosting.rate / trial.rate))
            # A user's loss function may rely on getting every row, in order.
            trial = replace(trial, n_rounds=most, objective=trial.objective.built_in)
            boosters.append(_start(replace(folding, encodes_words=False), trial, sample))
        return [result.rewind().validation.scores() for result in run_together(boosters)]

    def _quick(
        self, splitter: Splitter, n_rounds: int, patience: int | None
    ) -> tuple[FoldSettings, BoostingSettings]:
        return replace(
            self.folding, splitter=splitter, checks_copies=False, keeps_one_model=False
        ), replace(
            self.boosting,
            scorer=None,
            rate=min(0.3, 3 * self.boosting.rate),
            n_rounds=n_rounds,
            patience=patience,
            measures_left_out_rows=False,
        )


def _start(folding: FoldSettings, boosting: BoostingSettings, data: Dataset) -> Booster:
    boosting.objective.check_targets(data)
    return Booster(boosting, make_folds(folding, boosting, data))
