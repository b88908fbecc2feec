"""Gradient boosting, of one model or of one for each fold."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.data.features import Feature, calendar_features, plain_features
from woodlot.data.schema import Schema
from woodlot.data.warning import warn
from woodlot.engine.bin_matrix import BinMatrix
from woodlot.engine.growing import BoostingState, GrownTree, TreeSettings, pack
from woodlot.engine.keys import Purpose, key_for
from woodlot.metrics.scorers import scorer_metric
from woodlot.model.ensemble import FoldModel, Measure, Model
from woodlot.objectives.objective import Objective
from woodlot.training.binned_prediction import BinnedPredictor
from woodlot.training.dataset import Dataset
from woodlot.training.encoding.target_encoding import encode_targets
from woodlot.training.encoding.word_encoding import encode_words
from woodlot.training.outliers import without_outliers
from woodlot.training.plan import OutOfSample, Round, WarmStart, facts_of
from woodlot.training.scoring import Monitor, by_metric
from woodlot.training.splitting.splitters import Split, Splitter, TimeWindows
from woodlot.training.splitting.time_features import close_to_best, time_feature_candidates
from woodlot.training.stopping import TOLERANCE, EarlyStopping
from woodlot.training.validation import Validation

Floats = NDArray[np.float64]
Features = frozenset[int]


@dataclass(frozen=True, eq=False)
class FoldData:
    """What the fold models start from, whatever their trees will be like."""

    data: Dataset
    limited: Dataset
    """What the trees learn from: the same, with any wild targets held in."""
    warning: str | None
    base: Floats
    splits: Sequence[Split]
    matrices: Sequence[BinMatrix]


@dataclass(frozen=True, kw_only=True)
class BoostingPlan:
    tree: TreeSettings
    max_bins: int
    seed: int
    objective: Objective
    n_rounds: int
    rate: float
    subsample: float = 1.0
    gradient_sampling: bool = False
    """Whether the subsample, drawn by gradient, only finds the splits."""
    newton_gain: bool = True
    vector_leaves: bool = False
    """One tree a round for all classes, instead of one for each."""
    splitter: Splitter | None = None
    """None if there is neither validation nor target encoding."""
    scorer: tuple[Any, str] | None = None
    """What early stopping watches in place of the loss, and its name in messages."""
    patience: int | None = None
    tolerance: float = TOLERANCE
    dates: frozenset[int] = frozenset()
    """The columns that also get calendar parts."""
    encoded: frozenset[int] = frozenset()
    """The columns that also get target encoding."""
    encodes_words: bool = False
    """Whether each text column also gets a linear score of its words."""
    tries_time_features: bool = False
    limits_outliers: bool = False
    matches_total: bool = False
    checks_dates: bool = False
    starts_at_zero: bool = False

    def features(self, schema: Schema) -> tuple[Feature, ...]:
        parts = (part for part in calendar_features(schema) if part.column in self.dates)
        return (*plain_features(schema, self.tree.monotone), *parts)

    def start(self, data: Dataset, earlier: WarmStart | None = None) -> BoostingTraining:
        return BoostingTraining(self, self.fold_data(data, earlier), earlier)

    def fold_data(
        self, data: Dataset, earlier: WarmStart | None = None, left_out: Sequence[Features] = ()
    ) -> FoldData:
        """There is a model for each set of features to leave out. Any trial models take turns."""
        objective, given = self.objective, data
        objective.check_targets(data)
        if self.tries_time_features and not left_out:
            left_out = _time_features_to_leave_out(self, data)
        data, warning = without_outliers(data) if self.limits_outliers else (data, None)
        base = earlier.model.fold_models[0].base if earlier else objective.first_score(data)
        if self.starts_at_zero and not earlier:
            base = np.zeros_like(base)
        key = key_for(self.seed, Purpose.FOLDS)
        splits = self.splitter.split(data, key) if self.splitter else []
        left_out = left_out or [frozenset()]
        splits = splits[:1] * (len(left_out) - 1) + splits

        matrices = [data.matrix] * max(1, len(splits))
        if self.encoded or self.encodes_words:
            start = objective.first_predictions(data, data.targets.plus_offset(base[None]))
        if self.encoded:
            matrices = list(encode_targets(data, self.encoded, splits, self.max_bins, start))
        if self.encodes_words:
            matrices = list(encode_words(data, matrices, splits, self.max_bins, start))
        matrices = [own.without(features) for own, features in zip(matrices, cycle(left_out))]
        return FoldData(given, data, warning, base, splits, matrices)


def _time_features_to_leave_out(plan: BoostingPlan, data: Dataset) -> list[Features]:
    """By quick trials on later rows."""
    candidates = time_feature_candidates(data)
    if len(candidates) == 1:
        return candidates
    rate, windows = min(0.3, 3 * plan.rate), TimeWindows(5, refits=False)
    trial = replace(plan, splitter=windows, scorer=None, rate=rate, n_rounds=300, patience=15)
    losses = []
    for left_out in candidates:
        training = BoostingTraining(trial, trial.fold_data(data, None, [left_out]))
        constants_loss = training.gradients.losses(training.validation, 0)[1]
        losses.append(-max(round_.validation_score for round_ in training.rounds()))
    chosen = [candidates[i] for i in close_to_best(losses, constants_loss)]
    # Only a model that is refitted on all the rows can be a mean of several.
    return (
        chosen if isinstance(plan.splitter, TimeWindows) and not data.n_validation else chosen[:1]
    )


class BoostingTraining:
    def __init__(self, plan: BoostingPlan, folds: FoldData, earlier: WarmStart | None = None):
        self.plan, self.folds, self._earlier = plan, folds, earlier
        self.data, self.base, self.matrices = folds.data, folds.base, folds.matrices
        self.trees_per_round = 1 if plan.vector_leaves else len(self.base)
        if earlier:
            self.trees_per_round = earlier.model.trees_per_round
        data, splits = folds.limited, folds.splits
        self.n_done = earlier.model.n_rounds if earlier else 0
        self.gradients = plan.objective.gradients(data, splits)
        self.state = self._first_state(data, splits)
        self.validation = Validation(data, splits, self.state, len(self.base))
        self.monitor = self._choose_monitor()
        to_beat = self.monitor(self.n_done) if earlier else -math.inf
        self.stopping = EarlyStopping(plan.patience, plan.tolerance, to_beat)
        self._surplus: list[Round] = []

    def rounds(self) -> Iterator[Round]:
        while not self.has_ended:
            yield self.grow_round()

    def grow_round(self) -> Round:
        self.gradients.compute(self.state, self.n_done)
        trees = self.state.grow(self.n_done)  # fitted to the gradients, with a step in each leaf
        return self._add(trees, self.plan.rate)

    def add_round(self, trees: Sequence[GrownTree], weight: float) -> Round:
        """Of trees that were grown elsewhere."""
        self.state.revisit(trees)
        return self._add(trees, weight)

    def _add(self, trees: Sequence[GrownTree], weight: float) -> Round:
        self.state.add_trees(trees, weight)
        self.n_done += 1
        score = self.monitor(self.n_done)
        losses = self.gradients.losses(self.validation, self.n_done)
        self.stopping.note(score, losses[1])
        return Round(self.n_done - 1, trees, weight, *losses, score)

    @property
    def has_ended(self) -> bool:
        return self.stopping.is_over or self.n_done >= self.plan.n_rounds

    def start_from(self, rounds: Sequence[Round]) -> None:
        """Adds these rounds, and counts its own from there."""
        self.resume(rounds)
        self.n_done = 0
        self.stopping = EarlyStopping(self.plan.patience, self.plan.tolerance, -math.inf)

    def scores(self) -> list[Floats]:
        """Each fold model's raw scores, as they stand."""
        return [self.state.scores(fold) for fold in range(len(self.matrices))]

    def score_at(self, scores: Iterable[Floats]) -> float:
        """What early stopping would see at these raw scores, which take the place of its own."""
        for fold, own in enumerate(scores):
            self.state.set_scores(fold, own.ravel())
        self.n_done += 1
        return self.monitor(self.n_done)

    def resume(self, done: Sequence[Round]) -> None:
        for round_ in done:
            self.add_round(round_.trees, round_.weight)

    def finish(self, rounds: Sequence[Round]) -> Model:
        return self.model(self.keep(rounds))

    def keep(self, rounds: Sequence[Round]) -> Sequence[Round]:
        """The rounds up to the best, unless a callback cut them short."""
        self.gradients.refuse_divergence(self.state)
        n_kept = self.stopping.n_to_keep if self.has_ended else len(rounds)
        self._surplus = list(rounds[n_kept:])
        return rounds[:n_kept]

    def undo_surplus(self) -> None:
        """Takes the rows' scores back to the last round that is kept."""
        while self._surplus:
            round_ = self._surplus.pop()
            self.state.revisit(round_.trees)
            self.state.add_trees(round_.trees, -round_.weight)

    def model(self, rounds: Sequence[Round]) -> Model:
        if self.folds.warning:
            warn(self.folds.warning)
        names: list[Measure] = ["train_loss", "validation_loss"]
        is_the_loss = all(own.validation_score == -own.validation_loss for own in rounds)
        if self.validation.has_rows and not is_the_loss:
            names.append("validation_score")
        model = Model(
            family="boosting",
            fold_models=tuple(self.fold_model(i, rounds) for i in range(self.validation.n_kept)),
            combine="sum",
            link=self.plan.objective.link,
            trees_per_round=self.trees_per_round,
            measures={name: self._history(name, rounds) for name in names},
            **facts_of(self.data, self._earlier),
        )
        return self.plan.objective.finish(model)

    def final_scores(self, model: Model) -> Floats:
        """The finished model's raw scores for this worker's rows, as `predict` would give them."""
        rows, kept = np.arange(self.data.matrix.n_rows), self.matrices[: len(model.fold_models)]
        n_threads, texts = self.data.n_threads, self.data.texts
        folds = (BinnedPredictor(model, i, own, n_threads, texts) for i, own in enumerate(kept))
        total = sum((fold.scores(rows) for fold in folds), np.zeros(1))
        return self.data.targets.plus_offset(total / len(kept))

    def out_of_sample(self, model: Model, size: int | None = None) -> OutOfSample | None:
        # An earlier fit may have trained on any row but the user's own validation rows.
        if not self.validation.has_rows or (self._earlier and not self.data.n_validation):
            return None
        self.undo_surplus()
        rows, scores = self.validation.sample(size)
        return OutOfSample.of(self.data, rows, scores + (model.fold_models[0].base - self.base))

    def _first_state(self, data: Dataset, splits: Sequence[Split]) -> BoostingState:
        plan, earlier = self.plan, self._earlier
        state = BoostingState(
            data.core,
            plan.tree.core(self.matrices[0].features),
            plan.objective.core(data, self.base),
            plan.newton_gain,
            self.trees_per_round < len(self.base),
            plan.subsample,
            plan.objective.longest_step(data, self.base),
            self.gradients.is_custom,
            self.gradients.sample_keys(),
            plan.gradient_sampling,
        )
        start = self.base if earlier is None or earlier.scores is None else earlier.scores
        start = data.targets.plus_offset(start)
        for fold, matrix in enumerate(self.matrices):
            roles = splits[fold].row_roles if splits else None
            key = key_for(plan.seed, Purpose.TREES, fold)
            state.add_fold(matrix.arranged(data.n_threads), roles, start, key)
        return state

    def _choose_monitor(self) -> Monitor:
        if not self.validation.has_rows:
            return lambda n_rounds: math.nan
        if self.plan.scorer is None:
            return self.gradients.monitor(self.validation, self.n_done)
        targets = self.data.targets
        link = self.plan.objective.link
        metric = scorer_metric(*self.plan.scorer, targets.task, targets.classes, link)
        return by_metric(self.validation, metric)

    def fold_model(self, fold: int, rounds: Sequence[Round]) -> FoldModel:
        earlier = self._earlier.model.fold_models[0] if self._earlier else None
        if earlier and not rounds:
            return earlier
        features, step = self.matrices[fold].features, self.trees_per_round
        grown = [tree for r in rounds for tree in r.trees[fold * step : (fold + 1) * step]]
        trees = pack(grown, [r.weight for r in rounds for _ in range(step)], features)
        if earlier:
            trees = earlier.trees.followed_by(trees, earlier.is_category)
        return FoldModel(features, trees, self.base)

    def _history(self, name: Measure, rounds: Sequence[Round]) -> Floats:
        """Empty if no round has a figure, and otherwise NaN for those that have none."""
        figures = [getattr(round_, name) for round_ in rounds]
        if self._earlier:
            before = list(self._earlier.model.measures.get(name, ()))
            figures = (before or [np.nan] * self._earlier.model.n_rounds) + figures
        return np.empty(0) if np.isnan(figures).all() else np.array(figures)
