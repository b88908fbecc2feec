"""Training a forest, and validating it on out-of-bag rows or on later ones."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from woodlot.algorithms.forest import Forest, ForestSettings
from woodlot.algorithms.rounds import Progress, WarmStart
from woodlot.arrays import Floats, Rows
from woodlot.backend.growing import Bootstrap
from woodlot.backend.keys import Purpose, key_for
from woodlot.dataset.bagging.out_of_bag import out_of_bag_rows, out_of_bag_scores
from woodlot.dataset.binned_prediction import BinnedPredictor, HeldOutRows
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.out_of_sample import OutOfSample
from woodlot.dataset.splitting.copies import find_copies
from woodlot.dataset.splitting.splitters import TRAIN, VALIDATE, TimeWindows
from woodlot.dataset.splitting.time_features import time_feature_candidates
from woodlot.model.ensemble import Model
from woodlot.tuning.method import Validated

_TRIAL_TREES = 25


@dataclass(frozen=True)
class ForestMethod:
    settings: ForestSettings
    tries_time_features: bool = False

    @property
    def n_rounds(self) -> int:
        return self.settings.n_rounds

    def start(self, data: Dataset, earlier: WarmStart | None = None) -> Forest:
        """Return a forest that is ready to grow, on the features that do best on later rows."""
        if self.settings.tree.criterion == "poisson":
            _check_counts(data)
        if self.tries_time_features and len(choices := time_feature_candidates(data)) > 1:
            options = (replace(data, matrix=choice.applied_to(data.matrix)) for choice in choices)
            data = min(options, key=self._error_on_later_rows)
        return Forest(self.settings, data, earlier)

    def train(self, data: Dataset, progress: Progress, earlier: WarmStart | None) -> TrainedForest:
        forest = self.start(data, earlier)
        rounds = progress.follow(forest.rounds(progress.done()))
        return TrainedForest(forest.model(rounds), forest)

    def _error_on_later_rows(self, data: Dataset) -> float:
        """Return a squared error, or a Brier score, that ranks trials on the same rows."""
        later = _on_later_rows(self.settings, data)
        errors = later.targets.squared_errors(later.scores)
        return data.mean(np.bincount(later.rows, errors, data.matrix.n_rows).astype(np.float64))


class TrainedForest(Validated):
    def __init__(self, model: Model, forest: Forest) -> None:
        super().__init__(model, forest.data, forest.settings.seed)
        self.settings, self.bootstrap = forest.settings, forest.bootstrap
        self.is_by_time = forest.data.targets.time is not None
        """True if it is validated on later rows, and not on out-of-bag ones."""
        self._later_rows: OutOfSample | None = None
        self._copy_trials: list[tuple[Model, Bootstrap]] | None = None

    def out_of_sample(self, model: Model, size: int | None = None) -> OutOfSample | None:
        if self.is_by_time:
            later = self._later_rows = self._later_rows or _on_later_rows(self.settings, self.data)
            return later.take(self.data.sample(np.arange(len(later.rows)), size))
        if not self.settings.n_draws or model.fingerprint is None:
            return None
        return self._out_of_bag(*(self._copy_trial() or (model, self.bootstrap)), size)

    def beside_copies(self, model: Model, size: int | None = None) -> OutOfSample | None:
        return self._out_of_bag(model, self.bootstrap, size) if self._copy_trials else None

    def held_out_rows(self, model: Model, size: int) -> Iterator[HeldOutRows]:
        rows = self.data.sample(np.arange(self.data.matrix.n_rows), size)
        return out_of_bag_rows(model, self.bootstrap, self.data, rows, whole=True)

    def trials(self, sample: Dataset, windows: Sequence[tuple[Rows, Rows]]) -> list[Floats]:
        n_draws = max(1, self.settings.n_draws * sample.n_training // self.data.n_training)
        settings = replace(self.settings, n_draws=n_draws)
        return [_trial_scores(settings, sample, *window) for window in windows]

    def _copy_trial(self) -> tuple[Model, Bootstrap] | None:
        """Where rows may be copies, return a second forest that drew them together."""
        if self._copy_trials is None:
            self._copy_trials = []
            if copies := find_copies(self.data):
                settings = replace(self.settings, n_rounds=self.model.n_rounds)
                trial = Forest(settings, self.data, copies=copies)
                self._copy_trials.append((trial.model(list(trial.rounds())), trial.bootstrap))
        return next(iter(self._copy_trials), None)

    def _out_of_bag(self, model: Model, bootstrap: Bootstrap, size: int | None) -> OutOfSample:
        """Score rows by the trees that never drew them, leaving out those that all trees drew."""
        rows = self.data.sample(np.arange(self.data.matrix.n_rows), size)
        scores = out_of_bag_scores(model, bootstrap, self.data, rows)
        known = ~np.isnan(scores[:, 0])
        return OutOfSample.of(self.data, rows[known], scores[known])


def _on_later_rows(settings: ForestSettings, data: Dataset) -> OutOfSample:
    """Score each window of time by a smaller forest of the rows before it."""
    parts = []
    for split in TimeWindows(5, refits=False).split(data, key_for(settings.seed, Purpose.FOLDS)):
        rows = split.rows(VALIDATE)
        scores = _trial_scores(settings, data, split.rows(TRAIN), rows)
        parts.append(OutOfSample.of(data, rows, scores))
    later = OutOfSample.concatenate(parts)
    return later.take(np.argsort(later.rows, kind="stable"))


def _trial_scores(settings: ForestSettings, data: Dataset, train: Rows, validation: Rows) -> Floats:
    """Score the validation rows by a smaller forest of the training rows."""
    settings = replace(settings, n_rounds=min(settings.n_rounds, _TRIAL_TREES))
    trial = Forest(settings, data, included=np.bincount(train, minlength=data.matrix.n_rows) > 0)
    model = trial.model(list(trial.rounds()))
    return BinnedPredictor(model, 0, data.matrix, data.n_threads).scores(validation)


def _check_counts(data: Dataset) -> None:
    lowest = data.communicator.min(data.targets.y.min(initial=np.inf))
    if lowest < 0:
        raise ValueError(
            f"criterion='poisson' needs a target of zero or more, but y has {lowest:g}."
        )
    if not data.prior.all():
        raise ValueError("criterion='poisson' needs a target that is not always zero.")
