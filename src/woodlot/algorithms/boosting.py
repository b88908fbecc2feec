"""Gradient boosting. Every boosted tree is grown by the loop in `Booster.rounds`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from woodlot.algorithms.rounds import Round, WarmStart
from woodlot.arrays import Floats
from woodlot.backend.bin_matrix import BinMatrix
from woodlot.backend.growing import BoostingBackend, GrownTree, TreeSettings, cpu_boosting
from woodlot.backend.keys import Purpose, key_for
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.splitting.splitters import Split
from woodlot.objectives.objective import Objective
from woodlot.objectives.stopping_score import by_scorer
from woodlot.objectives.validation import Validation


@dataclass(frozen=True, kw_only=True)
class BoostingSettings:
    tree: TreeSettings
    seed: int
    objective: Objective
    n_rounds: int
    rate: float
    subsample: float = 1.0
    gradient_sampling: bool = False
    """True if the subsample is drawn by gradient, and only finds the splits."""
    newton_gain: bool = True
    vector_leaves: bool = False
    """True if one tree a round serves all the raw scores, instead of one tree for each."""
    scorer: tuple[Any, str] | None = None
    """The scorer that early stopping watches in place of the loss, and its name in messages."""
    patience: int | None = None
    tolerance: float = 1e-7
    measures_left_out_rows: bool = False
    """True if each round also measures the loss on the rows that its subsample left out."""


@dataclass(frozen=True, eq=False)
class Folds:
    """What the fold models start from. With no splits, one model trains on every row."""

    data: Dataset
    """The data that the trees learn from, in which outliers may have been limited."""
    given: Dataset
    """The data as the user gave it."""
    base: Floats
    """The raw scores before any tree."""
    splits: Sequence[Split]
    matrices: Sequence[BinMatrix]
    """Each fold model's bins, which differ where there is target encoding."""
    earlier: WarmStart | None = None
    has_outliers: bool = False
    """True if the target has outliers that were left for the trees to learn."""


class Booster:
    """Trains the fold models side by side. A round grows the next trees of all of them."""

    def __init__(self, settings: BoostingSettings, folds: Folds) -> None:
        self.settings, self.folds = settings, folds
        data, splits, earlier, n_outputs = folds.data, folds.splits, folds.earlier, len(folds.base)
        self.n_rounds = earlier.model.n_rounds if earlier else 0
        self.trees_per_round = 1 if settings.vector_leaves else n_outputs
        if earlier:
            self.trees_per_round = earlier.model.trees_per_round
        self.gradients = settings.objective.gradients(data, splits)
        self.backend = self._start_backend()
        self.validation = self.reported = Validation(data, splits, self.backend, n_outputs)
        if splits and splits[-1].holds_out_copies:
            # The reported loss and the intervals then come from the trials that hold out copies.
            self.reported = Validation(data, splits, self.backend, n_outputs, True)
        self.stopping_score = self._choose_stopping_score()
        self.constants_losses = self.validation.total_losses()
        """Each fold model's validation loss before any tree."""
        self.first_left_out_loss = self._left_out_loss(self.n_rounds)

    def rounds(self, done: Iterable[Round] = ()) -> Iterator[Round]:
        """Repeat the rounds that are `done`, and then grow new ones."""
        backend, rate, most = self.backend, self.settings.rate, self.settings.n_rounds
        for round_ in islice(done, most - self.n_rounds):
            yield self.repeat(round_.trees, round_.weight)

        for number in range(self.n_rounds, most):
            self.gradients.compute(backend, number)  # each row's residual and hessian
            trees = backend.grow(number)  # fitted to those, with a step in each leaf
            backend.add_trees(trees, rate)  # each row's raw score += rate × its leaf's step
            yield self._end_round(trees, rate)

    def repeat(self, trees: Sequence[GrownTree], weight: float) -> Round:
        """Add a round whose trees are already grown."""
        self.backend.revisit(trees)
        self.backend.add_trees(trees, weight)
        return self._end_round(trees, weight)

    def start_from(self, rounds: Iterable[Round]) -> Booster:
        """Add these rounds as a starting point, after which the rounds are numbered from 0."""
        for round_ in rounds:
            self.repeat(round_.trees, round_.weight)
        self.n_rounds = 0
        return self

    def losses(self) -> tuple[float, float]:
        """Return the mean loss on the training rows and on the validation rows."""
        return self.gradients.losses(self.reported, self.n_rounds)

    def _end_round(self, trees: Sequence[GrownTree], weight: float) -> Round:
        number, self.n_rounds = self.n_rounds, self.n_rounds + 1
        score = self.stopping_score(self.n_rounds)
        return Round(number, trees, weight, *self.losses(), score, self._left_out_loss(number))

    def _left_out_loss(self, number: int) -> float:
        is_wanted = self.settings.measures_left_out_rows
        return self.backend.left_out_loss(0, number) if is_wanted else math.nan

    def _start_backend(self) -> BoostingBackend:
        settings, folds, data = self.settings, self.folds, self.folds.data
        backend = cpu_boosting(
            data.core,
            settings.tree.core(folds.matrices[0].features),
            settings.objective.core(data, folds.base),
            settings.newton_gain,
            self.trees_per_round < len(folds.base),
            settings.subsample,
            settings.objective.longest_step(data, folds.base),
            self.gradients.is_custom,
            self.gradients.sample_keys(),
            settings.gradient_sampling,
        )
        scores = folds.earlier.scores if folds.earlier else None
        start = data.targets.plus_offset(folds.base if scores is None else scores)
        for fold, matrix in enumerate(folds.matrices):
            roles = folds.splits[fold].row_roles if folds.splits else None
            key = key_for(settings.seed, Purpose.TREES, fold)
            backend.add_fold(matrix.arranged(data.n_threads), roles, start, key)
        return backend

    def _choose_stopping_score(self) -> Callable[[int], float]:
        if not self.validation.has_rows:
            return lambda n_rounds: math.nan
        if self.settings.scorer:
            return by_scorer(self.validation, *self.settings.scorer, self.settings.objective.link)
        return self.gradients.stopping_score(self.validation, self.n_rounds)
