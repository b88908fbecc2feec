"""Gradient boosting, of one model or of one for each fold."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

import numpy as np

from woodlot.arrays import Floats, Rows
from woodlot.backend.bin_matrix import BinMatrix
from woodlot.backend.growing import BoostingBackend, GrownTree, TreeSettings, cpu_boosting, pack
from woodlot.backend.keys import Purpose, key_for
from woodlot.backend.predictor import apply_link
from woodlot.data.features import Feature, calendar_features, plain_features
from woodlot.data.schema import Schema
from woodlot.data.warning import warn
from woodlot.dataset.binned_prediction import BinnedPredictor, HeldOutRows
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.encoding.target_encoding import encode_targets
from woodlot.dataset.encoding.word_encoding import encode_words
from woodlot.dataset.splitting.copies import find_copies
from woodlot.dataset.splitting.splitters import (
    CopyTrials,
    GivenSplits,
    KFold,
    Split,
    Splitter,
    TimeWindows,
)
from woodlot.dataset.splitting.time_features import LeftOut, close_to_best, time_feature_candidates
from woodlot.model.ensemble import FoldModel, Measure, Model
from woodlot.objectives.custom import CustomObjective
from woodlot.objectives.objective import Objective
from woodlot.objectives.regression import SquaredError
from woodlot.objectives.scorers import scorer_metric
from woodlot.objectives.stopping_score import Monitor, by_metric
from woodlot.objectives.validation import Validation
from woodlot.training.outliers import Outliers, limit_outliers
from woodlot.training.plan import OutOfSample, Round, WarmStart, facts_of
from woodlot.training.stopping import TOLERANCE, EarlyStopping, MemorisingLimit, ShrinkageFloor

_GROUPS_HELD_OUT = 2_000
"""Copy trials are added, up to five, until they hold out this many distinct rows between them."""


@dataclass(frozen=True, eq=False)
class FoldData:
    """What the fold models start from, whatever their trees will be like."""

    data: Dataset
    outliers: Outliers
    base: Floats
    splits: Sequence[Split]
    matrices: Sequence[BinMatrix]

    @property
    def limited(self) -> Dataset:
        """The data that the trees learn from, in which outliers may have been limited."""
        return self.outliers.limited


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
    checks_copies: bool = False
    warns_of_dates: bool = False
    starts_at_zero: bool = False

    def features(self, schema: Schema) -> tuple[Feature, ...]:
        parts = (part for part in calendar_features(schema) if part.column in self.dates)
        return (*plain_features(schema, self.tree.monotone), *parts)

    def start(self, data: Dataset, earlier: WarmStart | None = None) -> BoostingTraining:
        return BoostingTraining(self, self.fold_data(data, earlier), earlier)

    def fold_data(
        self, data: Dataset, earlier: WarmStart | None = None, left_out: Sequence[LeftOut] = ()
    ) -> FoldData:
        """There is a model for each set of features to leave out. Any trial models take turns."""
        objective, given = self.objective, data
        objective.check_targets(data)
        outliers = _outliers(self, data) if self.limits_outliers else Outliers(data)
        data = outliers.limited
        if self.tries_time_features:
            left_out = _time_features_to_leave_out(self, data)
        base = earlier.model.fold_models[0].base if earlier else objective.first_score(data)
        if self.starts_at_zero and not earlier:
            base = np.zeros_like(base)
        key = key_for(self.seed, Purpose.FOLDS)
        splits = self.splitter.split(data, key) if self.splitter else []
        if self.checks_copies and (copies := find_copies(data)):
            n_trials = min(len(splits), math.ceil(5 * _GROUPS_HELD_OUT / copies.n_groups))
            splits += CopyTrials(copies, 5, n_trials).split(data, key)
        left_out = left_out or [LeftOut()]
        splits = splits[:1] * (len(left_out) - 1) + splits

        matrices = [data.matrix] * max(1, len(splits))
        if self.encoded or self.encodes_words:
            start = objective.first_predictions(data, data.targets.plus_offset(base[None]))
        if self.encoded:
            matrices = list(encode_targets(data, self.encoded, splits, self.max_bins, start))
        if self.encodes_words:
            matrices = list(encode_words(data, matrices, splits, self.max_bins, start))
        matrices = [choice.applied_to(matrix) for matrix, choice in zip(matrices, cycle(left_out))]
        return FoldData(given, outliers, base, splits, matrices)

    def quick_trial(self, splitter: Splitter, n_rounds: int, patience: int | None) -> BoostingPlan:
        """Return a plan that takes longer steps, and makes no trials of its own."""
        return replace(
            self,
            splitter=splitter,
            scorer=None,
            rate=min(0.3, 3 * self.rate),
            n_rounds=n_rounds,
            patience=patience,
            tries_time_features=False,
            limits_outliers=False,
            checks_copies=False,
        )

    def validate(self, data: Dataset) -> OutOfSample:
        """Train, and return only the validation rows' scores."""
        training = self.start(data)
        unseen = training.out_of_sample(training.finish(list(training.rounds())))
        assert unseen is not None
        return unseen


def _outliers(plan: BoostingPlan, data: Dataset) -> Outliers:
    """Judge the outliers by trials whose leaves are small enough to single them out."""
    trial = plan.quick_trial(KFold(5, 5), 60, 5)
    trial = replace(trial, rate=0.25, tree=replace(plan.tree, min_rows_leaf=1, max_features=1.0))
    if data.targets.y.ndim == 2:
        trial = replace(trial, objective=SquaredError(), vector_leaves=False)

    def predictions(data: Dataset) -> Floats:
        rows = replace(data.targets, groups=None, time=None)
        unseen = trial.validate(replace(data, targets=rows, n_validation=0))
        return apply_link(trial.objective.link, unseen.scores)[:, 0]

    # A few large claims are much of the total that a model of amounts must predict.
    is_of_amounts = plan.objective.name in ("gamma", "tweedie")
    return limit_outliers(data, predictions, (3, 8) if is_of_amounts else (15, 40))


def _time_features_to_leave_out(plan: BoostingPlan, data: Dataset) -> list[LeftOut]:
    """By quick trials on later rows."""
    candidates = time_feature_candidates(data, bool(plan.encoded))
    if len(candidates) == 1:
        return candidates
    trial = plan.quick_trial(TimeWindows(5, refits=False), 300, 15)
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


def trial_scores(
    plan: BoostingPlan, n_rounds: int, sample: Dataset, train: Rows, validation: Rows
) -> Floats:
    """Score the validation rows, by a trial that goes about as far as `n_rounds` of the plan."""
    trial = plan.quick_trial(GivenSplits([(train, validation)]), 1, None)
    n_rounds = min(300, math.ceil(n_rounds * plan.rate / trial.rate))
    trial = replace(trial, n_rounds=n_rounds, encodes_words=False)
    if isinstance(plan.objective, CustomObjective):
        # A user's function may rely on getting every row, in order.
        trial = replace(trial, objective=plan.objective.default)
    return trial.validate(sample).scores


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
        self.reported = self.validation
        """What the reported loss and the intervals come from: the copy trials, if there are any."""
        if splits and splits[-1].holds_out_copies:
            self.reported = Validation(data, splits, self.state, len(self.base), True)
        self.monitor = self._choose_monitor()
        self._constants_losses = self.validation.total_losses()
        self._begin_stopping(self.monitor(self.n_done) if earlier else -math.inf)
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
        train_loss, loss = self.gradients.losses(self.reported, self.n_done)
        floor, limit = self._floor, self._limit
        self.stopping.note(
            score,
            loss,
            is_too_soon=bool(floor and floor.is_too_soon(weight, self.validation.total_losses())),
            is_too_late=bool(limit and limit.is_too_late(weight, loss)),
        )
        return Round(self.n_done - 1, trees, weight, train_loss, loss, score)

    def _begin_stopping(self, to_beat: float) -> None:
        plan, validation = self.plan, self.validation
        self.stopping = EarlyStopping(plan.patience, plan.tolerance, to_beat)
        self._floor = self._limit = None
        is_refitted = any(validation.splits[fold].is_trial for fold in validation.folds)
        if is_refitted and not self.gradients.is_custom:
            self._floor = ShrinkageFloor(self._constants_losses, validation.total_losses())
        # A memorised number stays in the target's range, but a memorised class grows ever surer.
        if self.reported is not validation and not self.data.targets.task.estimates_y:
            self._limit = MemorisingLimit()

    @property
    def has_ended(self) -> bool:
        return self.stopping.is_over or self.n_done >= self.plan.n_rounds

    def start_from(self, rounds: Sequence[Round]) -> None:
        """Adds these rounds, and counts its own from there."""
        self.resume(rounds)
        self.n_done = 0
        self._begin_stopping(-math.inf)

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
        self.gradients.refuse_divergence(self.state)
        return self.model(self.keep(rounds))

    def keep(self, rounds: Sequence[Round]) -> Sequence[Round]:
        """The rounds up to the best, unless a callback cut them short."""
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
        for warning in self.folds.outliers.warnings:
            warn(warning)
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
        return self._scores_of(self.reported, model, size)

    def beside_copies(self, model: Model) -> OutOfSample | None:
        has_copies = self.reported is not self.validation
        return self._scores_of(self.validation, model, None) if has_copies else None

    def held_out_rows(self, model: Model, size: int) -> Iterator[HeldOutRows]:
        n_kept, data = len(model.fold_models), self.data
        for fold, rows in enumerate(self.validation.rows_by_fold[:n_kept]):
            binned = BinnedPredictor(model, fold, self.matrices[fold], data.n_threads)
            yield HeldOutRows(binned, data.sample(rows, size // n_kept))

    def trial(self, model: Model, sample: Dataset, train: Rows, validation: Rows) -> Floats:
        return trial_scores(self.plan, model.n_rounds, sample, train, validation)

    def _scores_of(self, validation: Validation, model: Model, size: int | None) -> OutOfSample:
        self.undo_surplus()
        rows, scores = validation.sample(size)
        return OutOfSample.of(self.data, rows, scores + (model.fold_models[0].base - self.base))

    def _first_state(self, data: Dataset, splits: Sequence[Split]) -> BoostingBackend:
        plan, earlier = self.plan, self._earlier
        state = cpu_boosting(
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
