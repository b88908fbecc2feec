"""The random forest. A decision tree is a forest of one that draws nothing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats, Rows
from woodlot.backend.growing import Bootstrap, ForestState, GrownTree, TreeSettings, pack
from woodlot.backend.keys import Purpose, key_for
from woodlot.data.features import Feature, plain_features
from woodlot.data.schema import Schema
from woodlot.dataset.bagging.bootstrap import make_bootstrap
from woodlot.dataset.bagging.out_of_bag import out_of_bag_rows, out_of_bag_scores
from woodlot.dataset.binned_prediction import BinnedPredictor, HeldOutRows
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.splitting.copies import find_copies
from woodlot.dataset.splitting.groups import Groups, groups_of
from woodlot.dataset.splitting.splitters import TRAIN, VALIDATE, TimeWindows
from woodlot.dataset.splitting.time_features import time_feature_candidates
from woodlot.model.ensemble import FoldModel, Model
from woodlot.training.plan import OutOfSample, Round, WarmStart, facts_of

_TRIAL_TREES = 25


@dataclass(frozen=True, kw_only=True)
class ForestPlan:
    family: Literal["tree", "forest"]
    tree: TreeSettings
    max_bins: int
    seed: int
    n_rounds: int = 1
    n_draws: int = 0
    """The size of each tree's bootstrap; 0 gives every tree every row."""
    hard_votes: bool = False
    combine: Literal["mean", "median"] = "mean"
    balances_draws: bool = False
    """Whether each tree's rows are weighed so that its classes have the same total."""
    by_time: bool = False
    """Whether it is validated on later rows, and not on out-of-bag ones."""
    tries_time_features: bool = False

    def features(self, schema: Schema) -> tuple[Feature, ...]:
        return plain_features(schema, self.tree.monotone)

    def start(self, data: Dataset, earlier: WarmStart | None = None) -> ForestTraining:
        if self.tree.criterion == "poisson":
            _check_counts(data)
        if self.tries_time_features and len(candidates := time_feature_candidates(data)) > 1:
            options = (
                replace(data, matrix=choice.applied_to(data.matrix)) for choice in candidates
            )
            data = min(options, key=lambda own: _squared_error(self.on_later_rows(own), own))
        return ForestTraining(self, data, earlier)

    def on_later_rows(self, data: Dataset) -> OutOfSample:
        """From a smaller forest for each window, grown on the rows before it."""
        parts = []
        for split in TimeWindows(5, refits=False).split(data, key_for(self.seed, Purpose.FOLDS)):
            rows = split.rows(VALIDATE)
            parts.append(OutOfSample.of(data, rows, self.trial(data, split.rows(TRAIN), rows)))
        found = OutOfSample.concatenate(parts)
        return found.take(np.argsort(found.rows, kind="stable"))

    def trial(self, data: Dataset, train: Rows, validation: Rows) -> Floats:
        """Score the validation rows by a smaller forest of the training rows."""
        included = np.bincount(train, minlength=data.matrix.n_rows) > 0
        plan = replace(self, n_rounds=min(self.n_rounds, _TRIAL_TREES))
        training = ForestTraining(plan, data, None, included)
        model = training.finish(list(training.rounds()))
        return BinnedPredictor(model, 0, data.matrix, data.n_threads).scores(validation)


class ForestTraining:
    def __init__(
        self,
        plan: ForestPlan,
        data: Dataset,
        earlier: WarmStart | None,
        included: NDArray[np.bool_] | None = None,
        copies: Groups | None = None,
    ) -> None:
        """The trees draw only from the `included` rows, and draw any `copies` together."""
        self.plan, self.data, self._earlier = plan, data, earlier
        self._key = key_for(plan.seed, Purpose.TREES)
        drawn_from = replace(data, weights=None) if plan.balances_draws else data
        groups = (copies or groups_of(data)) if plan.n_draws else None
        self.bootstrap = make_bootstrap(drawn_from, plan.n_draws, self._key, included, groups)
        self._state = self._state_for(data)
        self._to_do = range(earlier.model.n_rounds if earlier else 0, plan.n_rounds)
        self._later_rows: OutOfSample | None = None
        self._has_sought_copies = False
        self._copy_trial: tuple[Model, Bootstrap] | None = None
        """Where rows may be copies, a second forest that drew them together, and its draws."""

    def rounds(self) -> Iterator[Round]:
        for numbers in self._batches():
            yield from self.grow(numbers)

    def grow(self, numbers: Sequence[int]) -> list[Round]:
        if self.plan.balances_draws:
            trees = [self._grow_balanced(number) for number in numbers]
        else:
            trees = self._state.grow([self.bootstrap.sample(number) for number in numbers])
        return [Round(number, [tree]) for number, tree in zip(numbers, trees, strict=True)]

    def resume(self, done: Sequence[Round]) -> None:
        self._to_do = self._to_do[len(done) :]

    def finish(self, rounds: Sequence[Round]) -> Model:
        features, base = self.data.matrix.features, np.zeros(len(self.data.prior))
        forest = self._earlier.model.fold_models[0] if self._earlier else None
        if rounds:
            grown = [round_.trees[0] for round_ in rounds]
            trees = pack(grown, [1.0] * len(grown), features, consume=True)
            if forest:
                trees = forest.trees.followed_by(trees, forest.is_category)
            forest = FoldModel(features, trees, base)
        assert forest is not None
        return Model(
            family=self.plan.family,
            fold_models=(forest,),
            combine=self.plan.combine,
            link="identity",
            **facts_of(self.data, self._earlier),
        )

    def out_of_sample(self, model: Model, size: int | None = None) -> OutOfSample | None:
        """A row that every tree drew is left out."""
        if self.plan.by_time:
            found = self._later_rows = self._later_rows or self.plan.on_later_rows(self.data)
            return found.take(self.data.sample(np.arange(len(found.rows)), size))
        if not self.plan.n_draws or model.fingerprint is None:
            return None
        if not self._has_sought_copies:
            self._has_sought_copies = True
            if copies := find_copies(self.data):
                plan = replace(self.plan, n_rounds=model.n_rounds)
                trial = ForestTraining(plan, self.data, None, copies=copies)
                self._copy_trial = trial.finish(list(trial.rounds())), trial.bootstrap
        return self._score_out_of_bag(*(self._copy_trial or (model, self.bootstrap)), size)

    def beside_copies(self, model: Model) -> OutOfSample | None:
        return self._score_out_of_bag(model, self.bootstrap, None) if self._copy_trial else None

    def held_out_rows(self, model: Model, size: int) -> Iterator[HeldOutRows]:
        rows = self.data.sample(np.arange(self.data.matrix.n_rows), size)
        return out_of_bag_rows(model, self.bootstrap, self.data, rows, whole=True)

    def trial(self, model: Model, sample: Dataset, train: Rows, validation: Rows) -> Floats:
        n_draws = max(1, self.plan.n_draws * sample.n_training // self.data.n_training)
        return replace(self.plan, n_draws=n_draws).trial(sample, train, validation)

    def _score_out_of_bag(
        self, model: Model, bootstrap: Bootstrap, size: int | None
    ) -> OutOfSample:
        rows = self.data.sample(np.arange(self.data.matrix.n_rows), size)
        scores = out_of_bag_scores(model, bootstrap, self.data, rows)
        known = ~np.isnan(scores[:, 0])
        return OutOfSample.of(self.data, rows[known], scores[known])

    def _state_for(self, data: Dataset) -> ForestState:
        return ForestState(
            data.matrix.arranged(data.n_threads),
            data.core,
            self.plan.tree.core(data.matrix.features),
            self.plan.hard_votes,
            self.plan.family == "forest" and not data.n_classes and data.targets.y.ndim == 1,
            self._key,
        )

    def _grow_balanced(self, number: int) -> GrownTree:
        """On the rows that the tree drew, with weights of its own."""
        data, draws = self.data, self.bootstrap.sample(number).counts()
        totals = data.totals(data.targets.y, data.n_classes, draws)
        per_class = (self.plan.n_draws or data.n_training) / np.count_nonzero(totals)
        factors = per_class / np.where(totals > 0, totals, 1)
        weights = draws * factors[data.targets.y] * (1.0 if data.weights is None else data.weights)
        weighed = replace(data, weights=weights)
        drawn = make_bootstrap(weighed, 0, self._key, draws > 0)
        return self._state_for(weighed).grow([drawn.sample(number)])[0]

    def _batches(self) -> Iterator[range]:
        """No tree depends on another, so each thread is given several at a time."""
        data = self.data
        size = data.n_threads * max(4, 500_000 // data.n_training)
        if data.communicator.size > 1:
            size = 1
        return (self._to_do[first : first + size] for first in range(0, len(self._to_do), size))


def _check_counts(data: Dataset) -> None:
    lowest = data.communicator.min(data.targets.y.min(initial=np.inf))
    if lowest < 0:
        raise ValueError(
            f"criterion='poisson' needs a target of zero or more, but y has {lowest:g}."
        )
    if not data.prior.all():
        raise ValueError("criterion='poisson' needs a target that is not always zero.")


def _squared_error(found: OutOfSample, data: Dataset) -> float:
    """For classes, the Brier score. Only its order among trials on the same rows matters."""
    errors = found.targets.squared_errors(found.scores)
    by_row = np.bincount(found.rows, errors, data.matrix.n_rows).astype(np.float64)
    return data.mean(by_row)
