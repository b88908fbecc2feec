"""Training a boosted model: the trials, the folds, and then one run or a blend of several."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from woodlot.algorithms.boosting import Booster, BoostingSettings, Folds
from woodlot.algorithms.rounds import Progress, WarmStart
from woodlot.arrays import Floats, Rows
from woodlot.dataset.binned_prediction import BinnedPredictor, HeldOutRows
from woodlot.dataset.dataset import Dataset, given_positions
from woodlot.dataset.out_of_sample import OutOfSample
from woodlot.dataset.splitting.time_features import LeftOut
from woodlot.dataset.targets import NO_ROWS
from woodlot.model.ensemble import Model
from woodlot.objectives.validation import Validation
from woodlot.tuning.blend import Alternative, blend
from woodlot.tuning.deciding_column import deciding_column
from woodlot.tuning.folds import FoldSettings, make_folds
from woodlot.tuning.method import Validated
from woodlot.tuning.outliers import Outliers
from woodlot.tuning.refit import final_rounds
from woodlot.tuning.run import Run, run
from woodlot.tuning.trials import Trials


@dataclass(frozen=True)
class BoostingMethod:
    folding: FoldSettings
    settings: BoostingSettings
    alternatives: tuple[Alternative, ...] = ()
    """The further candidates of a blend. With none, there is one run."""
    limits_outliers: bool = False
    tries_time_features: bool = False

    @property
    def n_rounds(self) -> int:
        return self.settings.n_rounds + sum(a.settings.n_rounds for a in self.alternatives)

    def folds(
        self, data: Dataset, earlier: WarmStart | None = None, progress: Progress | None = None
    ) -> tuple[Folds, Outliers]:
        """Run the trials, and return the folds that follow, and what became of any outliers."""
        self.settings.objective.check_targets(data)
        trials, left_out = Trials(self.folding, self.settings), [LeftOut()]
        quiet = progress.of_trials() if progress else Progress()
        outliers = trials.outliers(data, quiet) if self.limits_outliers else Outliers(data)
        if self.tries_time_features:
            left_out = trials.time_features_to_leave_out(outliers.limited, earlier, quiet)
        folds = make_folds(self.folding, self.settings, outliers.limited, earlier, left_out)
        if self.alternatives:
            folds = replace(folds, deciding_column=deciding_column(outliers.limited))
        return replace(folds, given=data, has_outliers=outliers.are_kept), outliers

    def train(
        self, data: Dataset, progress: Progress, earlier: WarmStart | None = None
    ) -> TrainedBoosting:
        folds, outliers = self.folds(data, earlier, progress)
        booster = Booster(self.settings, folds)
        if self.alternatives:
            model, result, n_rounds = blend(booster, self.alternatives, progress)
        else:
            result = run(booster, progress)
            booster.gradients.refuse_divergence(booster.backend)
            model = result.with_trees_of(final_rounds(self.settings, folds, result.rounds)).model()
            n_rounds = model.n_rounds
        trained = TrainedBoosting(model, result, Trials(self.folding, self.settings), n_rounds)
        trained.warnings += outliers.warnings
        return trained


class TrainedBoosting(Validated):
    """`n_rounds` is how far the first candidate went, which a trial is to match."""

    def __init__(self, model: Model, result: Run, trials: Trials, n_rounds: int) -> None:
        self.run, self.folds = result, result.booster.folds
        self._trials, self._n_rounds = trials, n_rounds
        super().__init__(model, self.folds.given, trials.boosting.seed)
        self.learnt = self.folds.data
        self.with_dispersions: OutOfSample | None = None
        """The held-out rows that a distribution's dispersion was learnt from, once it has been."""

    def final_scores(self, model: Model) -> Floats:
        """Return the model's raw scores for this worker's rows, as `predict` would give them."""
        if self.folds.earlier:
            # The earlier trees' thresholds need not lie between these rows' bins.
            booster, shift = self.run.rewind(), model.fold_models[0].base - self.folds.base
            by_fold = [booster.backend.scores(fold) for fold in range(booster.validation.n_kept)]
            return np.mean(by_fold, axis=0).reshape(-1, model.n_outputs) + shift
        data, matrices = self.data, self.run.kept_matrices
        rows, total = np.arange(data.matrix.n_rows), np.zeros(1)
        for fold, matrix in enumerate(matrices):
            binned = BinnedPredictor(model, fold, matrix, data.n_threads, data.texts)
            total = total + binned.scores(rows)
        scores = total / len(matrices)
        if model.trend and data.targets.time is not None:
            scores += model.trend.at(data.targets.time)
        return data.targets.plus_offset(scores)

    def out_of_sample(self, model: Model, size: int | None = None) -> OutOfSample | None:
        booster = self.run.booster
        if known := self.with_dispersions:
            return known.take(self.data.sample(np.arange(len(known.rows)), size))
        # An earlier fit may have trained on any row but the user's own validation rows.
        if not booster.validation.has_rows or (self.folds.earlier and not self.data.n_validation):
            return None
        return self._scores_of(booster.reported, model, size)

    def unseen_by_new_trees(self, model: Model, size: int) -> OutOfSample | None:
        """Return the rows that an update held out. The earlier trees may have seen them."""
        validation = self.run.booster.reported
        return self._scores_of(validation, model, size) if validation.has_rows else None

    def beside_copies(self, model: Model, size: int | None = None) -> OutOfSample | None:
        booster = self.run.booster
        has_copies = booster.reported is not booster.validation
        return self._scores_of(booster.validation, model, size) if has_copies else None

    def out_of_fold(self, model: Model) -> tuple[Rows, Floats]:
        """Return the held-out rows' positions among those given to `fit`, and their raw scores."""
        validation = self.run.booster.validation
        if not validation.has_rows or self.folds.earlier or self.data.n_validation:
            return NO_ROWS, np.empty((0, model.n_outputs))
        unseen = self._scores_of(validation, model, None)
        return given_positions(self.data.origins, unseen.rows), unseen.scores

    def held_out_rows(self, model: Model, size: int) -> Iterator[HeldOutRows]:
        data, validation, splits = self.data, self.run.booster.validation, self.folds.splits
        stand_in = self._trials.folding.keeps_one_model
        folds = [fold for fold in validation.folds if stand_in or not splits[fold].is_trial]
        for fold in folds:
            if self.folds.earlier:
                grown = model.fold_models[fold]
            else:
                # The model's own leaves may have learnt from these rows, so the run's are used.
                grown = replace(self.run.fold_model(fold), base=model.fold_models[0].base)
            alone = replace(model, fold_models=(grown,))
            binned = BinnedPredictor(alone, 0, self.folds.matrices[fold], data.n_threads)
            rows = data.sample(validation.rows_by_fold[fold], size // len(folds))
            yield HeldOutRows(binned, rows)

    def trials(self, sample: Dataset, windows: Sequence[tuple[Rows, Rows]]) -> list[Floats]:
        return self._trials.scores(self._n_rounds, sample, windows)

    def _scores_of(self, validation: Validation, model: Model, size: int | None) -> OutOfSample:
        self.run.rewind()
        rows, scores = validation.sample(size)
        shift = model.fold_models[0].base - self.folds.base
        return OutOfSample.of(self.data, rows, scores + shift)
