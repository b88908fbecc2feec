"""The random forest. A decision tree is a forest of one that draws nothing."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from woodlot.algorithms.rounds import Round, WarmStart, training_facts
from woodlot.arrays import Floats, Mask
from woodlot.backend.growing import (
    Bootstrap,
    DrawsName,
    ForestState,
    GrownTree,
    Question,
    TreeSettings,
    pack,
)
from woodlot.backend.keys import Purpose, key_for
from woodlot.dataset.bagging.bootstrap import make_bootstrap
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.splitting.groups import Groups, groups_of
from woodlot.model.ensemble import FoldModel, Link, Model


@dataclass(frozen=True, kw_only=True)
class ForestSettings:
    family: Literal["tree", "forest"]
    tree: TreeSettings
    seed: int
    n_rounds: int = 1
    n_draws: int = 0
    """The size of each tree's bootstrap; 0 gives every tree every row."""
    hard_votes: bool = False
    combine: Literal["mean", "median"] = "mean"
    balances_draws: bool = False
    """True if each tree's rows are weighed so that its classes have the same total."""
    keeps_deviations: bool = False
    """True if each leaf keeps the spread of its targets, from which quantiles are predicted."""
    question: Literal["target", "anomaly", "effect"] = "target"
    """What the trees answer, which decides the core's strategy."""
    link: Link = "identity"
    draws: DrawsName = "bootstrap"
    trees_per_half: int = 0
    """The length of each run of trees that draw from one half of the rows; 0 if there are none."""
    features_per_tree: int = 0
    """The number of features that each tree draws for all its nodes; 0 gives it all of them."""
    expected_up_to: tuple[float, ...] = ()
    """For anomalies, the value up to which each feature may rise without being far out."""
    prior_weight: float = 0.0
    """For effects, the weight of a parent's estimate in its child's."""


class Forest:
    """Grows trees that each draw their own rows.

    The trees draw only from the `included` rows, and they draw the `copies` of a row together.
    They are grown on the `terms` of the rows, if the strategy needs more than the target.
    """

    def __init__(
        self,
        settings: ForestSettings,
        data: Dataset,
        earlier: WarmStart | None = None,
        included: Mask | None = None,
        copies: Groups | None = None,
        terms: Floats | None = None,
    ) -> None:
        self._terms = terms
        self.settings, self.data, self._earlier = settings, data, earlier
        self._key = key_for(settings.seed, Purpose.TREES)
        drawn_from = replace(data, weights=None) if settings.balances_draws else data
        groups = (copies or groups_of(data)) if settings.n_draws else None
        self.bootstrap = make_bootstrap(
            drawn_from,
            settings.n_draws,
            self._key,
            included,
            groups,
            settings.draws,
            settings.trees_per_half,
        )
        self._state = self._state_for(data)

    def rounds(self, done: Iterable[Round] = ()) -> Iterator[Round]:
        """Yield the rounds that are `done`, and then grow the others."""
        data, done = self.data, list(done)
        yield from done
        first = len(done) + (self._earlier.model.n_rounds if self._earlier else 0)
        numbers = range(first, self.settings.n_rounds)
        # No tree depends on another, so each thread is given several at a time.
        batch = data.n_threads * max(4, 500_000 // data.n_training)
        if data.communicator.size > 1:
            batch = 1
        for start in range(0, len(numbers), batch):
            yield from self.grow(numbers[start : start + batch])

    def grow(self, numbers: Sequence[int]) -> list[Round]:
        if self.settings.balances_draws:
            trees = [self._grow_balanced(number) for number in numbers]
        else:
            trees = self._state.grow([self.bootstrap.sample(number) for number in numbers])
        return [Round(number, [tree]) for number, tree in zip(numbers, trees, strict=True)]

    def row_weights(self, number: int) -> Floats:
        """Return what each row weighs in one of the trees, which is 0 if the tree never drew it."""
        bootstrap = self._balanced(number)[1] if self.settings.balances_draws else self.bootstrap
        return bootstrap.sample(number).weights()

    def model(self, rounds: Sequence[Round]) -> Model:
        """Make the model of these rounds. Their trees are left empty, to save memory."""
        features, base = self.data.matrix.features, np.zeros(len(self.data.prior))
        forest = self._earlier.model.fold_models[0] if self._earlier else None
        if rounds:
            grown = [round_.trees[0] for round_ in rounds]
            trees = pack(grown, [1.0] * len(grown), features, self.data.n_threads, consume=True)
            if forest:
                trees = forest.trees.followed_by(trees, forest.is_category)
            forest = FoldModel(features, trees, base)
        assert forest is not None
        return Model(
            family=self.settings.family,
            fold_models=(forest,),
            combine=self.settings.combine,
            link=self.settings.link,
            **training_facts(self.data, self._earlier),
        )

    def _state_for(self, data: Dataset) -> ForestState:
        return ForestState(
            data.matrix.arranged(data.n_threads),
            data.core if self._terms is None else data.core_with(self._terms),
            self.settings.tree.core(data.matrix.features),
            self.settings.hard_votes,
            self.settings.keeps_deviations,
            self._key,
            Question[self.settings.question],
            self.settings.features_per_tree,
            self.settings.expected_up_to,
            self.settings.prior_weight,
        )

    def _grow_balanced(self, number: int) -> GrownTree:
        weighed, drawn = self._balanced(number)
        return self._state_for(weighed).grow([drawn.sample(number)])[0]

    def _balanced(self, number: int) -> tuple[Dataset, Bootstrap]:
        """Return the rows that a tree drew, weighed so that each class has the same total."""
        data, draws = self.data, self.bootstrap.sample(number).counts()
        totals = data.totals(data.targets.y, data.n_classes, draws)
        per_class = (self.settings.n_draws or data.n_training) / np.count_nonzero(totals)
        factors = per_class / np.where(totals > 0, totals, 1)
        weights = draws * factors[data.targets.y] * (1.0 if data.weights is None else data.weights)
        weighed = replace(data, weights=weights)
        return weighed, make_bootstrap(weighed, 0, self._key, draws > 0)
